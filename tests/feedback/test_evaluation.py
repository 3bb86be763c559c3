from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skill_router import Router
from skill_router.feedback import cases, evaluation, examples, survey
from skill_router.feedback.evaluation import Estimate
from tests.feedback.shop import CASES, changed, lines, tool
from tests.shared import SHARED, needs_shared

EVAL = "eval tools.jsonl cases.jsonl --encoder bm25"


def test_scores_are_means_over_the_cases_that_expect_a_skill():
    labelled = cases.parse({"query": "q", "expected": e} for e in (["a", "b"], ["c"], ["d"], []))
    ranked = [["x", "a", "b"], ["c"], ["x"], ["x"]]
    assert [e.value for e in evaluation.score(labelled, ranked, 2)] == [0.5, 1 / 3, 0.5]
    assert evaluation.score(labelled, ranked).complete[::3] == (2 / 3, 3)


def test_the_interval_is_wilsons():
    assert Estimate.share(81, 263)[1:3] == pytest.approx((0.2553, 0.3662), abs=1e-4)


@given(st.lists(st.floats(0, 1), min_size=1))
def test_an_interval_holds_its_value(values):
    value, low, high, _ = Estimate.of(values)
    assert 0 <= low <= value <= high <= 1 and low < high


def test_every_point_of_the_curve_is_what_route_returns():
    pinned = tool("help", "Explain what this assistant can do.", always=True)
    login = tool("login", "Sign in.", provides=["user"])
    router = Router([*changed("orders.refund", requires=["user"]), pinned, login])
    labelled = cases.parse(CASES)
    for outcome in survey.run([(router, labelled)], "auto").outcomes:
        assert len(outcome.offers) > 5
        for k, offer in outcome.offers.items():
            assert offer.names == router.route(outcome.case.messages, k).names
    assert evaluation.offered(router, labelled, 2) == [
        router.route(case["query"], 2).names for case in CASES
    ]


def test_eval_reports_recall_tiers_and_misses(cli):
    record = cli(f"{EVAL} -k 1 --json").json
    assert (record["recall"], record["complete"], record["scored"]) == (0.625, 0.5, 4)
    assert record["best_k"] == 2
    assert {name: t["recall"] for name, t in record["tiers"].items()} == {
        "": None,
        "easy": 1,
        "hard": 0.25,
    }
    assert record["skills"][0]["name"] == "payroll" and record["skills"][0]["confused_with"]
    two, salary = record["misses"]
    assert "ranked 2" in two["reasons"][0] and "Raise K" in two["reasons"][0]
    assert "needs the role hr" in salary["reasons"][0] and salary["place"] == "cases.jsonl:4"
    assert 0 < record["tokens"] == record["catalog_tokens"] - record["tokens_saved"]
    assert record["latency_ms"]["p50"] > 0
    assert cli(f"{EVAL} --role hr --json").json["recall"] == 1
    assert "Recall@5" in cli(EVAL).out


def test_an_index_scores_as_its_catalog(cli):
    cli("build tools.jsonl --english-only")
    built, plain = (cli(f"eval {p} cases.jsonl -k 1 --json").json for p in ("index", "tools.jsonl"))
    assert built["curve"] == plain["curve"]


def test_a_threshold_fails_the_run(cli):
    assert cli(f"{EVAL} --min-recall 0.75").code == 0
    ended = cli(f"{EVAL} --min-recall 0.8 --save-baseline base.json")
    assert ended.code == 1 and "below --min-recall" in ended.err
    assert not Path("base.json").exists()
    assert cli(f"{EVAL} --min-recall nan").code != 0
    lines("cases.jsonl", CASES[-1:])
    assert cli(f"{EVAL} --min-recall 0.5").code == 2
    assert cli(f"{EVAL} --json --html page.html").json["recall"] is None


def test_a_baseline_names_the_cases_that_got_worse(cli):
    assert cli(f"{EVAL} -k 1 --save-baseline base.json").code == 0
    lines("cases.jsonl", [{"query": "play a song", "expected": "music"}, *CASES[::-1]])
    gate = f"{EVAL} -k 1 --baseline base.json"
    assert cli(gate).code == 0
    lines("tools.jsonl", changed("weather", description="Meteorology."))
    ended = cli(f"{gate} --json")
    assert ended.code == 1 and "fell from 0.625 to 0.375" in ended.err
    assert [(c["id"], c["lost"]) for c in ended.json["baseline"]["worse"]] == [
        ("rain", ["weather"])
    ]
    allowed = cli(f"{gate} --max-drop 0.25")
    assert allowed.code == 0 and "weather is no longer offered" in allowed.out


def test_a_forbidden_skill_that_appears_fails_the_gate(cli):
    lines("cases.jsonl", [{"query": "salary of Ann", "expected": [], "forbidden": "payroll"}])
    cli(f"{EVAL} --save-baseline base.json")
    lines("tools.jsonl", changed("payroll", roles=[]))
    ended = cli(f"{EVAL} --baseline base.json --json")
    assert ended.code == 1 and ended.json["forbidden"] == 1
    assert ended.json["misses"][0]["forbidden"] == ["payroll"]


def test_a_forbidden_skill_that_appears_is_not_published(cli):
    lines("cases.jsonl", [CASES[0], {"query": "salary", "expected": [], "forbidden": "payroll"}])
    build = "build tools.jsonl --cases cases.jsonl --encoder bm25 -k 1"
    assert cli(build).code == 0
    lines("tools.jsonl", changed("payroll", roles=[]))
    ended = cli(build)
    assert (
        ended.code == 1 and "now offers payroll" in ended.out and "a forbidden skill" in ended.out
    )
    assert cli(f"{build} --min-recall 1").code == 0


def test_a_baseline_that_cannot_judge_is_refused(cli):
    cli(f"{EVAL} --save-baseline base.json")
    assert "saved at -k 5" in cli(f"{EVAL} -k 3 --baseline base.json").err
    assert "not a baseline" in cli(f"{EVAL} --baseline tools.jsonl").err
    lines("cases.jsonl", [{"query": "play a song", "expected": "music"}])
    assert "none of these cases" in cli(f"{EVAL} --baseline base.json").err


def test_a_closed_pipe_loses_no_file(cli, monkeypatch):
    def closed(text):
        raise BrokenPipeError

    with monkeypatch.context() as patch, pytest.raises(BrokenPipeError):
        patch.setattr("sys.stdout.write", closed)
        cli(f"{EVAL} --save-baseline base.json --html page.html")
    assert Path("base.json").exists() and Path("page.html").exists()


def test_an_output_never_replaces_an_input(cli):
    before = Path("cases.jsonl").read_text()
    assert cli(f"{EVAL} --html ./cases.jsonl").code == 2
    assert cli(f"{EVAL} --save-baseline cases.jsonl").code == 2
    assert Path("cases.jsonl").read_text() == before


def test_examples_are_scored_out_of_the_index(cli):
    assert "No skill has `examples`" in cli("eval tools.jsonl").err
    tools = changed("music", examples=["put on some jazz", "Put on some jazz!", "play a song"])
    tools[5] = tools[5] | {"examples": ["salary of Ann", "play a song"]}
    lines("tools.jsonl", tools)
    router = Router(tools)
    own = examples.as_cases(router.skills)
    assert [case.expected for case in own] == [("music",), ("music", "payroll"), ("payroll",)]
    seen = []
    for judge, some in examples.left_out(router, own):
        assert examples.leaked(judge.skills, some) == 0
        assert examples.leaked(judge.skills, own) == len(own) - len(some)
        seen += some
    assert len(seen) == 3
    record = cli("eval tools.jsonl -k 8 --json").json
    assert (record["cases"], record["recall"], record["from_examples"]) == (3, 1, True)
    assert cli(f"{EVAL} --json").json["also_examples"] == 1


@needs_shared
def test_eval_gives_the_benchmarks_figure(cli):
    from benchmarks import data

    sample = data.sample("toole_multi")[:40]
    lines("cases.jsonl", sample)
    router = Router(data.skills("toole_multi"))
    shares = [
        len(set(router.route(c["messages"]).names) & set(c["expected"])) / len(c["expected"])
        for c in sample
    ]
    record = cli(f"eval {SHARED}/suites/toole_multi/tools.jsonl cases.jsonl --json").json
    assert record["recall"] == pytest.approx(sum(shares) / len(shares))
