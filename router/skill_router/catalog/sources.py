"""The two ways in: objects in memory, and paths."""

import gc
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import BaseModel

from skill_router.catalog import folders, learned, python
from skill_router.catalog.files import SUFFIXES, Faults, fault
from skill_router.catalog.model import Skill
from skill_router.catalog.tools import from_tool, read_tools, unwrapped
from skill_router.catalog.whole import dependencies, own_credentials, united

MODULE = "python:"


@contextmanager
def _uncollected() -> Iterator[None]:
    """Loading makes no cycles, and searching a large catalog for them would double its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def collect(objects: Iterable[Any]) -> list[Skill]:
    """Skills from Skills, functions, classes, modules and tool dicts in any provider's shape."""
    if isinstance(objects, str | os.PathLike):
        raise fault(objects, "expected a list of tools. Load a path with Router.from_path.")
    if isinstance(objects, Mapping) and all(isinstance(s, Skill) for s in objects.values()):
        objects = objects.values()
    elif isinstance(objects, Mapping | BaseModel) or not isinstance(objects, Iterable):
        objects = [objects]
    faults = Faults()
    skills = united(_from_objects(objects, faults), faults)
    faults.check()
    return skills


@_uncollected()
def load(*paths: str | os.PathLike[str]) -> list[Skill]:
    """Skills from files, folders and `python:dotted.name`s. Raises all their faults as one."""
    faults = Faults()
    found: list[Skill] = []
    for path in dict.fromkeys(Path(path).expanduser() for path in paths):
        before = len(found), len(faults)
        with faults:
            found.extend(learned.taught(_from_path(path, faults), path))
        if before == (len(found), len(faults)):
            wanted = "folders with a SKILL.md, a list of tools, an OpenAPI document or a .py file"
            faults.append(f"{path}: no skill was found. Give {wanted}.")
    skills = united(found, faults)
    own_credentials(skills, faults)
    names = {skill.name for skill in skills}
    for skill in () if faults else skills:  # after a fault, the missing one may be the faulty one
        for name in dependencies(skill):
            if name not in names:
                cause = f"{skill.name!r} depends on {name!r}, which is not in the catalog"
                faults.append(f"{skill.source}: {cause}. Add it, or correct the name.")
    faults.check()
    return skills


def _from_objects(objects: Iterable[Any], faults: Faults, **local: Any) -> Iterator[Skill]:
    for position, item in enumerate(objects):
        if isinstance(item, Skill):
            yield item
            continue
        with faults:
            if isinstance(item, BaseModel) and not hasattr(item, "execute"):  # as an SDK's Tool
                item = item.model_dump(mode="json", by_alias=True, exclude_none=True)
            if isinstance(item, ModuleType):
                yield from _from_objects(python.members(item), faults, **local)
            elif isinstance(item, Mapping):
                for tool in unwrapped(dict(item)):
                    with faults:
                        yield from_tool(tool, f"tools[{position}]", **local)
            else:
                yield python.from_object(item, **local)


def _from_path(path: Path, faults: Faults) -> Iterator[Skill]:
    catalog, suffix = os.path.abspath(path), path.suffix.lower()  # noqa: PTH100
    if str(path).startswith(MODULE):
        module = python.imported(str(path).removeprefix(MODULE))
        yield from _from_objects([module], faults, catalog=str(path))
    elif not os.path.exists(path):  # noqa: PTH110
        raise fault(path, f"no such file or folder. For a Python module, write {MODULE}name.")
    elif path.is_dir():
        for file in sorted(folders.scan(path, faults), key=lambda file: file.parts):
            with faults:
                if file.suffix.lower() == ".md":
                    yield folders.read_skill(file, catalog)
                else:
                    yield from read_tools(file, faults, named=False, catalog=catalog)
    elif suffix == ".md":
        yield folders.read_skill(path, catalog)
    elif suffix == ".py":
        yield from _from_objects([python.imported(path)], faults, catalog=catalog)
    elif suffix in SUFFIXES:
        yield from read_tools(path, faults, named=True, catalog=catalog)
    else:
        raise fault(path, f"unknown kind of file. Use .md, .py, {', '.join(SUFFIXES)}.")
