"""The tool calls in a provider's reply, and the order in which they may run."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pydantic import BaseModel

from skill_router.catalog import Skill
from skill_router.errors import SkillRouterError
from skill_router.providers.wires import WIRES, Answer, Call, Format
from skill_router.runtime.guards import writes
from skill_router.runtime.result import Result

MAX_PARALLEL = 32

_COUNTED = re.compile(r"(?:.*[_:-])?\d{1,2}")


def plain(value: Any) -> Any:
    """SDK objects as JSON values."""
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def read(reply: Any) -> tuple[Format, list[Call]]:
    """The format and calls of a whole reply, or of its message or output."""
    match body := plain(reply):
        case {"choices": list()}:
            wire, items = WIRES["chat"], WIRES["chat"].said(body)
        case {"output": list(items)} | list(items):
            wire = WIRES["responses"]
            if any(item.get("type") == "tool_use" for item in items):
                wire, items = WIRES["anthropic"], [{"role": "assistant", "content": items}]
        case {"role": _}:
            blocks = isinstance(body.get("content"), list) and not body.get("tool_calls")
            wire, items = WIRES["anthropic" if blocks else "chat"], [body]
        case _:
            raise SkillRouterError(f"{reply!r:.80} is not a reply. Give what the SDK returned.")
    return wire, wire.calls(items)


def distinct(calls: Sequence[Call], reply: Any) -> list[Call]:
    """Some servers start at `call_0` in every reply, which would make a new write a repeat."""
    own = reply.get("id") if isinstance(reply, dict) else getattr(reply, "id", None)
    return [
        c._replace(id=f"{c.id}#{own}") if own and _COUNTED.fullmatch(str(c.id)) else c
        for c in calls
    ]


def batches(calls: Sequence[Call], find: Callable[[str], Skill | None]) -> Iterator[list[Call]]:
    """Neighbouring reads run together. A write, or a call that sets state, runs in its turn."""
    reads: list[Call] = []
    for call in calls:
        skill = find(call.name)
        alone = skill and (writes(skill) or skill.provides)
        if reads and (alone or len(reads) == MAX_PARALLEL):
            yield reads
            reads = []
        if alone:
            yield [call]
        else:
            reads.append(call)
    if reads:
        yield reads


def answered(call_id: str, result: Result) -> Answer:
    return Answer(call_id, result.text(), result.status == "error")
