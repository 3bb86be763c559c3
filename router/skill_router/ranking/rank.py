"""Order a catalog's skills for a query."""

import re
from typing import NamedTuple

import numpy as np

from skill_router.encoders import Encoder
from skill_router.encoders.base import Floats
from skill_router.index import Index, language
from skill_router.index.rows import Mask
from skill_router.index.words import terms
from skill_router.ranking import model, signals
from skill_router.ranking.query import Query

SAME = 0.85  # the cosine of two wordings of one request
_FEW_FOREIGN = 0.01  # below this share of a catalog, an English query looks at them only if...
_WEAK = 0.45  # ...its best cosine with an English skill is below this
_QUOTED = re.compile(r"""(?<=[`"“「'])\w[^`"”」'\n]{0,127}(?=[`"”」'])""")
_WORD = re.compile(r"(?<![\w.-])/?\w+(?:[-.:/]+\w+)*", re.ASCII)
_CODE_LIKE = re.compile(r"^/|\w[-_.:/]+[^\W\d]|[a-z][A-Z]|[a-zA-Z]_?\d")

Found = dict[int, tuple[float, Floats]]  # each candidate's score and signals


class Ranking(NamedTuple):
    order: list[int]  # rows, best first
    found: Found

    def score(self, row: int) -> float:
        return self.found[row][0] if row in self.found else 0.0

    def explain(self, row: int) -> tuple[float, dict[str, float]]:
        if row not in self.found:
            return 0.0, {}
        score, values = self.found[row]
        return score, {n: v for n, v in zip(signals.NAMES, values.tolist(), strict=True) if v}


def prepare(index: Index) -> None:
    """Encode the catalog for each encoder that a query in its own languages will use."""
    main, second = index.encoders
    if main and index.skills and index.foreign.mean() <= 0.5:
        index.vectors(main)
    if second and index.foreign.any():
        index.vectors(second)


def rank(index: Index, query: Query, allowed: Mask, least: int) -> Ranking:
    """At least `least` allowed skills where there are so many, those named exactly first."""
    if not (query.text and least and allowed.any()):
        return Ranking([], {})
    named = {row for row in _named(index, query.text) if allowed[row]}

    def judge(encoder: Encoder | None) -> Found:
        evidence = signals.gather(index, encoder, query, allowed, least, named)
        scored = zip(_scores(evidence).tolist(), evidence.signals.T, strict=True)
        return dict(zip(evidence.rows.tolist(), scored, strict=True))

    encoder, second = reader(index, query), index.encoders.second
    found = judge(encoder)
    share = np.count_nonzero(index.foreign & allowed) / len(allowed) if second else 0
    if share and encoder is not second and (share >= _FEW_FOREIGN or _weak(found)):
        found = _merged(found, judge(second), index.foreign)
    if named:  # each takes as large a share as all the evidence together
        total = 1 + len(named)
        found = {row: ((score + (row in named)) / total, x) for row, (score, x) in found.items()}
    return Ranking(sorted(found, key=lambda row: (-found[row][0], row)), found)


def _scores(evidence: signals.Evidence) -> Floats:
    """The model's, but a skill that lists this very query under `not_for` steps back."""
    scores = model.scores(evidence)
    near, lead = evidence.signals[signals.PLACES["not_for"]]
    if near.max() > SAME:
        scores[(near > SAME) & (lead > 0)] *= 1e-6
        scores /= scores.sum()
    return scores


def _weak(found: Found) -> bool:
    return all(x[signals.NAMES.index("head")] < _WEAK for _, x in found.values())


def _merged(english: Found, other: Found, foreign: Mask) -> Found:
    """Foreign skills as the second encoder judges them; English ones share what that leaves."""
    abroad = {row: entry for row, entry in other.items() if foreign[row]}
    home = {row: entry for row, entry in english.items() if row not in abroad}
    left = 1 - sum(score for score, _ in abroad.values())
    scale = max(left, 0) / (sum(score for score, _ in home.values()) or 1)
    return abroad | {row: (score * scale, values) for row, (score, values) in home.items()}


def reader(index: Index, query: Query) -> Encoder | None:
    """The English encoder, unless the catalog or the user mostly speaks another language."""
    main, second = index.encoders
    if not (main and second):
        return main
    if 2 * np.count_nonzero(index.foreign) > len(index.foreign):
        return second

    def known(word: str) -> bool:
        return main.knows(word) or all(term in index.terms.vocabulary for term in terms(word))

    said = [query.text, *(turn.text for turn in query.earlier if turn.role == "user")]
    return second if any(language.foreign(text, known) for text in said) else main


def _named(index: Index, text: str) -> list[int]:
    """Skills that the text names. A plain word, such as `cat`, counts only quoted or alone."""
    names = [text.strip(), *_QUOTED.findall(text), *filter(_CODE_LIKE.search, _WORD.findall(text))]
    return [row for name in names for row in index.spellings.get(name.lstrip("/").casefold(), ())]
