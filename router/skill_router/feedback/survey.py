"""All that `eval` measures of routing."""

import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from skill_router.catalog import Skill
from skill_router.feedback import evaluation, misses
from skill_router.feedback.cases import Case
from skill_router.feedback.evaluation import Estimate
from skill_router.feedback.examples import Round
from skill_router.ranking.options import K
from skill_router.router import Router

CURVE = (1, 2, 3, 5, 8, 10, 15, 20)
NEGLIGIBLE = 0.01  # recall that is not worth a larger K
TIMED = 100  # cases


class Offer(NamedTuple):
    names: list[str]
    tokens: int


class Outcome(NamedTuple):
    case: Case
    offers: dict[K, Offer]
    catalog_tokens: int
    miss: misses.Miss | None


@dataclass(frozen=True)
class Survey:
    k: K
    outcomes: list[Outcome]
    milliseconds: list[float]

    @property
    def cases(self) -> list[Case]:
        return [outcome.case for outcome in self.outcomes]

    @property
    def offered(self) -> list[list[str]]:
        return [outcome.offers[self.k].names for outcome in self.outcomes]

    def record(self) -> dict[str, Any]:
        """As JSON data. docs/evaluate.md describes the keys."""
        outcomes, k = self.outcomes, self.k
        curve = [_figures(outcomes, at) for at in outcomes[0].offers if at != "auto"]
        figures = _figures(outcomes, k)
        best = max(point["recall"] or 0 for point in curve)
        enough = (p["k"] for p in curve if best and p["recall"] >= best - NEGLIGIBLE)
        whole = round(fmean(outcome.catalog_tokens for outcome in outcomes))
        tiers = defaultdict(list)
        for outcome in outcomes:
            tiers[outcome.case.tier].append(outcome)
        median, p95 = np.percentile(self.milliseconds, [50, 95]).tolist()
        return {
            **figures,
            "labelled_by": dict(Counter(c.labelled_by for c in self.cases if c.labelled_by)),
            "latency_ms": {"p50": median, "p95": p95},
            "catalog_tokens": whole,
            "tokens_saved": max(whole - figures["tokens"], 0),
            "best_k": next(enough, None),
            "curve": curve,
            "tiers": {tier: _figures(tiers[tier], k) for tier in sorted(tiers) if any(tiers)},
            "skills": _skills(outcomes, k),
            "misses": [asdict(outcome.miss) for outcome in outcomes if outcome.miss],
        }


def run(rounds: Iterable[Round], k: K, tick: Callable[[], None] = lambda: None) -> Survey:
    """Route each case at K and along the curve."""
    outcomes: list[Outcome] = []
    milliseconds: list[float] = []
    for router, cases in rounds:
        milliseconds = milliseconds or _timed(router, cases, k)
        steps = {min(step, len(router.skills)) for step in CURVE} | {k}
        ks = sorted(steps, key=lambda step: 0 if step == "auto" else step)
        for outcome in evaluation.on_every_core(partial(_outcome, router, k, ks), cases):
            outcomes.append(outcome)
            tick()
    return Survey(k, outcomes, milliseconds)


def figure(name: str, estimate: Estimate) -> dict[str, Any]:
    """An estimate as JSON data. It is null where no case bears on it."""
    value, interval = (estimate.value, estimate[1:3]) if estimate.cases else (None, None)
    return {name: value, f"{name}_interval": interval}


def _timed(router: Router, cases: Sequence[Case], k: K) -> list[float]:
    """On one thread, before anything has encoded these messages."""
    router.route("warm up", k)
    distinct = list({case.query: case for case in cases}.values())
    times = []
    for case in random.Random(0).sample(distinct, min(TIMED, len(distinct))):
        start = time.perf_counter()
        evaluation.route(router, case, k)
        times.append((time.perf_counter() - start) * 1000)
    return times


def _outcome(router: Router, k: K, ks: Sequence[K], case: Case) -> Outcome:
    """K itself is routed. The rest of the curve is cut from one longer route."""
    route, longest = (evaluation.route(router, case, size) for size in (k, CURVE[-1]))
    offers = {}
    for step in ks:
        skills = route.skills if step == k else _first(longest.skills, int(step))
        offers[step] = Offer([s.name for s in skills], sum(s.tokens for s in skills))
    return Outcome(case, offers, route.catalog_tokens, misses.explain(router, case, route))


def _first(skills: Sequence[Skill], count: int) -> list[Skill]:
    """`always` skills come on top of the count."""
    cut = {s.name for s in [s for s in skills if not s.always][count:]}
    return [skill for skill in skills if skill.name not in cut]


def _figures(outcomes: Sequence[Outcome], k: K) -> dict[str, Any]:
    cases, offers = [o.case for o in outcomes], [o.offers[k] for o in outcomes]
    ranked = [offer.names for offer in offers]
    scores = evaluation.score(cases, ranked)
    return {
        "k": k,
        "cases": len(cases),
        "scored": scores.recall.cases,
        **figure("recall", scores.recall),
        **figure("complete", scores.complete),
        **figure("mrr", scores.mrr),
        **figure("forbidden", evaluation.forbidden(cases, ranked)),
        "offered": fmean(map(len, ranked)),
        "tokens": round(fmean(offer.tokens for offer in offers)),
    }


def _skills(outcomes: Sequence[Outcome], k: K) -> list[dict[str, Any]]:
    """Worst first. A skill is confused with the unneeded one that leads the list ahead of it."""
    asked, missed = Counter[str](), Counter[str]()
    rivals: dict[str, Counter[str]] = defaultdict(Counter)
    for case, offers, *_ in outcomes:
        names = offers[k].names
        first = next((at for at, name in enumerate(names) if name not in case.expected), None)
        for name in case.expected:
            asked[name] += 1
            missed[name] += name not in names
            if first is not None and name not in names[:first]:
                rivals[name][names[first]] += 1
    return [
        {
            "name": name,
            "cases": asked[name],
            "missed": missed[name],
            "recall": 1 - missed[name] / asked[name],
            "confused_with": dict(rivals[name].most_common(3)),
        }
        for name in sorted(asked, key=lambda n: (-missed[n], -rivals[n].total(), asked[n], n))
    ]
