"""A catalog as one encoder sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skill_router.catalog import Skill
from skill_router.encoders import Encoder, cache
from skill_router.encoders.base import Floats, unit
from skill_router.index import nearest
from skill_router.index.files import Arrays
from skill_router.index.nearest import Compact, Nearest
from skill_router.index.rows import Mask, Rows, keyed, places, spans

_MAX_SAMPLE = 2000  # characters of an example
_OF_TOKENS = {"tokens": "tokens", "ids": "ids", "telling": "weights"}  # and their cached fields


@dataclass(frozen=True)
class Samples:
    """Queries that skills list. Those of row `r` start at `starts[r]`."""

    vectors: Floats | Compact
    starts: Rows

    def nearest(self, query: Floats, rows: Rows) -> Floats:
        """For each row, the best cosine, the mean one and the count."""
        found = np.zeros((3, len(rows)), np.float32)
        counts = self.starts[rows + 1] - self.starts[rows]
        if (some := counts.nonzero()[0]).size:
            counts = counts[some]
            near = np.vecdot(self.vectors[spans(self.starts[rows[some]], counts)], query)
            firsts = counts.cumsum() - counts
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
        self.texts = _floats(own.reshape(size, 2, -1))  # skill, head or full text, dimension
        self.examples, self.not_for = map(Samples, map(_floats, samples), starts)

    def pull(self, query: Floats, rows: Rows) -> Floats:
        """How much nearer each row comes when its examples, which it must have, join its texts."""
        starts = self.examples.starts
        counts = starts[rows + 1] - starts[rows]
        listed = self.examples.vectors[spans(starts[rows], counts)]
        own = unit(self.texts[rows].sum(1))
        centres = unit(2 * own + np.add.reduceat(listed, counts.cumsum() - counts))
        pulled: Floats = np.vecdot(centres - own, query)
        return pulled

    @classmethod
    def build(
        cls,
        skills: Sequence[Skill],
        pairs: Sequence[tuple[str, str]],
        encoder: Encoder,
        earlier: "Vectors | None" = None,
    ) -> Self:
        """`pairs` has each skill's head and full text."""
        lists = [s.examples for s in skills], [s.not_for for s in skills]
        starts = np.array([np.cumsum([0, *map(len, kind)]) for kind in lists])
        count = len(skills) + starts[0, -1]
        large = count > nearest.EXACT
        every = [text for pair in pairs for text in pair]
        every += (text[:_MAX_SAMPLE] for kind in lists for own in kind for text in own)
        old = earlier.arrays if earlier and (large or "codes" not in earlier.arrays) else {}
        arrays = _encoded(every, len(skills), encoder, old, large)
        weights = arrays["telling"] * np.log1p(len(skills) / _spread(arrays["ids"]))
        weights /= weights.sum(1, keepdims=True).clip(min=1e-9)
        built = cls(arrays | {"weights": weights.astype(np.float32), "starts": starts})
        built.arrays |= nearest.sketch(built._points, count) if large else {}
        return built

    def search(self, queries: Floats, depth: int, allowed: Mask | None) -> Rows:
        """The nearest allowed rows for each query, by its texts or by an example. -1 is none."""
        index, owners = self._nearest
        if allowed is not None and len(owners) > len(allowed):
            allowed = allowed[owners]
        found = index.search(queries, depth, allowed)
        return np.where(found < 0, -1, owners[found])

    @cached_property
    def _nearest(self) -> tuple[Nearest, Rows]:
        rows = np.arange(len(self.texts))
        owners = np.concatenate([rows, rows.repeat(np.diff(self.examples.starts))])
        return Nearest(self._points, len(owners), self.arrays), owners

    @cached_property
    def _points(self) -> nearest.Points:
        """What is searched: the mean of each skill's two texts, then each example."""
        own, examples = self.texts, self.examples.vectors

        def at(found: Rows) -> Floats:
            points = unit(own[found.clip(max=len(own) - 1)].sum(-2))
            if (later := found >= len(own)).any():
                points[later] = examples[found[later] - len(own)]
            return points

        return at


def _floats(stored: NDArray[Any]) -> Floats | Compact:
    return Compact(stored) if stored.dtype == np.int8 else stored


def _encoded(every: list[str], size: int, encoder: Encoder, old: Arrays, large: bool) -> Arrays:
    """Each text's vector and each head's tokens: from `old` where it has them, else encoded."""
    is_head = np.zeros(len(every), bool)
    is_head[: 2 * size : 2] = True
    keys = keyed(f"{head} {text}" for head, text in zip(is_head.tolist(), every, strict=True))
    source = places(keys, old.get("keys", keys[:0]))
    new = np.flatnonzero(source < 0)
    fresh: Arrays = {}
    if len(new):
        records = cache.records(encoder, [every[at] for at in new])
        fresh = {name: records[field][is_head[new]] for name, field in _OF_TOKENS.items()}
        fresh["vectors"] = records["vector"]

    def merged(name: str, rows: Rows, kept: Any = np.ascontiguousarray) -> Any:
        if not old:
            return kept(fresh[name])
        array = kept(old[name][rows])
        if fresh:
            array[rows < 0] = kept(fresh[name])
        return array

    return {
        "keys": keys,
        "vectors": merged("vectors", source, nearest.compact if large else np.ascontiguousarray),
        **{name: merged(name, source[is_head] // 2) for name in _OF_TOKENS},
    }


def _spread(ids: NDArray[np.int32]) -> NDArray[np.int64]:
    """How often the catalog uses each token."""
    return np.bincount(ids.ravel())[ids]
