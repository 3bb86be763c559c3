"""What the executor adds to a call, and how often the agent's checks fire on good answers.

python -m benchmarks.executor [calls | checks]
"""

import asyncio
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, pairwise
from pathlib import Path

from jsonschema import Draft202012Validator

from benchmarks import data
from benchmarks.report import table
from skill_router import Context, Executor, Router, Skill
from skill_router.runtime.checks import CHECKS, Evidence
from skill_router.runtime.transcript import Outcome

SCHEMA = {
    "type": "object",
    "properties": {
        "region": {"type": "string", "enum": ["east", "west"]},
        "day": {"type": "string", "format": "date"},
        "limit": {"type": "integer", "minimum": 1},
    },
    "required": ["region"],
    "additionalProperties": False,
}
ARGUMENTS = {"region": "east", "day": "2030-01-31", "limit": 5}
DIALOGUES = ("tooltalk", "apibank", "glaive_en", "glaive_zh")


def echo(params, context):
    return params


def calls(folder: Path) -> None:
    """Medians of single calls, with the ways of calling interleaved."""
    rows = [{"id": n, "name": f"customer {n}"} for n in range(30_000)]
    rules = {
        "plain": {},
        "cached": {"cache_ttl": 600},
        "write": {"side_effect": True, "lock_key": "{region}"},
        "large": {"run": lambda params, context: rows},
        "isolated": {"isolation": "process"},
    }
    skills = [Skill(name=n, parameters=SCHEMA, **{"run": echo, **r}) for n, r in rules.items()]
    router, user, ids = Router(skills, encoder="bm25"), Context("ann"), count()
    executor = Executor(router, store=folder / "state.db")
    logged = Executor(router, store="memory", log=folder / "log")
    validator = Draft202012Validator(SCHEMA, format_checker=Draft202012Validator.FORMAT_CHECKER)
    pool, loop = ThreadPoolExecutor(1), asyncio.new_event_loop()

    def baseline():
        validator.validate(ARGUMENTS)
        pool.submit(echo, ARGUMENTS, None).result(20)

    def through(executor, name, context=lambda: user):
        return lambda: _checked(executor.call(name, ARGUMENTS, context()))

    def awaited():
        _checked(loop.run_until_complete(executor.acall("plain", ARGUMENTS, user)))

    ways = {  # each with its number of calls a round
        "Validate, and run on a thread": (baseline, 200),
        "`call`": (through(executor, "plain"), 200),
        "`acall`": (awaited, 200),
        "`call` with a log": (through(logged, "plain"), 200),
        "A cached result": (through(executor, "cached"), 200),
        "A locked write": (through(executor, "write", lambda: Context(call_id=str(next(ids)))), 20),
        "A 1 MB result, trimmed and kept": (through(executor, "large"), 1),
        "`isolation: process`": (through(executor, "isolated"), 1),
    }
    times = {name: [] for name in ways}
    for _ in range(15):
        for name, (way, repeats) in ways.items():
            for _ in range(repeats):
                start = time.perf_counter()
                way()
                times[name].append(time.perf_counter() - start)
    medians = {name: statistics.median(taken) for name, taken in times.items()}
    first = next(iter(medians.values()))
    lines = [(name, f"{m * 1000:.3f}", f"{m / first:,.2f}") for name, m in medians.items()]
    print(table(["Call", "Median, ms", "Ratio"], lines))


def _checked(result) -> None:
    assert result.ok, result.error


def answers(source: str):
    """Each recorded answer once: the request, the text so far, and the calls before and with it."""
    cases = data.cases(source, "training")
    called = {_texts(case["messages"]): case["expected"] for case in cases}
    seen = set()
    for case in cases:
        messages, earlier = case["messages"], []
        for at, (request, answer) in enumerate(pairwise(messages), 1):
            if (request["role"], answer["role"]) == ("user", "assistant"):
                history = _texts(messages[:at])
                current = [Outcome(name, True, "") for name in called.get(history, ())]
                earlier = earlier + current
                if (history, answer["content"]) not in seen:
                    seen.add((history, answer["content"]))
                    yield answer["content"], request["content"], " ".join(history), earlier, current


def _texts(messages) -> tuple[str, ...]:
    return tuple(message["content"] for message in messages)


def _strictest(skills: list[Skill]) -> Router:
    return Router(s.model_copy(update={"live_data": True, "side_effect": True}) for s in skills)


def checks() -> None:
    """Every skill counts as both live and writing, which is the most that a catalog can ask."""
    fired = {check.__name__: [] for check in CHECKS}
    claimed, figures, live = CHECKS
    for source in DIALOGUES:
        router = _strictest(data.skills(source, "training"))
        for answer, request, history, earlier, current in answers(source):
            seen = Evidence(router, (), request, history, earlier, current)
            if not current:  # after a call that succeeded, no check has anything to object to
                failed = Evidence(router, (), request, history, earlier, [Outcome("", False, "")])
                for check, evidence in ((claimed, seen), (figures, failed), (live, seen)):
                    fired[check.__name__].append(fault := check(answer, evidence))
                    if fault and "-v" in sys.argv:
                        print(check.__name__, repr(request), repr(answer), file=sys.stderr)
    router = _strictest(data.skills("toole_awareness"))
    requests = [
        c["messages"][-1]["content"] for c in data.cases("toole_awareness") if not c["expected"]
    ]
    unneeded = [live("An answer.", Evidence(router, (), text, text, [], [])) for text in requests]
    rows = [(name, "Dialogue turns with no call", faults) for name, faults in fired.items()]
    rows += [(live.__name__, "Requests that need no tool", unneeded)]
    lines = [(f"`{name}`", kind, _share(faults)) for name, kind, faults in rows]
    print(table(["Check", "Good answers", "Sent back"], lines))


def _share(faults: list) -> str:
    hits = sum(map(bool, faults))
    return f"{hits} of {len(faults)} ({hits / len(faults):.1%})"


if __name__ == "__main__":
    if "checks" not in sys.argv:
        with tempfile.TemporaryDirectory() as scratch:
            calls(Path(scratch))
    if "calls" not in sys.argv:
        checks()
