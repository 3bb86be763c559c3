"""An agent loop as people write it on each SDK. It knows nothing of routing."""

import asyncio
import inspect
from dataclasses import dataclass, field
from typing import Any

from benchmarks.fake.prompt import Json

MODELS = {"chat": "gpt-4.1", "responses": "gpt-5.6", "anthropic": "claude-opus-5-6"}


@dataclass
class Agent:
    """`held` leaves the history to the server: "id", or on Responses also "conversation"."""

    client: Any
    wire: str
    options: Json = field(default_factory=dict)  # passed to every request
    stream: bool = False
    held: str | None = None
    result: str = "ok"  # of every tool
    history: list[Any] = field(default_factory=list)
    called: list[str] = field(default_factory=list)
    replies: list[Any] = field(default_factory=list)
    runner: asyncio.Runner | None = None  # for an async client
    _sent: int = 0

    def say(self, text: str, **options: Any) -> str:
        """Run a turn until the model answers with text. `options` are for its first request."""
        self.history.append({"role": "user", "content": text})
        while True:
            answer, calls = self.step(**options)
            if not calls:
                return answer
            options = {}
            self.answer([call_id for call_id, _ in calls])

    def step(self, **options: Any) -> tuple[str, list[tuple[str, str]]]:
        """One request. Returns the reply's text, and the id and name of each call."""
        request = self._request({"model": MODELS[self.wire], **self.options, **options})
        self.replies.append(reply := self._wait(self._send(request)))
        if self.wire == "chat":
            self.history.append(message := reply.choices[0].message)
            text, calls = (
                message.content,
                [(c.id, c.function.name) for c in message.tool_calls or ()],
            )
        elif self.wire == "responses":
            self.history += reply.output
            text = reply.output_text
            calls = [(i.call_id, i.name) for i in reply.output if i.type == "function_call"]
        else:
            self.history.append({"role": "assistant", "content": reply.content})
            text = "".join(block.text for block in reply.content if block.type == "text")
            calls = [(b.id, b.name) for b in reply.content if b.type == "tool_use"]
        self._sent = len(self.history) if self.held else 0
        self.called += [name for _, name in calls]
        return text or "", calls

    def answer(self, call_ids: list[str]) -> None:
        if self.wire == "chat":
            items = [{"role": "tool", "tool_call_id": i, "content": self.result} for i in call_ids]
        elif self.wire == "responses":
            kind = "function_call_output"
            items = [{"type": kind, "call_id": i, "output": self.result} for i in call_ids]
        else:
            kind = "tool_result"
            blocks = [{"type": kind, "tool_use_id": i, "content": self.result} for i in call_ids]
            items = [{"role": "user", "content": blocks}]
        self.history += items

    def _request(self, request: Json) -> Json:
        previous = self.replies[-1].id if self.replies else None
        request["input" if self.wire == "responses" else "messages"] = self.history[self._sent :]
        if self.wire == "anthropic":
            request["max_tokens"] = 1024
        if self.held == "conversation":
            if "conversation" not in self.options:
                self.options["conversation"] = self._wait(self.client.conversations.create()).id
            request["conversation"] = self.options["conversation"]
        elif self.held and self.wire == "responses":
            request |= {"previous_response_id": previous} if previous else {}
        elif self.held:
            request |= {"betas": ["message-threads-2026-08-12"], "thread": {"type": "create"}}
            if previous:
                request = {k: v for k, v in request.items() if k not in ("system", "tools")}
                request["thread"] = {"type": "continue", "previous_message_id": previous}
        return request

    def _send(self, request: Json) -> Any:
        if self.wire == "chat":
            api, final = self.client.chat.completions, "get_final_completion"
            request |= {"stream_options": {"include_usage": True}} if self.stream else {}
        elif self.wire == "responses":
            api, final = self.client.responses, "get_final_response"
        else:
            api, final = (
                (self.client.beta if self.held else self.client).messages,
                "get_final_message",
            )
        if not self.stream:
            return api.create(**request)
        if not self.runner:
            with api.stream(**request) as stream:
                return getattr(stream, final)()

        async def streamed() -> Any:
            async with api.stream(**request) as stream:
                return await getattr(stream, final)()

        return streamed()

    def _wait(self, value: Any) -> Any:
        return self.runner.run(value) if inspect.iscoroutine(value) else value
