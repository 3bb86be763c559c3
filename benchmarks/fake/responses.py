"""OpenAI Responses, with stored responses and conversations."""

from collections.abc import Iterator

from benchmarks.fake import rules
from benchmarks.fake.cache import Usage
from benchmarks.fake.prompt import Call, Json, Prompt, pieces, require, version


class Responses:
    """Reads one request, then writes its reply."""

    def __init__(self, body: Json, headers: dict[str, str], server) -> None:
        self.body, self.server = body, server
        self.prompt = prompt = Prompt(body["model"])
        self.appended: set[str] = set()
        previous, conversation = body.get("previous_response_id"), body.get("conversation")
        require(not (previous and conversation), "Pass previous_response_id or conversation.")
        self.conversation = conversation["id"] if isinstance(conversation, dict) else conversation
        held = previous or self.conversation
        require(not held or held in server.held, f"{held!r} not found.", 404, "not_found")
        given = body.get("input") or []
        given = [{"role": "user", "content": given}] if isinstance(given, str) else given
        self.items = [*server.held.get(held, ()), *given]
        require(self.items, "Missing required parameter: 'input'.")
        if tools := body.get("tools"):
            self._declare("tools", tools)
        prompt.add_content("instructions", body.get("instructions"))
        self._read_items()
        self._read_choice(body.get("tool_choice") or "auto")

    def _declare(self, role: str, tools: list[Json]) -> None:
        for tool in tools:
            if tool["type"] == "function":
                rules.check_openai(tool)
            if tool["type"] == "tool_search":
                require(version(self.prompt.model) >= (5, 4), "'tool_search' is not supported.")
            if role == "tools":
                rules.declare(self.prompt, tool.get("name", tool["type"]), tool)
            else:
                require(tool["name"] in self.appended or tool["name"] not in self.prompt.visible,
                        f"{tool['name']!r} is in both 'tools' and 'additional_tools'.")  # fmt: skip
                self.prompt.visible[tool["name"]] = tool
                self.appended.add(tool["name"])
        self.prompt.add(role, {"tools": tools}, schema=True)

    def _read_items(self) -> None:
        prompt = self.prompt
        pairing = rules.Pairing(prompt, "No tool output found for function call {}.")
        for item in self.items:
            kind = item.get("type") or ("message" if "role" in item else "item_reference")
            if kind == "message":
                if item["role"] != "assistant":
                    pairing.close()
                prompt.add_content(item["role"], item["content"])
            elif kind == "additional_tools":
                if self.server.profile == "openai":  # other servers ignore it in silence
                    pairing.close()
                    require(item.get("role") == "developer", "The role must be 'developer'.")
                    require(item["tools"], "Invalid 'tools': empty array.")
                    self._declare(kind, item["tools"])
            elif kind == "function_call":
                name = item["name"]
                rules.check_name(name)
                pairing.call(item["call_id"])
                placed = name not in self.appended or item.get("namespace") == name
                require(placed, f"Missing namespace for function_call {name!r}.")
                prompt.add(kind, {"call": [item["call_id"], name, item["arguments"]]})
            else:
                if kind == "function_call_output":
                    pairing.result(item["call_id"], item["output"])
                if kind == "reasoning" and self.body.get("store") is False:
                    require(item.get("encrypted_content"), f"Item {item['id']} not found.", 404)
                if kind == "compaction":
                    for name in self.appended:
                        del prompt.visible[name]
                    self.appended.clear()
                prompt.add(kind, item | {"id": None, "status": None})
        pairing.close()

    def _read_choice(self, choice: str | Json) -> None:
        if isinstance(choice, str):
            require(choice != "required" or self.prompt.visible, "'required' needs 'tools'.")
            self.prompt.choice = choice
            return
        chosen = choice["tools"] if choice["type"] == "allowed_tools" else [choice]
        names = [tool.get("name", tool["type"]) for tool in chosen]
        rules.choose(self.prompt, names)
        reachable = version(self.prompt.model) >= (5, 6) or self.appended.isdisjoint(names)
        require(reachable, f"Tool choice {names} not found in 'tools' parameter.")

    def reply(self, parts: list[str | Call], usage: Usage) -> Json:
        body, new_id, output = self.body, self.server.new_id, []
        if body.get("reasoning"):
            summary = [{"type": "summary_text", "text": "Let me think about that."}]
            shown = summary if body["reasoning"].get("summary") else []
            output.append({"type": "reasoning", "id": new_id("rs"), "summary": shown})
            if "reasoning.encrypted_content" in (body.get("include") or ()):
                output[0]["encrypted_content"] = new_id("sealed")
        for part in parts:
            if isinstance(part, str):
                content = [{"type": "output_text", "text": part, "annotations": []}]
                item = {"type": "message", "id": new_id("msg"), "role": "assistant"}
                item["content"] = content
            else:
                item = {"type": "function_call", "id": new_id("fc"), "call_id": new_id("call")}
                item |= {"name": part.name, "arguments": part.text}
                item |= {"namespace": part.name} if part.name in self.appended else {}
            output.append(item | {"status": "completed"})
        reply = {
            "id": new_id("resp"),
            "object": "response",
            "created_at": 1,
            "status": "completed",
            "model": self.prompt.model,
            "output": output,
            "tools": body.get("tools") or [],
            "tool_choice": body.get("tool_choice") or "auto",
            "parallel_tool_calls": body.get("parallel_tool_calls", True),
            "previous_response_id": body.get("previous_response_id"),
            "usage": {
                "input_tokens": usage.input,
                "output_tokens": usage.output,
                "total_tokens": usage.input + usage.output,
                "input_tokens_details": {
                    "cached_tokens": usage.read,
                    "cache_write_tokens": usage.written,
                },
                "output_tokens_details": {"reasoning_tokens": 0},
            },
        }
        if body.get("store") is not False:
            self.server.held[reply["id"]] = [*self.items, *output]
            self.server.replies[reply["id"]] = reply
        if self.conversation:
            self.server.held[self.conversation] = [*self.items, *output]
        return reply

    def events(self, reply: Json) -> Iterator[Json]:
        for number, (kind, fields) in enumerate(_events(reply)):
            yield {"type": f"response.{kind}", "sequence_number": number, **fields}


def _events(reply: Json) -> Iterator[tuple[str, Json]]:
    started = reply | {"status": "in_progress", "output": [], "usage": None}
    yield "created", {"response": started}
    yield "in_progress", {"response": started}
    for index, item in enumerate(reply["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        empty = {k: type(item[k])() for k in ("content", "arguments", "summary") if k in item}
        yield "output_item.added", {"output_index": index, "item": item | empty}
        for part in item.get("summary", ()):
            for piece in pieces(part["text"]):
                yield "reasoning_summary_text.delta", at | {"summary_index": 0, "delta": piece}
        for part in item.get("content", ()):
            within = at | {"content_index": 0}
            yield "content_part.added", within | {"part": part | {"text": ""}}
            for piece in pieces(part["text"]):
                yield "output_text.delta", within | {"delta": piece, "logprobs": []}
            yield "output_text.done", within | {"text": part["text"], "logprobs": []}
            yield "content_part.done", within | {"part": part}
        if "arguments" in item:
            for piece in pieces(item["arguments"]):
                yield "function_call_arguments.delta", at | {"delta": piece}
            yield "function_call_arguments.done", at | {"arguments": item["arguments"]}
        yield "output_item.done", {"output_index": index, "item": item}
    yield "completed", {"response": reply}
