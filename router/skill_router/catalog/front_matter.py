"""`SKILL.md`: front matter as people write it, and a body.

Each key is read alone. Prose that is not valid YAML is kept whole, and a rule never is guessed at.
"""

import re
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from skill_router.catalog.fields import RULES, field_of, meant
from skill_router.catalog.files import Faults, fault
from skill_router.errors import CatalogError

MAX_LINES = 5000

_KEY = re.compile(r"""["']?(\w[\w .-]{0,80}?)["']?[ \t]*:(?!//)""")
_SPACES = " \xa0\u3000"
_PROSE = ("name", "description", "owner")
_RULE = re.compile(r"roles|permission|side.effect", re.IGNORECASE)
_FENCE = re.compile(r"^(?:-{3,}|\.\.\.)[ \t]*$", re.MULTILINE)


def split(text: str, path: Path) -> tuple[dict[str, tuple[Any, str]], str]:
    """Each key's value and `path:line`, and the body."""
    start = re.match(r"(?:\s|<!--(?:(?!-->).)*+-->)*+-{3,}[ \t]*(?:\n|\Z)", text, re.DOTALL)
    if not start:
        _refuse_unfenced(text, path)
        return {}, text.strip()
    first = start[0].count("\n") + 1
    if not (end := _FENCE.search(text, start.end())):
        message = "the front matter never closes. Add a line of `---` after its last key."
        raise fault(f"{path}:{max(first - 1, 1)}", message)
    if text.count("\n", start.end(), end.start()) > MAX_LINES:
        message = f"the front matter has over {MAX_LINES:,} lines. Move some to meta.yaml."
        raise fault(f"{path}:{first}", message)
    entries: dict[str, tuple[Any, str]] = {}
    faults = Faults()
    for line, key, rest in _entries(text[start.end() : end.start()], path, first):
        with faults:
            if key in entries:
                raise fault(f"{path}:{line}", f"{key} is given twice. Keep one.")
            entries[key] = _value(key, rest, path, line), f"{path}:{line}"
    faults.check()
    return entries, text[end.end() :].strip()


def summary(body: str) -> str:
    """A description for a file that gives none: its title and its first paragraph of prose."""
    prose = re.sub(r"(?ms)^```.*?(?:^```|\Z)", "", body[:20_000])
    title = re.findall(r"(?m)^#+ +(.+)", prose)[:1]
    blocks = re.split(r"\n\s*\n", re.sub(r"(?m)^#+ .*", "", prose))
    paragraph = [b for b in blocks if re.match(r"\s*(?:\w|\*\*|>)", b)][:1]
    return ". ".join(" ".join(part.split()) for part in title + paragraph)[:1024]


def _refuse_unfenced(text: str, path: Path) -> None:
    """Keys whose opening fence was left out, or stands too low, would otherwise pass as prose."""
    rows = text.split("\n", 50)[:50]
    for line, (fence, row) in enumerate(pairwise(rows[:8]), 1):
        if fence.rstrip().endswith("---") and _is_ours(row):
            message = "the front matter does not come first. Remove what stands before its `---`."
            raise fault(f"{path}:{line}", message)
    for line, row in enumerate(rows, 1):
        if row.strip() and not (_KEY.match(row) or row[0] in " \t-—–+"):
            return
        if _is_ours(row):
            message = "this key stands outside front matter. Put the keys between lines of `---`."
            raise fault(f"{path}:{line}", message)


def _is_ours(row: str) -> bool:
    return bool((key := _KEY.match(row)) and key[1].islower() and field_of(key[1]))


def _entries(text: str, path: Path, first: int) -> Iterator[tuple[int, str, str]]:
    entries: list[tuple[int, str, list[str]]] = []
    for line, row in enumerate(textwrap.dedent(text).split("\n"), first):
        if key := _KEY.match(row):
            entries.append((line, key[1], [row[key.end() :]]))
        elif entries and row[:1] in " \t-#]}":
            entries[-1][2].append(row)
        elif row.strip() and not row.lstrip().startswith("#"):
            remedy = "Indent it to continue a value, or close the front matter above it with `---`."
            raise fault(f"{path}:{line}", f"this line is not `key: value`. {remedy}")
    return ((line, key, "\n".join(rows)) for line, key, rows in entries)


def _value(key: str, rest: str, path: Path, line: int) -> Any:
    from skill_router.catalog.yaml_text import parse_yaml

    field = field_of(key)
    prose = field == "description"
    if not prose or rest.lstrip().startswith(('"', "'", "|", ">")):
        try:
            value = parse_yaml(f"{key}: {rest.lstrip(_SPACES)}", path, line)[key]
            return value.strip() if isinstance(value, str) else value
        except CatalogError:
            if (field and field not in _PROSE) or (key == "metadata" and _RULE.search(rest)):
                raise
    rows = [row for row in rest.split("\n") if not row.startswith("#")]
    for row in rows[1:]:
        inner = _KEY.match(row.strip())
        if inner and inner[1].islower() and (field_of(inner[1]) or meant(inner[1])) in RULES:
            message = (
                f"the rule {inner[1]} would be read as part of {key}. Correct the indentation."
            )
            raise fault(f"{path}:{line}", message)
    return " ".join(row.strip() for row in rows if row.strip())
