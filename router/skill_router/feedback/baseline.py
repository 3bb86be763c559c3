"""What a run offered, saved so that a later run can be held against it."""

import json
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ValidationError

from skill_router.catalog.files import fault, read_text
from skill_router.feedback import evaluation
from skill_router.feedback.output import save
from skill_router.feedback.survey import Survey
from skill_router.ranking.options import K


class Baseline(BaseModel):
    """It holds no labels, so both runs are scored by today's, and no user's text."""

    format: Literal[1]
    k: K
    offered: dict[str, list[str]]  # by `Case.key`

    @classmethod
    def read(cls, path: Path, k: K) -> Self:
        try:
            found = cls.model_validate_json(read_text(path))
        except ValidationError:
            raise fault(path, "this is not a baseline. Make one with --save-baseline.") from None
        if found.k != k:
            raise fault(path, f"it was saved at -k {found.k}. Use that K, or save it again.")
        return found

    def compare(self, survey: Survey, path: Path) -> dict[str, Any]:
        """Both runs on the cases that they share."""
        pairs = zip(survey.cases, survey.offered, strict=True)
        shared = [(case, names) for case, names in pairs if case.key in self.offered]
        cases, after = [case for case, _ in shared], [names for _, names in shared]
        if not any(case.expected or case.forbidden for case in cases):
            raise fault(path, "it has none of these cases. Save it again with --save-baseline.")
        runs = [self.offered[case.key] for case in cases], after
        return {
            "cases": len(cases),
            "recall": [evaluation.score(cases, run).recall.value for run in runs],
            "forbidden": [evaluation.forbidden(cases, run).value for run in runs],
            "better": len(evaluation.worse(cases, *runs[::-1])),
            "worse": [
                {"id": c.id, "place": c.place, "query": c.query, "lost": lost, "intruded": intruded}
                for c, lost, intruded in evaluation.worse(cases, *runs)
            ],
        }


def write(path: Path, survey: Survey) -> None:
    """One case a line, in a fixed order, so that a change to it can be reviewed."""
    offered = dict(zip((case.key for case in survey.cases), survey.offered, strict=True))
    lines = (f'"{key}": {json.dumps(offered[key], ensure_ascii=False)}' for key in sorted(offered))
    body = ",\n".join(lines)
    save(path, f'{{"format": 1, "k": {json.dumps(survey.k)}, "offered": {{\n{body}\n}}}}\n')


def failures(record: dict[str, Any], min_recall: float | None, max_drop: float) -> list[str]:
    """The thresholds that a run has passed."""
    found = []
    if min_recall is not None and not record["recall"] >= min_recall - 1e-9:
        found.append(f"Recall is {record['recall']:.3f}, below --min-recall {min_recall:g}.")
    if against := record.get("baseline"):
        limit = f"more than --max-drop {max_drop:g}"
        before, after = against["recall"]
        if not before - after <= max_drop + 1e-9:
            found.append(f"Recall fell from {before:.3f} to {after:.3f}, {limit}.")
        before, after = against["forbidden"]
        if after - before > max_drop + 1e-9:
            found.append(f"Forbidden offers rose from {before:.3f} to {after:.3f}, {limit}.")
    return found
