"""OpenAI Chat Completions, and the servers that copy it."""

from collections.abc import Iterator

from benchmarks.fake import rules
from benchmarks.fake.cache import Usage
from benchmarks.fake.prompt import Call, Json, Prompt, pieces, require, version


class Chat:
    """Reads one request, then writes its reply."""

    def __init__(self, body: Json, headers: dict[str, str], server) -> None:
        self.body, self.server = body, server
        self.prompt = prompt = Prompt(body["model"])
        self._read_tools()
        pairing = rules.Pairing(prompt, "These tool_call_ids did not have response messages: {}")
        require(body["messages"], "Invalid 'messages': empty array.")
        for message in body["messages"]:
            role = message["role"]
            require(role in ("system", "developer", "user", "assistant", "tool"), "Invalid role.")
            if role == "tool":
                pairing.result(message["tool_call_id"], message["content"])
            else:
                pairing.close()
            prompt.add_content(role, message.get("content"))
            require(message.get("tool_calls") != [], "Invalid 'tool_calls': empty array.")
            for made in message.get("tool_calls") or ():
                inner = made[made["type"]]
                rules.check_name(inner["name"])
                pairing.call(made["id"])
                prompt.add(role, {"call": [made["id"], inner["name"], inner.get("arguments")]})
                known = inner["name"] in prompt.visible or not server.declared_history
                require(known, f"The history calls {inner['name']!r}, which is not in 'tools'.")
            if server.profile == "deepseek" and message.get("tool_calls"):
                require(message.get("reasoning_content"), "Missing `reasoning_content` field.")
            if server.profile == "gemini" and message.get("tool_calls"):
                require(message["tool_calls"][0].get("extra_content"), "Missing thought_signature.")
        pairing.close()

    def _read_tools(self) -> None:
        body, prompt, profile = self.body, self.prompt, self.server.profile
        tools, choice = body.get("tools"), body.get("tool_choice")
        if tools is None:
            for key in ("tool_choice", "parallel_tool_calls"):
                require(body.get(key) is None, f"{key!r} is only allowed when 'tools' are given.")
            return
        require(tools, "Invalid 'tools': empty array.", code="empty_array")
        fits = len(tools) <= self.server.max_tools
        require(fits, "Invalid 'tools': array too long.", code="array_above_max_length")
        effort = body.get("reasoning_effort") or ("none" if version(prompt.model) < (5, 6) else "")
        restricted = version(prompt.model) == (5, 4) or version(prompt.model) >= (5, 6)
        require(not restricted or effort == "none", "Function tools need reasoning_effort 'none'.")
        for tool in tools:
            require(tool.keys() == {"type", tool["type"]}, f"Unknown parameter in {tool.keys()}.")
            rules.check_openai(tool[tool["type"]])
            rules.declare(prompt, tool[tool["type"]]["name"], tool)
        prompt.add("tools", {"tools": tools}, schema=True)
        if not isinstance(choice, dict):
            prompt.choice = choice or "auto"
        elif choice["type"] != "allowed_tools":
            rules.choose(prompt, [choice[choice["type"]]["name"]])
        elif profile != "openrouter":  # which ignores it
            require(profile != "vllm", "Invalid value for `tool_choice`.")
            rules.choose(prompt, [t[t["type"]]["name"] for t in choice["allowed_tools"]["tools"]])

    def reply(self, parts: list[str | Call], usage: Usage) -> Json:
        text = "".join(part for part in parts if isinstance(part, str))
        message: Json = {"role": "assistant", "content": text or None}
        for part in parts:
            if isinstance(part, Call):
                function = {"name": part.name, "arguments": part.text}
                made = {"id": self.server.new_id("call"), "type": "function", "function": function}
                if self.server.profile == "gemini":
                    made["extra_content"] = {"google": {"thought_signature": made["id"]}}
                message.setdefault("tool_calls", []).append(made)
        if self.server.profile == "deepseek":
            message["reasoning_content"] = "Let me think about that."
        finish = "tool_calls" if "tool_calls" in message else "stop"
        details = {"cached_tokens": usage.read, "cache_write_tokens": usage.written}
        return {
            "id": self.server.new_id("chatcmpl"),
            "object": "chat.completion",
            "created": 1,
            "model": self.prompt.model,
            "choices": [
                {"index": index, "message": message, "finish_reason": finish}
                for index in range(self.body.get("n") or 1)
            ],
            "usage": {
                "prompt_tokens": usage.input,
                "completion_tokens": usage.output,
                "total_tokens": usage.input + usage.output,
                "prompt_tokens_details": details,
            },
        }

    def events(self, reply: Json) -> Iterator[Json | str]:
        head = {key: reply[key] for key in ("id", "created", "model")}
        head["object"] = "chat.completion.chunk"
        for choice in reply["choices"]:
            message = choice["message"]
            deltas: list[Json] = [{"role": "assistant", "content": None}]
            for key in ("reasoning_content", "content"):
                deltas += [{key: piece} for piece in pieces(message.get(key) or "")]
            for index, made in enumerate(message.get("tool_calls", ())):
                first = made | {"function": made["function"] | {"arguments": ""}}
                rest = [
                    {"function": {"arguments": p}} for p in pieces(made["function"]["arguments"])
                ]
                deltas += [{"tool_calls": [{"index": index} | part]} for part in (first, *rest)]
            for delta in (*deltas, {}):
                finish = None if delta else choice["finish_reason"]
                step = {"index": choice["index"], "delta": delta, "finish_reason": finish}
                yield head | {"choices": [step]}
        if (self.body.get("stream_options") or {}).get("include_usage"):
            yield head | {"choices": [], "usage": reply["usage"]}
        yield "[DONE]"
