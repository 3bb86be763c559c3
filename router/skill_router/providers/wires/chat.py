"""OpenAI Chat Completions, and the servers that copy it."""

from collections.abc import Iterator, Sequence

from skill_router.providers.wires.base import (
    Answer,
    Call,
    Events,
    Format,
    Json,
    Relay,
    View,
    parsed,
    summed,
)

MAX_TOOLS = 128  # in one request


class ChatRelay(Relay):
    def begin(self, spent: Json | None) -> None:
        super().begin(spent)
        self._message: Json = {"role": "assistant", "content": None}
        self._calls: dict[tuple[int, int], tuple[Json, int | None]] = {}  # with its shown index
        self._shown: dict[int, int] = {}  # how many calls each choice has shown
        self._hid = False

    def feed(self, event: Json) -> Events:
        if "choices" not in event:
            return Events([event])
        self.id = self.id or event.get("id")
        chunk = event | ({"id": self.id} if self.continuing else {})
        if event.get("usage"):
            self.reply["usage"] = event["usage"]
            chunk["usage"] = summed(self.spent, event["usage"])
        choices = chunk["choices"] = [self._choice(choice) for choice in event["choices"] or ()]
        if self.ended:
            return Events(last=[chunk])
        last = next((c for c in choices if c.get("finish_reason") and not c.get("index")), None)
        if last is None:
            emptied = self._hid and not any(choice["delta"] for choice in choices)
            return Events([] if emptied else [chunk])
        self.reply["choices"], self.ended = [last | {"message": self._message}], True
        if not self._hid:
            return Events(last=[chunk])
        # Some servers end in the chunk that carries the content, which is due in any case.
        content = chunk | {"choices": [last | {"finish_reason": None}], "usage": None}
        end: Json = chunk | {"choices": [(last if self._shown else _stopped(last)) | {"delta": {}}]}
        return Events([content] if last["delta"] else [], [end])

    def _choice(self, choice: Json) -> Json:
        number, delta = choice.get("index") or 0, dict(choice.get("delta") or {})
        if self.continuing:
            delta.pop("role", None)
        pieces = delta.pop("tool_calls", None) or ()
        if not number:
            _extend(self._message, delta)
        if shown := [kept for piece in pieces if (kept := self._piece(number, piece))]:
            delta["tool_calls"] = shown
        self.spoke |= any(value for key, value in delta.items() if key != "role")
        return choice | {"delta": delta}

    def _piece(self, number: int, piece: Json) -> Json | None:
        key, function = (number, piece.get("index") or 0), piece.get("function")
        call, index = self._calls.get(key, ({}, None))
        # Some servers number every call 0, so a new id also starts a call.
        if not call or (piece.get("id") or call.get("id")) != call.get("id"):
            call, index = {}, None if self.view.hides(function) else self._shown.get(number, 0)
            self._calls[key] = call, index
            if not number:
                self._message.setdefault("tool_calls", []).append(call)
            if index is not None:
                self._shown[number] = index + 1
        _extend(call, piece)
        if index is None:
            self._hid = True
            return None
        return (
            piece
            | {"index": index}
            | ({"function": self.view.renamed(function)} if function else {})
        )


def _stopped(choice: Json) -> Json:
    """A turn whose only calls were hidden did not stop for them."""
    waits = choice.get("finish_reason") in ("tool_calls", None)
    return choice | {"finish_reason": "stop"} if waits else choice


def _extend(whole: Json, delta: Json) -> None:
    for key, value in delta.items():
        if value is None or key == "index":
            continue
        if isinstance(value, dict):
            _extend(whole.setdefault(key, {}), value)
        elif key in ("id", "type", "role", "name") or not isinstance(value, str | list):
            whole[key] = whole.get(key) or value
        else:
            whole[key] = whole[key] + value if whole.get(key) else value


class Chat(Format):
    name = "chat"
    max_tools = MAX_TOOLS
    relay = ChatRelay

    def said(self, reply: Json) -> list[Json]:
        messages = [choice["message"] for choice in (reply.get("choices") or ())[:1]]
        return [{k: v for k, v in m.items() if v or k == "content"} for m in messages]

    def calls(self, items: Sequence[Json]) -> list[Call]:
        return [
            Call(call.get("id", ""), function["name"], parsed(function.get("arguments")))
            for item in items
            for call in item.get("tool_calls") or ()
            if (function := call.get("function"))
        ]

    def results(self, answers: Sequence[Answer], before: Sequence[Json] = ()) -> list[Json]:
        items = [{"role": "tool", "tool_call_id": a.call_id, "content": a.text} for a in answers]
        return [*items, *before]

    def mentions(self, items: Sequence[Json]) -> Iterator[Json]:
        for item in items:
            yield from (c["function"] for c in item.get("tool_calls") or () if c.get("function"))
            if item.get("role") == "tool" and item.get("name"):
                yield item

    def shown(self, reply: Json, view: View) -> Json:
        def show(choice: Json) -> Json:
            message = choice["message"]
            if not message.get("tool_calls"):
                return choice
            calls = [
                call | {"function": view.renamed(call["function"])}
                if call.get("function")
                else call
                for call in message["tool_calls"]
                if not view.hides(call.get("function"))
            ]
            if calls:
                return choice | {"message": message | {"tool_calls": calls}}
            rest = {k: v for k, v in message.items() if k != "tool_calls"}
            return _stopped(choice) | {"message": rest | {"content": rest.get("content") or ""}}

        return (
            reply | {"choices": [show(c) for c in reply["choices"]]} if self.said(reply) else reply
        )

    def is_final(self, reply: Json) -> bool:
        choice = reply["choices"][0]
        return choice["finish_reason"] == "stop" and not choice["message"].get("tool_calls")

    def function(self, tool: Json) -> Json | None:
        return tool.get("function") if tool.get("type", "function") == "function" else None

    def chosen(self, choice: Json) -> list[Json]:
        return choice["allowed_tools"]["tools"] if "allowed_tools" in choice else [choice]

    def named(self, entry: Json) -> Json:
        return entry.get("function") or entry.get("custom") or {}

    def can_search(self, body: Json) -> bool:
        return (body.get("n") or 1) == 1
