"""YAML as its writer meant it: `no`, dates and `version: 1.10` stay text, and no key is lost.

Values are built straight from the parser's events, so a limit is met before anything expands.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import yaml

from skill_router.errors import CatalogError

MAX_DEPTH = 100
MAX_ALIASED = 5_000_000  # characters that aliases may add to a file

_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_SCALAR = re.compile(
    r"(?P<bool>true|True|TRUE|false|False|FALSE)|(?P<null>~|null|Null|NULL|)"
    r"|(?P<int>[-+]?(0|[1-9][0-9]{0,999}))"
    r"|(?P<float>[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+))"
)
_TYPED: dict[Any, Callable[[str], Any]] = {
    "bool": lambda text: text.lower() == "true",
    "null": lambda text: None,
    "int": int,
    "float": float,
}
_TAGS = {None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "seq", "map"))}


def parse_yaml(text: str, path: Path, first: int = 1) -> Any:
    """The value of a text that starts on line `first` of a file. Several documents give a list."""
    try:
        documents = _Reader(text).documents()
    except (yaml.YAMLError, UnicodeError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or str(error).partition("\n")[0]
        line = first + min(mark.line, text.rstrip().count("\n")) if mark else first
        remedy = "Check the indentation and brackets, and quote text that holds ': '."
        if text.startswith("```"):
            remedy = "Remove the Markdown fence."
        elif re.search("(?m)(^ *|[:-])\xa0", text):
            remedy = "Replace the no-break spaces by plain ones."
        raise CatalogError([f"{path}:{line}: invalid YAML: {cause}. {remedy}"]) from None
    return documents if len(documents) > 1 else next(iter(documents), None)


class _Reader:
    def __init__(self, text: str) -> None:
        self._next = _PARSER(text).get_event
        self._anchors: dict[str, tuple[Any, int]] = {}  # each one's value and size
        self._size = self._aliased = 0

    def documents(self) -> list[Any]:
        starts = (e for e in iter(self._next, None) if type(e) is yaml.DocumentStartEvent)
        return [value for _ in starts if (value := self._value(self._next(), 0)) is not None]

    def _value(self, event: Any, depth: int, key: str = "") -> Any:
        if type(event) is yaml.AliasEvent:
            return self._alias(event)
        if event.tag not in _TAGS:
            _refuse(event, f"remove the tag {event.tag}")
        start = self._size
        self._size += 8
        if type(event) is yaml.ScalarEvent:
            self._size += len(event.value)
            value = _scalar(event, key)
        elif depth >= MAX_DEPTH:
            _refuse(event, f"over {MAX_DEPTH} levels")
        elif type(event) is yaml.MappingStartEvent:
            value = self._mapping(depth + 1)
        else:
            value = []
            while type(item := self._next()) is not yaml.SequenceEndEvent:
                value.append(self._value(item, depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - start
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while type(key := self._next()) is not yaml.MappingEndEvent:
            if type(key) is not yaml.ScalarEvent or key.value in own:
                _refuse(key, "a key must be text, and stand once")
            self._size += len(key.value)
            value = self._value(self._next(), depth, key.value)
            if key.value != "<<" or not key.implicit[0]:
                own[key.value] = value
                continue
            for part in reversed(value) if isinstance(value, list) else [value]:
                if not isinstance(part, dict):
                    _refuse(key, "`<<` takes a mapping, or a list of them")
                merged |= part
        return merged | own if merged else own

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            _refuse(event, f"aliases must follow the whole of their anchor, unlike *{event.anchor}")
        value, size = self._anchors[event.anchor]
        self._size += size
        self._aliased += size
        if self._aliased > MAX_ALIASED:
            _refuse(event, f"aliases add over {MAX_ALIASED:,} characters")
        return value


def _scalar(event: Any, key: str) -> Any:
    found = event.tag is None and event.implicit[0] and _SCALAR.fullmatch(event.value)
    if not found or (key == "version" and found.lastgroup == "float"):
        return event.value
    return _TYPED[found.lastgroup](event.value)


def _refuse(event: Any, problem: str) -> NoReturn:
    raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
