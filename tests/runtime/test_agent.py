import asyncio
import json
import re
import subprocess
import sys
import threading

import anthropic
import httpx2
import pytest
from typer.testing import CliRunner

from benchmarks.fake import Call, Failure, FakeProvider, call
from skill_router import Context, Executor, Router, run_agent
from skill_router.catalog import alias_of
from skill_router.cli import app
from skill_router.state.calllog import read
from tests.runtime.helpers import ANN, Spy, tool
from tests.shared import ROOT

SKILLS = ROOT / "skills"
MODELS = {"chat": "gpt-4.1", "responses": "gpt-5.6", "anthropic": "claude-sonnet-5"}
LOGIN, LOOKUP, REFUND = map(alias_of, ("account.login", "orders.lookup", "orders.refund"))
every_api = pytest.mark.parametrize("api", MODELS)


@pytest.fixture
def fake():
    with FakeProvider() as fake:
        yield fake
    assert not fake.refused


@pytest.fixture
def ask(fake):
    def ask(executor, messages, api="chat", asynchronous=False, **options):
        client = (fake.anthropic if api == "anthropic" else fake.openai)(asynchronous=asynchronous)
        run = run_agent(
            client, executor, messages, model=MODELS[api], **{"context": ANN, **options}
        )
        return asyncio.run(run) if asynchronous else run

    return ask


def fails(params, context):
    raise ConnectionError("error 503")


@every_api
def test_a_conversation_over_the_example_catalog(fake, ask, api, tmp_path):
    fake.script(
        call(LOGIN, username="ann", password="demo"),
        call(LOOKUP, order_id="#5521"),
        call(LOOKUP, order_id="5521"),
        "Your desk lamp was delivered.",
        call(REFUND, order_id="5521", amount=10),
        "I have refunded 10.",
    )
    executor = Executor(Router.from_path(SKILLS), log=tmp_path / "log")
    run = ask(executor, "Log me in as ann, my password is demo. Where is order 5521?", api)
    assert [result.status for result in run.results] == ["success", "error", "success"]
    run = ask(executor, [*run.messages, {"role": "user", "content": "Refund 10 of it."}], api)
    ledger = tmp_path / "samples/refunds-5521.json"
    assert (run.status, ledger.exists()) == ("pending", False)

    confirm = """if True:
        import dataclasses, json, sys
        from skill_router import Context, Executor, Router
        executor = Executor(Router.from_path(sys.argv[1], encoder="bm25"), store=sys.argv[2])
        (waiting,) = executor.pending(context := Context("ann", conversation="c"))
        print(json.dumps(dataclasses.asdict(executor.confirm(waiting.token, context))))
    """
    printed = subprocess.check_output([sys.executable, "-c", confirm, SKILLS, tmp_path / "s.db"])
    result, restarted = type(run.results[0])(**json.loads(printed)), Executor(executor.router)
    token, history = run.pending[0].token, json.loads(json.dumps(run.messages))
    run = ask(restarted, history, api, results=[result])
    assert (run.status, run.text, run.corrections) == ("done", "I have refunded 10.", [])
    assert "refunded" in str(fake.requests[-1].results)
    retried = Context("ann", conversation="c", call_id=result.meta["call_id"])
    assert restarted.call(REFUND, {"order_id": "5521", "amount": 10}, retried).meta["replayed"]
    assert not restarted.confirm(token, ANN).ok and json.loads(ledger.read_text()) == [10]
    assert token not in str([request.body for request in fake.requests])
    assert {record["event"] for record in read(tmp_path / "log")} == {"route", "call"}
    assert "demo" not in (tmp_path / "log").read_text()


@every_api
@pytest.mark.parametrize("asynchronous", [False, True])
def test_reads_run_together_and_after_the_login_before_them(fake, ask, make, api, asynchronous):
    meeting = threading.Barrier(2, timeout=10)
    executor = make(
        tool("login", provides="s"), tool("get", lambda *_: meeting.wait(), requires="s")
    )
    fake.script([call("login"), call("get"), call("get")], "Done.")
    run = ask(executor, messages := [{"role": "user", "content": "login, get"}], api, asynchronous)
    assert [result.ok for result in run.results] == [True] * 3
    assert (run.status, run.text, run.rounds, len(messages)) == ("done", "Done.", 2, 1)
    assert run.usage.get("output_tokens") or run.usage["completion_tokens"]


@every_api
def test_answer_serves_a_loop_of_ones_own(fake, make, api):
    executor = make(tool("a.b", spy := Spy(), side_effect=True))
    fake.script([call(alias_of("a.b")), Call("absent", {}, blind=True)])
    request = {"model": MODELS[api], "tools": executor.router.route("a.b").tools(api)}
    messages = [{"role": "user", "content": "Go."}]
    if api == "chat":
        create, key = fake.openai().chat.completions.create, "messages"
    elif api == "responses":
        create, key = fake.openai().responses.create, "input"
    else:
        create, key, request["max_tokens"] = fake.anthropic().messages.create, "messages", 99
    reply = create(**request, **{key: messages})
    part = {"chat": lambda: reply.choices[0].message, "responses": lambda: reply.output}
    part = part.get(api, lambda: reply.content)()
    answers = executor.answer(reply, ANN)
    assert answers == asyncio.run(executor.aanswer(part, ANN)) and len(spy) == 1
    assert str(answers).count('"status"') == 2
    assert ("'is_error': True" in str(answers)) == (api == "anthropic")
    assert executor.answer(create(**request, **{key: messages})) == []


def test_failures_are_marked_then_discouraged_and_the_rounds_run_out(fake, ask, make):
    fake.script(*[call("get")] * 3)
    run = ask(make(tool("get", fails)), "get", max_rounds=3)
    told = [message["content"] for message in run.messages if message["role"] == "tool"]
    assert (run.status, run.rounds) == ("round_limit", 3)
    assert all("no data" in text for text in told)
    assert ["Change course" in text for text in told] == [False, True, True]


def test_a_job_that_ends_turns_later_is_told_of_at_the_end(fake, ask, make):
    executor = make(tool("job", lambda _, context: context.answer or context.pause("Running.")))
    fake.script(call("job"), "Hello.", "It is over.")
    first = ask(executor, "start the job")
    second = ask(executor, [*first.messages, {"role": "user", "content": "hello"}])
    ended = executor.resume(first.pending[0].token, "all clear", ANN)
    third = ask(executor, second.messages, results=[ended])
    assert third.messages[:-2] == second.messages and "all clear" in third.messages[-2]["content"]


CATALOG = [
    tool("get_weather", description="The weather forecast for a city.", live_data=True),
    tool("get_stock", fails, description="The price of a share."),
    tool("refund_order", fails, description="Refund an order. 为订单退款。", side_effect=True),
    tool("send_mail", description="Send an email.", side_effect=True),
]


@pytest.mark.parametrize(
    ("request_", "called", "answer", "check"),
    [
        ("hello", None, "I called `send_mail`, and it worked.", "claimed_call"),
        ("hello", None, "我已调用send_mail。", "claimed_call"),
        ("hello", None, '<tool_call>{"name": "send_mail"}</tool_call>', "claimed_call"),
        ("send an email", None, "I've sent it.", "claimed_call"),
        ("refund order 12", "refund_order", "Order 12 has been refunded.", "claimed_call"),
        ("为订单退款", "refund_order", "已为您退款。", "claimed_call"),
        ("share price?", "get_stock", "It trades at $1,204.50.", "unfounded_figures"),
        ("weather forecast for Oslo", None, "It is sunny.", "skipped_live_data"),
        ("hello", None, "I can call send_mail for you.", None),
        ("send an email", "send_mail", "I called send_mail, and it has been sent.", None),
        ("refund order 12", "refund_order", "Nothing has been refunded for order 12.", None),
        ("share price of 3M?", "get_stock", "3M failed with 503.\n1. Wait\n2. Retry", None),
        ("weather forecast", None, "For which city?", None),
        ("weather forecast for Oslo", "get_weather", "It is 4 degrees.", None),
        ("thanks", None, "You are welcome.", None),
    ],
)
def test_an_answer_that_the_calls_do_not_bear_out_is_sent_back(
    fake, ask, make, request_, called, answer, check
):
    fake.script(*[call(called)] * bool(called), *[answer] * 3)
    run = ask(make(*CATALOG), request_, k=4)
    assert (run.corrections, run.doubts) == (([check] * 2, [check]) if check else ([], []))


def command(*words, typed=""):
    return CliRunner().invoke(app, [words[0], str(SKILLS), *words[1:]], input=typed)


def test_call_prints_the_result_and_exits_by_it():
    refund = "call", "orders.refund", '{"order_id": "5521"}'
    assert json.loads(command("call", "zh.zodiac", '{"year": 1990}').stdout)["data"]["生肖"] == "马"
    assert [command("call", *bad).exit_code for bad in (["typo"], ["zh.zodiac", "{"])] == [2, 2]
    assert "account_login" in command(*refund).stderr
    command("call", "account.login", "-", typed='\ufeff{"username": "a", "password": "demo"}')
    assert [command(*refund, *more).exit_code for more in ([], ["--yes"])] == [1, 0]


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        (["sales.querry"], "Did you mean sales.query"),
        (["sales.query"], "needs --role sales"),
        (["audit.record"], "needs --host"),
        (["time.timer", '{"seconds": 600}'], "in a terminal"),
    ],
)
def test_call_tells_a_person_what_to_do(words, remedy):
    assert remedy in command("call", *words).stderr


def test_chat_asks_before_a_write(fake, tmp_path):
    refund = call(REFUND, order_id="5521")
    fake.script([call(LOGIN, username="a", password="demo"), refund], "Left.", refund, "Refunded.")
    options = "--model", "gpt-4.1", "--base-url", f"{fake.url}/v1"
    result = command(
        "chat", *options, typed="log in, refund order 5521\n\nrefund it after all\ny\n"
    )
    assert (result.exit_code, result.stdout) == (0, "Left.\nRefunded.\n")
    assert result.stderr.count('Run orders.refund {"order_id": "5521"}? [y/N]') == 2
    assert re.findall(r"\[orders.refund: (\w+)", result.stderr) == ["error", "success"]
    assert json.loads((tmp_path / "samples/refunds-5521.json").read_text()) == [42.5]


def test_chat_names_a_request_that_failed(fake):
    fake.script(Failure(401))
    result = command("chat", "--model", "gpt-4.1", "--base-url", f"{fake.url}/v1", typed="hi\n")
    assert f"The request to {fake.url}/v1/ failed" in str(result.exception)


EXAMPLES = {
    "account.login": ({"username": "a", "password": "demo"}, "true"),
    "audit.record": ({"skills": ["a"]}, "1"),
    "convert.base64": ({"text": "aGk=", "decode": True}, "hi"),
    "convert.temperature": ({"degrees": 100, "to": "fahrenheit"}, "212"),
    "convert.units": ({"value": 1, "from": "mi", "to": "km"}, "1.609344"),
    "math.loan_payment": ({"principal": 100_000, "annual_rate": 6, "years": 30}, "599.55"),
    "math.primes": ({"limit": 10_000}, "of 1,229 items"),
    "math.statistics": ({"numbers": [3, 8, 10]}, '"mean":7'),
    "notes.add": ({"text": "buy Tea"}, "saved"),
    "notes.search": ({"word": "tea"}, "buy Tea"),
    "orders.lookup": ({"order_id": "5522"}, "keyboard"),
    "orders.refund": ({"order_id": "5522"}, "pending"),
    "orders.return_label": ({"order_id": "5522"}, "Why are you"),
    "sales.compare": ({"first": "east", "second": "west"}, "540000"),
    "sales.forecast": ({"region": "east"}, "160000"),
    "sales.query": ({"region": "east", "quarter": 1}, "120000"),
    "system.disk_space": ({}, "free_gb"),
    "text.checksum": ({"text": ""}, "e3b0c442"),
    "text.diff": ({"old": "a", "new": "b"}, "+b"),
    "text.regex_match": ({"pattern": "a+", "text": "baa"}, '["aa"]'),
    "text.word_count": ({"text": "a b"}, '"words":2'),
    "time.days_between": ({"start": "2028-02-01", "end": "2028-03-01"}, "29"),
    "time.now": ({}, "+00:00"),
    "time.timer": ({"seconds": 600}, "seconds are left"),
    "writing.commit_message": ({}, "references/examples.md"),
    "writing.refund_policy": ({}, "30 days"),
    "zh.income_tax": ({"annual_income": 300_000}, "31080"),
    "zh.split_bill": ({"total": 100, "people": 3}, "33.33"),
    "zh.weekly_report": ({}, "本周完成"),
    "zh.zodiac": ({"year": 2024}, "甲辰"),
}


def test_every_example_skill_runs():
    executor = Executor(Router.from_path(SKILLS, encoder="bm25"))
    assert EXAMPLES.keys() == executor.router.skills.keys()
    context = Context(roles=["sales", "admin"], host=True)
    for name, (arguments, wanted) in EXAMPLES.items():
        result = executor.call(name, arguments, context)
        assert result.status != "error" and wanted in result.text(), name


@pytest.mark.parametrize("page", ["skills.md", "execution.md"])
def test_the_docs_examples_run(page, fake, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{fake.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    blocks = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"))
    assert blocks
    exec("\n".join(blocks), {})


def test_a_server_that_counts_its_calls_from_zero_loses_no_write(make):
    executor = make(tool("add", spy := Spy(), side_effect=True))
    message = {"tool_calls": [{"id": "call_0", "function": {"name": "add", "arguments": "{}"}}]}
    for reply_id in ("first", "second", "second"):
        (answer,) = executor.answer({"id": reply_id, "choices": [{"message": message}]}, ANN)
    assert (len(spy), answer["tool_call_id"]) == (2, "call_0")


def saying(*replies):
    """A client that gets these replies, and then a status of 500."""
    responses = (httpx2.Response(200, json=reply) for reply in replies)
    served = httpx2.MockTransport(lambda _: next(responses, httpx2.Response(500)))
    return anthropic.Anthropic(
        api_key="fake", max_retries=0, http_client=httpx2.Client(transport=served)
    )


ADDS = {
    "role": "assistant",
    "content": [{"type": "tool_use", "id": "call_0", "name": "add", "input": {}}],
}


@pytest.mark.parametrize("reason", ["max_tokens", "model_context_window_exceeded", "refusal"])
def test_the_calls_of_a_reply_that_was_cut_off_do_not_run(make, reason):
    executor, reply = make(tool("add", spy := Spy())), ADDS | {"stop_reason": reason}
    assert run_agent(saying(reply), executor, "add", model="claude").status == "cut_off"
    assert "cut off" in str(executor.answer(reply)) and spy == []


def test_a_turn_without_its_history_loses_no_write_to_a_counted_id(make):
    executor = make(tool("add", spy := Spy(), side_effect=True))
    for reply_id in ("first", "second"):
        client = saying(ADDS | {"id": reply_id})
        run_agent(client, executor, "add", model="claude", context=ANN, max_rounds=1)
    assert len(spy) == 2


def test_a_request_that_fails_after_a_write_keeps_the_history(make):
    executor = make(tool("add", spy := Spy(), side_effect=True))
    with pytest.raises(anthropic.InternalServerError):
        run_agent(saying(), executor, "add", model="claude")
    run = run_agent(saying(ADDS), executor, "add", model="claude")
    assert (run.status, run.error.status_code, len(run.messages)) == ("failed", 500, 3)
    done = {"role": "assistant", "content": [{"type": "text", "text": "Added."}]}
    run = run_agent(saying(done), executor, run.messages, model="claude", context=run.context)
    assert (run.status, run.text, len(spy)) == ("done", "Added.", 1)
