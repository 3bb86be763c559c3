"""Skills that seem to do the same thing."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from skill_router.catalog import Skill
from skill_router.feedback import likeness, wording
from skill_router.feedback.findings import Finding
from skill_router.index.words import terms

# One weight for each of `likeness.Signals`, from `python -m benchmarks.twins`.
WEIGHTS = (5.3, 10.2, 7.0, 6.6, -3.2, -3.8, -4.3, -1.6, -1.0, 3.2, -1.6)
THRESHOLD = 7.75
_LEAST_WORDS = 3  # of a description that two skills share


def find(skills: Iterable[Skill], by_meaning: bool = True) -> Iterator[Finding]:
    """The most alike first. Without `by_meaning`, no model is needed and only copies are found."""
    shown = sorted((s for s in skills if s.visible(s.roles)), key=lambda skill: skill.name)
    scores = dict.fromkeys(_copies(shown), np.inf)
    for pair, signals in likeness.pairs(shown) if by_meaning and len(shown) > 1 else ():
        if (score := float(np.dot(signals, WEIGHTS))) >= THRESHOLD:
            scores.setdefault(pair, score)
    for a, b in sorted(scores, key=lambda pair: -scores[pair]):
        yield _finding(shown[a], shown[b])


def _copies(skills: Sequence[Skill]) -> Iterator[likeness.Pair]:
    """Descriptions with the same words in the same order."""
    first: dict[tuple[str, ...], int] = {}
    for at, skill in enumerate(skills):
        words = tuple(terms(skill.description))
        if len(words) >= _LEAST_WORDS and first.setdefault(words, at) != at:
            yield first[words], at


def _finding(one: Skill, other: Skill) -> Finding:
    first, second = wording.about(one), wording.about(other)
    words = {
        "Both say": wording.shared(first, set(terms(second)), 8),
        f"Only {one.name} says": wording.lacking(first, set(terms(second)), 8),
        f"Only {other.name} says": wording.lacking(second, set(terms(first)), 8),
    }
    return Finding(
        "overlap",
        (one.name, other.name),
        one.source,
        f"{one.name} and {other.name} seem to do the same thing.",
        f"Merge them, or say in each description when to use it. The other is at {other.source}.",
        details=tuple(f"{who}: {wording.listed(own)}." for who, own in words.items() if own),
    )
