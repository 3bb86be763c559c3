"""How long a call takes with `wrap` and without, for 500 tools and a 20-turn history.

python -m benchmarks.overhead
"""

import argparse
import asyncio
import logging
import re
from collections import defaultdict
from dataclasses import replace
from statistics import median
from time import perf_counter

from benchmarks import cost
from benchmarks.fake import Agent, Call, FakeProvider
from benchmarks.report import table
from skill_router import wrap

TOOLS, TURNS = 500, 20


def measure(wire: str, skills: list, talks: list, runner: asyncio.Runner | None) -> list[str]:
    """From turn 21 on, each request is also sent by the plain client, and both are timed."""
    options = {"tools": [skill.tool(wire) for skill in skills]}
    times = defaultdict(list)
    with FakeProvider(max_tools=TOOLS) as fake:
        plain = (fake.anthropic if wire == "anthropic" else fake.openai)(asynchronous=bool(runner))
        wrapped = wrap(plain, append=True)
        for steps in talks:
            agent = Agent(wrapped, wire, options, result="0123456789" * 200, runner=runner)
            for at, step in enumerate(steps):
                agent.history.append({"role": "user", "content": step.text})
                calls = [Call(name, blind=True) for name in step.needs]
                replies = [calls, step.answer] if calls else [step.answer]
                for kind, reply in zip(("turn", "result"), replies, strict=False):
                    twin = replace(agent, client=plain, history=list(agent.history))
                    for one in [twin, agent] if at >= TURNS else [agent]:
                        fake.script(reply)
                        start = perf_counter()
                        _, made = one.step()
                        if at >= TURNS:
                            times[kind, one is agent].append(perf_counter() - start)
                    if made:
                        agent.answer([call_id for call_id, _ in made])
                fake.requests.clear()
    medians = {key: median(values) * 1000 for key, values in times.items()}
    return [
        f"{medians[kind, True]:.0f} / {medians[kind, False]:.0f} ms "
        f"({medians[kind, True] / medians[kind, False]:.2f})"
        for kind in ("turn", "result")
    ]


def main() -> None:
    logging.getLogger("skill_router").addHandler(cost.Fatal(logging.ERROR))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=2)
    count = parser.parse_args().conversations
    mixed = cost.catalog()  # a few tools are Chinese, so each turn is also read by a second encoder
    english = [skill for skill in mixed if not re.search(r"[\u3400-\u9fff]", skill.description)]
    rows = [
        (title + ", async" * asynchronous, wire, english, asynchronous)
        for wire, title in cost.WIRES.items()
        for asynchronous in (False, True)
    ]
    rows.append(("Chat Completions, English and Chinese tools", "chat", mixed, False))
    lines = []
    for seed, (title, wire, skills, asynchronous) in enumerate(rows):
        tens = cost.conversations(3 * count, seed, joined=True)
        talks = [[step for ten in tens[i::count] for step in ten] for i in range(count)]
        # Each row has its own wording, so that no turn has been encoded before.
        talks = [[s._replace(text=f"{s.text} ({seed})") for s in steps] for steps in talks]
        with asyncio.Runner() as runner:
            cells = measure(wire, skills[-TOOLS:], talks, runner if asynchronous else None)
        lines.append([title, *cells])
    print(table(["Wrapped / unwrapped", "A new user turn", "A tool result"], lines))


if __name__ == "__main__":
    main()
