"""What `check` finds, and the file in which a team accepts a finding."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from skill_router.catalog.files import fault, read_data
from skill_router.errors import CatalogError
from skill_router.feedback.output import rewrite

FORMAT = 1
RULES = {
    "unreadable": "The catalog does not load.",
    "overlap": "Two skills seem to do the same thing.",
    "takes": "A skill comes first on the queries of another.",
    "schema": "A provider would refuse the schema as written, or no call can fit it.",
    "description": "There is no description.",
    "vague": "The description does not say when to use the skill.",
    "parameter": "A parameter is not described.",
    "owner": "Nobody answers for the skill.",
    "namespace": "The name has no namespace.",
}
_PLACED = re.compile(r"(.+?:\d+): (.+)", re.DOTALL)
_HEADER = "# Findings that `skill-router check` keeps quiet about, each with its reason.\n"


@dataclass(frozen=True)
class Finding:
    rule: str
    skills: tuple[str, ...]
    place: str
    message: str
    remedy: str
    part: str = ""  # which of a skill's findings under this rule it is
    details: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        """It outlasts edits and moves, so an accepted finding stays accepted."""
        return ":".join(filter(None, [self.rule, "+".join(sorted(self.skills)), self.part]))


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


def accepted(path: Path) -> dict[str, str]:
    """Each accepted id or whole rule, and the reason given."""
    if not path.exists() or (data := read_data(path)) is None:
        return {}
    entries = (data.get("accepted") or {}) if isinstance(data, dict) else None
    if not isinstance(entries, dict) or data.get("format") != FORMAT:
        raise fault(
            path, f"expected `format: {FORMAT}` and `accepted:` with lines of `id: reason`."
        )
    return {key: str(reason or "") for key, reason in entries.items()}


def accept(path: Path, ids: Iterable[str], reason: str) -> None:
    import yaml

    entries = dict(sorted((dict.fromkeys(ids, reason) | accepted(path)).items()))
    data = {"format": FORMAT, "accepted": entries}
    rewrite(path, _HEADER, yaml.safe_dump(data, allow_unicode=True, sort_keys=False, width=1000))
