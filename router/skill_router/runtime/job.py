"""A skill's code while it runs in this process. Whatever it raises becomes a result."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from skill_router.runtime import workers
from skill_router.runtime.records import logger
from skill_router.runtime.result import Refusal, Result, failure, returned
from skill_router.state import masking

STOPPED = "stopped"  # the code of a result that was cut short


class Job:
    """One thread waits for it."""

    _task: asyncio.Task[Any] | None = None
    _result: Result | None = None
    _stopped = False

    def __init__(self, run: Callable[[], Any], loop: Callable[[], asyncio.AbstractEventLoop]):
        self._run, self._loop = run, loop
        self._running = threading.Lock()  # several times cheaper than a Future
        self._running.acquire()

    def start(self) -> None:
        workers.start(self._work, self._end, lambda error: self._end(raised(error)))

    def wait(self, timeout: float | None) -> Result | None:
        """The result, if the code has really ended within this time."""
        if not self._result:
            self._running.acquire(timeout=-1 if timeout is None else timeout)
        return self._result

    def stop(self) -> None:
        """Cancel async code. A thread cannot be stopped."""
        self._stopped = True
        if self._task:
            with suppress(RuntimeError):  # the loop has closed
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)

    def _work(self) -> Result | None:
        value = self._run()
        if not inspect.isawaitable(value):
            return returned(value)
        task = asyncio.run_coroutine_threadsafe(self._await(value), self._loop())
        task.add_done_callback(self._awaited)
        return None

    def _end(self, result: Result | None) -> None:
        if result:
            self._result = result
            self._running.release()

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
        self._end(cancelled() if task.cancelled() else task.result())


def cancelled() -> Result:
    return failure(STOPPED, "The call was cancelled.")


def raised(error: BaseException) -> Result:
    if isinstance(error, Refusal):
        return error.result
    logger.debug("A skill raised an exception", exc_info=error)
    message = type(error).__name__
    with suppress(Exception):  # its __str__ is the skill's code too
        message += f": {error}".encode(errors="replace").decode()
    return failure("failed", masking.scrubbed(message, masking.from_environment()))
