"""What every framework's module does: from its tools and its conversation to the tools to offer."""

import json
import logging
import threading
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from skill_router import encoders
from skill_router.catalog import Skill
from skill_router.errors import SkillRouterError
from skill_router.index import Index
from skill_router.providers.search import FOUND, SEARCH, findings, search_skill
from skill_router.providers.selection import K, sticky
from skill_router.ranking.conversation import Turn
from skill_router.router import Router

LIMIT = 128  # tools in a request, which is the most that Chat Completions takes
_RETRY = 60  # seconds before a model that failed is tried again
_KEPT = 16  # distinct sets of tools

log = logging.getLogger("skill_router")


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
        self.skills = {name: skill for name, skill in found.items() if skill}
        self.names = {skill.name: name for name, skill in self.skills.items()}
        skills = [self.skills[name] for name in self.names.values()]
        self._index = Index(skills, given.index.encoders if given else encoders.choose(None))
        self._router = given if given and len(skills) == len(given.skills) else None
        self._retry_at = 0.0
        self._lock = threading.Lock()

    def using(self, use: Callable[[Router], list[Skill]]) -> list[Skill]:
        """The user's request must go out, so without the model terms alone decide."""
        try:
            if time.monotonic() >= self._retry_at:
                with self._lock:
                    self._router = self._router or Router(self._index)
                return use(self._router)
        except Exception as error:
            log.warning("Routing by terms alone: %s", error)
            self._retry_at = time.monotonic() + _RETRY
        return use(self._lexical)

    @cached_property
    def _lexical(self) -> Router:
        return Router(Index(self._index.skills, encoders.choose("bm25")))


_catalogs: dict[Any, Catalog] = {}


@dataclass(frozen=True)
class Picker:
    """The options that each framework's class takes. `roles` may be a function of its context."""

    router: Router | None = None
    k: K = "auto"
    roles: Collection[str] | Callable[[Any], Collection[str]] = ()
    always: Collection[str] = ()

    def __post_init__(self) -> None:
        if self.router is not None and not isinstance(self.router, Router):
            raise SkillRouterError("Give a Router, or nothing to route the agent's own tools.")
        if self.k != "auto" and (type(self.k) is not int or self.k < 1):
            raise SkillRouterError(f"k is {self.k!r}. Give a whole number from 1 up, or 'auto'.")

    def within(self, context: Any) -> Self:
        """For the user of one run."""
        return replace(self, roles=self.roles(context)) if callable(self.roles) else self

    def permits(self, name: str) -> bool:
        """A tool that was only ranked out may still be called. A forbidden one may not."""
        skill = self.router and self.router.find(name)
        return not skill or skill.visible(_listed(self.roles))

    def pick(self, tools: Sequence[Tool], history: Iterable[Said], others: int = 0) -> list[str]:
        """Names in a stable order: tools that the router does not know, then the routed ones."""
        catalog = self._catalog(tools)
        unknown = [tool.name for tool in tools if tool.name not in catalog.skills]
        turns = [self._turn(tools, said) for said in history if said.text.strip() or said.calls]
        options: dict[str, Any] = {"roles": _listed(self.roles), "always": _listed(self.always)}
        room = LIMIT - others - len(unknown)
        skills = catalog.using(lambda router: sticky(router, turns, self.k, limit=room, **options))
        return [*unknown, *(catalog.names[skill.name] for skill in skills)]

    def search(self, tools: Sequence[Tool], query: str) -> list[str]:
        catalog, roles = self._catalog(tools), _listed(self.roles)
        skills = catalog.using(lambda router: router.route(query, FOUND, roles=roles).skills)
        return [catalog.names[skill.name] for skill in skills]

    def findings(self, tools: Sequence[Tool], query: str) -> str:
        """What the search tool answers. `pick` then sees the search in the history."""
        skills = self._catalog(tools).skills
        return findings(skills[name] for name in self.search(tools, query))

    def search_tool(self, tools: Sequence[Tool] = ()) -> Skill:
        skills = self._catalog(tools).skills.values() if tools else ()
        return search_skill(skill for skill in skills if skill.visible(_listed(self.roles)))

    def _turn(self, tools: Sequence[Tool], said: Said) -> Turn:
        """What a search found counts as called, and so stays on offer."""
        names = []
        for name, arguments in said.calls:
            query = _query(arguments) if name == SEARCH else ""
            names += self.search(tools, query) if query else [name]
        return Turn(said.role, said.text, tuple(names))

    def _catalog(self, tools: Sequence[Tool]) -> Catalog:
        key = self.router and self.router.index, frozenset(tool[:2] for tool in tools)
        catalog = _catalogs.pop(key, None) or Catalog(tools, self.router)
        _catalogs[key] = catalog
        for old in list(_catalogs)[:-_KEPT]:
            _catalogs.pop(old, None)
        return catalog


def _skill(tool: Tool) -> Skill:
    try:
        return Skill(name=tool.name, description=tool.description, parameters=tool.schema())
    except ValueError:  # the framework sends the schema; here it only helps to find the tool
        return Skill(name=tool.name, description=tool.description)


def _query(arguments: Any) -> str:
    with suppress(ValueError, TypeError, LookupError):
        return str((json.loads(arguments) if isinstance(arguments, str) else arguments)["query"])
    return ""


def _listed(names: Any) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())
