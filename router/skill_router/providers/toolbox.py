"""A request's `tools`, sorted into those to route and those to pass on."""

import json
import logging
import weakref
from functools import cache, cached_property, partial

from skill_router.catalog import Skill, alias_of
from skill_router.catalog.fields import FIELDS, RULES, field_of, meant
from skill_router.catalog.tools import from_tool
from skill_router.errors import CatalogError, SkillRouterError
from skill_router.providers.history import digest
from skill_router.providers.search import SEARCH
from skill_router.providers.stock import Stock, shelved
from skill_router.providers.wires import Format, Json
from skill_router.router import Router

log = logging.getLogger("skill_router")

_OURS = (FIELDS | RULES) - {"name", "description", "parameters", "strict"}


class Toolbox:
    """Built once for each distinct `tools` list, and shared by the requests that carry it."""

    def __init__(self, wire: Format, router: Router | None, tools: str) -> None:
        self.wire, self.source = wire, tools
        self.passed: list[Json] = []
        self.marker: Json | None = None  # the last cache marker, if a routed tool had one
        self._given: dict[str, Json] = {}
        skills = dict(router.skills) if router else {}
        for position, tool in enumerate(_listed(tools)):
            if skill := _skill_of(wire, router, tool, f"tools[{position}]"):
                skills[skill.name], self._given[skill.name] = skill, tool
            else:
                self.passed.append(tool)
            if skill or self.marker:
                self.marker = tool.get("cache_control") or self.marker
        self.taken = {wire.named(tool).get("name") for tool in self.passed}
        self.by_alias = {s.alias: s for s in skills.values() if s.alias not in self.taken}
        self.names = {alias: skill.name for alias, skill in self.by_alias.items()}
        for name, tool in self._given.items():
            self.names[alias_of(name)] = wire.named(tool)["name"]
        self.search = SEARCH
        while self.search in self.taken or self.search in self.by_alias:
            self.search += "_too"
        make = weakref.ref(router) if router else cache(partial(Router, skills.values()))
        self.stock = Stock(self.by_alias.values(), make)

    @staticmethod
    def of(wire: Format, router: Router | None, tools: str | None) -> "Toolbox":
        return shelved(router, (wire, tools), lambda: Toolbox(wire, router, tools or "[]"))

    @cached_property
    def key(self) -> str:
        return digest(self.source)

    def definition(self, skill: Skill) -> Json:
        """The caller's own definition where there is one, less what no provider knows."""
        if skill.name not in self._given:
            return skill.tool(self.wire.name)
        tool = _for_provider(self._given[skill.name])
        if "function" in tool:
            tool["function"] = _for_provider(tool["function"])
        self.wire.named(tool)["name"] = skill.alias
        return tool


def _listed(tools: str) -> list[Json]:
    listed = json.loads(tools)
    if not isinstance(listed, list) or not all(isinstance(tool, dict) for tool in listed):
        raise SkillRouterError(f"`tools` is {tools:.80}. Give a list of tool definitions.")
    return listed


def _skill_of(wire: Format, router: Router | None, tool: Json, place: str) -> Skill | None:
    function = wire.function(tool)
    if not function or not isinstance(function.get("name"), str):
        return None
    if router:
        return router.find(function["name"])
    try:
        return from_tool(tool, place)
    except CatalogError as error:
        if any((field_of(key) or meant(key)) in RULES for key in {*tool, *function}):
            raise  # a tool with a rule never goes out unrestricted
        log.warning("%s It is sent with every request.", error)
        return None


def _for_provider(tool: Json) -> Json:
    return {k: v for k, v in tool.items() if k != "cache_control" and field_of(k) not in _OURS}
