"""What an index folder holds, and how its catalog has changed since."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from skill_router import catalog, encoders
from skill_router.catalog import Skill, files
from skill_router.catalog.servers import config
from skill_router.errors import SkillRouterError
from skill_router.index import stored
from skill_router.index.files import Damaged
from skill_router.index.folder import Folder, Manifest, number


def changes(old: Mapping[str, str], skills: Iterable[Skill]) -> dict[str, list[str]]:
    """Names, by what became of them since `old`, a manifest's content hashes."""
    new = {skill.name: skill.digest for skill in skills}
    return {
        "added": sorted(new.keys() - old.keys()),
        "changed": sorted(name for name in new if old.get(name, new[name]) != new[name]),
        "removed": sorted(old.keys() - new.keys()),
    }


def report(folder: Folder, catalogs: Sequence[Path], verify: bool) -> dict[str, Any]:
    """The data of `info`. Without `catalogs`, those that the index was built from are read."""
    faults, live = [], None
    try:
        live = stored.open_live(folder, verify)
    except SkillRouterError as error:
        faults.append(str(error))
    versions = []
    for name, manifest in folder.manifests():
        is_live = bool(live and live.name == name)
        versions.append({"version": number(name), "live": is_live} | _summary(manifest))
        if verify and live and not is_live:
            faults += _faults(folder, name)
    found = {"live": live and number(live.name), "versions": versions, "faults": faults}
    if not live:
        return found | {"catalog": [], "changes": None, "outdated": False}
    sources = [*map(str, catalogs)] or [*map(folder.located, live.manifest.origin.catalogs)]
    readable = sources and (catalogs or all(_is_data(Path(source)) for source in sources))
    moved = changes(live.manifest.digests, catalog.load(*sources)) if readable else None
    return found | {"catalog": sources, "changes": moved, "outdated": _outdated(live.manifest)}


def _summary(manifest: Manifest | None) -> dict[str, Any]:
    if not manifest:
        return {}
    return {
        "built": manifest.built,
        "skills": len(manifest.digests),
        "hash": manifest.version,
        "encoders": [model["name"] for model in manifest.encoders],
    }


def _faults(folder: Folder, name: str) -> list[str]:
    try:
        stored.Stored(folder, name, verify=True)
    except (Damaged, OSError) as error:
        if os.path.lexists(home := folder.versions / name):  # else it was pruned meanwhile
            return [f"Version {number(name)} cannot be rolled back to: {error}. Delete {home}."]
    return []


def _is_data(path: Path) -> bool:
    """Whether it is here and loads with no code run and no server started: no index may do that."""
    if str(path).startswith("python:") or not path.exists():
        return False
    if path.is_dir() or path.suffix.lower() in (".md", *files.LINES):
        return True
    if path.suffix.lower() not in files.SUFFIXES:
        return False
    return config.document(files.read_text(path), path) is None


def _outdated(manifest: Manifest) -> bool:
    """Whether this release would build the same skills differently."""
    keys = [model["key"] for model in manifest.encoders]
    defaults = [encoder.key for encoder in encoders.choose(None) if encoder][: len(keys)]
    return manifest.recipe != stored.RECIPE or (not manifest.origin.encoder and keys != defaults)
