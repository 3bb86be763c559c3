"""A catalog of one size and language, with the files and conversations that go with it."""

import os
import random
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmarks import data, scale
from benchmarks.deploy import write
from skill_router import encoders
from skill_router.state import CallLog

LANGUAGES = {"English": False, "Chinese": True}
CASES, LOGGED = 200, 2000
CALLED = "echo"


@dataclass(frozen=True)
class Workload:
    home: Path
    tools: list[dict]
    queries: list[str]

    @property
    def catalog(self) -> Path:
        return self.home / "skills"

    @property
    def index(self) -> Path:
        return self.home / "index"

    def answer(self, at: int) -> str:
        """A paragraph, as a model writes one."""
        return " ".join(random.Random(at).sample(self.queries, 5))

    def edit(self) -> None:
        """Change one skill."""
        with (self.catalog / CALLED / "SKILL.md").open("a") as file:
            file.write("Again.\n")


def make(home: Path, size: int, language: str) -> Workload:
    """The vector cache, in this process and its children, starts empty."""
    known, asked = _real(LANGUAGES[language])
    tools = scale.sample(scale.recombined(known, size), size - 1)
    load, dice = Workload(home, tools, asked), random.Random(0)
    (load.catalog / CALLED).mkdir(parents=True)
    write(load.catalog / "tools.jsonl", tools)
    about = "原样返回参数。" if LANGUAGES[language] else "Return the arguments."
    (load.catalog / CALLED / "SKILL.md").write_text(f"{about}\n\n", "utf-8")
    (load.catalog / CALLED / "run.py").write_text("def run(params, context):\n    return 1\n")
    # Only time is measured, so the labels are drawn at random.
    names = [tool["name"] for tool in tools]
    cases = ({"query": query, "expected": [dice.choice(names)]} for query in asked)
    write(home / "cases.jsonl", cases)
    log = CallLog(home / "calls.jsonl")
    for at, query in enumerate(dice.choices(asked, k=LOGGED)):
        offered = dice.sample(names, 5)
        log.write("route", query=query, offered=offered, conversation=str(at))
        log.write("call", skill=offered[0], status="success", conversation=str(at))
    (compiled,) = {encoder.folder().parent.resolve() for encoder in encoders.choose(None)}
    (home / "encoders").symlink_to(compiled)
    os.environ["SKILL_ROUTER_CACHE"] = str(home)
    return load


@cache
def _real(chinese: bool) -> tuple[list[dict], list[str]]:
    """Every public tool in the language, and requests that people or models wrote in it."""

    def fits(text: str) -> bool:
        return any("\u4e00" <= c <= "\u9fff" for c in text) if chinese else text.isascii()

    tools = [tool for tool in scale.real(not chinese)[0] if fits(tool["description"])]
    cases = (case for suite in data.present() for case in data.cases(suite))
    asked = sorted({case["messages"][0]["content"] for case in cases})
    return tools, random.Random(0).sample([*filter(fits, asked)], CASES)
