"""All of `check`: every rule over a catalog, less what the team has accepted."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from skill_router.catalog import Skill
from skill_router.errors import CatalogError
from skill_router.feedback import lint, overlap, poaching
from skill_router.feedback.cases import Case
from skill_router.feedback.findings import RULES, Finding

_PLACED = re.compile(r"(.+?:\d+): (.+)", re.DOTALL)


def check(
    skills: Mapping[str, Skill],
    cases: Sequence[Case] = (),
    old: Collection[str] | None = None,
    required: Collection[str] = (),
    encoder: str | None = None,
) -> list[Finding]:
    """The gravest first. `old` names the skills of an earlier catalog."""
    found = [*overlap.find(skills.values(), encoder != "bm25")]
    found += poaching.find(skills, cases, old, encoder)
    found += (finding for skill in skills.values() for finding in lint.lint(skill, required))
    return sorted(found, key=lambda finding: list(RULES).index(finding.rule))


def unreadable(error: CatalogError) -> list[Finding]:
    """Faults inside a catalog's files are findings. A wrong path is not."""
    placed = [found for fault in error.faults if (found := _PLACED.fullmatch(fault))]
    if len(placed) < len(error.faults):
        raise error
    remedy = "The other rules run once the catalog loads."
    return [Finding("unreadable", (), found[1], found[2], remedy) for found in placed]


def record(found: Sequence[Finding], skills: int, accepted: Collection[str]) -> dict[str, Any]:
    loud = [f for f in found if not f.skills or not (f.id in accepted or f.rule in accepted)]
    listed = [{"id": finding.id, **asdict(finding)} for finding in loud]
    return {"skills": skills, "accepted": len(found) - len(loud), "findings": listed}
