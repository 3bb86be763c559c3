"""BM25 over a catalog's terms."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from skill_router.catalog import Skill
from skill_router.encoders.base import Floats
from skill_router.index import texts
from skill_router.index.words import terms

FIELDS = 3  # BM25 over everything; the share of the name that matches; that of the head
_K1, _B = 1.2, 0.75


@dataclass(frozen=True)
class Terms:
    """Postings: the term at `vocabulary[t]` adds `weights` to `cells`, from `starts[t]` on."""

    size: int
    vocabulary: dict[str, int]
    starts: NDArray[np.int64]
    cells: NDArray[np.int32]  # field * size + row
    weights: Floats

    @classmethod
    def build(cls, skills: Sequence[Skill], heads: Sequence[str]) -> Self:
        size, vocabulary = len(skills), dict[str, int]()
        names, briefs = [terms(s.name) for s in skills], [terms(head) for head in heads]
        whole = (
            name * 2 + terms(f"{s.namespace} {texts.everything(s)}")
            for s, name in zip(skills, names, strict=True)
        )
        ids, rows, counts = _count(whole, vocabulary)
        fields = [_count(field, vocabulary) for field in (names, briefs)]
        spread = np.bincount(ids, minlength=len(vocabulary))
        idf = np.log1p((size - spread + 0.5) / (spread + 0.5))
        lengths = np.bincount(rows, counts, size)
        norms = _K1 * (1 - _B + _B * lengths * size / max(lengths.sum(), 1))
        postings = [(ids, rows, idf[ids] * counts / (counts + norms[rows]))]
        for field, (ids, rows, _) in enumerate(fields, 1):
            shares = idf[ids] / np.bincount(rows, idf[ids], size)[rows]
            postings.append((ids, field * size + rows, shares))
        ids, cells, weights = map(np.concatenate, zip(*postings, strict=True))
        order = np.argsort(ids, kind="stable")
        starts = np.searchsorted(ids[order], np.arange(len(vocabulary) + 1))
        return cls(size, vocabulary, starts, cells[order], weights[order].astype(np.float32))

    def scores(self, words: Iterable[str]) -> NDArray[np.float64]:
        """Each field's score of each skill."""
        ids = sorted({self.vocabulary[word] for word in words if word in self.vocabulary})
        if not ids:
            return np.zeros((FIELDS, self.size))
        spans = [slice(self.starts[i], self.starts[i + 1]) for i in ids]
        cells = np.concatenate([self.cells[span] for span in spans])
        weights = np.concatenate([self.weights[span] for span in spans])
        return np.bincount(cells, weights, FIELDS * self.size).reshape(FIELDS, -1)


def _count(documents: Iterable[list[str]], vocabulary: dict[str, int]) -> list[NDArray[np.int32]]:
    """Term, row and count of each term in each document."""
    flat: list[int] = []
    for row, words in enumerate(documents):
        for word, count in Counter(words).items():
            flat += vocabulary.setdefault(word, len(vocabulary)), row, count
    return list(np.array(flat, np.int32).reshape(-1, 3).T)
