"""A gateway on stdio, or on streamable HTTP."""

import asyncio
import os
import signal
import stat
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from skill_router.errors import SkillRouterError
from skill_router.integrations.gateway.server import Gateway
from skill_router.integrations.gateway.settings import Settings

MAX_BODY = 64 << 20


def on_stdio(settings: Settings) -> None:
    """Serve until the input ends, or a signal comes."""
    stdio = _Stdio()
    gateway = Gateway(settings)
    try:
        asyncio.run(_serve(gateway, stdio))
    except* SkillRouterError as group:
        error: BaseException = group
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        raise error from None
    _leave(gateway)


def on_http(settings: Settings, host: str, port: int) -> None:
    from skill_router.integrations import access

    token = access.token_for(host)
    gateway = Gateway(settings, shared=True)
    gateway.tools = gateway.open()

    from mcp.server.transport_security import TransportSecuritySettings

    app = gateway.server.streamable_http_app(
        max_request_body_size=MAX_BODY,
        # The guard does this, for any address.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    access.run(access.Guard(app, token), host, port, path="/mcp")
    _leave(gateway)


async def _serve(gateway: Gateway, stdio: Any) -> None:
    from mcp.server import NotificationOptions
    from mcp.server.stdio import stdio_server

    for name in ("SIGINT", "SIGTERM", "SIGHUP") if sys.platform != "win32" else ():
        asyncio.get_running_loop().add_signal_handler(getattr(signal, name), stdio.end)
    options = gateway.server.create_initialization_options(NotificationOptions(tools_changed=True))
    async with stdio_server(stdio, stdio) as (read, write):
        try:
            await gateway.server.run(read, write, options)
        finally:
            stdio.end()
            await write.aclose()


class _Stdio:
    """The protocol's own copies of stdin and stdout. All else that is printed goes to stderr.

    The SDK's files cannot be cancelled while they read, and cost three threads' turns a call.
    """

    def __init__(self) -> None:
        self._in, self._out = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        self._lines: asyncio.Queue[bytes] = asyncio.Queue()
        os.dup2(2, 1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    async def __aiter__(self) -> AsyncIterator[str]:
        loop, kind = asyncio.get_running_loop(), os.fstat(self._in.fileno()).st_mode
        if sys.platform != "win32" and (stat.S_ISFIFO(kind) or stat.S_ISSOCK(kind)):
            loop.add_reader(self._in, self._readable, loop, bytearray())
        else:
            threading.Thread(target=self._read, args=[loop], daemon=True).start()
        while line := await self._lines.get():
            yield line.decode(errors="replace")

    def _readable(self, loop: asyncio.AbstractEventLoop, partial: bytearray) -> None:
        data = b""
        with suppress(ConnectionError):
            data = os.read(self._in.fileno(), 1 << 16)
        partial += data
        if b"\n" in data:
            *lines, partial[:] = bytes(partial).split(b"\n")
            for line in filter(None, lines):
                self._lines.put_nowait(line)
        elif not data:
            loop.remove_reader(self._in)
            self.end()

    def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError):  # the loop has closed
            with suppress(OSError):
                for line in self._in:
                    loop.call_soon_threadsafe(self._lines.put_nowait, line)
            loop.call_soon_threadsafe(self.end)

    def end(self) -> None:
        self._lines.put_nowait(b"")

    async def write(self, text: str) -> None:
        try:
            self._out.write(text.encode())
            self._out.flush()
        except OSError:  # the host has gone
            self.end()

    async def flush(self) -> None:
        pass


def _leave(gateway: Gateway) -> None:
    """Python cannot wind down around a thread that is inside the model's native code."""
    if gateway.tools and not gateway.tools.shelf.building.acquire(blocking=False):
        sys.stdout.flush()
        os._exit(0)
