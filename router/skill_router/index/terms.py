"""BM25 over a catalog's terms, at a cost that does not grow with the catalog."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from skill_router.catalog import Skill
from skill_router.encoders.base import Floats
from skill_router.index import texts
from skill_router.index.rows import Mask, Rows, spans
from skill_router.index.words import terms

FIELDS = 3  # BM25 over everything; the share of the name that matches; that of the head
POSTINGS = 2000  # of a term, a search reads only those that weigh most
_RESCORED = 5  # times as many rows as are wanted are then scored in full
_K1, _B = 1.2, 0.75


@dataclass(frozen=True)
class Terms:
    """Postings by term, to find skills, and entries by skill, to score them."""

    vocabulary: dict[str, int]
    starts: Rows  # of each term's postings, the heaviest first
    rows: NDArray[np.int32]
    impacts: Floats
    firsts: Rows  # of each skill's entries
    ids: NDArray[np.int32]
    fields: NDArray[np.int8]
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
        others = [_count(field, vocabulary) for field in (names, briefs)]
        spread = np.bincount(ids, minlength=len(vocabulary))
        idf = np.log1p((size - spread + 0.5) / (spread + 0.5))
        lengths = np.bincount(rows, counts, size)
        norms = _K1 * (1 - _B + _B * lengths * size / max(lengths.sum(), 1))
        impacts = (idf[ids] * counts / (counts + norms[rows])).astype(np.float32)
        order = np.lexsort((-impacts, ids))
        postings = np.r_[0, spread.cumsum()], rows[order], impacts[order]

        entries = [(ids, rows, np.zeros(len(ids), np.int8), impacts)]
        for field, (ids, rows, _) in enumerate(others, 1):
            shares = idf[ids] / np.bincount(rows, idf[ids], size)[rows]
            entries.append((ids, rows, np.full(len(ids), field, np.int8), shares.astype("f4")))
        ids, rows, fields, weights = map(np.concatenate, zip(*entries, strict=True))
        order = np.argsort(rows, kind="stable")
        firsts = np.r_[0, np.bincount(rows, minlength=size).cumsum()]
        return cls(vocabulary, *postings, firsts, ids[order], fields[order], weights[order])

    def match(self, words: Iterable[str]) -> "Matched":
        ids = sorted({self.vocabulary[word] for word in words if word in self.vocabulary})
        return Matched(self, np.array(ids, np.int64))


class Matched(NamedTuple):
    """A text's terms in a catalog."""

    terms: Terms
    ids: Rows

    def top(self, depth: int, allowed: Mask) -> Rows:
        """The allowed rows with the best BM25, in no order. Each has one of the terms."""
        starts = self.terms.starts[self.ids]
        counts = self.terms.starts[self.ids + 1] - starts
        limit = POSTINGS * len(allowed) // max(int(np.count_nonzero(allowed)), 1)
        picked = spans(starts, np.minimum(counts, limit))
        scores = np.bincount(self.terms.rows[picked], self.terms.impacts[picked], len(allowed))
        rows = np.flatnonzero((scores > 0) & allowed)
        if len(picked) == counts.sum():
            return _best(rows, scores[rows], depth)
        rows = _best(rows, scores[rows], _RESCORED * depth)
        return _best(rows, self.scores(rows)[0], depth)

    def scores(self, rows: Rows) -> NDArray[np.floating]:
        """Each field's exact score of each of these rows."""
        terms = self.terms
        asked = np.zeros(len(terms.vocabulary), bool)
        asked[self.ids] = True
        firsts = terms.firsts[rows]
        counts = terms.firsts[rows + 1] - firsts
        picked = spans(firsts, counts)
        hits = asked.take(terms.ids[picked]).nonzero()[0]
        picked, places = picked[hits], counts.cumsum().searchsorted(hits, "right")
        cells = places * FIELDS + terms.fields[picked]
        found = np.bincount(cells, terms.weights[picked], len(rows) * FIELDS)
        return found.astype(float, copy=False).reshape(-1, FIELDS).T


def _best(rows: Rows, scores: NDArray[np.number], depth: int) -> Rows:
    return rows[np.argpartition(scores, -depth)[-depth:]] if len(rows) > depth else rows


def _count(documents: Iterable[list[str]], vocabulary: dict[str, int]) -> list[NDArray[np.int32]]:
    """Term, row and count of each term in each document."""
    ids, sizes, counts = list[int](), list[int](), list[int]()
    for words in documents:
        counted = Counter(words)
        ids += [vocabulary.setdefault(word, len(vocabulary)) for word in counted]
        counts += counted.values()
        sizes.append(len(counted))
    rows = np.arange(len(sizes), dtype=np.int32).repeat(sizes)
    return [np.array(ids, np.int32), rows, np.array(counts, np.int32)]
