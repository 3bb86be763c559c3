"""Everything behind a gateway as one catalog: local skills, and the servers' current tools."""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mcp import MCPError, types

from skill_router import encoders
from skill_router.catalog import Skill, learned
from skill_router.catalog.servers.process import log
from skill_router.catalog.servers.skills import skills_of, text_of
from skill_router.catalog.servers.upstream import Unavailable, Upstream
from skill_router.errors import SkillRouterError
from skill_router.index import Index, follow
from skill_router.integrations.gateway.settings import Settings, matches
from skill_router.router import Router
from skill_router.runtime.result import Result, failure

RETRY = 60  # seconds before a model that failed is tried again


class Shelf:
    """To an executor it is a router. A skill that the settings forbid is not on it."""

    def __init__(self, settings: Settings, local: Path | None, upstreams: Sequence[Upstream]):
        self._settings, self._upstreams = settings, upstreams
        self._relayed: dict[str, Skill] = {}  # by name and by alias
        self._tools: dict[str, types.Tool] = {}
        self._listed: dict[Upstream, tuple[object, list[tuple[Skill, types.Tool]]]] = {}
        self._routed: tuple[Index, dict[str, Skill], Router] | None = None
        self._retry_at = 0.0
        self.building = threading.Lock()
        self.index = Index([], encoders.choose(settings.encoder))  # of the local skills
        if local:
            follower = follow.Follower(local, settings.encoder, lambda index: index)
            self.index = follower.open()
            if not follow.is_code(local) and not settings.catalog:
                follower.start(self)

    @property
    def version(self) -> str:
        return self.index.version

    @property
    def skills(self) -> Mapping[str, Skill]:
        return {skill.name: skill for skill in (*self.local(), *self._relayed.values())}

    def local(self) -> Iterator[Skill]:
        return filter(None, map(self._ruled, self.index.skills))

    def find(self, name: str) -> Skill | None:
        if skill := self._relayed.get(name):
            return skill
        index = self.index
        return None if (row := index.row(name)) is None else self._ruled(index.skills[row])

    def restock(self) -> None:
        """Take in what the servers now list."""
        relayed, tools = dict[str, Skill](), {}
        for upstream in self._upstreams:
            if self._listed.get(upstream, [None])[0] is not upstream.tools:
                self._listed[upstream] = upstream.tools, self._skills_of(upstream)
            for skill, tool in self._listed[upstream][1]:
                row = self.index.row(skill.name)
                if skill.name in relayed or (
                    row is not None and not self.index.skills[row].relayed
                ):
                    log.warning("%s is defined twice. Rename the server that has it.", skill.name)
                else:
                    relayed[skill.name] = relayed[skill.alias] = skill
                    tools[skill.name] = tool
        self._relayed, self._tools = relayed, tools

    def definition(self, skill: Skill) -> types.Tool:
        """A relayed tool as its server gave it, and a local skill in the same shape."""
        return self._tools.get(skill.name) or types.Tool(
            name=skill.name,
            description=skill.description,
            input_schema=skill.parameters,
            annotations=types.ToolAnnotations(read_only_hint=False) if skill.writes else None,
        )

    def pinned(self) -> list[Skill]:
        index, always = self.index, self._settings.always
        own = filter(None, (self._ruled(index.skills[row]) for row in index.always))
        named = (s for s in self.skills.values() if matches(s, always)) if always else ()
        shown = {s.name: s for s in (*own, *named) if s.visible(self._settings.roles)}
        return [shown[name] for name in sorted(shown)]

    def search(self, query: str) -> list[Skill]:
        """It waits for the model, so it runs on a thread. Without a model, terms alone decide."""
        with self.building:
            try:
                if time.monotonic() >= self._retry_at:
                    return self._search(query)
            except Exception as error:
                log.warning("Searching by terms alone: %s", error)
                self._retry_at = time.monotonic() + RETRY
            return self._best(Router(Index(self.skills.values(), encoders.choose("bm25"))), query)

    def _search(self, query: str) -> list[Skill]:
        index, relayed, routed = self.index, self._relayed, self._routed
        if not routed or routed[0] is not index or routed[1] is not relayed:
            whole = index
            if self._upstreams:
                earlier = routed[2].index if routed else index if index.skills else None
                whole = Index(self.skills.values(), index.encoders, earlier)
            routed = self._routed = index, relayed, Router(whole)
        return self._best(routed[2], query)

    def _best(self, router: Router, query: str) -> list[Skill]:
        """Forbidden skills take no place among the K."""
        asked = k = self._settings.k
        while True:
            ranked = router.route(query, asked, roles=self._settings.roles).skills
            found = [skill for s in ranked if not s.always and (skill := self.find(s.name))]
            if k == "auto" or asked == "auto":
                return found
            if len(found) >= k or len(ranked) < asked:
                return found[:k]
            asked *= 4

    def _ruled(self, skill: Skill) -> Skill | None:
        """What an index remembers of servers gives way to what they list."""
        return None if skill.relayed and self._upstreams else self._settings.ruled(skill)

    def _skills_of(self, upstream: Upstream) -> list[tuple[Skill, types.Tool]]:
        tools = {skill.name: (skill, tool) for skill, tool in skills_of(upstream, _relay)}
        skills = [skill for skill, _ in tools.values()]
        try:
            skills = list(learned.taught(skills, upstream.server.file))
        except SkillRouterError as error:
            log.warning("%s", error)
        return [(s, tools[s.name][1]) for s in map(self._settings.ruled, skills) if s]


async def _relay(upstream: Upstream, tool: str, params: dict[str, Any], context: object) -> Result:
    """`meta["relayed"]` says what `data` is: the server's result, or its protocol error."""
    try:
        result = await upstream.call(tool, params)
    except Unavailable as error:
        return failure("unavailable", str(error))
    except MCPError as error:
        data = error.error.model_dump(exclude_none=True)
        return Result("error", data, error.message, {"code": "failed", "relayed": "error"})
    if result.get("isError"):
        return Result("error", result, text_of(result), {"code": "failed", "relayed": "result"})
    return Result("success", result, meta={"relayed": "result"})
