"""A skill's code while it runs in this process. Whatever it raises becomes a result."""

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from skill_router.runtime import workers
from skill_router.runtime.result import Refusal, Result, failure, returned
from skill_router.state import masking

logger = logging.getLogger("skill_router")

STOPPED = "stopped"  # the code of a result that was cut short


class Job:
    def __init__(self, run: Callable[[], Any], loop: Callable[[], asyncio.AbstractEventLoop]):
        self._task: asyncio.Task[Any] | None = None
        self._stopped = False
        self._ended: Future[Result] = Future()
        self._work = run, loop

    def start(self) -> None:
        workers.spawn(self._run, *self._work)

    def wait(self, timeout: float | None) -> bool:
        """Whether the code has really ended within this time."""
        try:
            return bool(self._ended.result(timeout))
        except TimeoutError:
            return False

    def result(self) -> Result:
        return self._ended.result()

    def stop(self) -> None:
        """Cancel async code. A thread cannot be stopped."""
        self._stopped = True
        if self._task:
            with suppress(RuntimeError):  # the loop has closed
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)

    def _run(self, run: Callable[[], Any], loop: Callable[[], asyncio.AbstractEventLoop]) -> None:
        try:
            value = run()
            if inspect.isawaitable(value):
                task = asyncio.run_coroutine_threadsafe(self._await(value), loop())
                task.add_done_callback(self._awaited)
                return
            result = returned(value)
        except BaseException as error:
            result = raised(error)
        self._ended.set_result(result)

    async def _await(self, value: Awaitable[Any]) -> Result:
        self._task = asyncio.current_task()
        if self._stopped and self._task:
            self._task.cancel()
        try:
            return returned(await value)
        except asyncio.CancelledError:
            raise
        except BaseException as error:  # SystemExit would otherwise end the loop
            return raised(error)

    def _awaited(self, task: Future[Result]) -> None:
        cancelled = failure(STOPPED, "The call was cancelled.")
        self._ended.set_result(cancelled if task.cancelled() else task.result())


def raised(error: BaseException) -> Result:
    if isinstance(error, Refusal):
        return error.result
    logger.debug("A skill raised an exception", exc_info=error)
    message = type(error).__name__
    with suppress(Exception):  # its __str__ is the skill's code too
        message += f": {error}".encode(errors="replace").decode()
    return failure("failed", masking.masked(message, masking.from_environment()))
