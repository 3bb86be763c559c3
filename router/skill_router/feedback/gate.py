"""Whether a new version of an index is good enough to replace the live one."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

from skill_router.catalog.files import fault
from skill_router.errors import SkillRouterError
from skill_router.feedback import cases, evaluation
from skill_router.feedback.evaluation import Change
from skill_router.index import Index
from skill_router.ranking.options import K
from skill_router.router import Router


class Verdict(NamedTuple):
    recall: float
    least: float
    live_recall: float | None
    worse: list[Change]  # than on the live version
    laxer: bool  # whether it fails by offering more cases a forbidden skill

    @property
    def passed(self) -> bool:
        return self.recall >= self.least - 1e-9 and not self.laxer

    def record(self) -> dict[str, Any]:
        worse = [
            {"case": case.id or case.place, "query": case.query, "lost": lost, "intruded": intruded}
            for case, lost, intruded in self.worse
        ]
        return self._asdict() | {"worse": worse, "passed": self.passed}


class Gate:
    """Making one reads the cases, so that a bad file is told before anything is encoded."""

    def __init__(self, path: Path, new: Index, live: Index | None) -> None:
        self._new, self._live = new, live
        # A case whose skill this build removes is not a mistyped one: it gets worse.
        gone = {n: live.by_name[n] for n in live.rows if n not in new.rows} if live else {}
        self._cases = cases.read(path, {**new.by_name, **gone})
        if not any(case.expected for case in self._cases):
            raise fault(path, "no case expects a skill, so there is no recall. Fill in `expected`.")

    def judge(self, k: K, least: float | None) -> Verdict:
        """Without `least`, the live version is the bar, in recall and in forbidden offers."""
        before, after = None, evaluation.offered(Router(self._new), self._cases, k)
        try:
            if self._live:
                same = self._live is self._new
                before = after if same else evaluation.offered(Router(self._live), self._cases, k)
        except SkillRouterError as error:  # as when its embeddings endpoint has been replaced
            if least is None:
                raise
            logging.getLogger("skill_router").warning("Not compared with the live one: %s", error)
        recall = evaluation.score(self._cases, after).recall.value
        earlier, worse, laxer = None, [], False
        if before is not None:
            earlier = evaluation.score(self._cases, before).recall.value
            worse = evaluation.worse(self._cases, before, after)
            old, new = (evaluation.forbidden(self._cases, run).value for run in (before, after))
            laxer = least is None and new > old
        bar = (earlier or 0) if least is None else least
        return Verdict(recall, bar, earlier, worse, laxer)
