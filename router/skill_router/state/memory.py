"""State in this process, bounded in size."""

import threading
import time
from collections import OrderedDict


class MemoryStore:
    """Forgets the least recently used entries once it holds `capacity` characters."""

    def __init__(self, capacity: int = 32_000_000) -> None:
        self._room = capacity
        self._entries: OrderedDict[str, tuple[str, float]] = OrderedDict()
        self._lock = threading.RLock()

    def get(self, key: str) -> str | None:
        with self._lock:
            value, expiry = self._entries.get(key, (None, 0.0))
            if expiry <= time.monotonic():
                self._drop(key)
                return None
            self._entries.move_to_end(key)
            return value

    def put(self, key: str, value: str, ttl: float) -> None:
        with self._lock:
            self._drop(key)
            self._entries[key] = value, time.monotonic() + ttl
            self._room -= len(key) + len(value)
            while self._room < 0:
                self._drop(next(iter(self._entries)))

    def swap(self, key: str, old: str | None, new: str | None, ttl: float) -> bool:
        with self._lock:
            if self.get(key) != old:
                return False
            if new is None:
                self._drop(key)
            else:
                self.put(key, new, ttl)
            return True

    def _drop(self, key: str) -> None:
        if entry := self._entries.pop(key, None):
            self._room += len(key) + len(entry[0])
