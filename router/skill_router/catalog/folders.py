"""Skill folders, and the search for them. Nothing here imports a skill's code."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from skill_router.catalog import front_matter
from skill_router.catalog.fields import field_of, known, make
from skill_router.catalog.files import SUFFIXES, Faults, fault, parse, read_data, read_text
from skill_router.catalog.model import Skill
from skill_router.catalog.script import Script

MAX_DEPTH = 32
POINTER = "skill-index.json"  # marks a built index

_PARTS = ("schema.json", "meta.yaml", "meta.yml", "run.py")
SKIPPED = {".git", "node_modules", "__pycache__", "__macosx", "site-packages"}


def scan(root: Path, faults: Faults) -> Iterator[Path]:
    """Each `SKILL.md`, and each data file that is neither hidden nor a skill's own."""
    seen = set()
    pending = [(root, True, 0)]
    while pending:
        folder, loose, depth = pending.pop()
        with faults:
            if (real := os.path.realpath(folder)) in seen:
                continue
            seen.add(real)
            if depth > MAX_DEPTH:
                raise fault(folder, f"over {MAX_DEPTH} folders deep. Name a nearer folder.")
            entries = _entries(folder)
            names = {entry.name.lower(): entry.name for entry in entries}
            if POINTER in names and depth:
                continue
            if "skill.md" in names:
                loose = False
                yield folder / names["skill.md"]
            elif "skill.md.txt" in names:
                raise fault(folder / names["skill.md.txt"], "its name ends in .txt. Remove that.")
            elif loose and len(parts := [name for name in _PARTS if name in names]) > 1:
                raise fault(folder, f"has {' and '.join(parts)} but no SKILL.md. Add one.")
            for entry in entries:
                shown = loose and not entry.name.startswith(".")
                if entry.is_dir():
                    if entry.name.lower() not in SKIPPED:
                        pending.append((folder / entry.name, shown, depth + 1))
                elif shown and entry.name.lower().endswith(SUFFIXES):
                    yield folder / entry.name
                elif shown and not (folder / entry.name).exists():
                    faults.append(f"{entry.path}: the link leads nowhere. Repair or remove it.")


def read_skill(path: Path, catalog: str) -> Skill:
    """The skill that a Markdown file describes, with the files beside it if it is a `SKILL.md`."""
    folder = Path(os.path.abspath(path.parent)) if path.name.lower() == "skill.md" else None  # noqa: PTH100
    files = _files(path.parent) if folder else {}
    faults = Faults()
    fields: dict[str, Any] = {}
    lines: dict[str, str] = {}
    body = ""

    def add(written: Mapping[str, Any], place: str, only: bool = False) -> None:
        with faults:
            for key, value in known(written, place, only=only).items():
                if "metadata" in written and key in ("version", "owner") and key in fields:
                    continue
                if fields.setdefault(key, value) != value:
                    raise fault(place, f"{key} differs from the one at {lines[key]}. Keep one.")
                lines[key] = place

    def add_all(entries: dict[str, tuple[Any, str]], only: bool = False) -> None:
        for key, (value, place) in entries.items():
            if key == "metadata":
                defaults.append((value, place))
            else:
                add({key: value}, place, only)

    defaults: list[tuple[Any, str]] = []
    with faults:
        entries, body = front_matter.split(read_text(path), path)
        add_all(entries)
    for name, file in files.items():
        with faults:
            if name in ("meta.yaml", "meta.yml"):
                add_all(_read_meta(file), only=True)
            elif name == "schema.json":
                add(_read_schema(file, "description" in fields), f"{file}:1")
            elif name.startswith(("meta.", "metadata.y")) and not name.endswith((".py", ".md")):
                raise fault(file, "rules are read from meta.yaml only. Rename or move this file.")
    for value, place in defaults:
        add({"metadata": value}, place)
    code = hashlib.sha256()
    for file in _code(path.parent) if "run.py" in files else ():
        with faults:
            code.update(read_text(file).encode())
    faults.check()
    if not fields.get("description") and not body and "run.py" not in files:
        raise fault(f"{path}:1", "the skill has no description and no instructions. Write one.")
    fields.setdefault("name", folder.name if folder else path.stem)
    fields["description"] = fields.get("description") or front_matter.summary(body)
    fields["body"] = body
    run = None
    if folder and "run.py" in files:
        run, fields["fingerprint"] = Script(folder / files["run.py"].name), code.hexdigest()[:16]
    return make(fields, f"{path}:1", lines, catalog=catalog, folder=folder, run=run)


def _code(folder: Path) -> Iterator[Path]:
    """The Python files that `run.py` can import as its own."""
    for entry in _entries(folder):
        name = entry.name.lower()
        if entry.is_dir(follow_symlinks=False):
            if name.isidentifier() and name not in SKIPPED:
                yield from _code(folder / entry.name)
        elif name.endswith(".py") and not name.startswith("."):
            yield folder / entry.name


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return sorted(os.scandir(folder), key=lambda entry: entry.name.lower())
    except OSError as error:
        raise fault(folder, f"{error.strerror}. Check the path and its permissions.") from None


def _files(folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for entry in _entries(folder):
        name = entry.name.lower()
        if name in files and name in ("skill.md", *_PARTS):
            raise fault(entry.path, f"differs from {files[name].name} only in case. Keep one.")
        if not entry.is_dir() and not name.startswith("."):
            files[name] = folder / entry.name
    return files


def _read_meta(path: Path) -> dict[str, tuple[Any, str]]:
    text = read_text(path)
    if not isinstance(meta := parse(text, path) or {}, dict):
        raise fault(f"{path}:1", "expected lines of `key: value`, such as `roles: [sales]`.")
    lines = {row.partition(":")[0].strip(): n for n, row in [*enumerate(text.split("\n"), 1)][::-1]}
    return {key: (value, f"{path}:{lines.get(key, 1)}") for key, value in meta.items()}


def _read_schema(path: Path, described: bool) -> dict[str, Any]:
    """`schema.json` holds the parameters, or a whole tool definition around them."""
    schema = read_data(path)
    if not isinstance(schema, dict):
        raise fault(f"{path}:1", "expected a JSON Schema object.")
    if schema.get("type") == "function" and isinstance(schema.get("function"), dict):
        schema = {**schema, **schema["function"]}
    if "properties" in schema or all(field_of(key) != "parameters" for key in schema):
        if misplaced := schema.keys() & {"roles", "requires_permission", "side_effect"}:
            raise fault(f"{path}:1", f"{min(misplaced)} is a rule. Move it to meta.yaml.")
        return {"parameters": schema}
    return {
        k: v for k, v in schema.items() if k != "name" and not (described and k == "description")
    }
