"""A large result, cut to valid data that fits, and read on in pages."""

import re
from itertools import islice
from typing import Any

from skill_router.runtime.result import Refusal, dumps


def fit(value: Any, room: int) -> Any:
    """The start of a value, in the same shape, whose JSON has at most `room` characters."""
    if len(dumps(value)) <= room:
        return value
    if isinstance(value, str):
        text = value[:room]
        while text and (over := len(dumps(text + "…")) - room) > 0:
            text = text[: -max(over // 6, 1)]  # an escaped character takes up to six
        return text and text + "…"
    if isinstance(value, list):
        first = [fit(item, room - 2) for item in value[:1] if room >= 4]
        return value[: _count(value, room)] or first
    if not isinstance(value, dict):
        return ""
    if len(value) * 40 > room and (count := _count([*value.items()], room)) > 20:
        return dict([*value.items()][:count])  # a table, rather than a record
    keys = [*value][: _count([(key, "") for key in value], room)]
    room -= len(dumps(dict.fromkeys(keys, 0))) - len(keys)
    kept = {}
    for at, key in enumerate(sorted(keys, key=lambda key: len(dumps(value[key])))):
        kept[key] = fit(value[key], room // (len(keys) - at))  # short fields stay whole
        room -= len(dumps(kept[key]))
    return {key: kept[key] for key in keys}


def summary(whole: Any, shown: Any) -> str:
    path = bulk(whole)
    for step in path:
        whole, shown = whole[step], shown.get(step, ()) if isinstance(shown, dict) else ()
    if not isinstance(whole, str | list | dict):
        return "The value is left out."
    unit = {str: "characters", list: "items"}.get(type(whole), "keys")
    count = max(len(shown) - isinstance(whole, str), 0)
    where = f" in {'/'.join(path)}" if path else ""
    return f"Cut to {count:,} of {len(whole):,} {unit}{where}."


def bulk(value: Any) -> list[str]:
    """The path to the part that holds most of a value, such as the rows of a reply."""
    if isinstance(value, dict) and value:
        sizes = {key: len(dumps(part)) for key, part in value.items()}
        key = max(sizes, key=sizes.__getitem__)
        if 2 * sizes[key] > sum(sizes.values()) and isinstance(value[key], str | list | dict):
            return [key, *bulk(value[key])]
    return []


def page(value: Any, room: int, path: str | None, search: str, offset: int) -> dict[str, Any]:
    """One page of a list's items, an object's entries or a text's characters."""
    steps = bulk(value) if path is None else [step for step in path.split("/") if step]
    for step in steps:
        try:
            value = value[int(step) if isinstance(value, list) else step]
        except (LookupError, TypeError, ValueError):
            raise Refusal("arguments", f"path: the result has nothing at {step!r}.") from None
    if isinstance(value, dict):
        value = [{key: part} for key, part in value.items()]
    elif not isinstance(value, str | list):
        value = [value]
    if wanted := search.casefold():
        if isinstance(value, str):
            value = _passages(value, search)
        else:
            value = [item for item in value if wanted in _searchable(item)]
    rest = value[offset : offset + room]
    shown = fit(rest, room)
    if isinstance(shown, str) and shown != rest:
        shown = shown[:-1]
    end = offset + len(shown)
    more = {"next_offset": end} if end < len(value) else {}
    return {"path": "/".join(steps), "total": len(value), **more, "page": shown}


def _passages(text: str, search: str) -> list[dict[str, Any]]:
    found = islice(re.finditer(re.escape(search), text, re.IGNORECASE), 10_000)
    return [
        {"offset": f.start(), "text": text[max(f.start() - 80, 0) : f.end() + 160]} for f in found
    ]


def _searchable(item: Any) -> str:
    return (item if isinstance(item, str) else dumps(item)).casefold()


def _count(items: list[Any], room: int) -> int:
    """How many leading items fit whole."""
    for count, item in enumerate(items):
        room -= len(dumps(item)) + 1
        if room < 1:
            return count
    return len(items)
