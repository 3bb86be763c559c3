"""A catalog as one encoder sees it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import faiss
import numpy as np
from numpy.typing import NDArray

from skill_router.catalog import Skill
from skill_router.encoders import Encoder, cache
from skill_router.encoders.base import Floats, unit
from skill_router.index import texts
from skill_router.index.files import Arrays

Rows = NDArray[np.int64]
Mask = NDArray[np.bool_]
_MAX_SAMPLE = 2000  # characters of an example
_FIELDS = {"vectors": "vector", "tokens": "tokens", "ids": "ids", "telling": "weights"}  # records'


@dataclass(frozen=True)
class Samples:
    """Queries that skills list. Those of row `r` start at `starts[r]`."""

    vectors: Floats
    starts: Rows

    def nearest(self, query: Floats, rows: Rows) -> Floats:
        """For each row, the best cosine, the mean one and the count."""
        found = np.zeros((3, len(rows)), np.float32)
        counts = self.starts[rows + 1] - self.starts[rows]
        if (some := counts.nonzero()[0]).size:
            counts = counts[some]
            firsts = counts.cumsum() - counts
            picked = np.repeat(self.starts[rows[some]] - firsts, counts) + np.arange(counts.sum())
            near = np.vecdot(self.vectors[picked], query)
            best, total = (op.reduceat(near, firsts) for op in (np.maximum, np.add))
            found[:, some] = best, total / counts, counts
        return found


class Vectors:
    """Row `r` of each array belongs to the index's skill `r`."""

    def __init__(self, arrays: Arrays) -> None:
        """`vectors` has each skill's head and full text, then all examples, then all `not_for`."""
        self.arrays = arrays
        self.tokens: NDArray[np.int8] = arrays["tokens"]  # skill, token of the head, dimension
        self.weights: Floats = arrays["weights"]  # skill, token: how telling and rare; sum 1
        size, starts = len(self.tokens), arrays["starts"]
        own, *samples = np.split(arrays["vectors"], [2 * size, 2 * size + starts[0, -1]])
        self.texts: Floats = own.reshape(size, 2, -1)  # skill, head or full text, dimension
        self.examples, self.not_for = map(Samples, samples, starts)

    @classmethod
    def build(
        cls,
        skills: Sequence[Skill],
        heads: Sequence[str],
        encoder: Encoder,
        progress: cache.Progress | None = None,
        earlier: "Vectors | None" = None,
    ) -> Self:
        lists = [s.examples for s in skills], [s.not_for for s in skills]
        every = [t for s, head in zip(skills, heads, strict=True) for t in (head, texts.full(s))]
        every += (text[:_MAX_SAMPLE] for kind in lists for own in kind for text in own)
        arrays = _encoded(every, len(skills), encoder, progress, earlier)
        weights = arrays["telling"] * np.log1p(len(skills) / _spread(arrays["ids"]))
        weights /= weights.sum(1, keepdims=True).clip(min=1e-9)
        starts = np.array([np.cumsum([0, *map(len, kind)]) for kind in lists])
        return cls(arrays | {"weights": weights.astype(np.float32), "starts": starts})

    def search(self, queries: Floats, depth: int, allowed: Mask | None) -> Rows:
        """The nearest allowed rows for each query, by its texts or by an example. -1 is none."""
        index, owners = self._faiss
        options = None
        if allowed is not None:
            bitmap = np.packbits(allowed[owners], bitorder="little")
            options = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bitmap))
        threads = faiss.omp_get_max_threads()  # of this thread; more only wait for each other
        faiss.omp_set_num_threads(1)
        found = index.search(queries, depth, params=options)[1]
        faiss.omp_set_num_threads(threads)
        return np.where(found < 0, -1, owners[found])

    @cached_property
    def _faiss(self) -> tuple[Any, Rows]:
        """Built from the plain vectors, so that no stored file goes through a native parser."""
        index = faiss.IndexFlatIP(self.texts.shape[2])
        index.add(unit(self.texts.sum(1)))
        index.add(self.examples.vectors)
        rows = np.arange(len(self.texts))
        return index, np.concatenate([rows, rows.repeat(np.diff(self.examples.starts))])


def _encoded(
    every: list[str],
    size: int,
    encoder: Encoder,
    progress: cache.Progress | None,
    earlier: Vectors | None,
) -> Arrays:
    """Each text's vector and each head's tokens: from `earlier` where it has them, else encoded."""
    is_head = np.zeros(len(every), bool)
    is_head[: 2 * size : 2] = True
    keys = [
        hashlib.sha256(f"{head} {text}".encode(errors="replace")).digest()[:16]
        for head, text in zip(is_head.tolist(), every, strict=True)
    ]
    old = earlier.arrays if earlier else {}
    places = {key: at for at, key in enumerate(old["keys"].tolist())} if old else {}
    source = np.array([places.get(key, -1) for key in keys])
    new = np.flatnonzero(source < 0)
    records = cache.records(encoder, [every[at] for at in new], progress) if len(new) else None
    arrays: Arrays = {"keys": np.array(keys, "V16")}
    for name, field in _FIELDS.items():
        whole = name == "vectors"
        rows, fresh = (source, new >= 0) if whole else (source[is_head] // 2, is_head[new])
        if old:
            arrays[name] = old[name][rows]
            if records is not None:
                arrays[name][rows < 0] = records[field][fresh]
        elif records is not None:
            arrays[name] = np.ascontiguousarray(records[field][fresh])
    return arrays


def _spread(ids: NDArray[np.int32]) -> NDArray[np.int64]:
    """How often the catalog uses each token."""
    return np.bincount(ids.ravel())[ids]
