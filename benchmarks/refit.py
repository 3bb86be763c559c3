"""Recall@5 of the ranker when it is fitted without a family of suites, or without some signals.

The encoders were trained on no suite, so a family left out here is left out of all fitting.
"""

from statistics import fmean
from unittest.mock import patch

from benchmarks import data, recall
from benchmarks.report import table
from skill_router import Router
from skill_router.encoders import hub
from skill_router.feedback import evaluation
from skill_router.ranking import model, signals
from training.ranker import fit

# No suite has `examples` or `not_for`.
GROUPS = [group for group in signals.SIGNALS if group not in ("examples", "not_for")]


def measure() -> str:
    suites = data.present()
    unseen = {f: fit(without_family=f) for f in dict.fromkeys(map(data.family, suites))}
    ablated = {f"Without {group.replace('_', ' ')}": fit(without=[group]) for group in GROUPS}
    columns = []
    for suite in suites:
        fits = {"As shipped": model.fitted(), "Its family left out": unseen[data.family(suite)]}
        columns.append(_recalls(suite, fits | ablated) | {"Untuned encoders": _untuned(suite)})
    rows = {label: [column[label] for column in columns] for label in columns[0]}
    shown = ([label, *(f"{r:.3f}" for r in [*row, fmean(row)])] for label, row in rows.items())
    return table(["Recall@5", *suites, "macro"], shown)


def _recalls(suite: str, fits: dict[str, dict]) -> dict[str, float]:
    found = {label: [] for label in fits}
    for case in recall.sample(suite):  # all fits in turn, while its messages are still cached
        for label, weights in fits.items():
            with patch.object(model, "fitted", lambda weights=weights: weights):
                names = recall.router(suite).route(case.messages, 5).names
            found[label].append(evaluation.recall(case, names))
    return {label: fmean(recalls) for label, recalls in found.items()}


def _untuned(suite: str) -> float:
    encoder = hub.MULTILINGUAL if suite.endswith("_zh") else hub.ENGLISH
    cases = recall.sample(suite)
    offered = evaluation.offered(Router(data.skills(suite), encoder=encoder), cases, 5)
    return evaluation.score(cases, offered).recall.value
