import gzip
from pathlib import Path

import pytest

from benchmarks.fake import Agent, FakeProvider, call
from skill_router import Executor, Router, run_agent, wrap
from skill_router.feedback import cases
from tests.feedback.shop import TOOLS, changed, event, lines, tool, turn


def report(cli, records, options=""):
    lines("log.jsonl", records)
    return cli(f"report log.jsonl --json {options}").json


def test_use_failures_and_latency_by_skill(cli):
    records = [r for ms in (10, 20, 30) for r in turn(f"q{ms}", "weather", "timer", ms=ms)]
    records += turn("bad", "weather", status="error", code="timeout", ms=40)
    records += turn("again", "weather", cached=True, ms=0)
    records += turn("replay", "weather", replayed=True, ms=0)
    records += turn("wait", "weather", status="pending", ms=0)
    record = report(cli, records)
    weather = record["skills"][0]
    assert (weather["calls"], weather["failure_rate"], weather["p50_ms"]) == (6, 1 / 5, 25)
    assert weather["errors"] == {"timeout": 1}
    assert record["together"] == [{"skills": ["timer", "weather"], "turns": 3}]
    assert "timeout (1)" in cli("report log.jsonl").out


@pytest.mark.parametrize(("failures", "verdict"), [(1, "no clear difference"), (15, "fails more")])
def test_a_canary_stands_beside_the_stable_version(cli, failures, verdict):
    records = [event("call", skill="timer", version="1", status="success")] * 20
    statuses = ["error"] * failures + ["success"] * (30 - failures)
    records += [event("call", skill="timer", version="2", status=status) for status in statuses]
    canary = tool("timer", "New.", version="2", status="canary", share=0.6)
    lines("tools.jsonl", [*changed("timer", version="1"), canary])
    (pair,) = report(cli, records, "--catalog tools.jsonl")["canaries"]
    assert (pair["stable"]["calls"], pair["canary"]["failures"]) == (20, failures)
    assert (
        pair["verdict"] == verdict and verdict in cli("report log.jsonl --catalog tools.jsonl").out
    )


def test_a_miss_is_tied_to_its_own_conversation(cli):
    one, other = turn("my cash back", "orders.refund", offered=["music"]), turn("rain?", "weather")
    resumed = event("route", conversation="my cash back", query="my cash back", offered=["x"])
    record = report(cli, [one[0], other[0], one[1], other[1], resumed, one[2]])
    assert record["turns"] == 2
    assert record["recovered"] == [{"query": "my cash back", "skill": "orders.refund", "turns": 1}]


@pytest.mark.parametrize(
    ("days", "advice"), [(29, None), (30, "deprecate"), (89, "deprecate"), (90, "retire")]
)
def test_idleness_is_judged_only_inside_the_log(cli, days, advice):
    records = turn("a", "timer") + turn("b", "weather", day=days)
    idle = {s["name"]: s["advice"] for s in report(cli, records, "--catalog tools.jsonl")["idle"]}
    assert (idle.get("timer"), idle.get("music"), idle.get("weather")) == (advice, advice, None)


def test_logs_joined_in_any_order_condemn_no_skill_in_use(cli):
    records = turn("b", "timer", day=100) + turn("a", "timer")
    assert report(cli, records)["idle"] == []


def test_a_compressed_log_is_refused(cli):
    lines("log.jsonl", turn("a", "timer"))
    Path("log.gz").write_bytes(gzip.compress(Path("log.jsonl").read_bytes(), mtime=0))
    ended = cli("report log.jsonl log.gz")
    assert ended.code == 2 and "log.gz" in ended.err


def test_new_and_retired_skills_are_not_idle(cli):
    lines("tools.jsonl", changed("timer", status="retired"))
    records = [
        event("route", query="a", offered=["timer", "weather"], catalog="old"),
        event("route", 95, query="b", offered=["music", "weather"], catalog="new"),
    ]
    idle = {s["name"] for s in report(cli, records, "--catalog tools.jsonl")["idle"]}
    assert "weather" in idle and not idle & {"timer", "music"}
    assert "timer" not in Router.from_path("tools.jsonl", encoder="bm25").route("timer", 20).names


def test_a_damaged_line_loses_nothing_else(cli):
    lines("log.jsonl", [*turn("a", "timer"), event("call", ms="soon"), *turn("b", "timer")])
    with Path("log.jsonl").open("ab") as log:
        log.write('{"v":1,"event":"route","query":"天'.encode()[:-1])
    assert cli("report log.jsonl --json").json["calls"] == 2


def test_logs_are_merged_by_time_and_may_be_empty(cli):
    asked, searched, called = turn("a", "timer", offered=[])
    lines("new.jsonl", [called | {"time": "2026-01-01T00:00:05Z"}])
    lines("old.jsonl", [asked, searched])
    lines("none.jsonl", [])
    assert cli("report new.jsonl none.jsonl old.jsonl old.jsonl --json").json["turns"] == 1
    assert cli("report new.jsonl old.jsonl --json").json["recovered"]
    assert cli("report none.jsonl --html page.html").code == 0
    assert cli("report gone.jsonl").code == cli("report cases.jsonl").code == 2


def test_a_sample_is_exported_as_cases_that_eval_reads(cli):
    records = turn("=salary of Ann", "payroll") + turn("fails", "music", status="error")
    records += turn("rain?", conversation="c") + turn("in Oslo", "weather", conversation="c")
    report(cli, records + turn("old", "gone"), "--catalog tools.jsonl --export sample.csv")
    drawn = sorted((c.query, len(c.messages), c.roles) for c in cases.read("sample.csv"))
    assert drawn == [("=salary of Ann", 14, ("hr",)), ("in Oslo", 2, ())]
    assert cli("eval tools.jsonl sample.csv -k 1 --json").json["recall"] == 1
    assert "exists" in cli("report log.jsonl --export sample.csv").err


def test_a_wrapped_clients_log_is_reported_and_learned_from(cli):
    with FakeProvider() as fake:
        client = wrap(fake.openai(), Router(TOOLS, encoder="bm25"), k=1, log="log.jsonl")
        fake.script(call("search_skills", query="forecast"), call("weather"), "Bring one.")
        Agent(client, "chat").say("should I carry an umbrella to the meeting")
    record = cli("report log.jsonl --json").json
    assert record["turns"] == 1 and record["recovered"][0]["skill"] == "weather"
    added = cli("learn tools.jsonl log.jsonl --json").json["added"]
    assert added == {"weather": ["should I carry an umbrella to the meeting"]}


def test_an_agents_log_counts_each_call_once(cli):
    def forecast(city: str) -> str:
        """Forecast the rain in a city."""
        return {"Oslo": "Wet."}[city]

    executor = Executor(Router([forecast], encoder="bm25"), store="memory", log="log.jsonl")
    with FakeProvider() as fake:
        for city in ("Oslo", "Atlantis"):
            fake.script(call("forecast", city=city), "Done.")
            run_agent(fake.openai(), executor, f"rain in {city}?", model="gpt-4.1")
    record = cli("report log.jsonl --json --export sample.jsonl").json
    assert (record["turns"], record["calls"], record["failures"]) == (2, 2, 1)
    assert [case.query for case in cases.read("sample.jsonl")] == ["rain in Oslo?"]


def test_records_of_one_call_count_once_with_its_last_outcome(cli):
    call = {"skill": "music", "call_id": "a"}
    records = [
        event("route", query="play some old jazz", offered=["music"]),
        event("call", **call),
        event("call", conversation=None, version="1", status="pending", **call),
        event("route", query="yes, go ahead and play", offered=["music"]),
        event("call", conversation=None, version="1", status="error", **call),
    ]
    (row,) = report(cli, records)["skills"]
    assert (row["calls"], row["failures"]) == (1, 1)
    assert cli("learn tools.jsonl log.jsonl --json").json["added"] == {}
    lines("log.jsonl", [*records[:-1], records[-1] | {"status": "success"}])
    assert cli("learn tools.jsonl log.jsonl --json").json["added"] == {
        "music": ["play some old jazz"]
    }


def test_a_warning_is_printed_once_however_many_commands_ran(cli):
    Path("log").write_text('{"v":1,"ti\n')
    for _ in range(3):
        told = cli("report log").err
        assert told.count("torn records") == 1 and "Logging error" not in told
