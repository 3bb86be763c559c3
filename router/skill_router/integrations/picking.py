"""What every framework's module does: from its tools and its conversation to the tools to offer."""

import json
import sys
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from skill_router.catalog import Skill
from skill_router.index import Index
from skill_router.providers.search import SEARCH
from skill_router.providers.selection import Selector, replayed
from skill_router.providers.settings import Options
from skill_router.providers.stock import Stock, shelved
from skill_router.providers.wires.chat import MAX_TOOLS
from skill_router.ranking.conversation import Turn
from skill_router.ranking.options import K
from skill_router.router import Router

Roles = Collection[str] | Callable[[Any], Collection[str]]


class Tool(NamedTuple):
    """A framework's tool. Its schema can be slow to make, and is asked for once."""

    name: str
    description: str
    schema: Callable[[], dict[str, Any]]


class Said(NamedTuple):
    """A message, with the name and arguments of each call that it makes."""

    role: str
    text: str
    calls: Sequence[tuple[str, Any]] = ()


class Catalog:
    """A set of tools as skills. A given router lends its skills to the tools that it knows."""

    def __init__(self, tools: Sequence[Tool], given: Router | None) -> None:
        found = {tool.name: given.find(tool.name) if given else _skill(tool) for tool in tools}
        self.unknown = [name for name, skill in found.items() if not skill]
        self.skills = {name: skill for name, skill in found.items() if skill}
        self.names = {skill.name: name for name, skill in self.skills.items()}
        skills = [self.skills[name] for name in self.names.values()]
        lender: Any = given and weakref.ref(given)

        @cache
        def own() -> Router:
            index = lender and lender().index
            return Router(Index(skills, index.encoders, index) if index else skills)

        self.stock = Stock(skills, lender if given and len(skills) == len(given.skills) else own)


class Picker:
    """Selects among some tools, for one user."""

    def __init__(self, options: Options, tools: Sequence[Tool]) -> None:
        key = tuple(tool.name for tool in tools), tuple(tool.description for tool in tools)
        self._catalog = shelved(options.router, key, lambda: Catalog(tools, options.router))
        self._k, self.menu = options.k, options.menu(self._catalog.stock)

    def pick(
        self, history: Iterable[Said], others: int = 0, forced: Collection[str] = ()
    ) -> list[str]:
        """Names in a stable order, for a request that also has so many `others`.

        It has at least one tool, since providers refuse an empty list and a choice without any.
        """
        menu, catalog = self.menu, self._catalog
        # One place is kept for a forced tool, so that it does not make the others start afresh.
        room = MAX_TOOLS - others - len(catalog.unknown) - len(menu.standing) - 1
        turns = [turn for said in history for turn in self._turns(said)]
        picked = replayed(Selector(menu, menu.routed, self._k, room), turns).names
        names = self._listed(picked, forced)
        return names if names or others else self._listed(list(menu.routed)[:1], ())

    def append(
        self, history: Sequence[Said], forced: Collection[str] = ()
    ) -> tuple[list[str], dict[int, list[str]]]:
        """The names for `tools`, and by place in the history those to add before a message.

        Nothing is ever withdrawn, since that would invalidate a model's thinking.
        """
        menu, turns, places = self.menu, list[Turn](), list[int]()
        for at, said in enumerate(history):
            new = list(self._turns(said))
            turns += new
            places += [at + bool(number) for number in range(len(new))]
        selector = Selector(menu, menu.routed, self._k, sys.maxsize, append=True, budget=None)
        listed, added = self._listed((), forced), dict[int, list[str]]()
        for number, skill in replayed(selector, turns).added:
            if (name := self._catalog.names[skill]) not in listed:
                at = places[number] if number < len(places) else len(history)
                while at < len(history) and history[at].role != "assistant":
                    at += 1
                added.setdefault(at, []).append(name)
        return listed, added

    def _listed(self, picked: Iterable[str], forced: Collection[str]) -> list[str]:
        catalog = self._catalog
        skills = [catalog.skills[name].name for name in forced if name in catalog.skills]
        wanted = dict.fromkeys([*self.menu.standing, *picked, *skills])
        return [*catalog.unknown, *(catalog.names[n] for n in wanted if n in self.menu.skills)]

    def search(self, query: str) -> dict[str, Skill]:
        """By the tools' own names. `pick` offers them once it sees the search in the history."""
        return {self._catalog.names[skill.name]: skill for skill in self.menu.search(query)}

    def _turns(self, said: Said) -> Iterator[Turn]:
        """What a search found counts as called right after it, and so stays on offer."""
        skills = self._catalog.skills
        if said.text.strip() or said.calls:
            called = (skills[name].name for name, _ in said.calls if name in skills)
            yield Turn(said.role, said.text, tuple(called))
        for name, arguments in said.calls:
            if name == SEARCH and name not in skills and (query := _query(arguments)):
                yield Turn(said.role, "", tuple(skill.name for skill in self.menu.search(query)))


def by_context(
    router: Router | None, k: K, roles: Roles, always: Collection[str]
) -> Callable[[Any], Options]:
    """The options for one run, since `roles` may be a function of its context."""
    options = Options(router, k, () if callable(roles) else roles, always)
    return lambda context: replace(options, roles=roles(context)) if callable(roles) else options


def permits(options: Options, name: str) -> bool:
    """A tool that was only ranked out may still be called. A forbidden one may not."""
    skill = options.router and options.router.find(name)
    return not skill or skill.visible(options.roles)


def _skill(tool: Tool) -> Skill:
    try:
        return Skill(name=tool.name, description=tool.description, parameters=tool.schema())
    except ValueError:  # the framework sends the schema; here it only helps to find the tool
        return Skill(name=tool.name, description=tool.description)


def _query(arguments: Any) -> str:
    with suppress(ValueError, TypeError, LookupError):
        return str((json.loads(arguments) if isinstance(arguments, str) else arguments)["query"])
    return ""
