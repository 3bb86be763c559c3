"""python -m benchmarks.scale [--english-only]: routing from 100,000 skills, beside 500.

The catalog is every tool of the suites and training sets, and seeded recombinations of them.
"""

import argparse
import json
import multiprocessing
import random
import re
import statistics
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from benchmarks import data
from benchmarks.deploy import build, write
from benchmarks.report import table
from skill_router import Router
from skill_router.feedback.evaluation import on_every_core
from skill_router.index import language, nearest, terms, texts

SMALL, CASES = 500, 250  # cases a suite


def real(english: bool) -> tuple[list[dict], list[dict]]:
    """The distinct tools, and cases that expect them. A name that is taken gets a number."""
    tools, cases = {}, []
    suites = [data.folder() / "suites" / suite for suite in data.SUITES]
    for folder in suites + sorted(p.parent for p in data.folder().glob("*/*/tools.jsonl")):
        names = {}
        for tool in data.rows(folder / "tools.jsonl"):
            if english and language.foreign(tool["description"][:400] or tool["name"]):
                continue
            name, copies = tool["name"], 1
            while tools.setdefault(name, tool | {"name": name}) != tool | {"name": name}:
                name, copies = f"{tool['name']}_{copies + 1}", copies + 1
            names[tool["name"]] = name
        if folder in suites:
            suites.remove(folder)
            usable = [c for c in data.sample(folder.name) if set(c["expected"]) <= names.keys()]
            cases += [c | {"expected": [names[n] for n in c["expected"]]} for c in usable[:CASES]]
    return list(tools.values()), cases


def sample(tools: list[dict], size: int) -> list[dict]:
    return random.Random(0).sample(tools, size)


def recombined(tools: list[dict], size: int) -> list[dict]:
    """Each new tool starts as one tool and ends as another, with some parameters of both."""
    dice, made = random.Random(0), {tool["name"]: tool for tool in tools}
    while len(made) < size:
        pair = dice.sample(tools, 2)
        names = [texts.spaced(tool["name"]).split() for tool in pair]
        words = [re.findall(r"[!-~]+\s*|.", tool["description"])[:60] for tool in pair]
        fields = [list((t["parameters"].get("properties") or {}).items()) for t in pair]
        name, description, properties = (
            a[: (len(a) + 1) // 2] + b[len(b) // 2 :] for a, b in (names, words, fields)
        )
        if "$ref" not in json.dumps(properties):
            parameters = {"type": "object", "properties": dict(properties)}
            tool = {"description": "".join(description), "parameters": parameters}
            made.setdefault(name := "_".join(name)[:64], {"name": name} | tool)
    return list(made.values())


def measure(index: Path, cases: list[dict], pipe) -> None:
    """Runs in a process of its own, and routes the cases that it is sent."""
    began = time.perf_counter()
    router = Router.from_path(index)
    router.route("hello")
    pipe.send(time.perf_counter() - began)
    router.index.warm()
    while rows := pipe.recv():
        answers = []
        for row in rows:
            began = time.perf_counter()
            names = router.route(cases[row]["messages"]).names
            answers.append((time.perf_counter() - began, names))
        pipe.send(answers)
    pipe.send(int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]))


def exact(index: Path, cases: list[dict]) -> list[list[str]]:
    """The same ranker over a flat index and whole postings."""
    router, flat = Router.from_path(index), nearest.Nearest
    nearest.faiss.cvar.distance_compute_blas_threshold = 2  # one pass for all of a turn's texts
    with (
        patch("skill_router.index.vectors.Nearest", lambda at, count, _: flat(at, count, {})),
        patch.object(terms, "POSTINGS", len(router.skills)),
    ):
        router.index.warm()
        return list(on_every_core(lambda case: router.route(case["messages"]).names, cases))


def recall(cases: list[dict], offered: list[list[str]]) -> float:
    pairs = zip(cases, offered, strict=True)
    return statistics.mean(len({*c["expected"]} & {*o}) / len(c["expected"]) for c, o in pairs)


def main(root: Path, size: int, options: list[str]) -> None:
    tools, cases = real("--english-only" in options)
    tools, large, small = recombined(tools, size), root / "large", root / "small"
    build(write(root / "small.jsonl", sample(tools, SMALL)), small, *options)
    build(write(root / "large.jsonl", tools), large, *options)
    compare(small, large, size, cases)


def compare(small: Path, large: Path, size: int, cases: list[dict]) -> None:
    spawn, pipes, starts = multiprocessing.get_context("spawn"), [], []
    for index in small, large:
        ours, theirs = spawn.Pipe()
        spawn.Process(target=measure, args=(index, cases, theirs)).start()
        pipes.append(ours)
        starts.append(ours.recv())
    answers = [[], []]
    for start in range(0, len(cases), 25):  # in turns, so that both meet the same machine
        for pipe, found in zip(pipes, answers, strict=True):
            pipe.send(range(len(cases))[start : start + 25])
            found += pipe.recv()
    memory = [pipe.send(None) or pipe.recv() for pipe in pipes]
    cuts = [statistics.quantiles([1000 * s for s, _ in found], n=100) for found in answers]
    medians = [f"{cut[49]:.1f} ms" for cut in cuts]
    fast, full = recall(cases, [n for _, n in answers[1]]), recall(cases, exact(large, cases))
    rows = (
        ["Median `route`", medians[0], f"{medians[1]} ({cuts[1][49] / cuts[0][49]:.1f}×)"],
        ["p99", *(f"{cut[98]:.0f} ms" for cut in cuts)],
        ["Opening, and the first answer", *(f"{seconds:.1f} s" for seconds in starts)],
        ["Peak memory", *(f"{most / 1024:,.0f} MB" for most in memory)],
        ["Recall@5", "", f"{fast:.3f}"],
        ["Recall@5 of exact search", "", f"{full:.3f}"],
    )
    print(table([f"{len(cases):,} conversations", f"{SMALL} skills", f"{size:,} skills"], rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--skills", type=int, default=100_000)
    arguments, options = parser.parse_known_args()  # the rest go to `build`
    with tempfile.TemporaryDirectory() as root:
        main(Path(root), arguments.skills, options)
