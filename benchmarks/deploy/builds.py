"""Whole `build` commands on 5,000 skills, beside `plain_faiss` embedding the same texts."""

import os
import shutil
import statistics
import time
from pathlib import Path

from benchmarks import peers, scale
from benchmarks.deploy import build, table, write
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
    began = time.perf_counter()
    model.embed(same)
    peer = time.perf_counter() - began
    english, report = build(path, index, "--english-only", env=env)
    assert report["texts_encoded"] == len(same)
    second = build(path, index, env=env)[0]

    unchanged, changed = [], []
    for turn in range(ROUNDS):
        unchanged.append(build(path, index, env=env)[0])
        tools[turn] = tools[turn] | {"description": f"Count the owls in wood {turn}."}
        seconds, report = build(write(path, tools), index, env=env)
        assert len(report["changed"]) == 1 and report["texts_encoded"] <= 2
        changed.append(seconds)
    ratio = statistics.median(a / b for a, b in zip(changed, unchanged, strict=True))
    table(
        [f"{SIZE:,} skills", "Seconds", ""],
        [f"`plain_faiss`, embedding the {len(same):,} texts", f"{peer:.0f}", ""],
        ["First build, `--english-only`", f"{english:.0f}", f"{peer / english:.1f}× faster"],
        ["Adding the second encoder", f"{second:.0f}", ""],
        ["No change", f"{statistics.median(unchanged):.1f}", ""],
        ["One skill changed", f"{statistics.median(changed):.1f}", f"{ratio:.1f}× no change"],
    )
