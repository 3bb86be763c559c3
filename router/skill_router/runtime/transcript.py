"""An agent's history in one wire format, and what it shows of the calls that were made."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from skill_router.providers.wires import Call, Format, Json
from skill_router.ranking import conversation
from skill_router.runtime.replies import plain
from skill_router.runtime.result import Result

NOTE = "[Automatic note, not from the user] "

_SETTLED = re.compile(re.escape(NOTE) + r'The pending call of (.+?) gave .*?{"status":"(\w+)"')
_IDS = {"tool_call_id": "content", "call_id": "output", "tool_use_id": "content"}


class Outcome(NamedTuple):
    name: str
    ok: bool
    text: str  # the arguments and the result


class Transcript:
    def __init__(self, wire: Format, messages: Any) -> None:
        given = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        self.wire = wire
        self.items: list[Json] = plain(list(given))

    def note(self, text: str) -> None:
        self.items.append({"role": "user", "content": NOTE + text})

    def settle(self, result: Result) -> None:
        """Put a pending call's result in its place or, if the model has spoken since, last."""
        spoke = max((at for at, i in enumerate(self.items) if self.wire.by_model(i)), default=-1)
        for call_id, holder, key in _results(self.items[spoke + 1 :]):
            if call_id == str(result.meta.get("call_id")).partition("#")[0]:
                holder[key] = result.text()
                if "tool_use_id" in holder and result.status == "error":
                    holder["is_error"] = True
                return
        name = result.meta.get("skill", "a skill")
        self.note(f"The pending call of {name} gave this result: {result.text()}")

    def turn_start(self) -> int:
        """Where the user last spoke."""
        for at in reversed(range(len(self.items))):
            said = conversation.read(self.items[at : at + 1])
            if said and said[0].role == "user" and not said[0].text.startswith(NOTE):
                return at
        return 0

    def outcomes(self, start: int = 0) -> list[Outcome]:
        found = []
        calls: dict[str, Call] = {}
        for item in self.items[start:]:
            calls |= {call.id: call for call in self.wire.calls([item])}
            for call_id, holder, key in _results([item]):
                if call := calls.get(call_id):
                    text = str(holder[key])
                    ok = not text.startswith(('{"status":"error"', '{"status":"pending"'))
                    found.append(Outcome(call.name, ok, f"{call.arguments} {text}"))
            if settled := _SETTLED.match(str(item.get("content"))):
                found.append(
                    Outcome(settled[1], settled[2] in ("success", "empty"), settled.string)
                )
        return found


def text_of(items: list[Json]) -> str:
    return "\n".join(turn.text for turn in conversation.read(items) if turn.text)


def _results(items: list[Json]) -> Iterator[tuple[str, Json, str]]:
    """Each tool result's call id, the object that holds it, and the key of its text."""
    for item in items:
        content = item.get("content")
        for holder in [item, *(content if isinstance(content, list) else ())]:
            for name, key in _IDS.items():
                if name in holder and key in holder:
                    yield holder[name], holder, key
