"""The user's cache: compiled models, and the vectors of catalog texts. It is safe to delete."""

import hashlib
import logging
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from skill_router.encoders.base import Encoder, Reading

FORMAT = 1
TOKENS = 24  # a skill keeps its most telling tokens
TOKEN_SCALE = 255  # no part of a token's unit vector comes near a half
_LONG = 500  # texts, from which on each tenth is reported

log = logging.getLogger("skill_router.encoding")


def folder() -> Path:
    if chosen := os.environ.get("SKILL_ROUTER_CACHE"):
        return Path(chosen)
    from platformdirs import user_cache_path

    return user_cache_path("skill-router", appauthor=False)


def records(encoder: Encoder, texts: Sequence[str]) -> np.ndarray:
    """One record a text, with the fields of `_layout`. Only new texts are encoded."""
    keys = [hashlib.sha256(text.encode(errors="replace")).digest()[:16] for text in texts]
    with closing(_Table(folder() / "vectors" / f"{encoder.key}.{FORMAT}.sqlite")) as table:
        found = dict(table.get(keys))
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in found}
        pending: list[tuple[bytes, bytes]] = []
        readings = encoder.read_all(list(new.values()))
        for done, (key, reading) in enumerate(zip(new, readings, strict=True), 1):
            found[key] = _pack(reading)
            pending.append((key, found[key]))
            if len(pending) == 256 or done == len(new):
                table.put(pending)
                pending = []
            if len(new) >= _LONG and done * 10 // len(new) > (done - 1) * 10 // len(new):
                name = encoder.model.rpartition("/")[2]
                log.info(f"Encoding with {name}: {done:,} of {len(new):,} texts")
    encoder.encoded += len(new)
    packed = b"".join(found[key] for key in keys)
    return np.frombuffer(packed, _layout(*np.frombuffer(packed, "<i4", 2).tolist()))


def _layout(width: int, token_width: int) -> np.dtype[np.void]:
    count = TOKENS if token_width else 0
    return np.dtype(
        [
            ("widths", "<i4", 2),
            ("vector", "<f4", width),
            ("weights", "<f4", count),
            ("ids", "<i4", count),
            ("tokens", "i1", (count, token_width)),
        ]
    )


def _pack(reading: Reading) -> bytes:
    widths = reading.vectors.shape[1], reading.tokens.shape[1]
    record = np.zeros((), _layout(*widths))
    record["widths"], record["vector"] = widths, reading.vectors[0]
    kept = np.sort(np.argsort(-reading.weights, kind="stable")[:TOKENS])
    record["weights"][: len(kept)], record["ids"][: len(kept)] = (
        reading.weights[kept],
        reading.ids[kept],
    )
    record["tokens"][: len(kept)] = np.round(reading.tokens[kept] * TOKEN_SCALE).clip(-127, 127)
    return record.tobytes()


class _Table:
    """Bytes by key. A cache that cannot be used costs time and nothing else."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._db: sqlite3.Connection | None = None
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, timeout=30)
            self._db.execute(
                "CREATE TABLE IF NOT EXISTS records (key BLOB PRIMARY KEY, value BLOB)"
            )
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)

    def get(self, keys: Sequence[bytes]) -> Iterator[tuple[bytes, bytes]]:
        try:
            for start in range(0, len(keys), 500):
                some = keys[start : start + 500]
                query = f"SELECT key, value FROM records WHERE key IN ({','.join('?' * len(some))})"
                yield from self._db.execute(query, some) if self._db else ()
        except sqlite3.Error as error:
            self._give_up(error)

    def put(self, rows: Sequence[tuple[bytes, bytes]]) -> None:
        try:
            if self._db:
                with self._db:
                    self._db.executemany("INSERT OR IGNORE INTO records VALUES (?, ?)", rows)
        except sqlite3.Error as error:
            self._give_up(error)

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db = None

    def _give_up(self, error: Exception) -> None:
        log.warning("Going on without the vector cache %s: %s", self._path, error)
        self.close()
