"""Order a catalog's skills for a query."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skill_router.encoders import Encoder
from skill_router.encoders.base import Floats
from skill_router.index import Index, language
from skill_router.index.rows import Mask, Rows
from skill_router.index.words import terms
from skill_router.ranking import model, signals
from skill_router.ranking.query import Query

SAME = 0.85  # the cosine of two wordings of one request
_FEW_FOREIGN = 0.01  # below this share of a catalog, an English query looks at them only if...
_WEAK = 0.45  # ...its best cosine with an English skill is below this
_QUOTED = re.compile(r"""(?<=[`"“「'])\w[^`"”」'\n]{0,127}(?=[`"”」'])""")
_WORD = re.compile(r"(?<![\w.-])/?\w+(?:[-.:/]+\w+)*", re.ASCII)
_CODE_LIKE = re.compile(r"^/|\w[-_.:/]+[^\W\d]|[a-z][A-Z]|[a-zA-Z]_?\d")


class Judged(NamedTuple):
    rows: Rows
    scores: NDArray[np.floating]
    signals: Floats  # signal, candidate

    def only(self, kept: Mask) -> "Judged":
        return Judged(self.rows[kept], self.scores[kept], self.signals[:, kept])


class Ranking:
    def __init__(self, judged: Judged) -> None:
        best = np.lexsort((judged.rows, -judged.scores))
        self.order: list[int] = judged.rows[best].tolist()  # best first
        self._judged, self._places = judged, dict(zip(self.order, best.tolist(), strict=True))

    def score(self, row: int) -> float:
        return self._judged.scores.item(self._places[row]) if row in self._places else 0.0

    def signals(self, row: int) -> dict[str, float]:
        values = self._judged.signals[:, self._places[row]].tolist() if row in self._places else ()
        return {name: value for name, value in zip(signals.NAMES, values, strict=False) if value}


_NOTHING = Ranking(Judged(np.zeros(0, np.int64), np.zeros(0), np.zeros((0, 0), np.float32)))


def prepare(index: Index) -> Index:
    """Encode the catalog for each encoder that a query in its own languages will use."""
    main, second = index.encoders
    if main and index.skills and index.foreign.mean() <= 0.5:
        index.vectors(main)
    if second and index.foreign.any():
        index.vectors(second)
    return index


def rank(index: Index, query: Query, allowed: Mask, least: int) -> Ranking:
    """At least `least` allowed skills where there are so many, those named exactly first."""
    if not (query.text and least and allowed.any()):
        return _NOTHING
    named = {row for row in _named(index, query.text) if allowed[row]}

    def judge(encoder: Encoder | None) -> Judged:
        evidence = signals.gather(index, encoder, query, allowed, least, named)
        return Judged(evidence.rows, _scores(evidence), evidence.signals)

    encoder, second = reader(index, query), index.encoders.second
    found = judge(encoder)
    share = np.count_nonzero(index.foreign & allowed) / len(allowed) if second else 0
    if share and encoder is not second and (share >= _FEW_FOREIGN or _weak(found)):
        found = _merged(found, judge(second), index.foreign)
    if named:  # each takes as large a share as all the evidence together
        bonus = [row in named for row in found.rows.tolist()]
        found = found._replace(scores=(found.scores + np.array(bonus, float)) / (1 + len(named)))
    return Ranking(found)


def _scores(evidence: signals.Evidence) -> Floats:
    """The model's, but a skill that lists this very query under `not_for` steps back."""
    scores = model.scores(evidence)
    near, lead = evidence.signals[signals.PLACES["not_for"]]
    if near.max() > SAME:
        scores[(near > SAME) & (lead > 0)] *= 1e-6
        scores /= scores.sum()
    return scores


def _weak(found: Judged) -> bool:
    return bool(found.signals[signals.NAMES.index("head")].max() < _WEAK)


def _merged(english: Judged, other: Judged, foreign: Mask) -> Judged:
    """Foreign skills as the second encoder judges them; English ones share what that leaves."""
    abroad = other.only(foreign[other.rows])
    home = english.only(~np.isin(english.rows, abroad.rows))
    left = max(1 - abroad.scores.sum(dtype=float), 0)
    scores = home.scores * (left / (home.scores.sum(dtype=float) or 1))
    both = np.hstack([home.signals, abroad.signals])
    return Judged(np.r_[home.rows, abroad.rows], np.r_[scores, abroad.scores], both)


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
