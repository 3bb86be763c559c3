"""Text, JSON, JSON Lines and YAML from disk, within limits. A fault names its file and line."""

import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from skill_router.errors import CatalogError

MAX_BYTES = {".jsonl": 512 << 20, ".ndjson": 512 << 20, ".json": 256 << 20}
MAX_OTHER_BYTES = 32 << 20
MAX_BAD_LINES = 100

LINES = (".jsonl", ".ndjson")
YAML = (".yaml", ".yml")
SUFFIXES = (".json", *LINES, *YAML)

_REMEDIES = {"`": "Remove the Markdown fence", "/": "Remove the comment", "#": "Remove the comment"}


def fault(place: object, message: str) -> CatalogError:
    return CatalogError([f"{place}: {message}"])


class Faults(list[str]):
    """`with faults:` notes a block's faults and goes on, so that all are reported in one go."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if isinstance(error, CatalogError):
            self.extend(error.faults)
        return isinstance(error, CatalogError)

    def check(self) -> None:
        if self:
            raise CatalogError(dict.fromkeys(self))


def read_text(path: Path) -> str:
    """UTF-8, with or without a byte-order mark. Every kind of line end becomes a newline."""
    limit = MAX_BYTES.get(path.suffix.lower(), MAX_OTHER_BYTES)
    try:
        if (found := path.stat()).st_size > limit:
            raise fault(path, f"the file is over the limit of {limit >> 20} MB. Split it.")
        if not stat.S_ISREG(found.st_mode):
            raise fault(path, "this is not a plain file. Name a file.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise fault(f"{path}:{line}", "the text is not UTF-8. Save the file as UTF-8.") from None
    except OSError as error:
        raise fault(path, f"{error.strerror}. Check the path and its permissions.") from None


def read_data(path: Path) -> Any:
    """The value in a JSON or YAML file."""
    return parse(read_text(path), path)


def read_rows(path: Path, faults: Faults) -> Iterator[tuple[str, Any]]:
    """Each value of a JSON Lines file, after its `path:line`. Bad lines go to `faults`."""
    name, whole, bad = str(path), read_text(path), 0
    if re.match(r"\s*+(\[\{?\n|\{\n[ \t])", whole):
        raise fault(f"{name}:1", "a value spans several lines. Name the file .json.")
    for line, text in enumerate(whole.split("\n"), 1):
        if text and not text.isspace():
            try:
                yield f"{name}:{line}", _json(text, name, line)
            except CatalogError as error:
                faults.extend(error.faults)
                if (bad := bad + 1) == MAX_BAD_LINES:
                    cause = f"stopped after {bad} bad lines. Is this file JSON Lines?"
                    raise fault(f"{name}:{line}", cause) from None


def parse(text: str, path: Path) -> Any:
    if path.suffix.lower() not in YAML:
        return _json(text, str(path))
    from skill_router.catalog.yaml_text import parse_yaml

    return parse_yaml(text, path)


def _json(text: str, path: str, first: int = 1) -> Any:
    try:
        return from_json(text, allow_inf_nan=False)  # refuses more than 200 levels
    except ValueError as error:
        above = int(found[1]) - 1 if (found := re.search(r"line (\d+)", str(error))) else 0
        cause = re.sub(r"line \d+ ", "", str(error))
        opening = text.split("\n", above + 1)[above].lstrip()[:1]  # never quoted: it may be a key
        remedy = _REMEDIES.get(opening, "Correct it there")
        if above and opening == "{" and cause.startswith("trailing characters"):
            remedy = "For one value a line, name the file .jsonl"
        raise fault(f"{path}:{first + above}", f"invalid JSON: {cause}. {remedy}.") from None
