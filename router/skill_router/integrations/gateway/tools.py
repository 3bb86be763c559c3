"""The tools that a host sees, and what calling each does."""

import asyncio
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, cast

from mcp import MCPError, types

from skill_router import catalog
from skill_router.catalog import Skill
from skill_router.catalog.model import alias_of
from skill_router.catalog.servers.config import named
from skill_router.catalog.servers.process import log
from skill_router.catalog.servers.upstream import Upstream
from skill_router.integrations.gateway.host import Host, is_modern
from skill_router.integrations.gateway.settings import Settings, matches
from skill_router.integrations.gateway.shelf import Shelf
from skill_router.providers.search import SEARCH, search_skill
from skill_router.router import Router
from skill_router.runtime import Context, Executor, Result, workers
from skill_router.runtime.result import dumps, failure
from skill_router.state import CallLog

CALL = "call_skill"

Json = dict[str, Any]

_SHOWN = {"name", "description", "input_schema", "output_schema", "annotations"}
_CALL_SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "description": f"The tool's name, as {SEARCH} gave it."},
        "arguments": {
            "type": "object",
            "description": "Its arguments, following its inputSchema.",
            "additionalProperties": True,
        },
    },
    "required": ["name"],
}


class Tools:
    def __init__(
        self, settings: Settings, local: Path | None, code: Path | None, servers: Sequence[Upstream]
    ) -> None:
        self._settings, self._upstreams = settings, servers
        self.shelf = Shelf(settings, local, servers)
        hidden = [secret for upstream in servers for secret in upstream.server.secrets]
        self._executor = Executor(
            cast(Router, self.shelf),
            catalog=code and [*filter(None, map(settings.ruled, catalog.load(code)))],
            store=settings.store or (None if local else "memory"),
            log=settings.log and CallLog(settings.log, hidden),
        )
        self._local = local is not None

    @cached_property
    def _fixed(self) -> list[types.Tool]:
        """Made from what is known before any server answers, and then left as it is."""
        settings = self._settings
        topics = [Skill(name="server", namespace=u.server.name) for u in self._upstreams]
        search = search_skill(
            [*topics, *(s for s in self.shelf.local() if s.visible(settings.roles))]
        )
        built_in = self._executor.tools("anthropic") if self._local or settings.max_output else []
        also = "".join(
            f" Also {tool['name']}({', '.join(tool['input_schema']['properties'])}): "
            + tool["description"]
            for tool in built_in
        )
        return [
            types.Tool(
                name=SEARCH,
                description=f"{search.description} Run what you find with {CALL}.",
                input_schema=search.parameters,
                annotations=types.ToolAnnotations(read_only_hint=True, open_world_hint=False),
            ),
            types.Tool(
                name=CALL,
                description=f"Run a tool that {SEARCH} has found.{also}",
                input_schema=_CALL_SCHEMA,
                annotations=types.ToolAnnotations(
                    read_only_hint=settings.read_only, destructive_hint=not settings.read_only
                ),
            ),
        ]

    def pinned(self, modern: bool = True) -> list[types.Tool]:
        tools = []
        for skill in self.shelf.pinned():
            tool = self.shelf.definition(skill).model_copy(update={"name": skill.alias})
            is_object = (tool.output_schema or {}).get("type") == "object"
            if skill.max_output_len or not (modern or is_object):
                tool.output_schema = None
            tools += [] if tool.name in (SEARCH, CALL) else [tool]
        return tools

    async def listed(self, modern: bool) -> list[types.Tool]:
        owners = [p.partition("__")[0] if "__" in p else "*" for p in self._settings.always]
        await asyncio.gather(*(u.wait() for u in self._upstreams if named(u.server.name, owners)))
        return await workers.awaited(lambda: [*self._fixed, *self.pinned(modern)])

    async def warm(self) -> None:
        """Load the model and encode the tools before a search needs them."""
        await workers.awaited(self.shelf.search, "ready")
        await asyncio.gather(*(upstream.settled.wait() for upstream in self._upstreams))
        await workers.awaited(self.shelf.search, "ready")

    async def call(self, name: str, given: Json, host: Host) -> Json:
        if name == SEARCH:
            return await self._search(given.get("query"), host)
        if name == CALL:
            if not isinstance(given.get("name"), str) or given.keys() - {"name", "arguments"}:
                return _text("Give the tool's `name`, and all its arguments in `arguments`.", True)
            return await self._run(given["name"], given.get("arguments"), host)
        if self._settings.always:
            await self._server_of(name)
        skill = self.shelf.find(name)
        if not skill or not (skill.always or matches(skill, self._settings.always)):
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool: {name[:200]}. Use {CALL}.")
        # The host has asked about this very tool, if it asks at all.
        approved = skill.relayed and not matches(skill, self._settings.ask)
        return await self._run(name, given, host, approved)

    async def _search(self, query: object, host: Host) -> Json:
        if not isinstance(query, str) or not query.strip():
            return _text("`query` is required: the task to do, in a few words.", True)
        await self._servers()
        skills = await workers.awaited(self.shelf.search, query)
        if record := self._executor.log:
            who = {"user": self._settings.user, "conversation": host.conversation}
            record.write("search", query=query, found=[skill.name for skill in skills], **who)
        tools = map(self.shelf.definition, skills)
        found: Json = {
            "tools": [t.model_dump(include=_SHOWN, by_alias=True, exclude_none=True) for t in tools]
        }
        if missing := {u.server.name: u.fault for u in self._upstreams if u.fault}:
            found["unavailable_servers"] = missing
        return _text(dumps(found)) | {"structuredContent": found}

    async def _run(self, name: str, arguments: Any, host: Host, approved: bool = False) -> Json:
        if not self.shelf.find(name) and (down := await self._server_of(name)):
            cause = f"the server {down.server.name} is not available: {down.fault}"
            return _text(f"Not run: {cause}.", True)
        context = Context(self._settings.user, self._settings.roles, host.conversation)
        result = await self._executor.acall(name, arguments, context)
        while result.status == "pending":
            result = await self._taken_up(result, host, context, approved)
        if result.meta.get("code") in ("unknown", "forbidden"):
            return _text(f"{result.error} {SEARCH} gives the full names.", True)
        return _reply(result, is_modern(host.request))

    async def _taken_up(self, call: Result, host: Host, context: Context, approved: bool) -> Result:
        executor, name = self._executor, call.meta["skill"]
        confirming = call.meta["wait"] == "confirmation"
        try:
            if confirming:
                others = [other for other in call.data["confirm"] if other != name]
                first = f", and {', '.join(others)} before it" if others else ""
                question = f"Run {name}{first}? Its arguments: {dumps(call.meta['arguments'])}"
                if approved or await host.elicit(question) is not None:
                    return await executor.aconfirm(call.token, context)
            elif answer := await host.elicit(call.data["message"], answer={"type": "string"}):
                return await executor.aresume(call.token, answer.get("answer"), context)
        except MCPError as error:
            await workers.awaited(executor.decline, call.token, context)
            if not confirming:
                return failure(
                    "paused", f"{name} waits for the user: {call.data['message']} {error}"
                )
            skill = self.shelf.find(name)
            remedy = f"`--always {name}`, to have the host ask, or `--allow {name}`"
            hint = (
                f" The user can start the gateway with {remedy}." if skill and skill.relayed else ""
            )
            cause = f"{name} needs the user's confirmation, which cannot be asked for. {error}"
            return failure("unconfirmed", f"Not run: {cause}{hint}")
        return await workers.awaited(executor.decline, call.token, context)

    async def _servers(self) -> None:
        await asyncio.gather(*(upstream.wait() for upstream in self._upstreams))

    async def _server_of(self, name: str) -> Upstream | None:
        """Wait for the server that a name points to. Returns it if it is not available."""
        for upstream in self._upstreams:
            prefix = f"{upstream.server.name}__"
            stem = alias_of(f"{prefix}.")[:-8]
            if name.startswith((prefix, stem)) and not self.shelf.find(name):
                await (upstream.wait() if upstream.client else upstream.connected())
                if upstream.fault:
                    return upstream
        return None

    def check_patterns(self, unstarted: Sequence[str]) -> None:
        """A misspelt rule would otherwise go unnoticed."""
        relayed = [
            Skill(name=f"{u.server.name}__{tool.name}", namespace=u.server.name)
            for u in self._upstreams
            for tool in u.tools
        ]
        relayed += [Skill(name=f"{server}__", namespace=server) for server in unstarted]
        for option in ("always", "allow", "ask", "deny", "only"):
            for pattern in getattr(self._settings, option):
                if not any(matches(s, [pattern]) for s in chain(relayed, self.shelf.index.skills)):
                    log.warning("--%s %s matches no tool that is listed now", option, pattern)


def _reply(result: Result, modern: bool) -> Json:
    relayed = None if result.meta.get("truncated") else result.meta.get("relayed")
    if relayed == "error":
        raise MCPError(**result.data)
    if not relayed:
        return _text(result.text(), not result.ok)
    reply: Json = {"content": [], **result.data, "resultType": "complete"}
    meta = reply.pop("_meta", None) or {}
    meta.pop(types.SERVER_INFO_META_KEY, None)
    reply |= {"_meta": meta} if meta else {}
    if not modern and not isinstance(reply.get("structuredContent", {}), dict):
        value = reply.pop("structuredContent")  # which was then an object or nothing
        reply["content"] = reply["content"] or _text(dumps(value))["content"]
    return reply


def _text(text: str, error: bool = False) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": error, "resultType": "complete"}
