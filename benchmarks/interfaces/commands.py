"""Whole commands, each in a new process."""

import asyncio
import shutil
import subprocess
import sys
from collections.abc import Iterator
from statistics import median
from time import perf_counter

from benchmarks.deploy import COMMAND
from benchmarks.interfaces import turns
from benchmarks.interfaces.workload import CALLED, Workload

TITLE = "Command (s)"


def measure(load: Workload) -> Iterator[tuple[str, str]]:
    def run(*words: object, codes=(0,), said: str = "") -> float:
        argv = [*map(str, words)] if words[0] == sys.executable else [*COMMAND, *map(str, words)]
        start = perf_counter()
        ended = subprocess.run(argv, cwd=load.home, input=said.encode(), capture_output=True)
        assert ended.returncode in codes, ended.stderr.decode()
        return perf_counter() - start

    def changed() -> float:
        load.edit()
        return run("build", "skills")

    def back() -> float:
        changed()
        return run("rollback")

    def check() -> float:
        return run("check", "skills", codes=(0, 1))

    def learn() -> float:
        shutil.copytree(load.catalog, taught := load.home / "taught", dirs_exist_ok=True)
        seconds = run("learn", taught, "calls.jsonl")
        shutil.rmtree(taught)
        return seconds

    async def first_answer(interface) -> float:
        start = perf_counter()
        async with interface(load) as conversation:
            await conversation()(query)
            return perf_counter() - start

    query, index = load.queries[0], ("index", "--catalog", "skills")
    yield "`build`, nothing cached", f"{run('build', 'skills'):.1f}"
    yield "`check`, first run", f"{check():.1f}"
    commands = {
        "`import skill_router`": lambda: run(sys.executable, "-c", "import skill_router"),
        "`--help`": lambda: run("--help"),
        "`build`, no change": lambda: run("build", "skills"),
        "`rollback`": back,
        "`build`, one skill changed": changed,
        "`info`": lambda: run("info"),
        "`route` on an index": lambda: run("route", "index", query),
        "`route` on a catalog": lambda: run("route", "skills", query),
        "`eval`, 200 cases": lambda: run("eval", "index", "cases.jsonl"),
        "`check`, again": check,
        "`report`, 2,000 turns": lambda: run("report", "calls.jsonl", "--catalog", "index"),
        "`learn`, 2,000 turns": learn,
        "`call`": lambda: run("call", *index, CALLED, "--store", "memory"),
        "`chat`, one turn": lambda: run(
            "chat", *index, "--model", "gpt-4.1", "--store", "memory", said=query.replace("\n", " ")
        ),
        "`serve`, to its first answer": lambda: asyncio.run(first_answer(turns.service)),
        "`mcp`, to its first answer": lambda: asyncio.run(first_answer(turns.gateway)),
    }
    for label, command in commands.items():
        seconds = [command()]
        seconds += [command() for _ in range(2 if seconds[0] < 3 else 0)]
        yield label, f"{median(seconds):.2f}"
