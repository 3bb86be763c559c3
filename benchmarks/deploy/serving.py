"""`serve` under 32 clients while a new version is published, beside the library itself."""

import asyncio
import json
import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

from benchmarks import data
from benchmarks.deploy import COMMAND, build, write
from benchmarks.report import table
from skill_router import Router
from skill_router.index.folder import Folder

CLIENTS, REQUESTS, ROUNDS = 32, 1000, 3


@contextmanager
def server(index: Path, *options: str, env: dict | None = None) -> Iterator[int]:
    """The port of a running `serve`."""
    command = [*COMMAND, "serve", index, "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env) as process:
        try:
            line = next(line for line in process.stderr if line.startswith("Serving on"))
            yield int(line.rpartition(":")[2])
        finally:
            process.terminate()


async def ask(port: int, conversations: Iterator) -> list[tuple[float, str]]:
    """The seconds and the version of each answer. The clients are bare, as they share the CPU."""
    answers = []

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for messages in conversations:
            body, began = json.dumps({"messages": messages}).encode(), time.perf_counter()
            head = b"POST /route HTTP/1.1\r\nhost: localhost\r\ncontent-length: %d\r\n\r\n"
            writer.write(head % len(body) + body)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
            assert head.startswith(b"HTTP/1.1 200"), body
            answers.append((time.perf_counter() - began, json.loads(body)["version"]))
        writer.close()

    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    return answers


def main(root: Path) -> None:
    tools, index = data.rows(data.folder() / "suites/bfcl_live/tools.jsonl"), root / "index"
    for catalog in tools[1:], tools:
        build(write(root / "tools.jsonl", catalog), index)
    folder, router = Folder(index), Router.from_path(index)
    router.index.warm()
    said = [case["messages"][-1]["content"] for case in data.cases("bfcl_live")]
    rates, seconds = {"one": [], "all": [], "serve": []}, []

    spent = dict.fromkeys(rates, 0.0)

    def library(text: str) -> None:
        router.route(text).tools()

    with server(index) as port, ThreadPoolExecutor(os.cpu_count()) as pool:
        for turn in range(ROUNDS):
            for at, (way, found) in enumerate(rates.items()):
                texts = [f"{said[n % len(said)]} {turn}{at}{n}" for n in range(REQUESTS)]  # all new
                clock = partial(_server_time, port) if way == "serve" else time.process_time
                used, began = clock(), time.perf_counter()
                if way == "serve":
                    answers = asyncio.run(ask(port, _switching(texts, folder, turn)))
                    assert len(answers) == REQUESTS and len({v for _, v in answers}) == 2
                    seconds += [taken for taken, _ in answers]
                else:
                    list((map if way == "one" else pool.map)(library, texts))
                found.append(REQUESTS / (time.perf_counter() - began))
                spent[way] += clock() - used
    share = statistics.median(s / max(a, b) for a, b, s in zip(*rates.values(), strict=True))
    one, every, served = (f"{statistics.median(found):.0f}" for found in rates.values())
    cpu = [f"{1000 * total / REQUESTS / ROUNDS:.2f} ms" for total in spent.values()]
    cuts = statistics.quantiles(seconds, n=100)
    rows = (
        ["Library, one thread", cpu[0], one, "", ""],
        ["Library, a thread a core", cpu[1], every, "", ""],
        [
            f"`serve`, {CLIENTS} clients",
            cpu[2],
            f"{served} ({share:.0%} of the better)",
            *(f"{1000 * cuts[at]:.0f} ms" for at in (49, 98)),
        ],
    )
    print(table(["", "CPU a route", "Routes a second", "p50", "p99"], rows))
    print(f"All {len(seconds):,} requests were answered, across {ROUNDS} reloads.")


def _server_time(port: int) -> float:
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/metrics")
        return float(
            connection.getresponse().read().split(b"\nprocess_cpu_seconds_total")[1].split()[0]
        )


def _switching(texts: list[str], folder: Folder, turn: int) -> Iterator[str]:
    for at, text in enumerate(texts):
        if at == len(texts) // 10:
            folder.switch(folder.names()[turn % 2])
        yield text
