"""State in a file, shared by the processes of one machine."""

import os
import sqlite3
import threading
import time
from pathlib import Path
from typing import Any

from filelock import FileLock

from skill_router.state.store import StoreError

VERSION = 1
PATIENCE = 10.0  # seconds to wait for another process's write
SWEEP_EVERY = 60.0
BRIEF = 60.0

_TABLES = f"""
    PRAGMA journal_mode = WAL;
    BEGIN;
    CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT, expiry REAL);
    CREATE INDEX by_expiry ON state (expiry);
    PRAGMA user_version = {VERSION};
    COMMIT;
"""
_PUT = "INSERT INTO state VALUES (:key, :new, :expiry) ON CONFLICT (key) DO UPDATE"
_SET = "SET value = :new, expiry = :expiry"
_LIVE = "key = :key AND expiry > :now"


class SQLiteStore:
    """The file is made on first use, and only its owner can read it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self._lock = threading.Lock()
        self._connections: dict[int, sqlite3.Connection] = {}  # one never crosses a fork
        self._swept = 0.0

    def get(self, key: str) -> str | None:
        rows = self._run(f"SELECT value FROM state WHERE {_LIVE}", key=key)
        return str(rows[0][0]) if rows else None

    def put(self, key: str, value: str, ttl: float) -> None:
        self._run(f"{_PUT} {_SET}", ttl, key=key, new=value)

    def swap(self, key: str, old: str | None, new: str | None, ttl: float) -> bool:
        if old is None and new is None:
            return self.get(key) is None
        if old is None:
            change = f"{_PUT} {_SET} WHERE expiry <= :now"
        else:
            verb = "DELETE FROM state" if new is None else f"UPDATE state {_SET}"
            change = f"{verb} WHERE {_LIVE} AND value = :old"
        return bool(self._run(f"{change} RETURNING 1", ttl, key=key, old=old, new=new))

    def _run(self, statement: str, ttl: float = 0, **values: str | None) -> list[Any]:
        try:
            with self._lock:
                connection = self._connections.get(os.getpid()) or self._connect()
                now = time.time()
                if ttl and now > self._swept + SWEEP_EVERY:
                    self._swept = now
                    connection.execute("DELETE FROM state WHERE expiry <= ?", (now,))
                if ttl:  # a short lease need not outlast a power cut, so it waits for no disk
                    connection.execute(
                        f"PRAGMA synchronous = {'FULL' if ttl > BRIEF else 'NORMAL'}"
                    )
                times = {"now": now, "expiry": now + ttl}
                return connection.execute(statement, {**values, **times}).fetchall()
        except (sqlite3.Error, OSError) as error:
            raise StoreError(
                f"The store {self.path} cannot be used: {error}. Check the file, or name another."
            ) from error

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        # SQLite does not wait for its own lock while a file changes to WAL.
        with FileLock(f"{self.path}.lock", timeout=PATIENCE, mode=0o600):
            if not self.path.exists():
                self.path.touch(0o600)
            connection = sqlite3.connect(
                self.path, PATIENCE, isolation_level=None, check_same_thread=False
            )
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if not version and not connection.execute("SELECT 1 FROM sqlite_master").fetchall():
                connection.executescript(_TABLES)
            elif version != VERSION:
                raise sqlite3.DatabaseError(f"it is not a store of format {VERSION}")
        self._connections[os.getpid()] = connection
        return connection
