"""Which skills a conversation has been offered: a set that changes as seldom as recall allows."""

import json
import logging
import weakref
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from skill_router.catalog import Skill
from skill_router.providers.settings import Options
from skill_router.providers.stock import Menu, Stock, shelved
from skill_router.providers.wires.chat import MAX_TOOLS
from skill_router.providers.worth import CANDIDATES, pressing, worthwhile
from skill_router.ranking import smalltalk
from skill_router.ranking.conversation import Turn, read
from skill_router.ranking.options import K
from skill_router.ranking.query import Query
from skill_router.router import Match, Router

log = logging.getLogger("skill_router")

BUDGET = 20_000
_DAY = 86_400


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

    menu: Menu
    skills: Mapping[str, Skill]  # those that may be added
    k: K
    room: int
    append: bool = False  # whether an addition keeps the cache
    budget: int | None = BUDGET
    selection: Selection = field(default_factory=Selection)

    def ask(self, request: int, turns: Sequence[Turn], new: Sequence[Turn]) -> None:
        """Take in a request: all of its turns, and those that the one before it lacked."""
        selection = self.selection
        if self.skills and (selection.stale or any(turn.role == "user" for turn in new)):
            again = selection.called[::-1] if selection.stale else ()
            self.offer(request, [*self._wanted(turns), *again])
            selection.stale = False

    def ranked(self, turns: Sequence[Turn]) -> Sequence[Match]:
        return self.menu.route(turns, CANDIDATES if self.k == "auto" else self.k).matches

    def _wanted(self, turns: Sequence[Turn]) -> list[str]:
        offered = set(self.selection.names)
        may_skip = offered or self.k == "auto"
        if may_skip and smalltalk.idle(Query.of(turns)) and self.k != 0:
            likely = self.menu.route(turns, "auto").names
            if not any(name in self.skills for name in likely):
                return []
        matches = [match for match in self.ranked(turns) if match.skill.name in self.skills]
        if self.k == "auto":
            matches = worthwhile(matches, self.menu.services)
        if offered and not self.append and not pressing(matches, offered, self.k == "auto"):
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

    def forget(self, since: Iterable[str]) -> None:
        """The provider has dropped what was appended, so the next request appends what it needs.

        That would be too late for skills that were called `since`, which go in `tools`.
        """
        selection = self.selection
        selection.kept = sorted({*selection.kept, *filter(self.skills.__contains__, since)})
        selection.added, selection.spent, selection.stale = [], 0, True


def sticky(
    router: Router,
    messages: Any,
    k: K = "auto",
    *,
    roles: Collection[str] = (),
    always: Collection[str] = (),
    limit: int = MAX_TOOLS,
) -> list[Skill]:
    """The skills for a plain `tools` list: at most `limit`, in a stable order.

    A tool result, or a turn that raises no new need, gives the same list as the request before.
    It holds every skill that the history calls.
    """
    options = Options(router, k, roles, always)
    stock = shelved(router, Stock, lambda: Stock(router.skills.values(), weakref.ref(router)))
    turns = [
        turn._replace(calls=tuple(skill.name for skill in map(router.find, turn.calls) if skill))
        for turn in read(messages)
    ]
    menu = options.menu(stock)
    selection = replayed(Selector(menu, menu.routed, k, limit - len(menu.standing)), turns)
    return [menu.skills[name] for name in (*menu.standing, *selection.names)]


def replayed(selector: Selector, turns: Sequence[Turn]) -> Selection:
    """What a conversation has gathered, going on from its last reply that is remembered.

    A request has the number of the turn that answers it.
    """
    menu, seed = selector.menu, hash((selector.k, selector.room, selector.append))
    keys = [*map(str, accumulate(turns, lambda *link: hash(link), initial=seed))]
    known = ((at, menu.selections.get(keys[at])) for at in range(len(turns), 0, -1))
    start, saved = next(((at, saved) for at, saved in known if saved), (0, "{}"))
    selector.selection = Selection(**json.loads(saved))
    for at in range(start, len(turns)):
        if turns[at].role == "assistant":
            selector.ask(at, turns[:at], turns[start:at])
            selector.called(at, turns[at].calls)
            start = at + 1
    menu.selections.put(keys[start], json.dumps(vars(selector.selection)), _DAY)
    selector.ask(len(turns), turns, turns[start:])
    return selector.selection
