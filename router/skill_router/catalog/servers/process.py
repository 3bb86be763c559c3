"""A server's process on POSIX. It and all it starts end with the connection, or with us.

The SDK's own transport leaves behind what a server has started, and a server that outlives a
killed client. On Windows it does neither, and is used instead.
"""

import asyncio
import json
import logging
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import count
from typing import Any, Self

import anyio
from mcp import MCPError, types
from mcp.shared.exceptions import ConnectionClosedError
from mcp.shared.message import SessionMessage
from pydantic_core import to_json

from skill_router.catalog.servers.config import Server

GRACE = 0.5  # seconds to end by itself. Hosts wait about 2 for a gateway to do so.
PROBE = 3.0  # seconds without an answer to `server/discover`, before the older handshake
MAX_LINE = 256 << 20

_DISCOVER = "server/discover"
# Its input ends when we close it, or when we die in whatever way.
_WATCHDOG = """read _; kill -TERM -$0 || exit
for _ in 1 2 3 4 5; do sleep 0.1; kill -0 -$0 || exit; done; kill -KILL -$0"""

log = logging.getLogger("skill_router.mcp")


class Process(asyncio.SubprocessProtocol):
    """Also the stream to which a session writes."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._received, self.messages = anyio.create_memory_object_stream[Any](float("inf"))
        self._partial = {1: bytearray(), 2: bytearray()}
        self.exited = asyncio.Event()
        self.last_words = ""
        self._awaited: dict[str, asyncio.Future[dict[str, Any]]] = {}
        self._ids = map("relay-{}".format, count())

    def connection_made(self, transport: Any) -> None:
        self._stdin = transport.get_pipe_transport(0)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        partial = self._partial[fd]
        partial += data
        if b"\n" in data:
            *lines, self._partial[fd] = partial.split(b"\n")
            for line in lines:
                (self._message if fd == 1 else self._noise)(line)
        elif len(partial) > MAX_LINE:
            partial.clear()
            self._end()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._end()

    def process_exited(self) -> None:
        self.exited.set()
        # A child of its own may be keeping its output open.
        asyncio.get_running_loop().call_later(0.2, self._end)

    def _end(self) -> None:
        self._received.close()
        self._stdin.close()
        for reply in self._awaited.values():
            if not reply.done():
                reply.set_exception(ConnectionClosedError(types.CONNECTION_CLOSED, "Closed"))

    def _message(self, line: bytearray) -> None:
        text = line.decode(errors="replace")
        start = max(text.find('{"'), 0)  # noise may lack its newline
        try:
            data = json.loads(text[start:])
            reply = isinstance(data, dict) and self._awaited.get(str(data.get("id")))
            if reply and "method" not in data and not reply.done():
                reply.set_result(data)
                return
            message = types.jsonrpc_message_adapter.validate_python(data, by_name=False)
        except (ValueError, RecursionError):
            self._noise(line)
        else:
            self._receive(message)

    def _receive(self, message: types.JSONRPCMessage) -> None:
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            self._received.send_nowait(SessionMessage(message))

    def _noise(self, line: bytearray) -> None:
        if text := self._server.hidden(line.decode(errors="replace").strip())[:2000]:
            self.last_words = text
            log.info("[%s] %s", self._server.name, text)

    async def request(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        """A request past the session, which would take as long again as a server's own work."""
        if self._stdin.is_closing():
            raise ConnectionClosedError(types.CONNECTION_CLOSED, "Closed")
        key = next(self._ids)
        self._awaited[key] = asyncio.get_running_loop().create_future()
        try:
            self._write(id=key, method=method, params=params)
            reply = await self._awaited[key]
        except asyncio.CancelledError:
            self._write(method="notifications/cancelled", params={"requestId": key})
            raise
        finally:
            del self._awaited[key]
        if isinstance(result := reply.get("result"), dict):
            return result
        raise MCPError.from_error_data(types.ErrorData.model_validate(reply.get("error")))

    def _write(self, **message: Any) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(to_json({"jsonrpc": "2.0", **message}) + b"\n")

    async def send(self, item: SessionMessage) -> None:
        if self._stdin.is_closing():
            raise anyio.BrokenResourceError
        text = item.message.model_dump_json(by_alias=True, exclude_unset=True)
        self._stdin.write(f"{text}\n".encode())
        if isinstance(asked := item.message, types.JSONRPCRequest) and asked.method == _DISCOVER:
            # Some old servers ignore what they do not know. Of two replies, the first counts.
            error = types.ErrorData(code=types.METHOD_NOT_FOUND, message="No answer")
            refusal = types.JSONRPCError(jsonrpc="2.0", id=asked.id, error=error)
            asyncio.get_running_loop().call_later(PROBE, self._receive, refusal)

    async def aclose(self) -> None:
        self._end()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()

    @asynccontextmanager
    async def running(self, env: dict[str, str]) -> AsyncIterator[tuple[Any, Any]]:
        server, loop = self._server, asyncio.get_running_loop()
        with anyio.CancelScope(shield=True):
            child, _ = await loop.subprocess_exec(
                lambda: self,
                server.command,
                *server.args,
                env=env,
                cwd=server.cwd,
                start_new_session=True,
            )
            watchdog = await anyio.open_process(
                ["/bin/sh", "-c", _WATCHDOG, str(child.get_pid())],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        try:
            yield self.messages, self
        finally:
            await self.aclose()
            with anyio.move_on_after(GRACE, shield=True):
                await self.exited.wait()
            with anyio.move_on_after(5, shield=True):
                await watchdog.aclose()
                await self.exited.wait()
            child.close()
            self.messages.close()
