"""A skill with no code gives its instructions, and lets its own files be read."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from skill_router.catalog import Skill
from skill_router.catalog.files import read_text
from skill_router.errors import CatalogError
from skill_router.runtime.result import Refusal

MAX_LISTED = 200

_OWN = ("skill.md", "meta.yaml", "meta.yml", "schema.json")


def instructions(skill: Skill) -> dict[str, Any]:
    data: dict[str, Any] = {"instructions": skill.body or skill.description}
    if skill.folder:
        data |= {"folder": str(skill.folder), "files": [*islice(_files(skill.folder), MAX_LISTED)]}
    if skill.allowed_tools is not None:
        data["allowed_tools"] = skill.allowed_tools
    return data


def read_file(folder: Path, name: str) -> str:
    if not (path := _inside(folder, name)):
        raise Refusal("arguments", f"path: the skill has no file {name!r:.200}.")
    try:
        return read_text(path)
    except CatalogError:
        raise Refusal("failed", f"{name} cannot be read as text.") from None


def _inside(folder: Path, name: str) -> Path | None:
    """The real file, unless it is outside, hidden, or in a nested skill with rules of its own."""
    folder = folder.resolve()
    try:
        path = (folder / name).resolve(strict=True)
        parts = path.relative_to(folder).parts
        between = path.parents[: len(parts) - 1]
        nested = any(entry.name.lower() == "skill.md" for up in between for entry in up.iterdir())
    except (OSError, ValueError, RuntimeError):
        return None
    hidden = any(part.startswith(".") for part in parts)
    return path if path.is_file() and not hidden and not nested else None


def _files(folder: Path) -> Iterator[str]:
    for root, folders, files in os.walk(folder):
        folders[:] = sorted(f for f in folders if not f.startswith((".", "__", "node_modules")))
        for file in sorted(files):
            name = Path(root, file).relative_to(folder).as_posix()
            if name.lower() not in _OWN and _inside(folder, name):
                yield name
