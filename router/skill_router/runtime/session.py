"""Calls that stop together: those of one caller, or those that one skill makes."""

import asyncio
import inspect
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from skill_router.runtime import workers
from skill_router.runtime.job import Job

T = TypeVar("T")


class Session:
    """`loop` is an async caller's own, on which its async skills then run."""

    def __init__(self, loop: asyncio.AbstractEventLoop | None = None) -> None:
        self.loop = loop
        self.stopped = False
        self.running: set[Session | Job] = set()
        self._awaited: Future[Any] | None = None

    def stop(self) -> None:
        self.stopped = True
        if self._awaited:
            self._awaited.cancel()
        for part in self.running.copy():
            part.stop()

    def wait(self, value: Any) -> Any:
        """From a thread: a value, awaited on the caller's loop if it is a coroutine."""
        if not self.loop or not inspect.iscoroutine(value):
            return value
        self._awaited = asyncio.run_coroutine_threadsafe(value, self.loop)
        if self.stopped:
            self._awaited.cancel()
        return self._awaited.result()


async def in_session(function: Callable[..., T], *arguments: Any) -> T:
    """The async form of `function(session, ...)`: it waits on a thread, and can be cancelled."""
    session = Session(asyncio.get_running_loop())
    try:
        return await workers.awaited(function, session, *arguments)
    except asyncio.CancelledError:
        session.stop()
        raise
