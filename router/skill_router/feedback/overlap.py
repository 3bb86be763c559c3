"""Skills that seem to do the same thing.

Nearness alone cannot tell: `create_page` is nearer to `delete_page` than to its own paraphrase.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import faiss
import numpy as np

from skill_router import encoders
from skill_router.catalog import Skill
from skill_router.encoders import Encoder, cache
from skill_router.feedback import wording
from skill_router.feedback.findings import Finding
from skill_router.index import language, texts
from skill_router.index.words import terms

Pair = tuple[int, int]

# One weight for each of `Signals`, from `python -m benchmarks.twins`.
WEIGHTS = (5.3, 10.2, 7.0, 6.6, -3.2, -3.8, -4.3, -1.6, -1.0, 3.2, -1.6)
THRESHOLD = 7.75

_LEAST_WORDS = 3  # of a description that two skills share
_NEAR = 0.5
_NEIGHBOURS = 2
_MAX_SENTENCE = 200
_SENTENCE_END = re.compile(r"(?<=\w\w[.!?])\s|[。！？\n]")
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
    covered: float  # how well each token finds a match, in the brief where they find the worse
    names: float  # shared words of the names: nearness that comes from a template says little
    phrases: float  # likewise, shared word pairs of the sentences
    contrast: float  # the same, where the template is filled with a word of just one name
    prefix: bool  # the names start alike, and then differ
    actions: bool  # one reads, creates, changes or deletes, and the other does another of these
    parameters: bool  # they have the same ones
    namespace: bool  # they share one, so somebody meant them to stand side by side


def find(skills: Iterable[Skill], by_meaning: bool = True) -> Iterator[Finding]:
    """The most alike first. Without `by_meaning`, no model is needed and only copies are found."""
    shown = sorted((s for s in skills if s.visible(s.roles)), key=lambda skill: skill.name)
    scores = dict.fromkeys(_copies(shown), np.inf)
    for pair, signals in pairs(shown) if by_meaning and len(shown) > 1 else ():
        if (score := float(np.dot(signals, WEIGHTS))) >= THRESHOLD:
            scores.setdefault(pair, score)
    for a, b in sorted(scores, key=lambda pair: -scores[pair]):
        yield _finding(shown[a], shown[b])


def _copies(skills: Sequence[Skill]) -> Iterator[Pair]:
    """Descriptions with the same words in the same order."""
    first: dict[tuple[str, ...], int] = {}
    for at, skill in enumerate(skills):
        words = tuple(terms(skill.description))
        if len(words) >= _LEAST_WORDS and first.setdefault(words, at) != at:
            yield first[words], at


def _finding(one: Skill, other: Skill) -> Finding:
    first, second = (f"{texts.spaced(s.name)}: {s.description[:2000]}" for s in (one, other))
    in_first, in_second = set(terms(first)), set(terms(second))
    words = {
        "Both say": wording.picked(first, in_second),
        f"Only {one.name} says": wording.picked(first, in_second, shared=False),
        f"Only {other.name} says": wording.picked(second, in_first, shared=False),
    }
    return Finding(
        "overlap",
        (one.name, other.name),
        one.source,
        f"{one.name} and {other.name} seem to do the same thing.",
        f"Merge them, or say in each description when to use it. The other is at {other.source}.",
        details=tuple(f"{who}: {wording.listed(own[:8])}." for who, own in words.items() if own),
    )


class _Brief:
    def __init__(self, row: int, skill: Skill, head: str) -> None:
        self.row, self.skill, self.name = row, skill, texts.spaced(skill.name)
        own = (s.strip() for s in _SENTENCE_END.split(skill.description[:2000]))
        first = next((s for s in own if s in head and len(terms(s)) > 1), skill.description)
        self.sentence = first[:_MAX_SENTENCE].strip() or self.name
        self.foreign = language.foreign_skill(skill)
        named = terms(self.name)
        self.terms, self.nouns = set(terms(head)), set(named) - _ACTIONS.keys()
        self.phrases = set(pairwise(self.sentence.lower().split()))
        self.topic = self.nouns.intersection(terms(self.sentence))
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
    records = cache.records(encoder, [f"{brief.name}: {brief.sentence}" for brief in briefs])
    whole = np.ascontiguousarray(records["vector"])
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
    vectors = cache.records(encoder, parts)["vector"]
    halves = dict(zip(paired, np.split(vectors, len(paired)), strict=True))
    for (a, b), near in sorted(found.items()):
        others = ([c for at, c in around[own].items() if at not in (a, b)] for own in (a, b))
        lead = near - min(max(own, default=_NEAR) for own in others)
        names, sentences = halves[a] - halves[b]
        swap, covered = -float(names @ sentences), _covered(records[a], records[b])
        one, other = briefs[a], briefs[b]
        yield (one.row, other.row), Signals(near, lead, swap, covered, *_written(one, other))


def _covered(one: Any, other: Any) -> float:
    near = (one["tokens"] / cache.TOKEN_SCALE) @ (other["tokens"] / cache.TOKEN_SCALE).T
    sides = (near.max(1), one["weights"]), (near.max(0), other["weights"])
    return min(float(np.average(best, weights=weights)) for best, weights in sides)


def _written(one: _Brief, other: _Brief) -> tuple[float, float, float, bool, bool, bool, bool]:
    """The signals that need no encoder, from `names` on."""
    phrases = _jaccard(one.phrases, other.phrases)
    apart = (one.nouns - other.terms) | (other.nouns - one.terms)
    taken, also = (brief.skill.parameters["properties"].keys() for brief in (one, other))
    return (
        _jaccard(one.nouns, other.nouns),
        phrases,
        phrases * bool(apart & (one.topic | other.topic)),
        bool(one.prefix & other.prefix and apart),
        bool(one.actions and other.actions and not one.actions & other.actions),
        bool(taken) and taken == also,
        bool(one.skill.namespace) and one.skill.namespace == other.skill.namespace,
    )


def _jaccard(one: set[Any], other: set[Any]) -> float:
    return len(one & other) / max(len(one | other), 1)
