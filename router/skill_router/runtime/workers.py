"""Threads and event loops on which skills run. Their number has no cap for hung skills to fill."""

import asyncio
import os
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")

MAX_IDLE = 32
STUCK = 0.5  # seconds without an answer from a loop

_Task = tuple[Callable[[], Any], Callable[[Any], None], Callable[[BaseException], None]]
_idle: list[SimpleQueue[_Task]] = []
_loops: dict[Hashable, asyncio.AbstractEventLoop] = {}

if hasattr(os, "register_at_fork"):  # threads do not cross a fork
    os.register_at_fork(after_in_child=_idle.clear)
    os.register_at_fork(after_in_child=_loops.clear)


def start(
    function: Callable[[], T], done: Callable[[T], None], failed: Callable[[BaseException], None]
) -> None:
    """Run on a thread that does not keep the process alive, with the caller's context variables."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_work, args=(inbox,), name="skill", daemon=True).start()
    inbox.put((partial(copy_context().run, function), done, failed))


def spawn(function: Callable[..., T], *arguments: Any) -> Future[T]:
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()
    start(partial(function, *arguments), future.set_result, future.set_exception)
    return future


async def awaited(function: Callable[..., T], *arguments: Any) -> T:
    return await asyncio.wrap_future(spawn(function, *arguments))


def loop_for(key: Hashable) -> asyncio.AbstractEventLoop:
    """A loop that outlives a call, so that an async skill can keep its connections."""
    if not (loop := _loops.get(key)):
        new = asyncio.new_event_loop()
        if (loop := _loops.setdefault(key, new)) is new:
            spawn(new.run_forever)
        else:
            new.close()
    return loop


def abandon_if_stuck(key: Hashable) -> None:
    """Async code that blocks would hold up all the other skills on its loop."""
    if loop := _loops.get(key):
        answered = threading.Event()
        loop.call_soon_threadsafe(answered.set)
        if not answered.wait(STUCK) and _loops.get(key) is loop:
            _loops.pop(key, None)


def in_a_loop() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False


def _work(inbox: SimpleQueue[_Task]) -> None:
    stays = True
    while stays:
        function, done, failed = inbox.get()
        try:
            report = partial(done, function())
        except BaseException as error:
            report = partial(failed, error)
        if stays := len(_idle) < MAX_IDLE:
            _idle.append(inbox)  # before the report, so that the caller's next task finds it
        report()
        del function, done, failed, report
