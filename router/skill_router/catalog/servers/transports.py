"""The way to a server, by stdio, streamable HTTP or SSE, with word of when it closes."""

import logging
import os
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, Self

import httpx2
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, get_default_environment, stdio_client
from mcp.client.streamable_http import streamable_http_client

from skill_router.catalog.servers.config import Server, mark
from skill_router.catalog.servers.process import MAX_LINE, Process

CHAIN = "SKILL_ROUTER_STARTED_BY"  # the marks of the files through which a process was started

_SDK_LOGS = ("mcp.client.sse", "mcp.client.streamable_http", "httpx2")


class Transport:
    """For one connection. `hint` is what the server gave as the cause of a failure."""

    def __init__(self, server: Server, closed: Callable[[], None]) -> None:
        self._server, self._closed = server, closed
        self.process: Process | None = None
        self._refusal = ""

    @property
    def hint(self) -> str:
        return self.process.last_words[:200] if self.process else self._refusal

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[tuple[Any, Any]]:
        async with AsyncExitStack() as stack:
            opened = self._stdio() if self._server.command else await self._http(stack)
            read, write = await stack.enter_async_context(opened)
            yield _Watched(read, self._closed), write

    def _stdio(self) -> Any:
        server = self._server
        env = get_default_environment() | server.env
        env[CHAIN] = f"{os.environ.get(CHAIN, '')} {mark(server.file)}".strip()
        if sys.platform == "win32":
            given = server.model_dump(include={"command", "args", "cwd"})
            return stdio_client(StdioServerParameters(**given, env=env))
        self.process = Process(server)
        return self.process.running(env)

    async def _http(self, stack: AsyncExitStack) -> Any:
        server = self._server
        for logger in map(logging.getLogger, _SDK_LOGS):
            logger.addFilter(self._hide)
            stack.callback(logger.removeFilter, self._hide)

        def client(**unused: Any) -> httpx2.AsyncClient:
            return httpx2.AsyncClient(
                headers=server.headers,
                timeout=httpx2.Timeout(30, read=None),  # a call takes as long as it takes
                limits=httpx2.Limits(max_connections=None),
                event_hooks={"response": [self._note]},
            )

        limit: dict[str, Any] = {"max_sse_event_size": MAX_LINE}
        sse = httpx2.URL(server.url).path.rstrip("/").endswith("/sse")
        if server.type.lower() == "sse" or (sse and not server.type):
            return sse_client(server.url, httpx_client_factory=client, **limit)  # type: ignore[arg-type]
        http = await stack.enter_async_context(client())
        return streamable_http_client(server.url, http_client=http, **limit)

    async def _note(self, response: httpx2.Response) -> None:
        status = response.status_code
        remedy = ". Give its credentials under `headers`" * (status in (401, 403))
        self._refusal = f"HTTP {status}{remedy}" if status >= 400 else ""

    def _hide(self, record: logging.LogRecord) -> bool:
        """The SDK logs addresses, which may hold a key."""
        cause = f": {record.exc_info[1]}" if record.exc_info else ""
        record.msg = self._server.hidden(record.getMessage() + cause)
        record.args = record.exc_info = None
        return True


class _Watched:
    """A session leaves its read stream when that ends, and tells nobody else."""

    def __init__(self, stream: Any, closed: Callable[[], None]) -> None:
        self._stream, self._closed = stream, closed

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __aiter__(self) -> Any:
        return aiter(self._stream)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        self._closed()
        await self._stream.aclose()
