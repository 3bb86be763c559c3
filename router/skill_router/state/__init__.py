"""State that outlives a request."""

import os

from skill_router.state.calllog import CallLog
from skill_router.state.memory import MemoryStore
from skill_router.state.store import Store, StoreError

__all__ = ["CallLog", "MemoryStore", "Store", "StoreError", "open_store"]


def open_store(where: Store | str | os.PathLike[str]) -> Store:
    """A store from `"memory"`, a Redis URL or the path of a SQLite file."""
    if isinstance(where, Store):
        return where
    if where in ("memory", ":memory:"):
        return MemoryStore()
    scheme, is_url, _ = str(where).partition("://")
    if not is_url:
        from skill_router.state.sqlite import SQLiteStore

        return SQLiteStore(where)
    if scheme not in ("redis", "rediss", "unix"):
        raise StoreError(f"No store speaks {scheme}://. Give a file's path or a redis:// URL.")
    from skill_router.state.redis import RedisStore

    return RedisStore(str(where))
