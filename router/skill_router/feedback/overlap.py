"""Skills that seem to do the same thing."""

from collections.abc import Iterator

import numpy as np

from skill_router.catalog import Skill
from skill_router.feedback import wording
from skill_router.feedback.findings import Finding
from skill_router.index import Index
from skill_router.index.words import terms

_NEAR = 0.85


def find(index: Index) -> Iterator[Finding]:
    if encoder := index.encoders.main:
        heads = index.vectors(encoder).texts[:, 0]
        for a, b in np.argwhere(np.triu(heads @ heads.T, 1) > _NEAR).tolist():
            yield _finding(index.skills[a], index.skills[b])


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
