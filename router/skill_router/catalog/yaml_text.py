"""YAML as its writer meant it: `no`, dates and `version: 1.10` stay text, and no key is lost."""

import re
from pathlib import Path
from typing import Any

import yaml

from skill_router.errors import CatalogError

MAX_DEPTH = 100
MAX_ALIASED = 5_000_000  # characters that aliases may add to a file

_TAG = "tag:yaml.org,2002:"
_SCALARS = {
    "bool": r"true|True|TRUE|false|False|FALSE",
    "null": r"~|null|Null|NULL|",
    "int": r"[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": r"<<",
}
_SCALAR = re.compile("|".join(f"(?P<{tag}>{pattern})" for tag, pattern in _SCALARS.items()))


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is yaml.ScalarNode:
            found = implicit[0] and _SCALAR.fullmatch(value)
            return f"{_TAG}{found.lastgroup if found else 'str'}"
        return super().resolve(kind, value, implicit)

    def flatten_mapping(self, node: Any) -> None:
        seen = set()
        for key, value in () if hasattr(node, "checked") else node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in seen:
                problem = "a key must be text, and stand once"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            if key.tag != f"{_TAG}merge":
                seen.add(key.value)
                key.tag = f"{_TAG}str"
            if key.value == "version" and value.tag == f"{_TAG}float":
                value.tag = f"{_TAG}str"
        node.checked = True  # once merged, it may repeat a key on purpose
        super().flatten_mapping(node)


def parse_yaml(text: str, path: Path, first: int = 1) -> Any:
    """The value of a text that starts on line `first` of a file. Several documents give a list."""
    try:
        _check_limits(text)
        documents = [d for d in yaml.load_all(text, _Loader) if d is not None]
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:  # as `!!int x`
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or str(error).partition("\n")[0]
        line = first + min(mark.line, text.rstrip().count("\n")) if mark else first
        remedy = "Check the indentation and brackets, and quote text that holds ': '."
        raise CatalogError([f"{path}:{line}: invalid YAML: {cause}. {remedy}"]) from None
    return documents if len(documents) > 1 else next(iter(documents), None)


def _check_limits(text: str) -> None:
    """Measure from the event stream, before anything is built or expanded."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    size = aliased = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 8
            size += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            sizes[event.anchor] = MAX_ALIASED + 1  # an alias inside its own anchor is endless
            size += 8
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = size - start
        elif isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, 0)
            aliased += sizes.get(event.anchor, 0)
        if len(opened) > MAX_DEPTH or aliased > MAX_ALIASED:
            problem = f"over {MAX_DEPTH} levels, or aliases that add {MAX_ALIASED:,} characters"
            mark: Any = event.start_mark
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
