"""Latency, start, build time and memory on bfcl_live, on one thread, beside the peers."""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

from benchmarks import data, recall
from benchmarks.peers import PEERS, Model
from benchmarks.report import table
from skill_router import Router
from skill_router.encoders import cache, choose, hub
from skill_router.ranking.query import reading

SUITE = "bfcl_live"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1")
# A new process, up to its first answer. It prints its peak memory in KiB, on Linux.
OURS = "from skill_router import Router; Router.from_path(path).route(query)"
THEIRS = """from benchmarks.peers import PEERS, Model
tools = list(map(json.loads, open(path, "rb")))
PEERS[who](tools, None if "bm25" in who else Model(model))(query, 5)"""
CHILD = """import json, sys
who, path, model, query = sys.argv[1:]
{}
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0], flush=True)"""


def latencies() -> dict[str, list[float]]:
    """Milliseconds for each new query. Every query goes to all routers, in shuffled order."""
    import torch

    torch.set_num_threads(1)
    tools, model, router = recall.tools(SUITE), Model(hub.ENGLISH), Router(data.skills(SUITE))
    searches = {recall.US: router.route} | {who: peer(tools, model) for who, peer in PEERS.items()}
    queries = list(dict.fromkeys(case.query for case in recall.sample(SUITE)))
    times, rng = {who: [] for who in searches}, random.Random(0)
    reading.cache_clear()
    for query in queries:
        for who in rng.sample(list(searches), len(searches)):
            start = time.perf_counter()
            searches[who](query, 5)
            times[who].append(1000 * (time.perf_counter() - start))
    return {who: taken[1:] for who, taken in times.items()}


def first_answer(who: str, path: Path, **env: str) -> tuple[float, float]:
    """Seconds and megabytes of a new process."""
    code = CHILD.format(OURS if who == recall.US else THEIRS)
    argv = [sys.executable, "-c", code, who, path, hub.ENGLISH, recall.sample(SUITE)[0].query]
    env = os.environ | ONE_THREAD | {"HF_HUB_OFFLINE": "1"} | env
    start = time.perf_counter()
    with subprocess.Popen(argv, stdout=subprocess.PIPE, env=env, cwd=data.ROOT) as child:
        peak = int(child.stdout.readline())
        return time.perf_counter() - start, peak / 1024


def measure(rounds: int = 3) -> dict[str, dict[str, float]]:
    times, catalog = latencies(), data.folder() / "suites" / SUITE / "tools.jsonl"
    with tempfile.TemporaryDirectory() as scratch:
        index = Path(scratch, "index")
        build = [sys.executable, "-m", "skill_router", "build", catalog, "--out", index]
        subprocess.run(build, check=True, capture_output=True)
        paths = dict.fromkeys(times, catalog) | {recall.US: index}
        starts = [{who: first_answer(who, paths[who]) for who in times} for _ in range(rounds)]
        for encoder in choose(None):
            encoder.folder()
        Path(scratch, "encoders").symlink_to(cache.folder() / "encoders")  # but no cached vectors
        unbuilt = first_answer(recall.US, catalog, SKILL_ROUTER_CACHE=scratch)[0]
    found = {
        who: {
            "p50": median(taken),
            "p95": quantiles(taken, n=20)[-1],
            "start": median(run[who][0] for run in starts),
            "memory": median(run[who][1] for run in starts),
        }
        for who, taken in times.items()
    }
    return {w: f | {"build": unbuilt if w == recall.US else f["start"]} for w, f in found.items()}


def shown(found: dict[str, dict[str, float]]) -> str:
    head = ["Router", "p50 (ms)", "p95 (ms)", "Start (s)", "Start and build (s)", "Memory (MB)"]
    formats = {"p50": ".2f", "p95": ".2f", "start": ".2f", "build": ".1f", "memory": ".0f"}
    rows = ([who, *(format(f[k], form) for k, form in formats.items())] for who, f in found.items())
    return table(head, rows)


if __name__ == "__main__":
    print(shown(measure()))
