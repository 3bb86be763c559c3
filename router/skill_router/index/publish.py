"""Change which version of an index folder is live. One process does so at a time."""

import logging
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import NamedTuple

from filelock import FileLock, Timeout

from skill_router.catalog import Skill
from skill_router.encoders import Encoders
from skill_router.errors import SkillRouterError
from skill_router.index import bundle, files, stored
from skill_router.index.files import Damaged
from skill_router.index.folder import FORMAT, MANIFEST, Folder, Manifest, Origin, name_of, number
from skill_router.index.index import Index
from skill_router.index.stored import Stored

KEEP = 5
_DRAFT = ".draft"

log = logging.getLogger("skill_router")


class Candidate(NamedTuple):
    """What a build would publish. `new` is `live` itself where nothing has changed."""

    new: Index
    live: Stored | None


@contextmanager
def writing(folder: Folder) -> Iterator[None]:
    """Be the only writer. The system frees the lock of a process that is killed."""
    try:
        folder.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.path / ".lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            log.warning("Waiting for another build of %s to end", folder.path)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
    except OSError as error:
        raise SkillRouterError(
            f"Could not write {error.filename or folder.path}: {error.strerror}. "
            "Free some space or check the path and its permissions, and run the command again."
        ) from error


def propose(
    folder: Folder, skills: Sequence[Skill], encoders: Encoders, english_only: bool = False
) -> Candidate:
    """An index that will encode only what the live version lacks."""
    if not any(skill.status != "retired" for skill in skills):
        raise SkillRouterError("The catalog has no skill to offer, so nothing is built. Add one.")
    if english_only:
        encoders = Encoders(encoders.main)
    live = None
    try:
        live = Stored(folder, folder.live(), verify=True)
    except (Damaged, FileNotFoundError) as error:
        if folder.exists():
            log.warning("Building anew, since the live version cannot be used: %s", error)
    keys = [encoder.key for encoder in encoders if encoder]
    index = Index(skills, stored.own(live, encoders) if live else encoders, live)
    if english_only:
        _check_english(index)
    if live and (index.version, stored.RECIPE, keys) == (
        live.version,
        live.manifest.recipe,
        [model["key"] for model in live.manifest.encoders],
    ):
        return Candidate(live, live)
    return Candidate(index, live)


def publish(folder: Folder, candidate: Candidate, origin: Origin, keep: int = KEEP) -> str:
    """Write the candidate beside the live version, switch to it, and return its name."""
    index, live = candidate
    if live and index is live:
        prune(folder, keep)
        return live.name
    draft = folder.versions / _DRAFT
    shutil.rmtree(draft, ignore_errors=True)
    try:
        draft.mkdir(parents=True)
        manifest = Manifest(
            FORMAT,
            stored.RECIPE,
            datetime.now(UTC).isoformat(timespec="seconds"),
            live.name if live else _previous(folder),
            origin,
            [bundle.store(folder, encoder) for encoder in index.encoders if encoder],
            {name: files.write_arrays(draft / name, part) for name, part in stored.parts(index)},
            index.version,
            index.digests,
        ).dumps()
        files.write(draft / MANIFEST, [manifest])
        name = name_of(max(map(number, folder.names()), default=0) + 1, manifest)
        draft = draft.rename(folder.versions / name)
        files.sync(folder.versions)
        files.sync(folder.path)
        with folder.reading():
            Stored(folder, name)  # what is published opens
        folder.switch(name)
    except OSError:
        if not _is_live(folder, draft.name):
            shutil.rmtree(draft, ignore_errors=True)
            _prune_encoders(folder)
        raise
    prune(folder, keep)
    return name


def rollback(folder: Folder, to: int | None = None) -> Stored:
    """Make the version that the live one replaced live again, or the one with this number."""
    with folder.reading():
        with suppress(Damaged, FileNotFoundError):
            folder.live()  # refuses a later format
        kept = {number(name): name for name in folder.names()}
        name = _previous(folder) if to is None else kept.get(to)
    if name is None or name not in kept.values():
        wanted = "earlier version" if to is None else f"version {to}"
        raise SkillRouterError(
            f"{folder.path} has no {wanted}. It keeps {', '.join(map(str, kept)) or 'none'}: "
            "name one with --to, or build again."
        )
    try:
        index = Stored(folder, name, verify=True)
    except (Damaged, FileNotFoundError) as error:
        raise SkillRouterError(
            f"Version {number(name)} cannot be used: {error}. Name another with --to."
        ) from error
    folder.switch(name)
    return index


def prune(folder: Folder, keep: int) -> None:
    """Keep the live version, those that rollbacks would reach, and any that a reader holds."""
    names = folder.names()
    if len(names) > keep:
        kept = [folder.live()]
        with suppress(Damaged, OSError):
            while len(kept) < keep and (name := folder.manifest(kept[-1]).previous) in names:
                kept.append(name)
        kept += [name for name in reversed(names) if name not in kept]
        for name in kept[keep:]:
            if files.release(folder.versions / name / MANIFEST):
                shutil.rmtree(folder.versions / name, ignore_errors=True)
    _prune_encoders(folder)


def _check_english(index: Index) -> None:
    if not (rows := index.not_english.nonzero()[0].tolist()):
        return
    cause = (
        f"{len(rows):,} of {len(index.skills):,} skills, such as {index.skills[rows[0]].name!r}, "
        "are not in English, and would be found by their words alone. Leave out --english-only."
    )
    if 2 * len(rows) > len(index.skills):
        raise SkillRouterError(cause)
    log.warning(cause)


def _prune_encoders(folder: Folder) -> None:
    unused = {p.name for p in folder.encoders.glob("*") if re.fullmatch("[0-9a-f]{24}", p.name)}
    for _, manifest in folder.manifests() if unused else ():
        if not (unused := unused - {m["folder"] for m in manifest.encoders} if manifest else set()):
            return
    for name in unused:
        shutil.rmtree(folder.encoders / name, ignore_errors=True)


def _previous(folder: Folder) -> str | None:
    """What the live version replaced or, if it cannot say, the newest one before it."""
    try:
        live = folder.live()
    except (Damaged, FileNotFoundError):
        return None
    try:
        return folder.manifest(live).previous
    except (Damaged, FileNotFoundError):
        return next((n for n in reversed(folder.names()) if number(n) < number(live)), None)


def _is_live(folder: Folder, name: str) -> bool:
    with suppress(Damaged, FileNotFoundError):
        return folder.live() == name
    return False
