"""What the executor keeps in its store: JSON under hashed keys, each kind for a stated time."""

import hashlib
import json
import logging
from typing import Any

from skill_router.state import Store, StoreError

logger = logging.getLogger("skill_router")

VERSION = 1
DAY = 86_400
LIFETIMES = {
    "write": 7 * DAY,
    "pending": 7 * DAY,
    "state": DAY,
    "result": 3_600,
    "rollout": 3_650 * DAY,
}


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


class Record:
    """One entry. Its key tells nothing of the user or the arguments that it was made from."""

    def __init__(self, store: Store, kind: str, *parts: Any, ttl: float = 0) -> None:
        self.store, self.key = store, f"{kind}:{VERSION}:{digest(*parts)}"
        self._ttl = ttl or LIFETIMES.get(kind, 0)
        self._seen: str | None = None

    def get(self) -> Any:
        self._seen = self.store.get(self.key)
        return json.loads(self._seen or "null")

    def put(self, value: Any) -> None:
        self.store.put(self.key, _text(value), self._ttl)

    def replace(self, value: Any) -> bool:
        """Change it, or with None remove it, unless it has changed since `get`."""
        new = None if value is None else _text(value)
        return self.store.swap(self.key, self._seen, new, self._ttl)

    def get_if_able(self) -> Any:
        try:
            return self.get()
        except StoreError as error:
            logger.warning("%s", error)
            return None

    def put_if_able(self, value: Any) -> bool:
        """For what is saved after a skill has run: a store's fault must not hide its result."""
        try:
            self.put(value)
        except StoreError as error:
            logger.warning("%s", error)
            return False
        return True


def _text(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), default=str)
