"""Seeded conversations, with everything that a real loop and a real model do to them."""

import asyncio
import json
import random
import subprocess
import sys
from itertools import pairwise

import pytest

from benchmarks.fake import Call, Failure, FakeProvider, call
from skill_router.catalog import alias_of
from skill_router.state import MemoryStore
from tests.providers import shop
from tests.shared import ROOT

THINKING = {
    "chat": [{}],
    "responses": [
        {"reasoning": {"effort": "low"}},
        {"reasoning": {"summary": "auto"}},
        {"model": "gpt-5.2"},
    ],
    "anthropic": [
        {"thinking": {"type": "adaptive", "display": d}} for d in ("omitted", "summarized")
    ],
}
COMPACT = {"extra_body": {"context_management": {"edits": [{"type": "compact_20260112"}]}}}
HOLDERS = {"chat": [], "responses": ["id", "conversation"], "anthropic": ["id"]}


class Model:
    """Calls what the user asked for and then some, and searches for what it cannot see."""

    def __init__(self, rng, searches):
        self.rng, self.searches, self.todo, self.made = rng, searches, [], []

    def __call__(self, request):
        rng = self.rng
        if rng.random() < 0.08:
            return Failure(rng.choice([429, 500]))
        lead = ["Let me see. "] if rng.random() < 0.3 else []
        if request.prompt.choice == "none":
            self.todo = []
        ready = [name for name in self.todo if alias_of(name) in request.visible]
        missing = [name for name in self.todo if name not in ready and self.searches]
        self.todo = missing
        self.made += ready
        calls = [Call(alias_of(name), {"what": "it"}) for name in ready]
        calls += [call("search_skills", query=shop.TASKS[name]) for name in missing]
        rng.shuffle(calls)
        return lead + calls if calls else f"Done, {rng.randrange(3)}."


def converse(
    seed, wire, *, searches=True, hold=False, trims=False, compacts=False, restarts=None, **settings
):
    """`restarts` is "shared" or "lost": what becomes of the store."""
    rng, restarting = random.Random(seed), random.Random(seed)
    model = Model(random.Random(seed), searches)
    settings = {"store": MemoryStore(), "k": rng.choice([1, 3, "auto"]), **settings}
    held = rng.choice(HOLDERS[wire]) if hold else None
    with FakeProvider(model) as fake, asyncio.Runner() as loop:
        runner = loop if rng.random() < 0.3 else None
        settings |= {"own": rng.random() < 0.3, "options": rng.choice(THINKING[wire])}
        agent = shop.agent(fake, wire, held=held, runner=runner, **settings)
        agent.client = agent.client.with_options(max_retries=8)
        starts = []
        for _ in range(7):
            if trims and starts and rng.random() < 0.3:
                cut = rng.choice(starts)
                agent.history, starts = agent.history[cut:], [s - cut for s in starts if s >= cut]
            starts.append(len(agent.history))
            model.todo = rng.sample(list(shop.TASKS), rng.choice([0, 1, 1, 2, 3]))
            text = " and ".join(shop.TASKS[name] for name in model.todo[: rng.choice([1, 3])])
            agent.history.append({"role": "user", "content": text or "thanks!"})
            while True:
                if restarts and restarting.random() < 0.3:
                    settings["store"] = settings["store"] if restarts == "shared" else MemoryStore()
                    fresh = shop.agent(fake, wire, runner=runner, **settings)
                    agent.client = fresh.client.with_options(max_retries=8)
                agent.stream = rng.random() < 0.5
                _, calls = agent.step(**COMPACT if compacts and rng.random() < 0.3 else {})
                if not calls:
                    break
                agent.answer([call_id for call_id, _ in calls])
    assert sorted(map(alias_of, agent.called)) == sorted(map(alias_of, model.made))
    return fake


def answered(fake):
    return [request for request in fake.requests if request.reply]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("append", [True, False])
def test_nothing_is_refused_whatever_is_trimmed_or_lost(seed, wire, append):
    budget = [150, 20_000][seed % 2]
    fake = converse(seed, wire, append=append, trims=True, restarts="lost", budget=budget)
    assert fake.refused == []


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("wire", ["responses", "anthropic"])
@pytest.mark.parametrize("hold", [False, True])
def test_each_appending_request_extends_the_last(seed, wire, hold):
    fake = converse(seed, wire, hold=hold, restarts="shared")
    assert fake.refused == []
    assert all(later.extends(earlier) for earlier, later in pairwise(answered(fake)))
    assert not any("input_transformations" in request.reply for request in answered(fake))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("hold", "restarts"), [(False, "lost"), (False, None), (True, "shared")])
def test_what_a_search_finds_can_be_called_whenever_claude_compacts(seed, hold, restarts):
    fake = converse(seed, "anthropic", hold=hold, compacts=True, restarts=restarts)
    assert fake.refused == []
    assert all(request.prompt.choice != "none" for request in answered(fake))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("wire", ["responses", "anthropic"])
def test_the_server_may_hold_a_conversation_whose_tools_are_sticky(seed, wire):
    assert converse(seed, wire, hold=True, restarts="shared", append=False).refused == []


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("searches", "restarts"), [(False, "lost"), (True, "shared")])
def test_a_restart_changes_no_byte(seed, wire, searches, restarts):
    settings = {"searches": searches, "budget": [400, 20_000][seed % 2]}
    steady, restarted = (converse(seed, wire, restarts=r, **settings) for r in (None, restarts))
    assert [r.raw for r in restarted.requests] == [r.raw for r in steady.requests]


def test_replicas_may_share_a_file(wire, tmp_path):
    steady = converse(2, wire)
    shared = converse(2, wire, restarts="shared", store=tmp_path / "state.db")
    assert [r.raw for r in shared.requests] == [r.raw for r in steady.requests]


def bodies():
    runs = [converse(1, wire, router=shop.router()) for wire in shop.WIRES]
    return [request.raw.decode() for fake in runs for request in fake.requests]


def test_another_process_with_the_catalog_reversed_builds_the_same_requests():
    code = (
        f"import json, {__name__} as test; test.shop.OPEN.reverse(); "
        "print(json.dumps(test.bodies()))"
    )
    other = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, check=True)
    assert json.loads(other.stdout) == bodies()
