"""A catalog as one encoder sees it."""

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

Rows = NDArray[np.int64]
Mask = NDArray[np.bool_]
_MAX_SAMPLE = 2000  # characters of an example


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


@dataclass(frozen=True)
class Vectors:
    """Row `r` of each array belongs to the index's skill `r`."""

    texts: Floats  # skill, head or full text, dimension
    tokens: NDArray[np.int8]  # skill, token of the head, dimension
    weights: Floats  # skill, token: how telling and how rare it is; a skill's add up to 1
    examples: Samples
    not_for: Samples

    @classmethod
    def build(
        cls,
        skills: Sequence[Skill],
        heads: Sequence[str],
        encoder: Encoder,
        progress: cache.Progress | None = None,
    ) -> Self:
        lists = [s.examples for s in skills], [s.not_for for s in skills]
        samples = [[text[:_MAX_SAMPLE] for own in kind for text in own] for kind in lists]
        parts = [heads, [texts.full(skill) for skill in skills], *samples]
        records = cache.records(encoder, [text for part in parts for text in part], progress)
        head, full, *rest = np.split(records, np.cumsum([len(part) for part in parts[:-1]]))
        weights = head["weights"] * np.log1p(len(skills) / _spread(head["ids"]))
        return cls(
            np.stack([head["vector"], full["vector"]], 1),
            head["tokens"].copy(),
            (weights / weights.sum(1, keepdims=True).clip(min=1e-9)).astype(np.float32),
            *(
                Samples(part["vector"].copy(), np.cumsum([0, *map(len, kind)]))
                for part, kind in zip(rest, lists, strict=True)
            ),
        )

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


def _spread(ids: NDArray[np.int32]) -> NDArray[np.int64]:
    """How often the catalog uses each token."""
    return np.bincount(ids.ravel())[ids]
