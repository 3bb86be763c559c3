import subprocess
import sys
import threading
import time
from dataclasses import replace
from subprocess import PIPE

import pytest

from skill_router.runtime import leases
from tests.runtime import racer
from tests.runtime.helpers import ANN, Spy, eventually, tool
from tests.shared import ROOT
from tests.state.servers import redis_server, store_address

FIRST = replace(ANN, call_id="1")


@pytest.fixture(params=["sqlite", "redis"])
def store(request, tmp_path):
    with store_address(request.param, tmp_path) as address:
        yield address


def started(*arguments):
    command = [sys.executable, "-m", "tests.runtime.racer", *map(str, arguments)]
    return subprocess.Popen(command, cwd=ROOT, stdin=PIPE, stdout=PIPE, text=True)


def test_four_processes_racing_over_a_thousand_writes_lose_and_repeat_none(store, tmp_path):
    racers = [started("race", store, tmp_path, n) for n in range(4)]
    assert [process.stdout.readline() for process in racers] == ["ready\n"] * 4
    for process in racers:
        process.stdin.close()
    seen = [sorted(process.stdout.read().splitlines()) for process in racers]
    assert [process.wait() for process in racers] == [0] * 4
    ledger = (tmp_path / "ledger").read_text().split()
    assert sorted(map(int, ledger)) == list(range(racer.WRITES))
    assert seen == [sorted(f"{n} success {at}" for at, n in enumerate(ledger))] * 4


def test_a_killed_holder_frees_its_lock_and_its_write_is_not_run_again(store, tmp_path):
    with started("hang", store, tmp_path, 1) as holder:
        try:
            eventually(lambda: (tmp_path / "ledger").exists() and (tmp_path / "ledger").read_text())
        finally:
            holder.kill()
    executor = racer.executor(store, tmp_path)
    assert racer.write(executor, 2).ok
    assert racer.write(executor, 1).meta["code"] == "outcome_unknown"
    assert (tmp_path / "ledger").read_text().split() == ["1", "2"]


def test_with_the_store_down_a_guarded_write_is_refused_and_a_read_runs(make, tmp_path):
    spy, rules = Spy(), [{"lock_key": "k"}, {"side_effect": True}, {"requires_permission": True}]
    tools = [tool(str(n), spy, **rule) for n, rule in enumerate(rules)]
    with redis_server(tmp_path) as (url, server):
        server.kill()
        server.wait()
        for down in (url, tmp_path):
            executor = make(*tools, tool("read", cache_ttl=60), store=down)
            assert [executor.call(n, {}, FIRST).meta["code"] for n in "012"] == ["store"] * 3
            assert executor.call("read", {}, FIRST).ok
    assert spy == []


def test_only_the_very_same_call_is_a_repeat(make):
    spy = Spy()
    tools = tool("a", spy, side_effect=True), tool("b", spy, side_effect=True)
    executor = make(*tools)
    assert [make(*tools).call("a", {"n": 1}, FIRST).data for _ in range(2)] == [1, 1]
    for change in (
        {"user": "bob"},
        {"conversation": "d"},
        {"call_id": "2"},
        *[{"call_id": None}] * 2,
    ):
        executor.call("a", {"n": 1}, replace(FIRST, **change))
    executor.call("a", {"n": 2}, FIRST)
    executor.call("b", {"n": 1}, FIRST)
    make(tool("a", spy, side_effect=True, catalog="another")).call("a", {"n": 1}, FIRST)
    assert len(spy) == 9
    edited = tool("a", spy, side_effect=True, description="After a deploy.")
    assert make(edited, tool("new")).call("a", {"n": 1}, FIRST).data == 1


def test_a_timed_out_write_keeps_its_lock_until_it_really_ends(make, monkeypatch):
    monkeypatch.setattr(leases, "SECONDS", 0.6)
    release, rules = threading.Event(), {"side_effect": True, "lock_key": "account:{id}"}
    rules |= {"parameters": {"id": {"type": "integer"}}, "timeout": 0.3}
    executor = make(tool("slow", lambda *_: release.wait(), **rules), tool("next", **rules))
    assert executor.call("slow", {"id": 7}, FIRST).meta["code"] == "outcome_unknown"
    time.sleep(0.7)
    assert executor.call("next", {"id": 7.0}).meta["code"] == "busy"
    assert executor.call("next", {"id": 8}).ok
    assert "still running" in executor.call("slow", {"id": 7}, FIRST).error
    release.set()
    eventually(lambda: executor.call("next", {"id": 7}).ok)
    assert executor.call("slow", {"id": 7}, FIRST).meta["replayed"]


def test_a_skill_may_call_another_under_the_lock_that_it_holds(make):
    outer = tool("outer", lambda _, context: context.call("inner"), lock_key="k")
    executor = make(outer, tool("inner", lock_key="k", timeout=2))
    assert executor.call("outer").ok and executor.call("inner").ok
