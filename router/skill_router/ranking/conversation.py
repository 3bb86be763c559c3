"""A conversation in any wire format, as plain turns."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from skill_router.errors import SkillRouterError

_TEXTS = {"text", "input_text", "output_text"}
_CALLS = {"function_call", "custom_tool_call", "tool_use"}
_ERROR = re.compile(r"""\W*(?:status\W+)?(?:error|错误)""", re.IGNORECASE)


class Turn(NamedTuple):
    role: str  # "user" or "assistant"
    text: str
    calls: tuple[str, ...] = ()  # the tools that it called


def read(messages: Any) -> list[Turn]:
    """What the user and the assistant said and called, from text, dicts, SDK objects or turns.

    System prompts, thinking and tool results are left out: they do not say what the user wants.
    """
    if isinstance(messages, str):
        return [Turn("user", messages)] if messages.strip() else []
    if isinstance(messages, Mapping | Turn):
        messages = [messages]
    if not isinstance(messages, Iterable) or isinstance(messages, bytes):
        raise _not_a_message(messages)
    turns = (m if isinstance(m, Turn) else _turn(m) for m in messages)
    return [t for t in turns if t.role in ("user", "assistant") and (t.calls or t.text.strip())]


def failures(messages: Any) -> Iterator[str]:
    """The tool behind each result that is flagged as an error, or opens by saying so."""
    tools: dict[str, Any] = {}
    for message in _listed(messages):
        inner = _listed(_get(message, "content")) + _listed(_get(message, "tool_calls"))
        for part in message, *inner:
            ids = (_get(part, key) for key in ("call_id", "tool_call_id", "tool_use_id", "id"))
            call = str(next(filter(None, ids), None))
            result = _get(part, "content") or _get(part, "output")
            texts = [result] if isinstance(result, str) else _field(_listed(result), _TEXTS, "text")
            if _get(part, "is_error") or any(map(_ERROR.match, texts)):
                yield str(tools.pop(call, ""))
            elif result is None:
                tools[call] = _get(_get(part, "function") or part, "name")


def _turn(message: Any) -> Turn:
    role, kind = _get(message, "role"), _get(message, "type")
    if not isinstance(role or kind or _get(message, "id"), str):  # an id alone is a stored item
        raise _not_a_message(message)
    content = _get(message, "content")
    parts = [message] if role is None else _listed(content)
    texts = [content] if isinstance(content, str) else list(_field(parts, _TEXTS, "text"))
    calls = list(_field(parts, _CALLS, "name"))
    for call in _listed(_get(message, "tool_calls")):
        calls.append(_get(_get(call, "function") or _get(call, "custom"), "name"))
    names = tuple(name for name in calls if isinstance(name, str))
    return Turn(str(role or "assistant").strip().lower(), "\n".join(texts), names)


def _field(parts: list[Any], kinds: set[str], name: str) -> Iterator[str]:
    for part in parts:
        if str(_get(part, "type")) in kinds and isinstance(value := _get(part, name), str):
            yield value


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []


def _get(item: Any, name: str) -> Any:
    return item.get(name) if isinstance(item, dict | Mapping) else getattr(item, name, None)


def _not_a_message(value: Any) -> SkillRouterError:
    return SkillRouterError(
        f"Cannot route {repr(value)[:80]}. Give text, or a list of messages such as "
        '{"role": "user", "content": "..."}.'
    )
