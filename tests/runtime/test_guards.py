import asyncio
import time
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from skill_router import Context, Executor, Router, SkillRouterError
from skill_router.catalog import alias_of
from skill_router.cli import app
from tests.runtime.helpers import ANN, BOB, Spy, tool

ADMIN = replace(ANN, roles="admin")


def reply(*names):
    calls = [{"id": n, "type": "function", "function": {"name": n, "arguments": ""}} for n in names]
    return {"role": "assistant", "tool_calls": calls}


@pytest.mark.parametrize("rule", [{"roles": ["admin"]}, {"mode": "system"}, {"status": "retired"}])
def test_a_forbidden_skill_is_neither_shown_nor_run_by_any_way(make, rule):
    executor = make(
        tool("archive.purge", spy := Spy(), always=True, **rule),
        tool("first", spy),
        tool("depends", depends_on=["first", "archive.purge"]),
        tool("proxy", lambda params, context: context.call("archive.purge")),
    )
    assert len(names := executor.router.route("archive.purge", k=3).names) == 3
    assert "archive.purge" not in names
    for name in ("archive.purge", alias_of("archive.purge"), "depends", "proxy"):
        assert executor.call(name, {}, replace(ANN, roles=["adm"])).meta["code"] == "forbidden"
    assert (
        '"error"' in executor.answer(reply("archive.purge"), replace(ANN, host=True))[0]["content"]
    )
    assert spy == []
    hidden, absent = (executor.call(name).text() for name in ("archive.purge", "archive.other"))
    assert hidden == absent.replace("other", "purge")
    assert executor.call("depends", {}, replace(ADMIN, host=True)).ok == ("status" not in rule)


def test_a_triggered_system_skill_runs_first_and_can_hold_the_calls_back(make):
    audit = tool("audit", spy := Spy(), mode="system", success_condition="data == 1")
    triggers = {"audit": lambda calls, context: {"of": [call.name for call in calls]}}
    executor = make(audit, tool("work", spy), triggers=triggers)
    executor.answer(reply("work"))
    assert "Not run" in executor.answer(reply("work"))[0]["content"]
    assert spy == [{"of": ["work"]}, {}, {"of": ["work"]}]


def test_confirmation_is_once_for_that_user_and_those_arguments(make):
    pay = tool("pay", spy := Spy(), requires_permission=True, roles=["admin"])
    arguments, context = {"amount": 5}, replace(ADMIN, call_id="1")
    asked = make(pay).call("pay", arguments, context)
    arguments["amount"] = asked.meta["arguments"]["amount"] = 500
    assert asked.status == "pending" and asked.token not in asked.text()
    later = make(pay)
    assert later.call("pay", {"amount": 5}, context).token == asked.token
    assert [result.token for result in later.pending(ADMIN)] == [asked.token]
    assert not later.confirm(asked.token, replace(BOB, roles=["admin"])).ok
    assert not later.resume(asked.token, "yes", ADMIN).ok
    assert spy == later.pending(BOB) == []
    assert asyncio.run(later.aconfirm(asked.token, ADMIN)).data == 1
    assert later.confirm(asked.token, ADMIN).meta["code"] == "token"
    assert later.call("pay", {"amount": 5}, context).meta["replayed"]
    assert (spy, later.pending(ADMIN)) == ([{"amount": 5}], [])


def test_a_confirmation_does_not_outlive_a_refusal_a_role_or_an_edit(make):
    pay = tool("pay", spy := Spy(), requires_permission=True, roles=["admin"])
    executor, edited = make(pay), make(pay.model_copy(update={"description": "Pays twice."}))
    a, b, c = (executor.call("pay", {}, ADMIN).token for _ in range(3))
    results = [executor.decline(a, ADMIN), executor.confirm(a, ADMIN)]
    results += [executor.confirm(b, ANN), edited.confirm(c, ADMIN)]
    assert [r.meta["code"] for r in results] == ["declined", "token", "forbidden", "stale"]
    assert spy == []


def test_no_other_skill_gets_around_a_confirmation(make):
    executor = make(
        tool("pay", spy := Spy(), requires_permission=True),
        tool("depends", depends_on=["pay"]),
        tool("proxy", lambda params, context: context.call("pay")),
    )
    asked = executor.call("depends", {}, ANN)
    assert (asked.data["confirm"], executor.call("proxy", {}, ANN).status) == (["pay"], "pending")
    assert spy == []
    assert executor.confirm(asked.token, ANN).ok and len(spy) == 1


def test_a_paused_write_resumes_in_another_executor(make):
    def ask(params, context):
        context.call("note")
        return (
            [context.state, context.answer] if context.answer else context.pause("Size?", {"n": 1})
        )

    tools = tool("ask", ask, side_effect=True), tool("note", spy := Spy(), side_effect=True)
    paused = make(*tools).call("ask", {}, context := replace(ANN, call_id="1"))
    assert paused.data == {"message": "Size?"}
    assert make(*tools).resume(paused.token, "XL", ANN).data == [{"n": 1}, "XL"]
    assert make(*tools).call("ask", {}, context).data == [{"n": 1}, "XL"]
    assert len(spy) == 1


def test_order_holds_for_one_user_in_one_conversation(make):
    login = tool("login", lambda params, _: params, provides="session", success_condition="good")
    tools = login, tool("query", requires="session"), *(tool(f"query_{n}") for n in range(5))
    executor = make(*tools)
    assert executor.router.route("query", k=2).names == ["query", "login"]
    executor.call("login", {"good": False}, ANN)
    assert "Call login first" in executor.call("query", {}, ANN).error
    for context in (ANN, Context("ann")):
        executor.call("login", {"good": True}, context)
        assert executor.call("query", {}, context).ok
    others = ANN, BOB, replace(ANN, conversation="other"), Context("ann")
    assert [make(*tools).call("query", {}, c).ok for c in others] == [True, False, False, False]


def test_a_graph_runs_each_dependency_once_and_stops_at_a_failure(make):
    passed = lambda params, context: dict(context.results)  # noqa: E731
    executor = make(
        tool("base", spy := Spy(), parameters={"properties": {"n": {"maximum": 5}}}),
        tool("left", passed, depends_on="base"),
        tool("right", passed, depends_on="base"),
        tool("top", passed, depends_on=["left", "right"]),
    )
    assert executor.call("top", {"n": 1, "other": 2}).data["left"] == {"base": 1}
    assert executor.call("top", {"n": 6}).meta["code"] == "dependency"
    assert spy == [{"n": 1}]


def test_nested_calls_keep_to_allowed_tools_and_a_depth(make):
    async def blocking(params, context):
        return context.call("inner")

    async def inner(params, context):
        return "in"

    executor = make(
        tool("inner", inner),
        tool("may", blocking, allowed_tools=["inner"]),
        tool("may_not", blocking, allowed_tools=[]),
        tool("endless", lambda params, context: context.call("endless")),
    )
    assert executor.call("may").data == asyncio.run(executor.acall("may")).data == "in"
    assert [executor.call(n).meta["code"] for n in ("may_not", "endless")] == ["forbidden", "depth"]


def test_the_cache_is_for_one_user_and_one_set_of_arguments_for_a_time(make):
    executor = make(tool("get", Spy(), cache_ttl=60), tool("brief", Spy(), cache_ttl=0.01))
    calls = [({"a": 1, "b": 2}, ANN), ({"b": 2, "a": 1}, ANN), ({"a": 1, "b": 2}, BOB), ({}, ANN)]
    calls += [({}, ADMIN), ({}, None), ({}, None)]
    assert [executor.call("get", *call).data for call in calls] == [1, 1, 2, 3, 4, 5, 6]
    executor.call("brief", {}, ANN)
    time.sleep(0.02)
    assert executor.call("brief", {}, ANN).data == 2


@pytest.mark.parametrize(
    "rule", [{"side_effect": True}, {"destructive": True}, {"read_only": False}]
)
def test_errors_and_writes_are_never_cached(make, rule):
    executor = make(
        tool("flaky", Spy(), cache_ttl=60, success_condition="data > 1"),
        tool("write", Spy(), cache_ttl=60, **rule),
        tool("proxy", lambda _, context: context.call("write").data, cache_ttl=60),
    )
    names = "flaky", "flaky", "write", "write", "proxy", "proxy"
    assert [executor.call(name, {}, ANN).data for name in names] == [1, 2, 1, 2, 3, 4]


def test_the_cache_follows_the_catalog_and_the_code(opened):
    def cached(number, folder):
        files = {"a/SKILL.md": "A.", "a/meta.yaml": "cache_ttl: 60"}
        files["a/run.py"] = f"def run(params, context): return {number}"
        result = opened(files, folder).call("a", {}, ANN)
        return result.data, "cached" in result.meta

    runs = [cached(1, "x"), cached(1, "x"), cached(1, "y"), cached(2, "x")]
    assert runs == [(1, False), (1, True), (1, False), (2, False)]


def test_a_canary_share_is_stable_and_can_be_raised_or_withdrawn(make):
    tools = tool("s", version="1"), tool("s", version="2", status="canary", share=0.2)
    executor, other = make(*tools), make(*tools)

    def on_canary():
        users = (str(n) for n in range(300))
        return {u for u in users if other.call("s", {}, Context(u)).meta["version"] == "2"}

    first = on_canary()
    assert 40 < len(first) < 80 and other.call("s").meta["version"] == "1"
    for shares, holds in [
        ({"2": 0.5}, lambda users: users > first),
        ({"2": 1}, lambda users: len(users) == 300),
        ({}, lambda users: not users),
        (None, lambda users: users == first),
    ]:
        executor.rollout("s", shares)
        assert holds(on_canary())
    with pytest.raises(SkillRouterError, match="'1', '2'"):
        executor.rollout("s", {"3": 1})


def test_an_index_runs_only_with_the_catalog_that_built_it(opened, tmp_path):
    code = "def run(params, context): return 1"
    opened(
        {f"{n}/{file}": text for n in "abc" for file, text in [("SKILL.md", n), ("run.py", code)]}
    )
    catalog, index = tmp_path / "skills", tmp_path / "index"
    command = ["build", str(catalog), "--out", str(index), "--encoder", "bm25"]
    assert CliRunner().invoke(app, command).exit_code == 0
    (catalog / "a/meta.yaml").write_text("examples: [learned since]")
    (catalog / "b/run.py").write_text(code + "0")
    (catalog / "c/meta.yaml").write_text("timeout: 1")
    assert Executor(Router.from_path(index)).call("a").meta["code"] == "no_code"
    executor = Executor(Router.from_path(index), catalog=catalog)
    assert [executor.call(n).meta.get("code") for n in "abc"] == [None, "stale", "stale"]


def test_each_folder_finds_its_own_modules_from_anywhere(opened, monkeypatch, tmp_path):
    code = (
        "from lib.x import N\ndef run(params, context):\n    import json, own\n    return N, own.N"
    )
    files = {}
    for n in "12":
        files |= {f"{n}/SKILL.md": "A.", f"{n}/run.py": code, f"{n}/lib/x.py": f"N = {n}"}
        files[f"{n}/own.py"] = "from lib.x import N"
    executor = opened(files | {"2/meta.yaml": "isolation: process"})
    monkeypatch.chdir(tmp_path.parent)
    assert [executor.call(n).data for n in "12"] == [[1, 1], [2, 2]]


def test_instructions_come_whole_and_reads_stay_inside_the_folder(opened, tmp_path):
    files = {"a/SKILL.md": "Step. " * 3000, "a/ref/x.md": "X", "a/.env": "KEY", "outside.txt": "O"}
    executor = opened(files | {"a/in/SKILL.md": "---\nroles: admin\n---\nSecret."})
    (folder := tmp_path / "skills/a").joinpath("link").symlink_to(folder.parent / "outside.txt")
    whole = {"instructions": files["a/SKILL.md"].strip(), "folder": str(folder)}
    assert executor.call("a").data == whole | {"files": ["ref/x.md"]}
    assert executor.call("read_skill_file", {"skill": "a", "path": "ref/x.md"}).data == "X"
    for path in (
        "../outside.txt",
        f"{folder.parent}/outside.txt",
        "link",
        ".env",
        "in/SKILL.md",
        "\0",
    ):
        assert "no file" in executor.call("read_skill_file", {"skill": "a", "path": path}).error
    assert not executor.call("read_skill_file", {"skill": "in", "path": "SKILL.md"}).ok


def test_callers_with_no_name_share_neither_state_nor_waiting_calls(make):
    tools = tool("login", provides="s"), tool("query", requires="s")
    executor, one = make(*tools, tool("pay", requires_permission=True)), Context()
    for context in (None, one):
        executor.call("login", {}, context)
        asked = executor.call("pay", {}, context)
    assert [executor.call("query", {}, c).ok for c in (one, Context(), None)] == [1, 0, 0]
    assert "the same Context" in executor.call("query").error
    assert [len(executor.pending(c)) for c in (one, Context())] == [1, 0]
    assert executor.confirm(asked.token).ok


def test_a_login_that_returns_false_provides_nothing(make):
    executor = make(tool("login", lambda *_: False, provides="s"), tool("query", requires="s"))
    executor.call("login", {}, ANN)
    assert executor.call("query", {}, ANN).meta["code"] == "order"


def test_a_context_of_another_kind_is_named(make):
    with pytest.raises(SkillRouterError, match="Give Context"):
        make(tool("a")).call("a", {}, {"user": "ann"})
