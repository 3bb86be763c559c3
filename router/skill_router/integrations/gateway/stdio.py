"""The gateway's stdin and stdout, as the two streams that the SDK's server takes.

The SDK's own cannot be cancelled while they read, give stdout back at the end, and cost three
threads' turns a call.
"""

import asyncio
import os
import stat
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import cached_property

from mcp import types
from mcp.shared.message import SessionMessage
from pydantic_core import from_json


class Stdio:
    """It keeps copies of both for the protocol. All else that is printed goes to stderr."""

    def __init__(self) -> None:
        self._in, self._out = os.dup(0), os.fdopen(os.dup(1), "wb")
        self._lines: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._partial = bytearray()
        os.dup2(2, 1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def end(self) -> None:
        self._lines.put_nowait(None)

    def __aiter__(self) -> AsyncIterator[SessionMessage]:
        return self._messages

    @cached_property
    def _messages(self) -> AsyncIterator[SessionMessage]:
        """One iterator, since the server takes the first request in a loop of its own."""
        loop, kind = asyncio.get_running_loop(), os.fstat(self._in).st_mode

        def pump() -> None:
            with suppress(RuntimeError):  # the loop has closed
                while data := self._read():
                    loop.call_soon_threadsafe(self._take, data)
                loop.call_soon_threadsafe(self.end)

        def readable() -> None:
            if data := self._read():
                self._take(data)
            else:
                loop.remove_reader(self._in)
                self.end()

        if sys.platform != "win32" and (stat.S_ISFIFO(kind) or stat.S_ISSOCK(kind)):
            loop.add_reader(self._in, readable)
        else:
            threading.Thread(target=pump, daemon=True).start()
        return self._parsed()

    def _read(self) -> bytes:
        with suppress(OSError):
            return os.read(self._in, 1 << 16)
        return b""

    def _take(self, data: bytes) -> None:
        self._partial += data
        if b"\n" in data:
            *lines, self._partial[:] = bytes(self._partial).split(b"\n")
            for line in filter(bytes.strip, lines):
                self._lines.put_nowait(line)

    async def _parsed(self) -> AsyncIterator[SessionMessage]:
        while (line := await self._lines.get()) is not None:
            try:
                message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
            except ValueError:
                await self.send(SessionMessage(_refusal(line)))
            else:
                yield SessionMessage(message)

    async def send(self, item: SessionMessage) -> None:
        text = item.message.model_dump_json(by_alias=True, exclude_unset=True)
        try:
            self._out.write(f"{text}\n".encode())
            self._out.flush()
        except OSError:  # the host has gone
            self.end()

    async def aclose(self, *unused: object) -> None:
        """Both stay open until the process ends."""

    __aenter__ = __aexit__ = aclose


def _refusal(line: bytes) -> types.JSONRPCError:
    code, asked = types.PARSE_ERROR, None
    with suppress(ValueError):
        data, code = from_json(line), types.INVALID_REQUEST
        if isinstance(data, dict) and "method" in data and type(data.get("id")) in (int, str):
            asked = data["id"]
    error = types.ErrorData(code=code, message="Send one JSON-RPC message a line.")
    return types.JSONRPCError(jsonrpc="2.0", id=asked, error=error)
