"""Which skills a conversation has been offered: a set that changes as seldom as recall allows."""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal
from weakref import WeakKeyDictionary

from skill_router.catalog import Skill
from skill_router.providers.worth import CANDIDATES, worthwhile
from skill_router.ranking import smalltalk
from skill_router.ranking.conversation import Turn, read
from skill_router.ranking.query import Query
from skill_router.router import Match, Route, Router

log = logging.getLogger("skill_router")

K = int | Literal["auto"]
BUDGET = 20_000
_NEED = 0.1  # the share of a turn's score that is worth a cache miss
_REMEMBERED = 256
_routes: WeakKeyDictionary[Router, dict[Any, Route]] = WeakKeyDictionary()


@dataclass
class Selection:
    """Names in the order of their arrival."""

    kept: list[str] = field(default_factory=list)  # carried over a fresh start
    added: list[tuple[int, str]] = field(default_factory=list)  # each with its request's number
    called: list[str] = field(default_factory=list)  # latest last
    spent: int = 0  # tokens added since the last fresh start
    stale: bool = False  # whether the next request must be routed, whatever it holds

    def __post_init__(self) -> None:
        self.added = [(number, name) for number, name in self.added]  # lists, after JSON

    @property
    def names(self) -> list[str]:
        return [*self.kept, *(name for _, name in self.added)]

    def at(self, request: int) -> list[str]:
        return [name for number, name in self.added if number == request]

    def add(self, request: int, names: Iterable[str]) -> None:
        """Sorted within a request, so that neither scores nor the cause of an addition show."""
        self.added = sorted([*self.added, *((request, name) for name in names)])

    def note_calls(self, names: Iterable[str]) -> None:
        fresh = dict.fromkeys(names)
        self.called = [*(name for name in self.called if name not in fresh), *fresh]

    def start_afresh(self, wanted: Sequence[str], room: int) -> set[str]:
        """Keep only what was called, the latest if not all fit. Returns what else is wanted."""
        fitting = set(list(dict.fromkeys([*wanted, *self.called[::-1]]))[: max(room, 0)])
        self.kept, self.added, self.spent = sorted(fitting.intersection(self.called)), [], 0
        return fitting.difference(self.kept)


@dataclass
class Selector:
    """Grows a selection, request by request. The result depends on the history alone."""

    route: Callable[[Sequence[Turn], K], Route]
    skills: Mapping[str, Skill]  # those that may be added
    k: K
    append: bool = False  # whether an addition keeps the cache
    budget: int | None = BUDGET
    room: int = 128
    selection: Selection = field(default_factory=Selection)

    def ask(self, request: int, turns: Sequence[Turn], new: Sequence[Turn]) -> None:
        """Take in a request: all of its turns, and those that the one before it lacked."""
        if self.skills and (self.selection.stale or any(turn.role == "user" for turn in new)):
            self.offer(request, self._wanted(turns))
            self.selection.stale = False

    def ranked(self, turns: Sequence[Turn]) -> Sequence[Match]:
        return self.route(turns, CANDIDATES if self.k == "auto" else self.k).matches

    def _wanted(self, turns: Sequence[Turn]) -> list[str]:
        offered = set(self.selection.names)
        may_skip = offered or self.k == "auto"
        if may_skip and smalltalk.idle(Query.of(turns)) and self.k != 0:
            likely = self.route(turns, "auto").names
            if not any(name in self.skills for name in likely):
                return []
        matches = [match for match in self.ranked(turns) if match.skill.name in self.skills]
        if self.k == "auto":
            matches = worthwhile(matches, self.skills.values())
        if offered and not self.append:
            # Changing a plain list bills the whole conversation again, so it takes a real need.
            lacking = [match for match in matches if match.skill.name not in offered]
            certain = any(match is matches[0] or match.skill.provides for match in lacking)
            if not certain and sum(match.score for match in lacking) <= _NEED:
                return []
        return [match.skill.name for match in matches]

    def called(self, request: int, names: Iterable[str]) -> None:
        """Take in its reply. What the model called must have been on offer."""
        known = [name for name in names if name in self.skills]
        self.selection.note_calls(known)
        self.offer(request, known)

    def offer(self, request: int, names: Sequence[str]) -> None:
        selection, offered = self.selection, set(self.selection.names)
        new = {name for name in names if name in self.skills} - offered
        cost = sum(self.skills[name].tokens for name in new)
        dear = self.budget is not None and selection.spent + cost > self.budget
        if new and (len(offered) + len(new) > self.room or (dear and offered)):
            log.info("The offered skills are over their budget, and start afresh")
            wanted = [
                n for n in dict.fromkeys([*names, *selection.at(request)]) if n in self.skills
            ]
            new, cost = selection.start_afresh(wanted, self.room), 0
        selection.add(request, new)
        selection.spent += cost

    def forget(self) -> None:
        """The provider has dropped what was appended."""
        self.selection.start_afresh([], self.room)
        self.selection.stale = True


def remembered(
    router: Router, turns: Sequence[Turn], k: K, roles: tuple[str, ...], always: tuple[str, ...]
) -> Route:
    """A route, ranked once however often its conversation is recomputed."""
    routes = _routes.setdefault(router, {})
    key = router.version, hash(tuple(turns)), k, roles, always
    if (route := routes.get(key)) is None:
        if len(routes) >= _REMEMBERED:
            routes.clear()
        route = routes[key] = router.route(turns, k, roles=roles, always=always)
    return route


def sticky(
    router: Router,
    messages: Any,
    k: K = "auto",
    *,
    roles: Collection[str] = (),
    always: Collection[str] = (),
    limit: int = 128,
) -> list[Skill]:
    """The skills for a plain `tools` list: at most `limit`, in a stable order.

    A tool result, or a turn that raises no new need, gives the same list as the request before.
    It holds every skill that the history calls.
    """
    visible = {name: skill for name, skill in router.skills.items() if skill.visible(roles)}
    fixed = standing(visible, always, k)
    rest = {name: skill for name, skill in visible.items() if name not in fixed}
    selector = Selector(
        partial(remembered, router, roles=tuple(roles), always=tuple(fixed)),
        rest,
        k,
        room=limit - len(fixed),
    )
    turns, start = read(messages), 0
    for at, turn in enumerate([*turns, Turn("assistant", "", ())]):
        if turn.role == "assistant":
            selector.ask(at, turns[:at], turns[start:at])
            selector.called(at, (skill.name for name in turn.calls if (skill := router.find(name))))
            start = at + 1
    return [visible[name] for name in (*fixed, *selector.selection.names)]


def standing(visible: Mapping[str, Skill], always: Collection[str], k: K) -> list[str]:
    """The skills that go out on every turn: the pinned ones, or all if there are only K."""
    pinned = [n for n, s in visible.items() if s.always or n in always or s.alias in always]
    return list(visible) if len(visible) - len(pinned) <= (5 if k == "auto" else k) else pinned
