"""What a conversation costs with `wrap` and without, priced by the fake provider.

python -m benchmarks.cost
"""

import argparse
import json
import logging
import random
import re
import sys
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from benchmarks import data
from benchmarks.fake import Agent, Call, FakeProvider, Request, call
from benchmarks.report import table
from skill_router import Match, Route, Router, Skill, wrap
from skill_router.catalog import alias_of
from skill_router.ranking.conversation import Turn

SUITES = ("bfcl_multiturn", "sgd_multiturn")
WIRES = {"anthropic": "Messages", "responses": "Responses", "chat": "Chat Completions"}
TURNS = 10
CHARACTERS_A_TOKEN = 4


class Step(NamedTuple):
    """A user's turn, the tools that it needs, and the model's closing words."""

    text: str
    needs: list[str]
    answer: str


class Padding(NamedTuple):
    system: int  # tokens
    result: int


def catalog() -> list[Skill]:
    """The dialogues' own tools, among those of real MCP servers."""
    return [*{s.name: s for suite in ("livemcp", *SUITES) for s in data.skills(suite)}.values()]


def dialogues(suite: str, spare: bool) -> list[list[Step]]:
    """The ranker was fitted on the spare dialogues, so those serve for choosing settings only."""
    fitted = {data.dialogue(case) for case in data.spare(suite)}
    cases = [case for case in data.cases(suite) if (data.dialogue(case) in fitted) == spare]
    cases.sort(key=lambda case: (len(case["messages"]), case["id"]))
    return [_steps(case) for case in {c["id"].rpartition("_t")[0]: c for c in cases}.values()]


def _steps(case: dict) -> list[Step]:
    steps: list[Step] = []
    for message in case["messages"]:
        if message["role"] == "user":
            steps.append(Step(message["content"], [], "Done."))
        elif message["role"] == "assistant":
            names = [made["function"]["name"] for made in message.get("tool_calls", ())]
            needs = list(dict.fromkeys(steps[-1].needs + names))
            steps[-1] = Step(steps[-1].text, needs, message["content"] or "Done.")
    return [*steps[:-1], steps[-1]._replace(needs=case["expected"])]


def conversations(count: int, seed: int, joined: bool, spare: bool = False) -> list[list[Step]]:
    """Whole dialogues of either suite in a row, cut at ten turns; or single ones."""
    rng, pools = random.Random(seed), [dialogues(suite, spare) for suite in SUITES]
    made = []
    for _ in range(count):
        steps = list(rng.choice(rng.choice(pools)))
        while joined and len(steps) < TURNS:
            steps += rng.choice(rng.choice(pools))
        made.append(steps[:TURNS])
    return made


def turns_before(steps: list[Step], at: int) -> list[Turn]:
    said = (
        turn
        for step in steps[:at]
        for turn in (
            Turn("user", step.text),
            *([Turn("assistant", "", tuple(step.needs))] if step.needs else ()),
            Turn("assistant", step.answer),
        )
    )
    return [*said, Turn("user", steps[at].text)]


def matching_k(router: Router, talks: list[list[Step]], rate: float) -> int:
    """The least K at which a fresh top K holds every needed tool on this share of turns."""
    depths = []
    for steps in talks:
        for at, step in enumerate(steps):
            if step.needs:
                names = router.route(turns_before(steps, at), k=128).names
                depths.append(max(names.index(n) + 1 if n in names else 128 for n in step.needs))
    return sorted(depths)[max(round(rate * len(depths)), 1) - 1]


class Model:
    """Calls the tools that a turn needs. For a missing one it searches, and knows what to ask."""

    def __init__(self) -> None:
        self.turns = self.present = 0

    def begin(self, step: Step) -> None:
        self.step, self._asked, self._called = step, 0, not step.needs

    def __call__(self, request: Request) -> str | list[Call]:
        if self._called:
            return self.step.answer
        missing = [name for name in self.step.needs if alias_of(name) not in request.visible]
        if not self._asked:
            self.turns += 1
            self.present += not missing
        self._asked += 1
        if missing:
            spaced = [re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", name).lower() for name in missing]
            queries = spaced if self._asked == 1 else missing
            return [call("search_skills", query=query) for query in queries]
        self._called = True
        return [Call(alias_of(name)) for name in self.step.needs]


class Remembering(Router):
    """Ranks each turn once, for all three formats."""

    def __init__(self, skills: list[Skill]) -> None:
        super().__init__(skills)
        self._route = cache(super().route)

    def route(self, messages, k=5, **_) -> Route:
        return self._route(tuple(messages), k)


class Oracle(Router):
    """Offers what the turn needs, and nothing else."""

    def __init__(self, skills: list[Skill], model: Model) -> None:
        super().__init__(skills, encoder="bm25")
        self._model = model

    def route(self, messages, k=5, **_) -> Route:
        return Route(tuple(Match(self.skills[name], 1.0) for name in self._model.step.needs))


@dataclass
class Outcome:
    bill: float  # a conversation's, in uncached input tokens
    tool_tokens: float  # a conversation's, over all of its requests
    present: float


def run(way: str, k, wire: str, router: Router, talks: list[list[Step]], pad: Padding) -> Outcome:
    """The first conversation only warms the cache."""
    model, bill, tool_tokens = Model(), 0.0, 0
    # The baselines would break two unverified rules, which are waived for them.
    lax = {} if way in ("wrap", "oracle") else {"max_tools": 10_000, "declared_history": False}
    everything = {"tools": [skill.tool(wire) for skill in router.skills.values()]}
    with FakeProvider(model, clock=lambda: 0, **lax) as fake:
        client = fake.anthropic() if wire == "anthropic" else fake.openai()
        if way == "oracle":
            client = wrap(client, Oracle([*router.skills.values()], model), k=9, append=True)
        elif way == "wrap":
            client = wrap(client, router, k=k, append=True)
        for number, steps in enumerate(talks):
            agent = _agent(client, wire, pad)
            for at, step in enumerate(steps):
                model.begin(step)
                if way == "all":
                    agent.options["extra_body"] = everything
                elif way == "swap":  # a tool that it misses is added for free
                    names = {*router.route(turns_before(steps, at), k).names, *step.needs}
                    tools = [router.skills[name].tool(wire) for name in sorted(names)]
                    agent.options["extra_body"] = {"tools": tools}
                agent.say(step.text if at else f"{step.text} ({number})")
            if number == 0:
                model.turns = model.present = 0
            else:
                bill += sum(request.usage.cost for request in fake.requests)
                segments = (s for request in fake.requests for s in request.prompt.segments)
                tool_tokens += sum(segment.tokens for segment in segments if segment.schema)
            fake.requests.clear()
    count = len(talks) - 1
    return Outcome(bill / count, tool_tokens / count, model.present / model.turns)


def _agent(client, wire: str, pad: Padding) -> Agent:
    """Caches as a careful user does: up to the end of the system prompt, and of the history."""
    system = _filler("Answer briefly, and use the tools. ", pad.system)
    result = json.dumps({"rows": _filler("0123456789", pad.result)})
    if wire == "anthropic":
        marker = {"cache_control": {"type": "ephemeral"}}
        options = {"system": [{"type": "text", "text": system, **marker}], **marker}
        return Agent(client, wire, options, result=result)
    part = {"type": "input_text" if wire == "responses" else "text", "text": system}
    part["prompt_cache_breakpoint"] = {"mode": "explicit"}
    options = {"model": "gpt-5.6"} | ({"reasoning_effort": "none"} if wire == "chat" else {})
    history = [{"role": "system", "content": [part]}]
    return Agent(client, wire, options, result=result, history=history)


def _filler(text: str, tokens: int) -> str:
    return (text * tokens)[: tokens * CHARACTERS_A_TOKEN]


def compare(router: Router, talks: list[list[Step]], pad: Padding) -> str:
    rows = defaultdict(list)
    for wire, title in WIRES.items():
        print(title, file=sys.stderr)
        ours = run("wrap", "auto", wire, router, talks, pad)
        k = matching_k(router, talks[1:], ours.present)
        ways = {"All tools": ("all", 0), "Swapped top K": ("swap", k)}
        ways |= {"Search alone": ("wrap", 0), "Oracle": ("oracle", 0)}
        others = {name: run(*way, wire, router, talks, pad) for name, way in ways.items()}
        rows["Every needed tool present, without a search"].append(f"{ours.present:.1%}")
        saved = 1 - ours.tool_tokens / others["All tools"].tool_tokens
        rows["Fall in tool tokens"].append(f"{saved:.1%}")
        rows["Bill with `wrap`"].append(f"{ours.bill:,.0f}")
        for name, other in others.items():
            note = f", K = {k}" if name == "Swapped top K" else ""
            rows[name].append(f"{other.bill:,.0f} ({ours.bill / other.bill:.2f}{note})")
    return _table("", rows)


def choices_of_k(router: Router, talks: list[list[Step]], pad: Padding) -> str:
    rows = {}
    for k in ("auto", 5, 10, 20):
        outcomes = (run("wrap", k, wire, router, talks, pad) for wire in WIRES)
        rows[f"`{k}`"] = [f"{o.bill:,.0f} ({o.present:.1%})" for o in outcomes]
    return _table("`k`", rows)


def _table(corner: str, rows: dict[str, list[str]]) -> str:
    return table([corner, *WIRES.values()], ([name, *cells] for name, cells in rows.items()))


class Fatal(logging.Handler):
    """Stops a benchmark that would otherwise measure the fallback for failed routing."""

    def emit(self, record: logging.LogRecord) -> None:
        raise SystemExit(self.format(record))


def main() -> None:
    logging.getLogger("skill_router").addHandler(Fatal(logging.ERROR))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--spare", action="store_true", help="use the dialogues kept for tuning")
    given = parser.parse_args()
    router = Remembering(catalog())
    size = sum(skill.tokens for skill in router.skills.values())
    print(f"{len(router.skills)} tools of {size:,} tokens, {given.conversations} conversations")
    long, short = (
        conversations(given.conversations + 1, given.seed, joined, given.spare)
        for joined in (True, False)
    )
    padded = Padding(system=2000, result=500)
    print("\nTen turns, padded\n", compare(router, long, padded), sep="\n", flush=True)
    print("One dialogue, unpadded\n", compare(router, short, Padding(9, 1)), sep="\n", flush=True)
    print("Ten turns, by k\n", choices_of_k(router, long, padded), sep="\n")


if __name__ == "__main__":
    main()
