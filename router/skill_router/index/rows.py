"""Skills are addressed by their row in the index."""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int64]
Mask = NDArray[np.bool_]


def spans(starts: Rows, counts: Rows) -> Rows:
    """`counts[i]` places from `starts[i]` on, for each `i` in turn."""
    found: Rows = (starts + counts - counts.cumsum()).repeat(counts)
    found += np.arange(len(found))
    return found


def keyed(texts: Iterable[str]) -> NDArray[np.void]:
    """A short hash of each text."""
    hashes = (hashlib.sha256(text.encode(errors="replace")).digest()[:16] for text in texts)
    return np.frombuffer(b"".join(hashes), "V16")


def places(keys: NDArray[np.void], among: NDArray[np.void]) -> Rows:
    """Where each key is found among others. -1 is nowhere."""
    found = {key: at for at, key in enumerate(among.tolist())}
    return np.array([found.get(key, -1) for key in keys.tolist()], np.int64)
