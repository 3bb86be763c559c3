"""Whole `build` commands on 5,000 skills, beside `plain_faiss` embedding the same texts."""

import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks import peers, scale
from benchmarks.deploy import build, write
from benchmarks.report import table
from skill_router import catalog, encoders
from skill_router.encoders import hub
from skill_router.index import texts

SIZE, ROUNDS = 5000, 5


def main(root: Path) -> None:
    tools, index = scale.sample(scale.real(english=True)[0], SIZE), root / "index"
    path, cache = write(root / "tools.jsonl", tools), root / "cache"
    for encoder in encoders.choose(None):  # compiled models, as the peer has its own; no vectors
        shutil.copytree(encoder.folder(), cache / "encoders" / encoder.key)
    env = os.environ | {"SKILL_ROUTER_CACHE": str(cache)}

    skills = catalog.load(path)
    same = list(dict.fromkeys([*texts.heads(skills), *map(texts.full, skills)]))
    model = peers.Model(hub.ENGLISH)

    def built(*options: str, encoded: range) -> np.ndarray:
        seconds, (_, report) = _timed(lambda: build(path, index, *options, env=env))
        assert report["texts_encoded"] in encoded
        return seconds

    every = range(len(same), len(same) + 1)
    peer = _timed(lambda: model.embed(same))[0]
    english, second = built("--english-only", encoded=every), built(encoded=every)
    unchanged, changed = [], []
    for turn in range(ROUNDS):
        unchanged.append(built(encoded=range(1)))
        tools[turn] = tools[turn] | {"description": f"Count the owls in wood {turn}."}
        write(path, tools)
        changed.append(built(encoded=range(1, 3)))  # its head and its full text
    rows = {
        f"`plain_faiss` embedding the {len(same):,} texts, once loaded": peer,
        "First build, `--english-only`": english,
        "… times faster": peer / english,
        "Adding the second encoder": second,
        "No change": np.median(unchanged, 0),
        "One skill changed": np.median(changed, 0),
        "… times as long": np.median(np.divide(changed, unchanged), 0),
    }
    head = [f"{SIZE:,} skills", "Seconds", "CPU seconds"]
    print(table(head, ([name, *(f"{v:.1f}" for v in pair)] for name, pair in rows.items())))


def _timed(job: Callable):
    """Seconds by the clock and of CPU, child processes included; and the job's result."""

    def now() -> np.ndarray:
        return np.array([time.perf_counter(), sum(os.times()[:4])])

    began = now()
    result = job()
    return now() - began, result
