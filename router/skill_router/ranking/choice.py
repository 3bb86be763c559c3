"""From a ranking to the skills that are offered."""

import difflib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from skill_router.errors import SkillRouterError
from skill_router.index import Index
from skill_router.index.rows import Mask
from skill_router.ranking import smalltalk
from skill_router.ranking.options import K
from skill_router.ranking.query import Query
from skill_router.ranking.rank import SAME, Ranking

# For k="auto".
LEAST_SCORE = 0.002
MOST = 30
BUDGET = 8000  # tokens


def pinned(index: Index, names: Collection[str], allowed: Mask) -> list[int]:
    """The rows offered on every turn. Pinning never shows a forbidden skill."""
    rows = list(index.always)
    for name in names:
        if (row := index.row(name)) is None:
            permitted = [known for known, at in index.rows.items() if allowed[at]]
            near = difflib.get_close_matches(name, permitted, 1)
            remedy = f"Did you mean {near[0]!r}?" if near else "Remove it, or add the skill."
            raise SkillRouterError(f"`always` names {name!r}, which is no skill. {remedy}")
        rows.append(row)
    return [row for row in dict.fromkeys(rows) if allowed[row]]


def choose(
    index: Index,
    query: Query,
    failures: Iterable[str],
    ranked: Ranking,
    k: K,
    always: list[int],
    allowed: Mask,
) -> list[int]:
    """The best rows and their prerequisites, then whichever `always` rows are not among them."""
    best = [
        row
        for row in (ranked.order if k != "auto" else _likely(index, query, ranked))
        if row not in always
    ]
    offered: Iterable[int] = best
    if index.providers:
        done = Counter(map(index.row, query.called)) - Counter(map(index.row, failures))
        offered = _with_prerequisites(index, best, done, allowed)
    chosen = list(islice((row for row in offered if row not in always), MOST if k == "auto" else k))
    for row in always:  # in its own place if it ranks, else last
        score = ranked.score(row)
        ahead = (at for at, other in enumerate(chosen) if ranked.score(other) < score)
        chosen.insert(next(ahead, len(chosen)), row)
    return chosen


def _likely(index: Index, query: Query, ranked: Ranking) -> Iterator[int]:
    """Every skill that has a real chance of being needed, as far as the budget goes."""
    if smalltalk.idle(query) and not _invited(ranked):
        return
    spent = 0
    for at, row in enumerate(ranked.order):
        spent += index.tokens[row]
        if at and (ranked.score(row) < LEAST_SCORE or spent > BUDGET):
            return
        yield row


def _invited(ranked: Ranking) -> bool:
    """Whether the best skill lists these very words, as a "good morning" routine may."""
    return any(ranked.signals(row).get("example", 0) > SAME for row in ranked.order[:1])


def _with_prerequisites(
    index: Index, rows: list[int], done: Iterable[int | None], allowed: Mask
) -> Iterator[int]:
    """After each skill, one that provides what it requires and no call has provided yet."""
    met = {state for row in done if row is not None for state in index.skills[row].provides}
    seen, waiting = set(), rows[::-1]
    while waiting:
        if (row := waiting.pop()) not in seen:
            seen.add(row)
            yield row
            met.update(index.skills[row].provides)
            for state in index.skills[row].requires:
                able = [r for r in index.providers.get(state, ()) if allowed[r]]
                if able and state not in met:
                    waiting.append(next((r for r in rows if r in able), able[0]))
