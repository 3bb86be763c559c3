"""Labelled cases: what a user says, and the skills that it needs."""

import difflib
import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import from_json

from skill_router.catalog import Skill, alias_of, files
from skill_router.catalog.files import Faults, fault
from skill_router.errors import SkillRouterError
from skill_router.feedback import sheets
from skill_router.feedback.output import save
from skill_router.ranking import conversation
from skill_router.ranking.query import Query

_MAX_FAULTS = 50


def _decoded(value: Any) -> Any:
    """A list or an object that a cell holds as JSON."""
    return from_json(value) if isinstance(value, str) and value.startswith(("[", "{")) else value


def _names(value: Any) -> Any:
    """A cell may hold `a, b`, a JSON list, or `['a', 'b']` as pandas writes one."""
    with suppress(ValueError):
        value = _decoded(value)
    if isinstance(value, str):
        parts = (part.strip().strip("[]'\"") for part in re.split(r"[,;|，；、\n]", value))
        return list(filter(None, parts))
    return () if value is None else value


def _texts(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else str(value).splitlines()


Names = Annotated[tuple[str, ...], BeforeValidator(_names)]


class Case(BaseModel):
    """docs/cases.md describes the fields."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    id: str = ""
    messages: str | list[Any]
    expected: Names
    forbidden: Names = ()
    arguments: Annotated[dict[str, Any], BeforeValidator(_decoded)] = {}  # by skill
    answer: Annotated[tuple[str, ...], BeforeValidator(_texts)] = ()
    tier: str = ""
    roles: Names = ()
    labelled_by: str = ""
    place: str = Field("", exclude=True)

    @cached_property
    def query(self) -> str:
        """The user's last message."""
        return Query.of(conversation.read(self.messages)).text

    @cached_property
    def earlier(self) -> list[str]:
        """The user's messages before it, as far back as routing reads."""
        turns = Query.of(conversation.read(self.messages)).earlier
        return [turn.text for turn in reversed(turns) if turn.role == "user"]

    @cached_property
    def key(self) -> str:
        """Equal for cases that are routed alike, wherever they stand in a file."""
        turns = [(turn.role, turn.text, turn.calls) for turn in conversation.read(self.messages)]
        routed = json.dumps([turns, sorted(self.roles)])
        return hashlib.sha256(routed.encode()).hexdigest()[:16]


_FIELDS = ("query", *(name for name in Case.model_fields if name != "place"))


def read(path: str | Path, skills: Mapping[str, Skill] | None = None) -> list[Case]:
    """The cases of a JSON Lines, JSON, YAML or CSV file. Given `skills`, names are checked."""
    faults = Faults()
    found = _parse(_rows(Path(path), faults), skills, faults)
    if not found:
        raise fault(path, "there is no case in it. Add some, each with `query` and `expected`.")
    return found


def parse(rows: Iterable[Any], skills: Mapping[str, Skill] | None = None) -> list[Case]:
    """Cases from dicts."""
    return _parse(((f"cases[{at}]", row) for at, row in enumerate(rows)), skills, Faults())


def write(path: Path, cases: Iterable[Case]) -> None:
    """Save cases in the format that the file's name says."""
    rows = [case.model_dump(mode="json", exclude_defaults=True) for case in cases]
    for at, row in enumerate(rows):
        if isinstance(row["messages"], str):
            rows[at] = {"query" if key == "messages" else key: row[key] for key in row}
    if (suffix := suffix_of(path)) in sheets.SUFFIXES:
        header = [name for name in _FIELDS if any(name in row for row in rows)]
        cells = ([_cell(name, row.get(name, "")) for name in header] for row in rows)
        save(path, sheets.text(header, cells, "," if suffix == ".csv" else "\t"))
    elif suffix in files.YAML:
        import yaml

        save(path, yaml.safe_dump(rows, allow_unicode=True, sort_keys=False))
    elif suffix in files.LINES:
        save(path, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    else:
        save(path, json.dumps(rows, ensure_ascii=False, indent=1) + "\n")


def suffix_of(path: Path) -> str:
    known = (*files.SUFFIXES, *sheets.SUFFIXES)
    if path.suffix.lower() not in known:
        raise fault(path, f"unknown kind of case file. Use {', '.join(known)}.")
    return path.suffix.lower()


def _cell(name: str, value: Any) -> str:
    if name in ("messages", "arguments") and value:
        return json.dumps(value, ensure_ascii=False)
    return value if isinstance(value, str) else ("\n" if name == "answer" else ", ").join(value)


def _rows(path: Path, faults: Faults) -> Iterator[tuple[str, Any]]:
    if (suffix := suffix_of(path)) in sheets.SUFFIXES:
        yield from sheets.read(path, "expected", ("query", "messages"), faults)
    elif suffix in files.LINES:
        yield from files.read_rows(path, faults)
    else:
        data = files.read_data(path) or []
        data = data.get("cases", data) if isinstance(data, dict) else data
        for at, row in enumerate(data if isinstance(data, list) else [data], 1):
            yield f"{path}: case {at}", row


def _parse(
    rows: Iterable[tuple[str, Any]], skills: Mapping[str, Skill] | None, faults: Faults
) -> list[Case]:
    found, names = [], _spellings(skills or {})
    with faults:
        for place, row in rows:
            with faults:
                found.append(_resolved(_case(row, place), names))
            if len(faults) >= _MAX_FAULTS:
                break
    if len(faults) >= _MAX_FAULTS:
        faults[_MAX_FAULTS:] = ["There may be more faults. Are these this catalog's cases?"]
    faults.check()
    return found


def _spellings(skills: Mapping[str, Skill]) -> dict[str, str]:
    """The skill that each name and alias means, and each loose spelling that only one has."""
    counts = Counter(map(_loosely, skills))
    loose = {_loosely(name): name for name in skills if counts[_loosely(name)] == 1}
    return loose | {alias_of(name): name for name in skills} | {name: name for name in skills}


def _loosely(name: str) -> str:
    """Spreadsheets capitalise. The space keeps this apart from every name as it is spelt."""
    return f"{name.casefold()} "


def _case(row: Any, place: str) -> Case:
    if not isinstance(row, Mapping):
        raise fault(place, 'this is not a case. Write {"query": "...", "expected": ["name"]}.')
    given = {}
    for key, value in row.items():
        if (name := _field(str(key))) and name != sheets.heading(str(key)):
            raise fault(place, f"{key!r} is not a field of a case. Did you mean {name!r}?")
        if name and (name == "expected" or value not in (None, "")):
            given[name] = value
    if "expected" not in given:
        raise fault(place, "`expected` is missing. Name the skills, or give [] for none.")
    if ("query" in given) == ("messages" in given):
        raise fault(place, "a case needs either `query` or `messages`. Give one of them.")
    try:
        said = given.pop("query") if "query" in given else _decoded(given["messages"])
        case = Case(**given | {"messages": said}, place=place)
        if not case.query:
            raise SkillRouterError("nobody says anything in it. Give the user's message.")
    except ValidationError as error:
        first = error.errors()[0]
        raise fault(place, f"`{first['loc'][0]}`: {first['msg']}. Correct it.") from None
    except ValueError as error:
        raise fault(place, f"`messages` is not valid JSON: {error}. Correct it.") from None
    except SkillRouterError as error:
        raise fault(place, str(error)) from None
    return case


@lru_cache(256)
def _field(key: str) -> str | None:
    """The field that a key is, or misspells. Other keys are the team's own notes."""
    if (name := sheets.heading(key)).startswith("forbid"):  # as a note, it would guard nothing
        return "forbidden"
    return next(iter(difflib.get_close_matches(name, _FIELDS, 1, 0.85)), None)


def _resolved(case: Case, names: Mapping[str, str]) -> Case:
    """The case with the catalog's own spelling of each name, and its arguments by skill."""

    def known(name: str) -> str:
        if not names:
            return name
        if meant := names.get(name) or names.get(_loosely(name)):
            return meant
        near = difflib.get_close_matches(_loosely(name[:200]), names, 1, 0.5)
        remedy = f"Did you mean {names[near[0]]!r}?" if near else "Leave it empty for no skill."
        raise fault(case.place, f"{name!r:.200} is not a skill of this catalog. {remedy}")

    expected, forbidden = (
        tuple(dict.fromkeys(map(known, given))) for given in (case.expected, case.forbidden)
    )
    if both := [name for name in expected if name in forbidden]:
        raise fault(case.place, f"{both[0]!r} is both expected and forbidden. Remove one.")
    arguments = case.arguments
    if all(name in case.expected and isinstance(arguments[name], dict) for name in arguments):
        arguments = {known(name): values for name, values in arguments.items()}
    elif len(expected) == 1:
        arguments = {expected[0]: arguments}
    else:
        remedy = 'Give them by expected skill: {"name": {"parameter": "value"}}.'
        raise fault(case.place, f"it is not clear whose `arguments` these are. {remedy}")
    update = {"expected": expected, "forbidden": forbidden, "arguments": arguments}
    return case.model_copy(update=update)
