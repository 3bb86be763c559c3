"""One server, kept connected, with its current tools."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import anyio
from mcp import Client, MCPError, types
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from skill_router.catalog.servers.callers import Callers
from skill_router.catalog.servers.config import Server, mark
from skill_router.catalog.servers.process import log
from skill_router.catalog.servers.transports import Transport
from skill_router.errors import SkillRouterError

NAME = "skill-router"
PATIENCE = 10.0  # seconds that a search or a call waits for a server
START = 60.0  # for a server to start and list its tools, after which it is started again
REFRESH = 60.0  # between listings, for a server that does not announce its changes
MAX_TOOLS = 100_000

STARTING = "it is still starting"


class Unavailable(SkillRouterError):
    """A call got no answer from its server."""


class Upstream:
    """`fault` says why it cannot be called. Its `tools` outlast a lost connection."""

    def __init__(self, server: Server, changed: Callable[[], None] = lambda: None) -> None:
        self.server, self._changed = server, changed
        self.tools: list[types.Tool] = []
        self.fault = server.fault or STARTING
        self.settled = asyncio.Event()  # clear while an awaited start or listing is under way
        self.client: Client | None = None
        self._wake = asyncio.Event()
        self._due: float | None = None
        self._callers = Callers(types.ClientCapabilities())
        if server.fault:
            self.settled.set()

    async def run(self, callers: Callers | None = None) -> None:
        """Connect, and connect again after each loss, until cancelled."""
        self._callers = callers or self._callers
        pause, mode = 0.25, "auto"
        while not self.server.fault:
            began = time.monotonic()
            self._transport = transport = Transport(self.server, self._lost)
            try:
                await self._connect(transport, mode)
                return
            except Exception as error:
                cause = innermost(error)
            # Some old servers exit on a request that they do not know.
            probed = mode == "auto" and isinstance(cause, ConnectionClosedError)
            mode = "legacy" if probed else "auto"
            if probed:
                continue
            hint = transport.hint and f" ({transport.hint})"
            if (fault := self.server.hidden(_explained(cause) + hint)) != self.fault:
                log.warning("%s is not available: %s", self.server.name, fault)
            pause = 0.25 if time.monotonic() - began > START else min(2 * pause, 60)
            if not (isinstance(cause, EOFError) and self._wake.is_set()):  # else a call is waiting
                self._settle(fault)
                self._wake.clear()
                with anyio.move_on_after(pause):
                    await self._wake.wait()

    async def wait(self) -> None:
        """Until its tools are known. All waiters share one deadline, so a hang costs it once."""
        if not self.settled.is_set():
            self._due = self._due or anyio.current_time() + PATIENCE
            with anyio.CancelScope(deadline=self._due):
                await self.settled.wait()

    async def connected(self, patience: float = PATIENCE) -> Client | None:
        """A server that is down is tried again at once."""
        if not self.client and self.fault and not self.server.fault:
            self._refresh()
            with anyio.move_on_after(patience):
                await self.settled.wait()
        return self.client

    async def call(self, tool: str, arguments: dict[str, Any], again: bool = True) -> Any:
        """The server's result, as JSON data. An error of the protocol is raised as it came."""
        name = self.server.name
        if not (client := self.client or await self.connected()):
            raise Unavailable(f"Not run: the server {name} is not available: {self.fault}.")
        try:
            with self._callers.calling() as options:
                process = client.session.initialize_result and self._transport.process
                if process and not any(options.values()):  # and so nothing for a session to add
                    return await process.request(
                        "tools/call", {"name": tool, "arguments": arguments}
                    )
                result = await client.call_tool(tool, arguments, **options)
                return result.model_dump(mode="json", by_alias=True, exclude_none=True)
        except SessionNotFoundError:  # it has restarted, and has not run the call
            if client is self.client:
                self._lost()
            if not again:
                raise
            return await self.call(tool, arguments, again=False)
        except ConnectionClosedError:
            raise Unavailable(
                f"The connection to the server {name} was lost during the call. The outcome is "
                "unknown: it may have taken effect. Check before trying again."
            ) from None

    async def _connect(self, transport: Transport, mode: str) -> None:
        """Returns only if the server is a gateway over the very file that lists it."""
        client = Client(
            transport.streams(),
            mode=mode,
            client_info=types.Implementation(name=NAME, version="1"),
            message_handler=self._told,
            validate_tool_results=False,  # which is for the host to do
            input_required_max_rounds=1000,
            cache=None,
            **self._callers.callbacks(),
        )
        with anyio.fail_after(START) as limit:
            async with client, anyio.create_task_group() as self._tasks:
                if client.server_info and mark(self.server.file) in client.server_info.version:
                    return self._settle("")
                self._tasks.start_soon(self._listen, client)
                overtaken = False
                while True:
                    self._wake.clear()
                    await self._list(client)
                    limit.deadline = float("inf")
                    # Waiters sit through one change that came meanwhile, and no more.
                    if not (overtaken := self._wake.is_set() and not overtaken):
                        self._settle("")
                    await anyio.sleep(0.1)
                    with anyio.move_on_after(REFRESH):
                        await self._wake.wait()
        raise EOFError

    async def _list(self, client: Client) -> None:
        try:
            with anyio.fail_after(START):
                tools = await _listed(client)
        except (MCPError, ValueError, TimeoutError) as error:
            if not self.client:
                raise
            cause = self.server.hidden(_explained(error))
            log.warning("%s keeps the tools that it last listed: %s", self.server.name, cause)
            tools = self.tools
        self.client, self.fault = client, ""
        if tools != self.tools:
            self.tools = tools
            self._changed()

    async def _listen(self, client: Client) -> None:
        """Since 2026-07-28, changes are told only to those who subscribe."""
        able = client.server_capabilities.tools
        while client.session.discover_result and able and able.list_changed:
            with suppress(Exception):
                async with client.listen(tools_list_changed=True) as changes:
                    self._wake.set()  # for a change that came before the subscription
                    async for _ in changes:
                        self._refresh()
            await anyio.sleep(PATIENCE)

    async def _told(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._refresh()

    def _refresh(self) -> None:
        self.settled.clear()
        self._wake.set()

    def _lost(self) -> None:
        if self.client:
            self.client, self.fault = None, "its connection was lost"
            self._wake.clear()
            self._tasks.cancel_scope.cancel()

    def _settle(self, fault: str) -> None:
        self.fault, self._due = fault, None
        self.settled.set()


async def _listed(client: Client) -> list[types.Tool]:
    tools: dict[str, types.Tool] = {}
    cursors: list[str | None] = [None]  # an empty one is valid
    while client.server_capabilities.tools:
        page = await client.list_tools(cursor=cursors[-1])
        tools |= {tool.name: tool for tool in page.tools}
        if page.next_cursor in cursors:
            break
        cursors.append(page.next_cursor)
        if len(tools) > MAX_TOOLS or len(cursors) > MAX_TOOLS // 10:
            raise ValueError("its list of tools does not end")
    return list(tools.values())


def innermost(error: BaseException) -> BaseException:
    return innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _explained(error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return f"it gave no answer in {START:g} s"
    if isinstance(error, FileNotFoundError):  # a desktop host's PATH is shorter than a shell's
        return f"{error.filename or 'its command'} was not found. Give its full path"
    if isinstance(error, EOFError | ConnectionClosedError) and not error.__cause__:
        return "it closed the connection"
    cause = error.__cause__ if isinstance(error, ConnectionClosedError) else error
    return " ".join(str(cause).split())[:300] or type(cause).__name__
