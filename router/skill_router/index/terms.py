"""BM25 over a catalog's terms, at a cost that does not grow with the catalog."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from skill_router.catalog import Skill
from skill_router.encoders.base import Floats
from skill_router.index import texts
from skill_router.index.rows import Mask, Rows, keyed, places, spans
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
    counts: NDArray[np.uint16]
    keys: NDArray[np.void]  # of what was read of each skill

    @classmethod
    def build(
        cls, skills: Sequence[Skill], heads: Sequence[str], earlier: "Terms | None" = None
    ) -> Self:
        """Only the skills that `earlier` lacks are read."""
        size, keys = len(skills), keyed(s.digest + h for s, h in zip(skills, heads, strict=True))
        words, (rows, ids, fields, counts) = _entries(skills, heads, keys, earlier)
        whole = fields == 0
        spread = np.bincount(ids[whole], minlength=len(words))
        idf = np.log1p((size - spread + 0.5) / (spread + 0.5))[ids]
        lengths = np.bincount(rows[whole], counts[whole], size)
        norms = _K1 * (1 - _B + _B * lengths * size / max(lengths.sum(), 1))
        cells = rows * FIELDS + fields
        shares = np.where(
            whole, counts / (counts + norms[rows]), 1 / np.bincount(cells, idf)[cells]
        )
        weights = (idf * shares).astype(np.float32)
        # By term, the heaviest first. The bits of positive floats sort as their values do.
        order = ids[whole].astype(np.int64) << 32 | (2**31 - 1 - weights[whole].view(np.int32))
        postings = whole.nonzero()[0][order.argsort(kind="stable")]
        return cls(
            dict(zip(words, range(len(words)), strict=True)),
            np.r_[0, spread.cumsum()],
            rows[postings],
            weights[postings],
            np.r_[0, np.bincount(rows, minlength=size).cumsum()],
            ids.copy(),
            fields.astype(np.int8),
            weights,
            counts.astype(np.uint16),
            keys,
        )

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
        picked, owners = picked[hits], counts.cumsum().searchsorted(hits, "right")
        cells = owners * FIELDS + terms.fields[picked]
        found = np.bincount(cells, terms.weights[picked], len(rows) * FIELDS)
        return found.astype(float, copy=False).reshape(-1, FIELDS).T


def _best(rows: Rows, scores: NDArray[np.number], depth: int) -> Rows:
    return rows[np.argpartition(scores, -depth)[-depth:]] if len(rows) > depth else rows


def _entries(
    skills: Sequence[Skill], heads: Sequence[str], keys: NDArray[np.void], earlier: Terms | None
) -> tuple[list[str], NDArray[np.int32]]:
    """The sorted terms; and the row, term, field and count of each use, in order of row."""
    source = places(keys, earlier.keys if earlier else keys[:0])
    known, flat = dict(earlier.vocabulary) if earlier else {}, array("i")
    for row in np.flatnonzero(source < 0).tolist():
        skill = skills[row]
        name = terms(skill.name)
        whole = name * 2 + terms(f"{skill.namespace} {texts.everything(skill)}")
        for field, found in enumerate((whole, name, terms(heads[row]))):
            for word, count in Counter(found).items():
                flat.extend((row, known.setdefault(word, len(known)), field, count))
    table = np.array(flat, np.int32).reshape(-1, 4).T
    if earlier:
        kept = np.flatnonzero(source >= 0)
        sizes = np.diff(earlier.firsts)[source[kept]]
        at = spans(earlier.firsts[source[kept]], sizes)
        old = kept.repeat(sizes), earlier.ids[at], earlier.fields[at], earlier.counts[at]
        table = np.hstack([np.stack(old, dtype=np.int32), table])
        table = table[:, table[0].argsort(kind="stable")]
    table = np.ascontiguousarray(table)
    words = sorted(compress(known, np.bincount(table[1], minlength=len(known)).tolist()))
    renumbered = np.zeros(len(known), np.int32)
    renumbered[[known[word] for word in words]] = np.arange(len(words))
    table[1] = renumbered[table[1]]
    return words, table
