"""What a call log says of each skill."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import combinations
from typing import Any

import numpy as np

from skill_router.catalog import Skill
from skill_router.feedback import examples
from skill_router.feedback.cases import Case
from skill_router.feedback.evaluation import Estimate
from skill_router.feedback.history import Event, Turn, Turns
from skill_router.ranking.query import MAX_EARLIER

DEPRECATE_DAYS = 30
RETIRE_DAYS = DEPRECATE_DAYS + 60
_MAX_TOGETHER = 12  # skills of one turn


@dataclass
class Tally:
    statuses: Counter[str] = field(default_factory=Counter)
    codes: Counter[str] = field(default_factory=Counter)
    milliseconds: list[float] = field(default_factory=list)

    def take(self, call: Event) -> None:
        self.statuses[call.status] += 1
        if call.status == "error":
            self.codes[call.code or "error"] += 1
        if call.ms is not None and not call.cached and call.status != "pending":
            self.milliseconds.append(call.ms)

    @property
    def failing(self) -> Estimate:
        """Of the calls whose end is known."""
        ended = sum(self.statuses[status] for status in ("success", "empty", "error"))
        return Estimate.share(self.statuses["error"], ended)

    def record(self) -> dict[str, Any]:
        times = self.milliseconds
        median, p95 = np.percentile(times, [50, 95]).tolist() if times else (None, None)
        return {
            "calls": self.statuses.total(),
            "failures": self.statuses["error"],
            "failure_rate": self.failing.value if self.failing.cases else None,
            "errors": dict(self.codes.most_common()),
            "p50_ms": median,
            "p95_ms": p95,
        }


class Usage:
    """Counts a log in one pass. A catalog adds the skills that it never mentions."""

    def __init__(self, events: Iterable[Event], skills: Mapping[str, Skill] | None = None) -> None:
        self.turns, self._skills = Turns(), skills
        self._all, self._tokens_saved = Tally(), 0
        self._tallies: dict[str, dict[str, Tally]] = defaultdict(lambda: defaultdict(Tally))
        self._called: dict[str, datetime] = {}
        self._since: dict[str, datetime] = {}  # the skill has been in the catalog since then
        self._span: tuple[datetime, datetime] | None = None
        deployed: dict[str, datetime] = {}
        unfinished: dict[tuple[str, str], Event] = {}
        for event in events:
            self.turns.take(event)
            first, last = self._span or (event.time, event.time)
            self._span = min(first, event.time), max(last, event.time)
            self._tokens_saved += event.tokens_saved
            deployed[event.catalog] = min(event.time, deployed.get(event.catalog, event.time))
            began = deployed[event.catalog] if event.catalog else self._span[0]
            for name in event.offered + event.found:
                self._since[name] = min(began, self._since.get(name, began))
            if event.event == "call" and not event.replayed:
                key = event.skill, event.call_id
                if event.status and (earlier := unfinished.pop(key, None)):  # the same call
                    self._all.statuses[earlier.status] -= 1
                    self._tallies[earlier.skill][earlier.version].statuses[earlier.status] -= 1
                if event.open:
                    unfinished[key] = event
                self._all.take(event)
                self._tallies[event.skill][event.version].take(event)
                self._called[event.skill] = max(event.time, self._called.get(event.skill, first))

    def record(self) -> dict[str, Any]:
        """As JSON data. docs/usage.md describes the keys."""
        span = self._span
        offers = Counter(name for turn in self.turns for name in turn.offered)
        rows = [
            {"name": name, "version": version, "offered": offers[name], **tally.record()}
            for name, versions in self._tallies.items()
            for version, tally in versions.items()
            if tally.statuses.total()
        ]
        calls = {
            n: sum(t.statuses.total() for t in own.values()) for n, own in self._tallies.items()
        }
        used = (sorted(turn.used[:_MAX_TOGETHER]) for turn in self.turns)
        pairs = Counter(pair for names in used for pair in combinations(names, 2))
        misses = Counter((t.query, name) for t in self.turns for name in t.recovered)
        return {
            "from": span and span[0].isoformat(),
            "to": span and span[1].isoformat(),
            "days": (span[1] - span[0]).days if span else 0,
            "turns": len(self.turns),
            "tokens_saved": self._tokens_saved,
            **self._all.record(),
            "skills": sorted(rows, key=lambda r: (-calls[r["name"]], r["name"], r["version"])),
            "canaries": list(self._canaries()),
            "together": [{"skills": p, "turns": n} for p, n in pairs.most_common(100) if n > 1],
            "recovered": [
                {"query": query, "skill": name, "turns": count}
                for (query, name), count in misses.most_common()
            ],
            "idle": sorted(self._idle(), key=lambda row: (-row["days"], row["name"])),
        }

    def sample(self, size: int) -> list[Case]:
        """Distinct turns, drawn at random, each labelled with the skills that it used."""
        known, distinct = self._skills, {}
        for turn in self.turns:
            if turn.query.strip() and turn.used:
                distinct[tuple(map(examples.folded, _said(turn)))] = turn
        usable = [t for t in distinct.values() if not known or all(n in known for n in t.used)]
        return [self._case(t) for t in random.Random(0).sample(usable, min(size, len(usable)))]

    def _case(self, turn: Turn) -> Case:
        said = _said(turn)
        messages = [{"role": "user", "content": text} for text in said] if said[1:] else turn.query
        roles = {r for n in turn.used for r in self._skills[n].roles[:1]} if self._skills else ()
        return Case(
            messages=messages,
            expected=tuple(turn.used),
            roles=tuple(sorted(roles)),
            labelled_by="log",
        )

    def _canaries(self) -> Iterator[dict[str, Any]]:
        """Each version beside the stable one: the catalog's, or else the one most called."""
        for name, tallies in sorted(self._tallies.items()):
            versions = {version: tally for version, tally in tallies.items() if version}
            skill = self._skills.get(name) if self._skills else None
            if skill:
                stable, others = skill.version, [other.version for other in skill.versions]
            else:
                stable = max(versions, key=lambda v: versions[v].statuses.total(), default="")
                others = sorted(versions.keys() - {stable})
            old = tallies.get(stable, Tally())
            for version in filter(versions.__contains__, others):
                yield {
                    "name": name,
                    "stable": {"version": stable, **old.record()},
                    "canary": {"version": version, **versions[version].record()},
                    "verdict": _verdict(old.failing, versions[version].failing),
                }

    def _idle(self) -> Iterator[dict[str, Any]]:
        """Days are counted inside the log, so a short one condemns nothing."""
        if not self._span:
            return
        first, last = self._span
        skills = self._skills or {}
        worked = {name for name in self._called if self._real(name)}
        for name in skills or self._since.keys() | worked:
            called = self._called.get(name)
            days = (last - (called or self._since.get(name, first))).days
            status = skills[name].status if skills else "active"
            advice = "retire" if days >= RETIRE_DAYS else "deprecate"
            done = status == "retired" or (status, advice) == ("deprecated", "deprecate")
            if days >= DEPRECATE_DAYS and not done:
                yield {
                    "name": name,
                    "days": days,
                    "last_call": called and called.isoformat(),
                    "ever_offered": name in self._since,
                    "advice": advice,
                }

    def _real(self, name: str) -> bool:
        """False for a name that a model made up."""
        return not any(tally.codes["unknown"] for tally in self._tallies[name].values())


def _verdict(stable: Estimate, canary: Estimate) -> str:
    if canary.low > stable.high:
        return "fails more"
    return "fails less" if canary.high < stable.low else "no clear difference"


def _said(turn: Turn) -> Sequence[str]:
    said: list[str] = []
    at: Turn | None = turn
    while at and len(said) <= MAX_EARLIER:
        said, at = [at.query, *said], at.earlier
    return said
