"""`isolation: process`: a new interpreter for each call, which a timeout kills.

The parent sends pickles on the child's input, and the child answers in lines of JSON.
"""

import asyncio
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.machinery import PathFinder
from queue import SimpleQueue
from typing import IO, Any

from skill_router.runtime import workers
from skill_router.runtime.context import Context
from skill_router.runtime.job import STOPPED, Job
from skill_router.runtime.result import Result, dumps, failure

START_UP = 60.0  # seconds that an interpreter may take before the skill's own timeout begins

_CHILD = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class Process(Job):
    """A job that can always be stopped."""

    def __init__(self, run: Callable[..., Any], params: dict[str, Any], context: Context) -> None:
        task = _pickled(run, params, replace(context, _caller=None))
        super().__init__(partial(self._converse, task, context), asyncio.get_running_loop)
        self._started = threading.Event()

    def start(self) -> None:
        self._child = subprocess.Popen(
            [sys.executable, "-c", _CHILD, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        super().start()

    def wait(self, timeout: float | None) -> Result | None:
        self._started.wait(START_UP)
        return super().wait(timeout)

    def stop(self) -> None:
        if self._child.returncode is None:
            _kill(self._child.pid)

    def _converse(self, task: bytes, context: Context) -> Result:
        with suppress(OSError, ValueError), self._child as child:
            assert child.stdin and child.stdout
            try:
                _send(child.stdin, task)
                for line in child.stdout:
                    match json.loads(line):
                        case {"name": name, "arguments": arguments}:
                            _send(child.stdin, context.call(name, arguments))
                        case {"status": _} as fields:
                            child.wait()
                            return Result(**fields)
                    self._started.set()
            finally:
                self._started.set()
        return failure(STOPPED, f"The skill's process ended with status {self._child.returncode}.")


def serve() -> None:
    """The child's side. What the skill prints goes to standard error."""
    inbox, outbox = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    received: SimpleQueue[Any] = SimpleQueue()
    turn = threading.Lock()

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                received.put(pickle.load(inbox))
        _kill(os.getpid())  # the parent has died, and its locks are about to lapse

    def say(message: Any) -> None:
        outbox.write(dumps(message).encode() + b"\n")
        outbox.flush()

    def call(name: str, arguments: Any) -> Any:
        with turn:
            say({"name": name, "arguments": arguments})
            return received.get()

    def run() -> Any:
        function, params, context = pickle.loads(received.get())
        say("started")
        return function(params, replace(context, _caller=call))

    workers.spawn(listen)
    job = Job(run, lambda: workers.loop_for(None))
    job.start()
    say(job.wait(None))
    sys.stdout.flush()
    os._exit(0)


def _pickled(run: Any, *arguments: Any) -> bytes:
    import cloudpickle

    name = str(getattr(getattr(run, "function", run), "__module__", ""))
    if name in sys.modules and not PathFinder.find_spec(name.partition(".")[0]):
        cloudpickle.register_pickle_by_value(sys.modules[name])  # the child could not import it
    return bytes(cloudpickle.dumps((run, *arguments)))


def _send(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _kill(process: int) -> None:
    """End a child and whatever it started."""
    with suppress(OSError):
        if sys.platform == "win32":
            os.kill(process, signal.SIGTERM)
        else:
            os.killpg(process, signal.SIGKILL)
