"""Open whatever is at a path, and keep up with it."""

import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Protocol
from weakref import WeakKeyDictionary, ref

from skill_router import catalog, encoders
from skill_router.catalog import learned
from skill_router.catalog.folders import POINTER, SKIPPED
from skill_router.errors import SkillRouterError
from skill_router.index import stored
from skill_router.index.folder import Folder
from skill_router.index.index import Index

INTERVAL = 0.5  # seconds. Polling, unlike file events, sees network volumes and swapped links.
_RETRY = 20  # polls between attempts at a change that never settles, or was half copied

log = logging.getLogger("skill_router.follow")


class Holder(Protocol):
    index: Index


_following: WeakKeyDictionary[Holder, "Follower"] = WeakKeyDictionary()


class Follower:
    """Replaces a holder's index by a newer one, once that is checked and ready to answer."""

    def __init__(
        self, path: str | Path, encoder: str | Path | None, ready: Callable[[Index], Index]
    ) -> None:
        self._given, self._encoder, self._ready = Path(path).expanduser(), encoder, ready
        self._path = self._given if is_code(self._given) else self._given.absolute()
        self._lock = threading.Lock()
        self._seen: object = None
        self.fault: str | None = None

    def open(self, earlier: Index | None = None) -> Index:
        path = self._path if earlier else self._given  # the working directory may have changed
        folder, self._seen = Folder(path), self._state()
        if folder.exists():
            chosen = encoders.choose(self._encoder) if self._encoder else None
            index = stored.load(folder, chosen, verify=earlier is not None)
        else:
            index = Index(catalog.load(path), encoders.choose(self._encoder), earlier)
        return index

    def update(self, holder: Holder) -> bool:
        with self._lock:
            if self._state() == self._seen and not self.fault:
                return False
            old = holder.index
            try:
                new = self.open(old)
                if changed := _identity(new) != _identity(old):
                    self._ready(new).warm(like=old)
            except Exception as error:
                self.fault = str(error)
                raise
            self.fault = None
            if changed:
                holder.index = new
            return changed

    def start(self, holder: Holder) -> None:
        """Poll in a thread, which ends when nothing else refers to the holder."""
        if is_code(self._path):
            raise SkillRouterError(
                f"{self._path} is Python code, which a process imports only once. "
                "Build an index from it, and follow that."
            )
        _following[holder] = self
        threading.Thread(None, self._poll, "skill-router", [ref(holder)], daemon=True).start()

    def _poll(self, holder: "ref[Holder]") -> None:
        last, waited = self._seen, 0
        while holder():
            began = time.monotonic()
            state, waited = self._state(), waited + 1
            spent = time.monotonic() - began
            settled = state == last or isinstance(state, bytes)  # an editor may still be saving
            changed, due = state != self._seen, waited % _RETRY == 0
            if (changed and settled) or (due and (changed or self.fault)):
                self._attempt(holder())
            last = state
            time.sleep(max(INTERVAL, 20 * spent))

    def _attempt(self, holder: Holder | None) -> None:
        told = self.fault
        try:
            if holder and self.update(holder):
                log.info("Now routing from version %s of %s", holder.index.version, self._path)
        except Exception as error:  # whatever is wrong with the new version, the old one serves
            if self.fault != told:
                log.warning("Keeping the last good version of %s: %s", self._path, error)

    def _state(self) -> object:
        """What changes when the content does: an index's pointer, or a catalog's file stamps."""
        with suppress(OSError):
            return (self._path / POINTER).read_bytes()
        paths, seen = [str(self._path), str(learned.companion(self._path, "learned"))], set()
        for folder, inner, names in os.walk(self._path, followlinks=True):
            if (real := os.path.realpath(folder)) in seen:
                inner[:] = names = []
            seen.add(real)
            inner[:] = sorted(name for name in inner if name.lower() not in SKIPPED)
            paths += (f"{folder}{os.sep}{name}" for name in sorted(names))
        return [(path, _stamp(path)) for path in paths]


def is_code(path: Path) -> bool:
    return path.suffix.lower() == ".py" or str(path).startswith("python:")


def _stamp(path: str) -> tuple[int, ...] | None:
    with suppress(OSError):
        found = os.stat(path)  # noqa: PTH116
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
    return None


def _identity(index: Index) -> object:
    return index.name if isinstance(index, stored.Stored) else (index.version, index.encoders)


def _after_fork() -> None:
    """Threads do not survive a fork, as when a server preloads its app."""
    for holder, follower in list(_following.items()):
        follower._lock, follower._seen = threading.Lock(), None
        follower.start(holder)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
