"""The tool calls in a provider's reply, and the order in which they may run."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pydantic import BaseModel

from skill_router.catalog import Skill
from skill_router.errors import SkillRouterError
from skill_router.providers.wires import WIRES, Answer, Call, Format
from skill_router.runtime.result import Result

MAX_PARALLEL = 32

_COUNTED = re.compile(r"(?:.*[_:-])?\d{1,2}")
_CUT_OFF = (
    *("length", "content_filter"),  # Chat
    *("incomplete", "failed", "cancelled"),  # Responses
    *("max_tokens", "refusal", "model_context_window_exceeded", "schema_enforcement_failed"),
)


def plain(value: Any) -> Any:
    """SDK objects as JSON values."""
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def read(body: Any) -> tuple[Format, list[Call]]:
    """The format and calls of a whole reply, or of its message or output."""
    match body:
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
            raise SkillRouterError(f"{body!r:.80} is not a reply. Give what the SDK returned.")
    return wire, wire.calls(items)


def cut_off(body: Any) -> bool:
    """Its calls must not run: arguments that were cut short can still pass their schema."""
    if not isinstance(body, dict):
        return False
    choice: dict[str, Any] = next(iter(body.get("choices") or ()), {})
    ending = choice.get("finish_reason") or body.get("stop_reason") or body.get("status")
    return ending in _CUT_OFF


def distinct(calls: Sequence[Call], body: Any, earlier: Sequence[Call] = ()) -> list[Call]:
    """Some servers use the same ids in every reply, which would make a new write a repeat."""
    own = body.get("id") if isinstance(body, dict) else None
    used = Counter(call.id for call in earlier)

    def apart(call: Call) -> Call:
        counted = _COUNTED.fullmatch(str(call.id))
        marks = filter(None, [counted and own, used[call.id]])
        return call._replace(id="#".join(map(str, [call.id, *marks]))) if call.id else call

    return [*map(apart, calls)]


def batches(calls: Sequence[Call], find: Callable[[str], Skill | None]) -> Iterator[list[Call]]:
    """Neighbouring reads run together. A write, or a call that sets state, runs in its turn."""
    reads: list[Call] = []
    for call in calls:
        skill = find(call.name)
        alone = skill and (skill.writes or skill.provides)
        if reads and (alone or len(reads) == MAX_PARALLEL):
            yield reads
            reads = []
        if alone:
            yield [call]
        else:
            reads.append(call)
    if reads:
        yield reads


def answered(call: Call, result: Result) -> Answer:
    return Answer(call.id, result.text(), result.status == "error")
