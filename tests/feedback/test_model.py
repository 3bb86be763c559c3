import json
from pathlib import Path

import httpx2
import pytest
from openai import OpenAI

from benchmarks.fake import Failure, FakeProvider, call
from skill_router import Router, skill
from skill_router.feedback import cases, model, trial
from tests.feedback.shop import TOOLS, lines

WRITTEN = []


@skill()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@skill(requires_permission=True)
def refund(order: str) -> str:
    """Refund an order."""
    WRITTEN.append(order)
    return "refunded"


@skill()
def cancel(order: str, context) -> str:
    """Cancel an order."""
    return context.call("log", {}).data


@skill(side_effect=True)
def log() -> str:
    """Write to the journal."""
    WRITTEN.append("log")
    return "logged"


@skill(depends_on=["log"])
def close(order: str) -> str:
    """Close an order."""
    return "closed"


@pytest.fixture
def serve(monkeypatch):
    """Starts a model that answers each first message from a script of its own."""
    with FakeProvider(model=lambda request: answer(request)) as fake:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{fake.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "test")
        scripts = {}

        def answer(request):
            said = request.body["messages"]
            script = next(s for key, s in scripts.items() if key in said[0]["content"])
            return script[sum(message["role"] == "assistant" for message in said)]

        WRITTEN.clear()
        yield scripts.update
        assert not fake.refused


def tried(rows, **options):
    router = Router([add, refund, cancel, log, close], encoder="bm25")
    labelled = cases.parse(rows, router.skills)
    return trial.run([(router, labelled)], "gpt-4.1", 5, router.skills.values(), **options)


def test_each_stage_of_a_call_is_measured(serve):
    sum_of = {"expected": "add", "arguments": {"a": 2, "b": 3}, "answer": "is 5"}
    scripts = {
        "right": [call("add", a=2, b=3), "It IS  5."],
        "wrong": [call("add", a=2, b=4), "It is 6."],
        "broken": [call("add", a="two", b=3), "Sorry."],
        "lazy": ["It is 5."],
    }
    serve(scripts | {"hello": [call("add", a=1, b=1), "Hi."], "refused": [Failure(400)]})
    rows = [{"id": key, "query": key, **sum_of} for key in [*scripts, "refused"]]
    record = tried([*rows, {"id": "hello", "query": "hello", "expected": []}])
    names = "missed", "false", "arguments", "whole_calls", "execution", "answer", "errors"
    assert [record[name] for name in names] == [1 / 4, 1 / 5, 4 / 6, 1 / 4, 3 / 4, 2 / 4, 1]
    problems = {failure["id"]: failure["problems"] for failure in record["failures"]}
    assert problems["wrong"] == ["add(b) was 4, not 3.", "The answer lacks “is 5”."]
    assert problems.keys() == {"wrong", "broken", "lazy", "refused", "hello"}


@pytest.mark.parametrize(("name", "wrote"), [("refund", "7"), ("cancel", "log"), ("close", "log")])
def test_a_skill_that_writes_runs_only_when_allowed(serve, name, wrote):
    serve({"order": [call(name, order="7"), "Done."]})
    rows = [{"query": "order 7", "expected": name, "arguments": {"order": "7"}}]
    assert tried(rows)["whole_calls"] == 1 and not WRITTEN
    assert tried(rows, allow_writes=True)["execution"] == 1 and [wrote] == WRITTEN


def test_tools_with_no_code_are_judged_by_their_calls(cli, serve):
    serve({"rain": [call("weather"), "No rain."]})
    lines("cases.jsonl", [{"query": "rain in Oslo", "expected": "weather", "answer": "rain"}])
    command = "eval tools.jsonl cases.jsonl --encoder bm25 --model gpt-4.1"
    record = cli(f"{command} --json").json["model"]
    assert record["whole_calls"] == record["not_run"] == 1
    assert record["execution"] is record["answer"] is None
    assert "Missed triggers" in cli(command).out


def test_a_model_drafts_cases_that_are_marked_as_its_own(cli, serve):
    def reply(name):
        return (
            f'<think>["no"]</think>```json\n{json.dumps([f"{name} now", f"{name} NOW", "b"])}\n```'
        )

    serve({t["description"]: [reply(t["name"])] for t in TOOLS[1:]} | {"Refund": ["I cannot."]})
    command = "eval tools.jsonl new.csv --draft 2 --model gpt-4.1 --encoder bm25"
    ended = cli(command)
    drafted = cases.read("new.csv")
    assert ended.code == 0 and "14 cases: model-labelled" in ended.out
    assert {case.labelled_by for case in drafted} == {"model:gpt-4.1"}
    assert [(c.query, c.roles) for c in drafted if c.expected == ("payroll",)] == [
        ("payroll NOW", ("hr",)),
        ("b", ("hr",)),
    ]
    assert "new.csv exists" in cli(command).err


@pytest.mark.parametrize("command", ["cases.jsonl", "new.csv --draft 1"])
@pytest.mark.parametrize("body", [{"html": "<p>Sign in"}, {"json": {"error": "No credit"}}])
def test_a_reply_that_is_no_completion_is_an_error(cli, monkeypatch, command, body):
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, **body))
    client = OpenAI(api_key="test", http_client=httpx2.Client(transport=transport))
    monkeypatch.setattr(model, "client", lambda: client)
    ended = cli(f"eval tools.jsonl {command} --model m --encoder bm25")
    assert ended.code == 2 and "no chat completion" in ended.err and "OPENAI_BASE_URL" in ended.err


def test_a_model_that_never_answers_is_an_error(cli, serve, monkeypatch):
    serve({"": [Failure(401)]})
    ended = cli("eval tools.jsonl new.csv --draft 2 --model gpt-4.1 --encoder bm25")
    assert ended.code == 2 and "OPENAI_API_KEY" in ended.err and not Path("new.csv").exists()
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.delenv("OPENAI_API_KEY")
    assert "--model needs" in cli("eval tools.jsonl cases.jsonl --model m --encoder bm25").err
