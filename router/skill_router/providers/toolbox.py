"""A request's `tools`, sorted into those to route and those to pass on."""

import json
import logging
import threading
import time
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache

from skill_router.catalog import Skill, alias_of
from skill_router.catalog.fields import FIELDS, RULES, field_of, meant
from skill_router.catalog.tools import from_tool
from skill_router.errors import CatalogError
from skill_router.providers.history import digest
from skill_router.providers.search import SEARCH, search_skill
from skill_router.providers.wires import Format, Json
from skill_router.router import Router

log = logging.getLogger("skill_router")

_OURS = (FIELDS | RULES) - {"name", "description", "parameters", "strict"}
_RETRY_SECONDS = 60


class Toolbox:
    """Built once for each distinct `tools` list, and shared by the requests that carry it."""

    def __init__(self, wire: Format, router: Router | None, tools: str) -> None:
        self.wire, self.source, self._router = wire, tools, router
        self.skills: dict[str, Skill] = dict(router.skills) if router else {}
        self.passed: list[Json] = []
        self.marker: Json | None = None  # the last cache marker, if a routed tool had one
        self._given: dict[str, Json] = {}
        self._lock, self._retry_at = threading.Lock(), 0.0
        self.visible = lru_cache(64)(self._visible)
        for position, tool in enumerate(json.loads(tools) or ()):
            if skill := self._skill_of(tool, f"tools[{position}]"):
                self.skills[skill.name], self._given[skill.name] = skill, tool
            else:
                self.passed.append(tool)
            if skill or self.marker:
                self.marker = tool.get("cache_control") or self.marker
        self.taken = {wire.named(tool).get("name") for tool in self.passed}
        self.by_alias = {s.alias: s for s in self.skills.values() if s.alias not in self.taken}
        self.names = {alias: skill.name for alias, skill in self.by_alias.items()}
        for name, tool in self._given.items():
            self.names[alias_of(name)] = wire.named(tool)["name"]
        self.search = SEARCH
        while self.search in self.taken or self.search in self.by_alias:
            self.search += "_too"

    def _skill_of(self, tool: Json, place: str) -> Skill | None:
        function = self.wire.function(tool)
        if not function or not isinstance(function.get("name"), str):
            return None
        if self._router:
            return self._router.find(function["name"])
        try:
            return from_tool(tool, place)
        except CatalogError as error:
            if any((field_of(key) or meant(key)) in RULES for key in {*tool, *function}):
                raise  # a tool with a rule never goes out unrestricted
            log.warning("%s It is sent with every request.", error)
            return None

    @cached_property
    def key(self) -> str:
        return digest(self.source)

    @property
    def version(self) -> str | None:
        return self._router.version if self._router else None

    def _visible(self, roles: tuple[str, ...]) -> tuple[Mapping[str, Skill], Skill]:
        """What these roles may see, by name, and their search tool."""
        skills = sorted(
            (s for s in self.by_alias.values() if s.visible(roles)), key=lambda s: s.name
        )
        return {skill.name: skill for skill in skills}, search_skill(skills, self.search)

    def definition(self, skill: Skill) -> Json:
        """The caller's own definition where there is one, less what no provider knows."""
        if skill.name not in self._given:
            return skill.tool(self.wire.name)
        tool = _for_provider(self._given[skill.name])
        if "function" in tool:
            tool["function"] = _for_provider(tool["function"])
        self.wire.named(tool)["name"] = skill.alias
        return tool

    def routers(self) -> list[Callable[[], Router]]:
        """The router to use, then the one for when that fails."""
        return [self._primary, lambda: self._lexical]

    def _primary(self) -> Router:
        with self._lock:
            if self._router is None and time.monotonic() >= self._retry_at:
                try:
                    self._router = Router(self.skills.values())
                finally:
                    self._retry_at = time.monotonic() + _RETRY_SECONDS
            return self._router or self._lexical

    @cached_property
    def _lexical(self) -> Router:
        return Router(self.skills.values(), encoder="bm25")


def _for_provider(tool: Json) -> Json:
    return {k: v for k, v in tool.items() if k != "cache_control" and field_of(k) not in _OURS}
