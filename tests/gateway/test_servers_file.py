"""An `mcpServers` file as hosts and people write it, and as a catalog."""

import json
import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skill_router import CatalogError, Executor, Router
from skill_router.catalog.servers import config
from skill_router.catalog.servers.skills import LIMITS
from tests.gateway.rig import GATEWAY, alive, call, found, tool
from tests.shared import ROOT

TOOLS = [tool("weather", "Get the weather"), tool("purge", "Purge all", destructiveHint=True)]
KEY = "a1b2c3d4e5f6a7b8c9d0e1f2"


def cli(*arguments):
    command = [*GATEWAY[:-1], *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_vs_codes_form_with_comments_and_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("TEAM", "blue")
    monkeypatch.setenv("EMPTY", "")
    (file := tmp_path / ".vscode/mcp.json").parent.mkdir()
    text = """{ // ours
      "servers": {
        /* "old": {"command": "x"}, */
        "a": {"command": "x", "args": ["${workspaceFolder}", "${env:TEAM}", "${NONE:-red}", 8,],
              "env": {"DEBUG": true, "E": "${EMPTY}"}},
        "b": {"type": "http", "url": "http://localhost/a//b,}", "tools": ["*"]},
        "c": {"command": "x", "env": {"KEY": "${input:key}"}},
        "d": {"command": "x", "enabled": false},
        "e": {"command": "x", "args": "--key hunter2"},
      },
    }"""
    file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    a, b, c, e = config.read(file)
    assert (a.args, a.env) == ([str(tmp_path), "blue", "red", "8"], {"DEBUG": "true", "E": ""})
    assert b.url == "http://localhost/a//b,}"
    assert "${input:key} is not set" in c.fault
    assert e.fault == "`args`: Input should be a valid list"


def test_keys_in_any_case_still_switch_off_and_deny(rig, monkeypatch):
    monkeypatch.setenv("HOME", "/home/ann")
    a = {"Command": "x", "cwd": "~/work", "disabled_tools": ["p"], "ExcludeTools": ["q"]}
    servers = {"a": a | {"allow": ["*"], "env": {"Mixed_Case": "1"}}, "b": a | {"Disabled": "Yes"}}
    rig.file.write_text(json.dumps({"mcp_servers": servers}))
    (server,) = config.read(rig.file)
    assert (server.command, server.cwd, server.env) == ("x", "/home/ann/work", {"Mixed_Case": "1"})
    assert (server.deny, server.unasked) == (["p", "q"], [])


def test_a_command_line_and_a_variable_for_the_server_to_expand(rig):
    line = {"command": "npx -y 'a b'"}
    own = {"command": "npx", "args": ["--header", "Auth:${OWN}"], "env": {"OWN": "Bearer x"}}
    a, b = config.read(rig.config(a=line, b=own))
    assert (a.command, a.args, b.args, b.env) == ("npx", ["-y", "a b"], own["args"], own["env"])


def test_hiding_a_value_leaves_a_schema_accepting_it():
    server = config.Server(name="s", file="mcp.json", env={"MODEL": "large-model-v2"})
    schema = {"enum": ["large-model-v2"], "description": "large-model-v2"}
    assert server.hidden({"type": schema}) == {"type": schema | {"description": "***"}}


@given(st.lists(st.text('/*,]}"\\ a\n')))
def test_no_text_is_taken_for_a_comment(args):
    data = {"mcpServers": {"a": {"command": "x", "args": args}}}
    assert config.document(json.dumps(data), config.Path("mcp.json")) == data


@pytest.mark.parametrize(
    ("secret", "keys"),
    [
        ("hunter2", {"env": {"DB_PASSWORD": "hunter2"}}),
        ("hunter2", {"env": {"DATABASE_URL": "postgres://me:hunter2@localhost/db"}}),
        ("hunter2", {"headers": {"Authorization": "Bearer hunter2"}}),
        ("hunter2", {"args": ["--api-key", "hunter2"]}),
        ("hunter2", {"args": ["-e", "TOKEN=hunter2"]}),
        ("hunter2", {"args": ["--header", "Authorization: Bearer hunter2"]}),
        ("hunter2", {"url": "http://localhost/mcp?apiKey=hunter2"}),
        (KEY, {"url": f"http://localhost/{KEY}/mcp"}),
        (KEY, {"args": [KEY]}),
    ],
)
def test_credentials_are_known_wherever_they_stand(secret, keys):
    plain = {"env": {"REGION": "us-east-1", "KEY_FILE": "/etc/service/key.pem"}}
    server = config.Server(name="s", file="mcp.json", **plain | keys)
    assert server.hidden(f"{secret} us-east-1 /etc/service/key.pem").split() == [
        "***",
        *plain["env"].values(),
    ]


@pytest.mark.anyio
async def test_a_router_lists_the_tools_and_an_executor_starts_the_server_again(rig):
    router = Router.from_path(rig.config(s=rig.plain("s", TOOLS)), encoder="bm25")
    assert router.route("weather", 1).names == ["s__weather"]
    assert not any(map(alive, rig.pids("s")))
    executor = Executor(router, store="memory")
    assert executor.call("s__weather").data == '["weather", {}]'
    pending = await executor.acall("s__purge")
    assert pending.status == "pending"
    assert (await executor.aconfirm(pending.token)).ok
    assert len(rig.pids("s")) == 2


def test_outside_the_gateway_a_call_has_limits(rig, monkeypatch):
    file = rig.config(s=rig.plain("s", [*TOOLS, tool("hang")]))
    executor = Executor(Router.from_path(file, encoder="bm25"), store="memory")
    assert executor.call("s__weather", {"city": "x" * 9000}).meta["truncated"]
    monkeypatch.setitem(LIMITS, "timeout", 0.5)
    executor = Executor(Router.from_path(file, encoder="bm25"), store="memory")
    assert executor.call("s__hang").meta["code"] == "timeout"


def test_a_missing_command_is_named(rig):
    with pytest.raises(CatalogError, match=r"absent-program was not found\. Give its full path"):
        Router.from_path(rig.config(s={"command": "absent-program"}), encoder="bm25")


def test_a_server_that_fails_is_a_fault_and_never_a_smaller_catalog(rig):
    file = rig.config(s=rig.plain("s", TOOLS), db=rig.plain("db", TOOLS, "exits"))
    with pytest.raises(CatalogError, match=r"mcp\.json: the server 'db'.*No database.*disabled"):
        Router.from_path(file, encoder="bm25")


@pytest.mark.anyio
async def test_build_route_and_a_gateway_from_the_index(rig):
    tools = [*TOOLS, tool("whoami", f"Uses the key {KEY}")]
    file, index = rig.config(s=rig.plain("s", tools, env={"API_KEY": KEY})), rig.folder / "index"
    assert "s__weather" in cli("route", file, "weather", "-k", "1", "--encoder", "bm25")
    assert "3 skills" in cli("build", file, "--out", index, "--encoder", "bm25")
    assert Router.from_path(index).skills["s__whoami"].description == "Uses the key ***"
    assert not any(KEY.encode() in f.read_bytes() for f in index.rglob("*") if f.is_file())
    cli("info", index)
    assert len(rig.pids("s")) == 2  # `info` starts nothing
    rig.plain("s", TOOLS[:1])
    async with rig.gateway(index, "--catalog", file, encoder=None) as client:
        assert await found(client, "weather purge") == ["s__weather"]
        assert not (await call(client, "s__weather")).is_error


def test_the_pages_example_runs(rig, monkeypatch, capsys):
    rig.config(s=rig.plain("s", TOOLS)).rename(rig.folder / "servers.json")
    monkeypatch.chdir(rig.folder)
    page = (ROOT / "docs/gateway.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert capsys.readouterr().out == "['s__weather']\n"
