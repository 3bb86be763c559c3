"""Recall of skill-router and of its peers on the scoring sample."""

import json
import math
from functools import cache
from pathlib import Path
from statistics import fmean

from benchmarks import data
from benchmarks.peers import PEERS, Model
from benchmarks.report import table
from skill_router import Router
from skill_router.encoders import hub
from skill_router.feedback import cases, evaluation
from skill_router.ranking.conversation import read

US = "skill-router"
Rankings = dict[int, list[list[str]]]  # by K, the names offered for each case


@cache
def sample(suite: str) -> list[cases.Case]:
    return cases.parse(data.sample(suite))


@cache
def router(suite: str) -> Router:
    return Router(data.skills(suite))


@cache
def model(name: str) -> Model:
    return Model(name, memo=True)


def tools(suite: str) -> list[dict]:
    return data.rows(data.folder() / "suites" / suite / "tools.jsonl")


def ours(suite: str) -> Rankings:
    ten = evaluation.offered(router(suite), sample(suite), 10)
    return {5: evaluation.offered(router(suite), sample(suite), 5), 10: ten}


def theirs(peer: str, suite: str, out: Path) -> Rankings:
    """A peer at its best: on the last message or on the joined conversation, whichever wins."""
    kept = out / "peers" / f"{peer}.{suite}.json"  # they take long, and do not change
    if not kept.exists():
        encoder = model(hub.MULTILINGUAL if suite.endswith("_zh") else hub.ENGLISH)
        search = PEERS[peer](tools(suite), encoder)
        said = [[turn.text for turn in read(c.messages) if turn.text] for c in sample(suite)]
        runs = []
        for queries in {tuple(t[-1] for t in said), tuple("\n".join(t) for t in said)}:
            if "bm25" not in peer:
                encoder.embed(list(queries))  # in batches, which is faster
            runs.append({k: [search(query, k) for query in queries] for k in (5, 10)})
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(max(runs, key=lambda run: at(suite, run, 5).recall.value)))
    return {int(k): names for k, names in json.loads(kept.read_text()).items()}


def at(suite: str, rankings: Rankings, k: int) -> evaluation.Scores:
    return evaluation.score(sample(suite), rankings[max(k, 5)], k)


def macro(estimates: list[evaluation.Estimate]) -> str:
    half = math.hypot(*((e.high - e.low) / 2 for e in estimates)) / len(estimates)
    return f"{fmean(e.value for e in estimates):.3f} ± {half:.3f}"


def measure(out: Path) -> dict[str, dict[str, Rankings]]:
    runs = {US: {suite: ours(suite) for suite in data.present()}}
    return runs | {p: {s: theirs(p, s, out) for s in data.present()} for p in PEERS}


def beside_peers(runs: dict[str, dict[str, Rankings]]) -> str:
    fives = {who: [at(s, r, 5).recall for s, r in run.items()] for who, run in runs.items()}
    rows = [[s, *(f"{f[i].value:.3f}" for f in fives.values())] for i, s in enumerate(runs[US])]
    return table(["Recall@5", *runs], [*rows, ["**macro**", *map(macro, fives.values())]])


def in_detail(run: dict[str, Rankings]) -> str:
    rows = {
        s: [*(at(s, r, k).recall for k in (1, 5, 10)), at(s, r, 5).complete, at(s, r, 10).mrr]
        for s, r in run.items()
    }
    means = ["**macro**", *(macro(list(column)) for column in zip(*rows.values(), strict=True))]
    head = ["Suite", "Recall@1", "Recall@5", "Recall@10", "All present at 5", "MRR at 10"]
    return table(head, [*([suite, *row] for suite, row in rows.items()), means])


def auto() -> str:
    """`k="auto"` beside the fixed K of the same macro mean, read between its two neighbours."""
    offers = {s: evaluation.offered(router(s), sample(s), "auto") for s in data.present()}
    mean = fmean(fmean(map(len, offered)) for offered in offers.values())
    rows = []
    for suite, offered in offers.items():
        many = evaluation.offered(router(suite), sample(suite), int(mean) + 1)
        low, high = (evaluation.score(sample(suite), many, int(mean) + i).recall for i in (0, 1))
        own = evaluation.score(sample(suite), offered).recall.value
        fixed = low.value + mean % 1 * (high.value - low.value)
        rows.append([suite, fmean(map(len, offered)), own, fixed, fmean(not o for o in offered)])
    rows.append(["**macro**", *map(fmean, list(zip(*rows, strict=True))[1:])])
    shown = ([s, f"{k:.1f}", f"{a:.3f}", f"{f:.3f}", f"{none:.1%}"] for s, k, a, f, none in rows)
    return table(["Suite", "Mean K", "Recall", f"Recall at K = {mean:.1f}", "Given none"], shown)


def awareness() -> str:
    """How many skills `k="auto"` offers to turns that need one, and to turns that need none."""
    every, rows = cases.parse(data.cases("toole_awareness")), []
    for label, needs in ("Need a skill", True), ("Need none", False):
        some = [case for case in every if bool(case.expected) == needs]
        offered = evaluation.offered(router("toole_awareness"), some, "auto")
        none, recall = fmean(not o for o in offered), evaluation.score(some, offered).recall
        rows.append([label, len(some), f"{fmean(map(len, offered)):.1f}", f"{none:.1%}", recall])
    return table(["toole_awareness", "Turns", "Mean K", "Given none", "Recall"], rows)
