"""Pairs of skills that lie near each other, and the evidence that they do the same thing.

Nearness alone cannot tell: `create_page` is nearer to `delete_page` than to its own paraphrase.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import faiss
import numpy as np

from skill_router import encoders
from skill_router.catalog import Skill
from skill_router.encoders import Encoder, cache
from skill_router.encoders.base import Floats
from skill_router.index import language, texts
from skill_router.index.words import terms

Pair = tuple[int, int]

_NEAR = 0.5
_NEIGHBOURS = 2
_MAX_SENTENCE = 200
_SENTENCE_END = re.compile(r"(?<=\w\w\.) |。| Args:")
_VERBS = (
    "get fetch retrieve read list show find search look lookup query return check view display",
    "create add new insert post submit register apply",
    "update edit modify change patch set",
    "delete remove cancel clear",
)
_ACTIONS = {term: kind for kind, verbs in enumerate(_VERBS) for term in terms(verbs)}


class Signals(NamedTuple):
    near: float  # the cosine of the two briefs, each a name and a first sentence
    lead: float  # how far that is ahead of the next skill's
    swap: float  # how well each name fits the other's sentence, against its own
    wording: float  # shared words: nearness that comes only from a template says little
    siblings: float  # shared words of names, where each also has one that the other skill lacks
    prefix: bool  # the names start alike, and then differ
    actions: bool  # one reads, creates, changes or deletes, and the other does another of these
    parameters: bool  # they have the same ones
    namespace: bool  # they share one, so somebody meant them to stand side by side


class _Brief:
    def __init__(self, row: int, skill: Skill, head: str) -> None:
        self.row, self.skill, self.name = row, skill, texts.spaced(skill.name)
        text = head[len(self.name) + 2 :][:_MAX_SENTENCE]
        self.sentence = _SENTENCE_END.split(text)[0].strip() or self.name
        self.foreign = language.foreign(skill.description[:400] or skill.name)
        named = terms(self.name)
        self.terms, self.nouns = set(terms(head)), set(named) - _ACTIONS.keys()
        self.prefix = self.nouns.intersection(named[:1])
        verbs = [term for term in named if term in _ACTIONS][:1] + terms(self.sentence)[:1]
        self.actions = {_ACTIONS[verb] for verb in verbs if verb in _ACTIONS}


def pairs(skills: Sequence[Skill]) -> Iterator[tuple[Pair, Signals]]:
    """Positions in `skills`, with their signals. The default encoders read them."""
    briefs = map(_Brief, range(len(skills)), skills, texts.heads(skills))
    told = [brief for brief in briefs if len(brief.terms) > 1]
    main, second = encoders.choose(None)
    assert main and second
    if english := [brief for brief in told if not brief.foreign]:
        yield from _read(main, english, foreign=False)
    if len(english) < len(told):
        yield from _read(second, told, foreign=True)


def _read(encoder: Encoder, briefs: list[_Brief], foreign: bool) -> Iterator[tuple[Pair, Signals]]:
    """With `foreign`, only the pairs that have such a skill."""
    whole = _encoded(encoder, [f"{brief.name}: {brief.sentence}" for brief in briefs])
    depth = min(len(briefs), _NEIGHBOURS + 1)  # a skill is its own nearest
    cosines, nearest = faiss.knn(whole, whole, depth, faiss.METRIC_INNER_PRODUCT)
    around = list(map(dict, map(zip, nearest.tolist(), cosines.tolist())))
    found = {
        (min(a, b), max(a, b)): near
        for a, own in enumerate(around)
        for b, near in own.items()
        if a != b and near > _NEAR and foreign == (briefs[a].foreign or briefs[b].foreign)
    }
    if not (paired := sorted({at for pair in found for at in pair})):
        return
    parts = [text for at in paired for text in (briefs[at].name, briefs[at].sentence)]
    halves = dict(zip(paired, np.split(_encoded(encoder, parts), len(paired)), strict=True))
    for (a, b), near in sorted(found.items()):
        others = ([c for at, c in around[own].items() if at not in (a, b)] for own in (a, b))
        lead = near - min(max(own, default=_NEAR) for own in others)
        names, sentences = halves[a] - halves[b]
        signals = _signals(briefs[a], briefs[b], near, lead, -float(names @ sentences))
        yield (briefs[a].row, briefs[b].row), signals


def _signals(one: _Brief, other: _Brief, near: float, lead: float, swap: float) -> Signals:
    apart = one.nouns - other.terms, other.nouns - one.terms
    taken, also = (brief.skill.parameters["properties"].keys() for brief in (one, other))
    return Signals(
        near,
        lead,
        swap,
        wording=_jaccard(one.terms, other.terms),
        siblings=_jaccard(one.nouns, other.nouns) * all(apart),
        prefix=bool(one.prefix & other.prefix) and any(apart),
        actions=bool(one.actions and other.actions and not one.actions & other.actions),
        parameters=bool(taken) and taken == also,
        namespace=bool(one.skill.namespace) and one.skill.namespace == other.skill.namespace,
    )


def _encoded(encoder: Encoder, given: list[str]) -> Floats:
    return np.ascontiguousarray(cache.records(encoder, given)["vector"])


def _jaccard(one: set[str], other: set[str]) -> float:
    return len(one & other) / max(len(one | other), 1)
