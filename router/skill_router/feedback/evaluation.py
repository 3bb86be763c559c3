"""Route cases, and score any ranking of them. Commands, gates and benchmarks all count here."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self, TypeVar

from skill_router.feedback.cases import Case
from skill_router.ranking.options import K
from skill_router.router import Route, Router

Names = Sequence[str]
T = TypeVar("T")
R = TypeVar("R")

_Z = 1.96


class Estimate(NamedTuple):
    """A mean of values from 0 to 1, and its 95% interval."""

    value: float
    low: float
    high: float
    cases: int

    @classmethod
    def of(cls, values: Iterable[float]) -> Self:
        values = list(values)
        return cls.share(math.fsum(values), len(values))

    @classmethod
    def share(cls, total: float, size: int) -> Self:
        """Wilson's interval. It holds near 0 and 1, and errs wide for values between them."""
        if not size:
            return cls(0.0, 0.0, 1.0, 0)
        mean, pull = total / size, _Z**2 / size
        centre = (mean + pull / 2) / (1 + pull)
        half = math.sqrt(pull * mean * (1 - mean) + pull**2 / 4) / (1 + pull)
        return cls(mean, max(min(centre - half, mean), 0), min(max(centre + half, mean), 1), size)

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f}–{self.high:.3f})" if self.cases else "–"


class Scores(NamedTuple):
    """Means over the cases that expect a skill."""

    recall: Estimate  # the share of the expected skills that were offered
    complete: Estimate  # whether all of them were
    mrr: Estimate  # one over the rank of the first of them


class Change(NamedTuple):
    case: Case
    lost: list[str]  # expected skills that are no longer offered
    intruded: list[str]  # forbidden ones that now are

    def __str__(self) -> str:
        lost = [f"lost {name}" for name in self.lost]
        what = ", ".join(lost + [f"now offers {name}" for name in self.intruded])
        return f"{self.case.id or self.case.place}: {self.case.query[:80]!r} {what}"


def score(cases: Sequence[Case], ranked: Iterable[Names], k: int | None = None) -> Scores:
    """Score one list of names a case. `k` cuts each list; leave it out for a router's own."""
    pairs = [(c, names[:k]) for c, names in zip(cases, ranked, strict=True) if c.expected]
    shares = [recall(case, names) for case, names in pairs]
    firsts = (
        next((1 / at for at, name in enumerate(names, 1) if name in case.expected), 0.0)
        for case, names in pairs
    )
    return Scores(Estimate.of(shares), Estimate.of(s == 1 for s in shares), Estimate.of(firsts))


def recall(case: Case, names: Names) -> float:
    return sum(name in names for name in case.expected) / len(case.expected)


def forbidden(cases: Sequence[Case], ranked: Iterable[Names]) -> Estimate:
    """Of the cases that forbid a skill, the share that were offered one."""
    pairs = zip(cases, ranked, strict=True)
    return Estimate.of(any(n in names for n in c.forbidden) for c, names in pairs if c.forbidden)


def worse(cases: Sequence[Case], before: Iterable[Names], after: Iterable[Names]) -> list[Change]:
    """The cases that lost an expected skill or gained a forbidden one."""
    changes = (
        Change(
            case,
            [name for name in case.expected if name in old and name not in new],
            [name for name in case.forbidden if name in new and name not in old],
        )
        for case, old, new in zip(cases, before, after, strict=True)
    )
    return [change for change in changes if change.lost or change.intruded]


def offered(router: Router, cases: Sequence[Case], k: K = 5) -> list[list[str]]:
    """What `route` offers for each case."""
    return list(on_every_core(lambda case: route(router, case, k).names, cases))


def route(router: Router, case: Case, k: K) -> Route:
    return router.route(case.messages, k, roles=case.roles)


def on_every_core(job: Callable[[T], R], items: Iterable[T], threads: int = 0) -> Iterator[R]:
    """Results in order. Encoding releases the GIL, and it is most of a route."""
    pool = ThreadPoolExecutor(threads or min(os.cpu_count() or 1, 8))
    try:
        yield from pool.map(job, items)
    finally:
        pool.shutdown(cancel_futures=True)
