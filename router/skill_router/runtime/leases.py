"""Locks in the store. A live holder renews its lease, so only a dead one's lapses."""

import random
import threading
import time
from collections.abc import Callable
from uuid import uuid4

from skill_router.runtime import workers
from skill_router.runtime.records import logger
from skill_router.state import Store, StoreError

SECONDS = 10.0


class Lease:
    def __init__(self, store: Store, key: str) -> None:
        self._store, self._key, self._mark = store, key, uuid4().hex
        self._holders = 0
        self._counting = threading.Lock()
        self._released = threading.Event()

    def acquire(self, patience: float, cancelled: Callable[[], bool]) -> bool:
        deadline, pause = time.monotonic() + patience, 0.001
        while not self._store.swap(self._key, None, self._mark, SECONDS):
            if cancelled() or time.monotonic() >= deadline:
                return False
            time.sleep(random.uniform(0, pause))
            pause = min(2 * pause, 0.03)
        self._holders = 1
        workers.spawn(self._renew)
        return True

    def share(self) -> bool:
        """Let a call that the holder makes hold it too. It is released when both have ended."""
        with self._counting:
            self._holders += bool(self._holders)
            return bool(self._holders)

    def release(self) -> None:
        with self._counting:
            self._holders -= 1
            if self._holders:
                return
        self._released.set()
        self._swap(None)

    def _renew(self) -> None:
        while not self._released.wait(SECONDS / 4):
            self._swap(self._mark)

    def _swap(self, new: str | None) -> None:
        try:
            if not self._store.swap(self._key, self._mark, new, SECONDS) and new is None:
                logger.warning("A lock lapsed while its skill ran. Was the store unreachable?")
        except StoreError as error:
            logger.warning("A lock will lapse within %g s. %s", SECONDS, error)
