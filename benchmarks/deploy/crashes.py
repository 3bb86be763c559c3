"""Builds that are killed, run out of disk or collide, while another process reads the index."""

import math
import multiprocessing
import os
import random
import resource
import shutil
import signal
import sys
import time
from collections import Counter
from pathlib import Path

from benchmarks.deploy import write
from benchmarks.report import table
from skill_router import Router, cli
from skill_router.index import bundle, files, publish, stored
from skill_router.index.folder import Folder

FAULTS = ("killed at a random line", "killed at a random time", "full disk", "two at once")
_WRITERS = {module.__file__ for module in (publish, files, bundle)}
_IDLE = {f.__code__ for f in (files.check, files.read_arrays, files.write_arrays)}  # on the disk
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload([__name__, "onnxruntime", "tokenizers"])


def main(root: Path, disk: Path | None = None) -> None:
    outcomes, reads = survive(root, 200, ["--english-only"], disk)
    rows = ([fault, *(outcomes[fault, end] for end in ("old", "new"))] for fault in FAULTS)
    print(table(["200 builds each", "Old version live", "New version live"], rows))
    print(f"A reader opened the index {reads:,} times meanwhile, and saw no error.")


def survive(root: Path, rounds: int, options: list[str], disk: Path | None = None):
    """Count what each fault leaves live. Raises if that is ever anything but a whole version."""
    dice, outcomes, index = random.Random(0), Counter(), (disk or root) / "index"
    lines = _processes.Value("i", 0, lock=False)

    def start(number: int, options: list[str], **fault):
        tools = ({"name": f"tool_{at}", "description": f"Tool of {number}"} for at in range(20))
        catalog = write(root / f"{number}.jsonl", tools)
        words = ["build", str(catalog), "--out", str(index), "--keep", "2", *options]
        process = _processes.Process(target=_build, args=(words, lines), kwargs=fault)
        process.start()
        return process

    for live in range(3):  # by the last, pruning is under way
        process, began = start(live, options, line=math.inf), time.perf_counter()
        process.join()
    seconds, most = time.perf_counter() - began, lines.value
    stop, reads = _processes.Event(), _processes.Value("i", 0)
    reader = _processes.Process(target=_read, args=(index, stop, reads), daemon=True)
    reader.start()
    for step, fault in enumerate(FAULTS * rounds):
        # Builds without a model let pruning drop it, so that later ones copy it in again.
        chosen, new = dice.choice([options, ["--encoder", "bm25"]]), [2 * step + 3]
        room = int(2 ** dice.uniform(4, 25))
        if fault == FAULTS[0]:
            builds = [start(new[0], chosen, line=dice.randrange(1, most))]
        elif fault == FAULTS[1]:
            builds = [start(new[0], chosen)]
            builds[0].join(seconds * dice.random() ** 3)
            builds[0].kill()
        elif fault == FAULTS[2]:
            if disk:
                with (disk / "ballast").open("wb") as file:
                    os.posix_fallocate(
                        file.fileno(), 0, max(shutil.disk_usage(disk).free - room, 1)
                    )
            builds = [start(new[0], chosen, room=None if disk else room)]
        else:
            new.append(new[0] + 1)
            builds = [start(number, chosen) for number in new]
        codes = {process.join() or process.exitcode for process in builds}
        ((disk or root) / "ballast").unlink(missing_ok=True)
        old, live = live, _whole(Router(stored.open_live(Folder(index), verify=True)))
        assert live in {0: new, 2: [old], -signal.SIGKILL: [old, *new]}[codes.pop()] and not codes
        assert fault != FAULTS[3] or live in new
        outcomes[fault, "old" if live == old else "new"] += 1
    stop.set()
    reader.join()
    assert reader.exitcode == 0
    return outcomes, reads.value


def _whole(router: Router) -> int:
    """The number of the build that answers, which all its skills and terms must agree on."""
    router = Router(router.index)
    (number,) = {skill.description.split()[-1] for skill in router.skills.values()}
    assert all(match.signals["bm25"] for match in router.route(number).matches[:1])
    assert router.route("tool_7").names[0] == "tool_7"
    return int(number)


def _read(index: Path, stop, reads) -> None:
    following = Router.from_path(index, follow=True)
    while not (reads.value and stop.wait(0.01)):
        _whole(Router.from_path(index))
        _whole(following)
        assert not following.stale
        reads.value += 1


def _build(words: list[str], lines, line: float | None = None, room: int | None = None) -> None:
    """Die at the given line of those that publishing runs, or write no file beyond `room`."""

    def trace(frame, event, _):
        lines.value += bool(lines.value or frame.f_code is publish.publish.__code__)
        if lines.value == line:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace if frame.f_code.co_filename in _WRITERS and frame.f_code not in _IDLE else None

    sys.argv[1:] = words
    sys.stdout = sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
    if room:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    if line:
        lines.value = 0
        sys.settrace(lambda *at: trace(*at) if at[0].f_code.co_filename in _WRITERS else None)
    cli.main()
