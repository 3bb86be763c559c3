"""Anthropic Messages, with tool additions, bound thinking, compaction and threads."""

from collections.abc import Iterator

from benchmarks.fake import rules
from benchmarks.fake.cache import Usage
from benchmarks.fake.prompt import (
    Call,
    Json,
    Prompt,
    blocks,
    digest,
    dump,
    pieces,
    require,
    version,
)

_BY_VALUE, _BY_REFERENCE = "inline-tools-2026-09-15", "mid-conversation-tool-changes-2026-07-01"
_UNANSWERED = "`tool_use` ids were found without `tool_result` blocks immediately after: {}."


def _since_summary(messages: list[Json]) -> list[Json]:
    """A compaction stands in for all that came before it, tool additions included."""
    for at, message in reversed(list(enumerate(messages))):
        if any(b["type"] == "compaction" and b.get("content") for b in blocks(message["content"])):
            return messages[at:]
    return messages


class Messages:
    """Reads one request, then writes its reply."""

    def __init__(self, body: Json, headers: dict[str, str], server) -> None:
        self.server = server
        self.betas = {beta.strip() for beta in headers.get("anthropic-beta", "").split(",")}
        self.body = body = self._join_thread(body)
        self.prompt = prompt = Prompt(body["model"])
        family = "fable" in prompt.model or "mythos" in prompt.model
        self.newest = version(prompt.model) >= ((5, 1) if family else (5, 5))
        self.thinking = body.get("thinking") or {}
        self.dropped: list[Json] = []
        self.known: dict[str, Json] = {}
        self._read_tools()
        self._signed_from = len(prompt.segments)
        self._signed_tools = sorted(segment.text for segment in prompt.segments)
        prompt.add_content("system", body.get("system"))
        edits = (body.get("context_management") or {}).get("edits", ())
        messages = _since_summary(body["messages"])
        long = sum(message["role"] == "assistant" for message in messages) > 1  # for any trigger
        due = long and any(edit["type"].startswith("compact") for edit in edits)
        self.summary = [{"type": "compaction", "content": "What was said so far."}] * due
        self._read_messages([{"role": "assistant", "content": self.summary}] if due else messages)
        self._read_choice(body.get("tool_choice") or {"type": "auto"})
        markers = [segment.ttl for segment in prompt.segments if segment.ttl]
        markers += [body["cache_control"].get("ttl", "5m")] if body.get("cache_control") else []
        require(len(markers) <= 4, "A maximum of 4 blocks with cache_control may be provided.")
        require(markers == sorted(markers), "A '1h' cache_control must not follow a '5m' one.")
        visible = list(prompt.visible.values())
        rules.check_strict_count(visible, roomy=version(prompt.model) >= (5, 6))

    def _join_thread(self, body: Json) -> Json:
        thread = body.get("thread")
        require(not thread or "message-threads-2026-08-12" in self.betas, "thread: not permitted.")
        if not thread or thread["type"] == "create":
            return body
        held = self.server.held.get(thread["previous_message_id"])
        require(held, "No such thread.", 404, "thread_not_found")
        require(not held.get("continued"), "Already continued.", 409, "thread_already_continued")
        fixed = {key: held[key] for key in ("system", "tools") if key in held}
        same = all(body[key] == held.get(key) for key in ("system", "tools") if key in body)
        require(same, "A thread's tools and system are fixed.", 400, "thread_fingerprint_mismatch")
        return body | fixed | {"messages": [*held["messages"], *body["messages"]]}

    def _read_tools(self) -> None:
        tools = self.body.get("tools") or []
        require(not tools or not all(t.get("defer_loading") for t in tools), "All tools deferred.")
        for tool in tools:
            name = self._check(tool)
            require(name not in self.known, f"tools: Tool names must be unique: {name!r}.")
            self.known[name] = tool
            if tool.get("defer_loading"):
                require(not tool.get("cache_control"), "A deferred tool cannot be cached.")
            else:
                self._reveal(name, tool)

    def _check(self, tool: Json) -> str:
        if tool.get("type") in (None, "custom"):
            rules.check_anthropic(tool)
        return tool.get("name") or tool["type"]

    def _reveal(self, name: str, source: Json) -> None:
        require(name in self.known, f"Unknown tool {name!r}.", code="tool_reference_unresolved")
        self.prompt.visible[name] = self.known[name]
        marker = {"cache_control": source.get("cache_control")}
        self.prompt.add("tool", self.known[name] | marker, schema=True)

    def _read_messages(self, messages: list[Json]) -> None:
        prompt = self.prompt
        require(messages, "messages: at least one message is required.")
        pairing = rules.Pairing(prompt, _UNANSWERED)
        roles = [None, *(message["role"] for message in messages), "assistant"]
        for i, message in enumerate(messages):
            role, content = message["role"], blocks(message["content"])
            require(content, f"messages.{i}: all messages must have non-empty content.")
            if role == "system":
                placed = roles[i] == "user" and roles[i + 2] == "assistant"
                require(placed, f"messages.{i}: a system message goes between user and assistant.")
            if role != "user":
                pairing.close()
            for j, block in enumerate(content):
                if role == "user" and block["type"] != "tool_result":
                    pairing.close()
                self._read_block(role, block, pairing, f"messages.{i}.content.{j}")
            if role == "user":
                pairing.close()
        pairing.close()

    def _read_block(self, role: str, block: Json, pairing: rules.Pairing, path: str) -> None:
        kind = block["type"]
        if kind in ("tool_addition", "tool_removal"):
            require(role == "system", f"{path}: {kind} belongs in a system message.")
            return self._change_tools(block)
        if kind == "thinking" and not self._holds(block, path):
            return None
        if kind == "tool_use":
            rules.check_name(block["name"], 128)
            pairing.call(block["id"])
            known = block["name"] in self.known or not self.server.declared_history
            require(known, f"{path}: the history calls the undeclared {block['name']!r}.")
        self.prompt.add_content(role, [block])
        if kind == "tool_result":
            pairing.result(block["tool_use_id"], block.get("content"))
            inner = blocks(block.get("content"))
            found = [part["tool_name"] for part in inner if part["type"] == "tool_reference"]
            require(len(found) in (0, len(inner)), f"{path}: tool_reference mixed with content.")
            for name in found:
                self._reveal(name, {})
        return None

    def _change_tools(self, block: Json) -> None:
        model, tool = self.prompt.model, block["tool"]
        able = version(model) >= ((5, 5) if "sonnet" in model or "haiku" in model else (4, 8))
        require(able, "tool_addition/tool_removal is not supported on this model.")
        by_value = tool["type"] == "tool_definition"
        needed = {_BY_VALUE} if by_value else {_BY_VALUE, _BY_REFERENCE}
        require(self.betas & needed, f"{block['type']} needs the beta {min(needed)}.")
        name = self._check(tool["definition"]) if by_value else tool["name"]
        if by_value:
            self.known[name] = tool["definition"]
        if block["type"] == "tool_addition":
            self._reveal(name, block)
        else:
            require(name in self.known, f"Unknown tool {name!r}.", code="tool_reference_unresolved")
            self.prompt.visible.pop(name, None)
            self.prompt.add("system", block)

    def _signature(self) -> str:
        """Covers the set of tools, `system` and the messages so far, other thinking aside."""
        earlier = (segment.text for segment in self.prompt.segments[self._signed_from :])
        return digest([self._signed_tools, [t for t in earlier if '"type":"thinking"' not in t]])

    def _holds(self, block: Json, path: str) -> bool:
        binding = self.thinking.get("block_binding") or {}
        allowed = not binding or "thinking-binding-controls-2026-08-01" in self.betas
        require(allowed, "thinking.block_binding: Extra inputs are not permitted.")
        if not self.newest or block["signature"] == self._signature():
            return True
        require(
            binding.get("prefix_mismatch_behavior") == "drop_block",
            f"{path}: Invalid `signature` in `thinking` block. "
            "The block is bound to a different conversation.",
        )
        reason = "prefix_binding_mismatch"
        self.dropped.append({"type": "thinking_dropped", "path": path, "reason": reason})
        return False

    def _read_choice(self, choice: Json) -> None:
        kind = choice["type"]
        require(self.known or "tool_choice" not in self.body, "tool_choice needs tools.")
        free = not self.newest and self.thinking.get("type") != "enabled"
        require(free or kind in ("auto", "none"), f"tool_choice {kind!r} is not supported here.")
        if kind == "tool":
            rules.choose(self.prompt, [choice["name"]])
        else:
            self.prompt.choice = "required" if kind == "any" else kind

    def reply(self, parts: list[str | Call], usage: Usage) -> Json:
        content: list[Json] = [*self.summary]
        if self.thinking.get("type", "disabled") != "disabled":
            text = "" if self.thinking.get("display") == "omitted" else "Let me think about that."
            content.append({"type": "thinking", "thinking": text, "signature": self._signature()})
        for part in parts:
            if isinstance(part, str):
                content.append({"type": "text", "text": part})
            else:
                made = {"id": self.server.new_id("toolu"), "name": part.name}
                content.append({"type": "tool_use", **made, "input": part.arguments})
        calls = any(isinstance(part, Call) for part in parts)
        reply = {
            "id": self.server.new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": self.prompt.model,
            "content": content,
            "stop_reason": "tool_use" if calls else "end_turn",
            "stop_sequence": None,
            "usage": {
                "input_tokens": usage.plain,
                "cache_read_input_tokens": usage.read,
                "cache_creation_input_tokens": usage.written,
                "output_tokens": usage.output,
            },
        }
        if thread := self.body.get("thread"):
            self.server.held.get(thread.get("previous_message_id"), {})["continued"] = True
            said = [*self.body["messages"], {"role": "assistant", "content": content}]
            self.server.held[reply["id"]] = self.body | {"messages": said}
        return reply | ({"input_transformations": self.dropped} if self.dropped else {})

    def events(self, reply: Json) -> Iterator[Json]:
        usage = reply["usage"]
        started = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
        yield {"type": "message_start", "message": reply | started}
        yield {"type": "ping"}
        for index, block in enumerate(reply["content"]):
            filled = [key for key in ("text", "thinking", "signature", "input") if key in block]
            empty = block | {key: type(block[key])() for key in filled}
            yield {"type": "content_block_start", "index": index, "content_block": empty}
            for key in filled:
                kind, field = ("input_json", "partial_json") if key == "input" else (key, key)
                text = dump(block[key]) if key == "input" else block[key]
                for piece in [text] if key == "signature" else pieces(text):
                    delta = {"type": f"{kind}_delta", field: piece}
                    yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        yield {
            "type": "message_delta",
            "delta": {"stop_reason": reply["stop_reason"], "stop_sequence": None},
            "usage": {"output_tokens": usage["output_tokens"]},
        }
        yield {"type": "message_stop"}
