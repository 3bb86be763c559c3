"""FAISS, by the size of the catalog. Its indexes are made here from plain arrays, so that no
stored file goes through a native parser.

Up to `EXACT` vectors, a flat index compares a query with each. Above that, a fast scan reads two
bits a dimension, and its best rows are compared again in full. Unlike clusters or a graph, that
needs no training, loses nothing to a filter, and comes out the same on every machine.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skill_router.encoders.base import Floats, unit
from skill_router.index.files import Arrays
from skill_router.index.rows import Mask, Rows

faiss: Any = import_module("faiss")  # its type stubs lack the Python wrappers

EXACT = 5000
_RESCORED = 3  # times as many rows as are wanted
_CHUNK = 4096
# Lloyd and Max's four levels for a normal variable, and the bounds between them.
_LEVELS, _BOUNDS = np.array([-1.510, -0.4528, 0.4528, 1.510], np.float32), (-0.9816, 0, 0.9816)

Points = Callable[[Rows], Floats]  # the unit vectors at these places


class Compact:
    """Unit vectors kept as bytes, in a quarter of the memory. Indexing gives floats."""

    def __init__(self, stored: NDArray[np.int8]) -> None:
        self._stored, self.shape = stored, stored.shape

    def __len__(self) -> int:
        return len(self._stored)

    def __getitem__(self, places: Any) -> Floats:
        return unit(self._stored[places].astype(np.float32))


def compact(vectors: NDArray[Any]) -> NDArray[np.int8]:
    if vectors.dtype == np.int8:
        return vectors
    scaled = vectors * (127 / np.abs(vectors).max(-1, keepdims=True).clip(min=1e-12))
    stored: NDArray[np.int8] = scaled.round(out=scaled).astype(np.int8)
    return stored


def sketch(points: Points, count: int) -> Arrays:
    """What the fast scan reads."""
    sample = _padded(points(np.arange(0, count, max(count // _CHUNK, 1))))
    mean, spread = sample.mean(0), sample.std(0).clip(min=1e-9)
    codes = []
    for start in range(0, count, _CHUNK):
        scaled = (_padded(points(np.arange(start, min(start + _CHUNK, count)))) - mean) / spread
        levels = np.stack([scaled > bound for bound in _BOUNDS]).sum(0, np.uint8)
        codes.append(
            levels[:, ::4] | levels[:, 1::4] << 2 | levels[:, 2::4] << 4 | levels[:, 3::4] << 6
        )
    return {"codes": np.concatenate(codes), "spread": spread}


class Nearest:
    def __init__(self, points: Points, count: int, arrays: Arrays) -> None:
        """`arrays` holds a sketch, unless the search is to be exact."""
        self._points = points if "codes" in arrays else None
        if self._points:
            self._index = _fast_scan(arrays["codes"], arrays["spread"])
        else:
            every = points(np.arange(count))
            self._index = faiss.IndexFlatIP(every.shape[1])
            self._index.add(every)

    def search(self, queries: Floats, depth: int, allowed: Mask | None) -> Rows:
        """The nearest allowed places for each query, best first. -1 is none."""
        if not self._points:
            return self._search(queries, depth, allowed)
        found = self._search(_padded(queries), _RESCORED * depth, allowed)
        near = np.where(found < 0, -2, np.vecdot(self._points(found), queries[:, None]))
        return np.take_along_axis(found, np.lexsort((found, -near))[:, :depth], 1)

    def _search(self, queries: Floats, depth: int, allowed: Mask | None) -> Rows:
        options = None
        if allowed is not None:
            bitmap = np.packbits(allowed, bitorder="little")
            options = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bitmap))
        threads = faiss.omp_get_max_threads()  # of this thread; more only wait for each other
        faiss.omp_set_num_threads(1)
        found: Rows = self._index.search(queries, min(depth, self._index.ntotal), params=options)[1]
        faiss.omp_set_num_threads(threads)
        return found


def _fast_scan(codes: NDArray[np.uint8], spread: Floats) -> Any:
    """A product quantiser whose 16 centroids for two dimensions are the pairs of their levels."""
    plain = faiss.IndexPQ(len(spread), len(spread) // 2, 4, faiss.METRIC_INNER_PRODUCT)
    pairs = np.stack([np.tile(_LEVELS, 4), _LEVELS.repeat(4)], 1)
    faiss.copy_array_to_vector((pairs * spread.reshape(-1, 1, 2)).ravel(), plain.pq.centroids)
    plain.is_trained = True
    plain.add_sa_codes(codes)
    index = faiss.IndexPQFastScan(plain)
    index.referenced_objects = [plain]  # it points into the other's codes
    return index


def _padded(vectors: Floats) -> Floats:
    """Four dimensions fill a byte."""
    return np.pad(vectors, [(0, 0), (0, extra)]) if (extra := -vectors.shape[1] % 4) else vectors
