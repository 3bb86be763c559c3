"""The MCP server. It answers the handshake while the catalog, the model and the servers load."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import anyio
from mcp import types
from mcp.server import Server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

from skill_router.catalog.servers import config
from skill_router.catalog.servers.callers import Callers
from skill_router.catalog.servers.process import log
from skill_router.catalog.servers.transports import CHAIN
from skill_router.catalog.servers.upstream import NAME, Upstream
from skill_router.errors import SkillRouterError
from skill_router.integrations.gateway.host import Calls, Host, Request, is_modern
from skill_router.integrations.gateway.settings import Settings

if TYPE_CHECKING:
    from skill_router.integrations.gateway.tools import Tools

# Hosts that share a gateway may differ, and a directory of one means nothing to another.
_ANY_HOST = types.ClientCapabilities.model_validate(
    {"elicitation": {"form": {}, "url": {}}, "sampling": {}}
)


class Gateway:
    """`shared` is for HTTP. On stdio, servers are told the capabilities of the one host."""

    def __init__(self, settings: Settings, shared: bool = False) -> None:
        self._settings, self._shared = settings, shared
        files = {
            path: config.read(path) for path in filter(None, [*settings.paths, settings.catalog])
        }
        local = [path for path in settings.paths if files[path] is None]
        if len(local) > 1:
            raise SkillRouterError(
                f"{local[0]} and {local[1]} are both catalogs. Give one, or an index of both."
            )
        self._local = next(iter(local), None)
        self._code = (
            settings.catalog if settings.catalog and files[settings.catalog] is None else None
        )
        marks = [config.mark(path) for path, servers in files.items() if servers is not None]
        self._nested = any(mark in os.environ.get(CHAIN, "") for mark in marks)
        listed = [server for servers in files.values() for server in servers or ()]
        self._denied = [server.name for server in listed if settings.denies(server.name)]
        self._upstreams = [
            Upstream(server, self._changed)
            for server in listed
            if not self._nested and server.name not in self._denied
        ]
        self.tools: Tools | None = None
        self._calls, self._bus = Calls(), InMemorySubscriptionBus()
        self._conversation = secrets.token_hex(8)
        self._started = False
        self._listers: dict[str, Request] = {}  # those who are told of changes unasked
        self._pinned: list[types.Tool] = []
        self.server: Server[Any] = Server(
            NAME,
            version="+".join([version(NAME), ".".join(marks)]).rstrip("+"),
            lifespan=self._running,
            on_list_tools=self._list,
            on_call_tool=self._call,
            on_subscriptions_listen=ListenHandler(self._bus),
        )
        self.server.middleware[:] = [] if shared else [self._first_word]

    def open(self) -> "Tools":
        """Import the router and read the catalog. Raises if that has a fault."""
        from skill_router.integrations.gateway.tools import Tools

        return self.tools or Tools(self._settings, self._local, self._code, self._upstreams)

    @asynccontextmanager
    async def _running(self, server: object) -> AsyncIterator[None]:
        self._opened = asyncio.Event()
        async with anyio.create_task_group() as self._tasks:
            self._tasks.start_soon(self._prepare)
            if self._shared:
                self._start(_ANY_HOST, None)
            yield
            await self._opened.wait()  # so that a fault in the catalog is always told
            self._tasks.cancel_scope.cancel()

    async def _prepare(self) -> None:
        self.tools = tools = await asyncio.to_thread(self.open)
        tools.shelf.restock()
        self._opened.set()
        if not self._nested:
            await tools.warm()
            await asyncio.to_thread(tools.check_patterns, self._denied)

    def _start(self, able: types.ClientCapabilities, standing: Host | None) -> None:
        self._started = True
        for upstream in self._upstreams:
            if upstream.server.fault:
                log.warning("%s is left out: %s", upstream.server.name, upstream.fault)
            self._tasks.start_soon(upstream.run, Callers(able, standing))

    async def _first_word(self, ctx: Request, call_next: Any) -> Any:
        if not self._started and ctx.method != "initialize":
            if able := ctx.session.client_capabilities:
                self._start(able, None if is_modern(ctx) else self._host(ctx))
        elif ctx.method == "notifications/roots/list_changed":
            for client in (upstream.client for upstream in self._upstreams):
                if client and client.session.initialize_result:
                    await client.session.send_notification(types.RootsListChangedNotification())
        return await call_next(ctx)

    async def _ready(self) -> "Tools":
        if not self._started:
            self._start(types.ClientCapabilities(), None)
        if not self._opened.is_set():
            await self._opened.wait()
        assert self.tools
        return self.tools

    async def _list(self, request: Request, params: object) -> types.ListToolsResult:
        if self._nested:
            return types.ListToolsResult(tools=[])
        tools = await self._ready()
        listed = await tools.listed(is_modern(request))
        if self._settings.always:
            self._pinned = tools.pinned()
            if not is_modern(request):
                self._listers[self._host(request).conversation] = request
                self._listers = dict(list(self._listers.items())[-1000:])
        return types.ListToolsResult(tools=listed)

    async def _call(self, request: Request, params: types.CallToolRequestParams) -> Any:
        work = partial((await self._ready()).call, params.name, params.arguments or {})
        return await self._calls.run(self._host(request), params, work)

    def _host(self, request: Request) -> Host:
        session = request.request and request.request.headers.get("mcp-session-id")
        own = session and not is_modern(request) and f"{hash(session) & 2**64 - 1:x}"
        return Host(request, own or self._conversation)

    def _changed(self) -> None:
        if self.tools:
            self.tools.shelf.restock()
            if self._settings.always and self._pinned != (pinned := self.tools.pinned()):
                self._pinned = pinned
                self._tasks.start_soon(self._announce)

    async def _announce(self) -> None:
        await self._bus.publish(ToolsListChanged())
        for request in list(self._listers.values()):
            with suppress(Exception):  # it may have left
                await request.session.send_tool_list_changed()
