import asyncio
import contextvars
import json
import os
import subprocess
import sys
import threading
import time
from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, SecretStr

from skill_router import Context, skill
from skill_router.runtime import launch, trimming
from skill_router.runtime.result import dumps
from skill_router.state.calllog import read
from tests.runtime.helpers import ANN, BOB, Spy, eventually, tool

SCHEMA = {
    "properties": {
        "region": {"enum": ["east", "west"]},
        "day": {"type": "string", "format": "date"},
        "at": {"type": "string", "format": "date-time"},
        "rows": {"type": "array", "items": {"properties": {"n": {"maximum": 5}}}},
    },
    "required": ["region"],
}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({}, 'region is required. Allowed: "east", "west"'),
        ('{"region": "up"}', 'region: "up" is not allowed. Allowed: "east", "west"'),
        ({"region": "east", "day": "2030-02-30"}, "day: \"2030-02-30\" is not a 'date'"),
        ({"region": "east", "at": "noon"}, "Write it like 2030-01-31T09:30:00Z"),
        ({"region": "east", "city": 1}, "city: no such parameter. Allowed: region, day"),
        ({"region": "east", "rows": [{"n": 6}]}, "rows[0].n: 6 is greater than the maximum of 5"),
        ({"region": "east", "rows": [{"m": 1}]}, "rows[0].m: no such parameter"),
        ({"region": "east", "rows": [{"n": float("nan")}]}, "not valid JSON"),
        ('{"region": ', "not valid JSON"),
        ("[" * 5000, "not valid JSON"),
        ("[]", "one JSON object"),
    ],
    ids=range(11),
)
def test_bad_arguments_are_explained_and_never_run(make, arguments, said):
    result = make(tool("q", spy := Spy(), parameters=SCHEMA)).call("q", arguments)
    assert (result.status, result.meta["code"], spy) == ("error", "arguments", [])
    assert said in result.error


class Node(BaseModel):
    label: str
    child: "Node | None" = None


def test_invented_keys_are_refused_behind_references_and_unions(make):
    def walk(node: Node):
        return node.child.label

    union = {"anyOf": [{"properties": {k: {}}, "required": [k]} for k in "ab"]}
    executor = make(walk, tool("either", parameters=union))
    assert executor.call("walk", {"node": {"label": "a", "child": {"label": "b"}}}).data == "b"
    assert not executor.call("walk", {"node": {"label": "a", "child": {"label": "b", "x": 1}}}).ok
    assert [executor.call("either", a).ok for a in ({"b": 1}, {}, {"a": 1, "x": 1})] == [1, 0, 0]


def test_a_relayed_tool_sets_its_own_limits(make, monkeypatch):
    monkeypatch.setattr(launch, "TIMEOUT", 0.01)
    slow = lambda params, context: time.sleep(0.3) or "x" * 20_000  # noqa: E731
    executor = make(tool("far", slow, parameters=SCHEMA, relayed=True), tool("near", slow))
    assert executor.call("far", {"region": "east", "extra": 1}).data == "x" * 20_000
    assert executor.call("near").meta["code"] == "timeout"


@pytest.mark.parametrize(
    ("value", "status", "data"),
    [
        *((empty, "empty", empty) for empty in (None, "", [], {})),
        (0, "success", 0),
        (False, "success", False),
        ({"d": date(2030, 1, 2), "n": np.arange(2)}, "success", {"d": "2030-01-02", "n": [0, 1]}),
        (iter([float("inf")]), "success", [None]),
    ],
)
def test_the_envelope(make, value, status, data):
    result = make(tool("a", lambda *_: value, version="3")).call("a", "")
    assert (result.status, result.data, result.error) == (status, data, None)
    assert result.meta.keys() >= {"ms", "size", "truncated"} and result.meta["version"] == "3"


@pytest.mark.parametrize("error", [ValueError("no"), SystemExit(3), KeyboardInterrupt()])
def test_nothing_that_a_skill_raises_escapes(make, error):
    def plain(*_):
        raise error

    async def awaited(*_):
        raise error

    executor = make(tool("plain", plain), tool("awaited", awaited))
    for name in ("plain", "awaited"):
        for result in (executor.call(name), asyncio.run(executor.acall(name))):
            assert result.error.startswith(type(error).__name__)
            assert "no data" in result.text()


@pytest.mark.parametrize(
    ("condition", "ok"),
    [
        ("code == 0 and len(rows) > 0", True),
        ("data.rows[0].id in [1, 2] or false", True),
        ("-1 < result['code'] < 1", True),
        ("not code == 0", False),
        ("missing == null", False),
        ("rows > 3", False),
    ],
)
def test_success_condition(make, condition, ok):
    made = tool("a", lambda *_: {"code": 0, "rows": [{"id": 1}]}, success_condition=condition)
    assert make(made).call("a").ok == ok


def test_a_hundred_hung_skills_do_not_stop_the_next_call(make):
    release = threading.Event()
    executor = make(tool("hang", lambda *_: release.wait(), timeout=0.001), tool("next"))
    assert {executor.call("hang").meta["code"] for _ in range(100)} == {"timeout"}
    assert executor.call("next").ok and asyncio.run(executor.acall("next")).ok
    release.set()


def test_async_code_that_blocks_does_not_stop_the_next_async_call(make):
    release = threading.Event()

    async def blocks(*_):
        release.wait()

    async def quick(*_):
        return 1

    executor = make(tool("blocks", blocks, timeout=0.2), tool("quick", quick, timeout=5))
    assert executor.call("blocks").meta["code"] == "timeout"
    assert executor.call("quick").ok
    release.set()


def test_a_hung_skill_does_not_keep_its_process_alive_and_routing_imports_no_runtime():
    code = """if True:
        import sys, time
        from skill_router import Router, skill
        router = Router([skill("a", timeout=0.01)(lambda: time.sleep(600))], encoder="bm25")
        router.route("a")
        assert "skill_router.runtime" not in sys.modules
        from skill_router import Executor
        assert Executor(router, store="memory").call("a").meta["code"] == "timeout"
    """
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)


def test_async_skills_share_the_callers_loop_and_are_cancelled_with_it(make):
    tag, seen = contextvars.ContextVar("tag"), []

    async def wait(*_):
        seen.append((asyncio.get_running_loop(), tag.get()))
        try:
            await asyncio.sleep(600)
        finally:
            seen.append("ended")

    async def main():
        tag.set("mine")
        task = asyncio.create_task(executor.acall("wait"))
        await asyncio.to_thread(eventually, lambda: seen)
        task.cancel()
        await asyncio.to_thread(eventually, lambda: "ended" in seen)
        assert seen == [(asyncio.get_running_loop(), "mine"), "ended"]

    executor = make(tool("wait", wait))
    asyncio.run(main())


def test_a_timeout_kills_an_isolated_skill(make, tmp_path):
    @skill(isolation="process", timeout=1)
    def spin(path: str):
        with open(path, "w") as file:  # noqa: PTH123
            file.write(str(os.getpid()))
        while True:
            pass

    def gone():
        try:
            os.kill(int((tmp_path / "pid").read_text()), 0)
        except ProcessLookupError:
            return True

    assert make(spin).call("spin", {"path": str(tmp_path / "pid")}).meta["code"] == "timeout"
    eventually(gone)


def test_an_isolated_skill_may_print_call_others_and_crash(make):
    @skill(isolation="process")
    async def apart(crash: bool, context: Context):
        print("noise")
        return os._exit(7) if crash else [context.user, (await context.acall("pid")).data]

    executor = make(apart, tool("pid", lambda *_: os.getpid()))
    assert executor.call("apart", {"crash": False}, ANN).data == ["ann", os.getpid()]
    assert "status 7" in executor.call("apart", {"crash": True}).error


ROWS = {"total": 900, "rows": [{"id": n, "name": f"客户 {n}"} for n in range(900)]}


def test_a_large_result_is_trimmed_and_can_be_read_by_its_user_only(make):
    executor = make(tool("big", lambda *_: ROWS, max_output_len=500))
    result = executor.call("big", {}, ANN)
    assert len(dumps(result.data)) <= 500 and result.data["total"] == 900
    assert result.meta["truncated"] and "of 900 items in rows" in result.text()
    handle, rows, page = {"handle": result.meta["handle"]}, [], {"next_offset": 0}
    while "next_offset" in page:
        page = executor.call("read_result", handle | {"offset": page["next_offset"]}, ANN).data
        rows += page["page"]
    assert rows == ROWS["rows"]
    found = executor.call("read_result", handle | {"search": "客户 899"}, ANN)
    assert found.data["page"] == ROWS["rows"][-1:]
    assert not executor.call("read_result", handle, BOB).ok


def test_a_long_text_is_paged_and_searched():
    text = '"\n中' * 900 + "Needle"
    pages = [trimming.page(text, 500, None, "", 0)]
    while "next_offset" in pages[-1]:
        pages.append(trimming.page(text, 500, None, "", pages[-1]["next_offset"]))
    assert "".join(page["page"] for page in pages) == text
    assert trimming.page(text, 500, None, "needle", 0)["page"][0]["offset"] == 2700


VALUES = st.recursive(
    st.none() | st.integers() | st.text('a"\0中', max_size=60),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("ab\n", max_size=9), inner),
    max_leaves=30,
)


@given(VALUES, st.integers(2, 200))
def test_whatever_is_trimmed_fits(value, room):
    shown = trimming.fit(value, room)
    assert len(dumps(shown)) <= room
    assert shown == value or trimming.summary(value, shown)


def test_the_log_and_spans_tell_of_each_call_and_hold_no_secret(make, tmp_path, monkeypatch):
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    (provider := TracerProvider()).add_span_processor(
        SimpleSpanProcessor(exporter := InMemorySpanExporter())
    )
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    schema = {"properties": {"word": {"format": "password", "maxLength": 2}}}
    outer = tool("a.b", lambda _, context: context.call("in", {"word": "hunter2"}), version="2")
    make(outer, tool("in", parameters=schema), log=tmp_path / "log").call(
        outer.alias, {"n": 1}, ANN
    )
    first, second = read(tmp_path / "log")
    assert (first["skill"], first["parent"], first["code"]) == ("in", "a.b", "arguments")
    assert (second["skill"], second["version"], second["arguments"]) == ("a.b", "2", {"n": 1})
    assert second.keys() >= {"user", "conversation", "status", "ms", "tokens"}
    assert "hunter2" not in json.dumps([first, second])
    child, parent = exporter.get_finished_spans()
    assert (parent.name, child.parent.span_id) == ("execute_tool a.b", parent.context.span_id)
    assert not child.status.is_ok


@pytest.mark.parametrize(("amount", "ok"), [(19.99, True), (0.07, True), (3, True), (0.075, False)])
def test_an_amount_in_cents_is_a_multiple_of_a_cent(make, amount, ok):
    executor = make(tool("pay", parameters={"amount": {"type": "number", "multipleOf": 0.01}}))
    assert executor.call("pay", {"amount": amount}).ok == ok


def test_a_table_keeps_all_its_rows(make):
    class Frame:  # as much of a pandas table as is used
        def itertuples(self): ...

        def to_dict(self, orient):
            return {"split": {"columns": ["n"], "data": [[n] for n in range(100)]}}[orient]

    executor = make(tool("rows", lambda *_: Frame()))
    assert executor.call("rows").data["data"] == [[n] for n in range(100)]


class Card(BaseModel):
    holder: str
    number: SecretStr


def test_a_secret_at_any_depth_stays_out_of_the_log(make, tmp_path):
    def pay(cards: list[Card], word: SecretStr | None = None):
        raise ValueError(f"{cards[0].number.get_secret_value()} was refused")

    arguments = {"cards": [{"holder": "Ann", "number": "4111-1111"}], "word": "sesame"}
    make(pay, log=tmp_path / "log").call("pay", arguments)
    (record,) = read(tmp_path / "log")
    assert record["arguments"] == {"cards": [{"holder": "Ann", "number": "***"}], "word": "***"}
    assert record["error"] == "ValueError: *** was refused"


@pytest.mark.parametrize(
    ("raised", "told"),
    [
        ("The password is wrong", "The password is wrong"),
        ("验证码是空的", "验证码是空的"),
        ("GET /x?api_key=hunter2&page=1", "GET /x?api_key=***&page=1"),
        ("hunter2-from-env was refused", "*** was refused"),
    ],
)
def test_an_error_loses_its_secrets_and_keeps_its_sense(make, monkeypatch, raised, told):
    def fails(*_):
        raise ValueError(raised)

    monkeypatch.setenv("DB_PASS", "hunter2-from-env")
    assert make(tool("a", fails)).call("a").error == f"ValueError: {told}"


def test_a_pattern_that_only_javascript_reads_is_left_to_the_skill(make):
    labels = {"patternProperties": {r"\p{L}": {}}, "additionalProperties": False}
    schema = {"properties": {"labels": labels, "name": {"pattern": r"\p{L}"}, "n": {"maximum": 1}}}
    executor, given = make(tool("a", parameters=schema)), {"labels": {"é": 1}, "name": "é"}
    assert [executor.call("a", given | {"n": n}).ok for n in (1, 2)] == [True, False]
