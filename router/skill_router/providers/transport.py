"""Carries a call through an SDK client. Written once, as coroutines, for sync and async clients.

On a sync client nothing in them ever suspends, so `finished` runs them without an event loop.
"""

import inspect
import json
import re
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator
from datetime import timedelta
from time import perf_counter
from typing import Any, TypeVar

import anyio.to_thread
import httpx2

T = TypeVar("T")

_FRAME_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")


def finished(awaitable: Awaitable[T]) -> T:
    try:
        next(awaitable.__await__())
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]
    raise RuntimeError("A sync client cannot wait for an async callback.")


async def settled(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


class Blocking:
    """The steps of a sync client."""

    async def work(self, function: Callable[..., T], *arguments: Any) -> T:
        return function(*arguments)

    async def read(self, response: httpx2.Response) -> bytes:
        return response.read()

    async def close(self, response: httpx2.Response) -> None:
        response.close()

    async def chunks(self, response: httpx2.Response) -> AsyncIterator[bytes]:
        for chunk in response.iter_bytes():
            yield chunk

    async def frames(self, response: httpx2.Response) -> AsyncIterator[bytes]:
        """Server-sent events, one at a time."""
        buffer = bytearray()
        async for chunk in self.chunks(response):
            start = max(len(buffer) - 3, 0)
            buffer += chunk
            while found := _FRAME_END.search(buffer, start):
                yield bytes(buffer[: found.end()])
                del buffer[: found.end()]
                start = 0
        if buffer.strip():
            yield bytes(buffer) + b"\n\n"


class Async(Blocking):
    """The same steps, with routing and the store kept off the event loop."""

    async def work(self, function: Callable[..., T], *arguments: Any) -> T:
        return await anyio.to_thread.run_sync(function, *arguments)

    async def read(self, response: httpx2.Response) -> bytes:
        return await response.aread()

    async def close(self, response: httpx2.Response) -> None:
        await response.aclose()

    def chunks(self, response: httpx2.Response) -> AsyncIterator[bytes]:
        return response.aiter_bytes()


class Body(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """A stream's rewritten bytes. `close` releases whichever response is feeding it."""

    def __init__(
        self, chunks: AsyncGenerator[bytes, None], close: Callable[[], Awaitable[None]]
    ) -> None:
        self._chunks, self._close, self._start = chunks, close, perf_counter()
        self.elapsed: timedelta | None = None
        self.stream_observer: Any = None  # where Anthropic's SDK looks for a stream's span

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._chunks

    def __iter__(self) -> Iterator[bytes]:
        while (chunk := finished(anext(self._chunks, None))) is not None:
            yield chunk

    async def aclose(self) -> None:
        self.elapsed = timedelta(seconds=perf_counter() - self._start)
        await self._close()

    def close(self) -> None:
        finished(self.aclose())


def replaced(response: httpx2.Response, **content: Any) -> httpx2.Response:
    """The same response with another body."""
    stale = ("content-length", "content-encoding", "transfer-encoding")
    headers = [(name, value) for name, value in response.headers.multi_items() if name not in stale]
    return httpx2.Response(
        response.status_code,
        headers=headers,
        request=response.request,
        extensions=response.extensions,
        **content,
    )


def event_in(frame: bytes) -> Any:
    """A frame's data: its JSON value, else its text. None for a comment."""
    lines = [line[5:] for line in frame.splitlines() if line.startswith(b"data:")]
    try:
        return json.loads(b"\n".join(lines)) if lines else None
    except ValueError:
        return b"\n".join(lines).strip()


def reframed(frame: bytes, event: Any) -> bytes:
    kept = [line for line in frame.splitlines() if line and not line.startswith(b"data:")]
    return b"\n".join([*kept, b"data: " + json.dumps(event).encode(), b"\n"])
