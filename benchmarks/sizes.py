"""Recall@5 as a catalog grows: the expected skills, then their suite's, then other suites'."""

import random
from statistics import fmean

from benchmarks import data, recall
from benchmarks.peers import PEERS
from skill_router import Router
from skill_router.encoders import hub
from skill_router.feedback import evaluation

SIZES = (50, 200, 1000, 5000)
RIVALS = ("ratel_hybrid", "plain_faiss")
CASES = 200  # of each English suite with one-turn cases


def measure() -> dict[str, list[float]]:
    english = [suite for suite in data.present() if not suite.endswith("_zh")]
    suites = [suite for suite in english if "multiturn" not in suite]
    others = [tool for suite in english for tool in recall.tools(suite)]
    random.Random(0).shuffle(others)
    runs = [[_recalls(suite, size, others) for suite in suites] for size in SIZES]
    return {who: [fmean(r[who] for r in run) for run in runs] for who in (recall.US, *RIVALS)}


def _recalls(suite: str, size: int, others: list[dict]) -> dict[str, float]:
    own, cases = recall.tools(suite), recall.sample(suite)[:CASES]
    offered = {who: [] for who in (recall.US, *RIVALS)}
    for start in range(0, len(cases), size // 10):  # so few that their skills fit the catalog
        some = cases[start : start + size // 10]
        needed = {name for case in some for name in case.expected}
        random.Random(start).shuffle(own)
        pool = {}
        for tool in [*sorted(own, key=lambda tool: tool["name"] not in needed), *others]:
            pool.setdefault(tool["name"], tool)
        tools = list(pool.values())[:size]
        offered[recall.US] += evaluation.offered(Router(tools), some, 5)
        for peer in RIVALS:
            search = PEERS[peer](tools, recall.model(hub.ENGLISH))
            offered[peer] += [search(case.query, 5) for case in some]
    return {who: evaluation.score(cases, names).recall.value for who, names in offered.items()}
