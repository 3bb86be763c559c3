"""Who may run what, what is written down, and local skills."""

import json
import subprocess

import anyio
import httpx2
import pytest
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client

from skill_router.state import calllog
from tests.gateway.rig import GATEWAY, MODES, call, found, listening, search, text, tool, until

pytestmark = pytest.mark.anyio
ARCHIVE = [
    tool("purge_archive", "Purge the archive", destructiveHint=True),
    tool("add_to_archive", "Add to the archive", destructiveHint=False),
    tool("shuffle_archive", "Shuffle the archive") | {"annotations": {}},
    *(tool(f"read_archive_{n}", "Read the archive") for n in range(5)),
]
LOCAL = """
from skill_router import skill

@skill(always=True)
def help_me():
    "Explain."
    return "Ask away."

@skill(requires_permission=True)
def refund(order: int):
    "Refund an order."
    return {"refunded": order}

@skill(roles=["admin"])
def wipe():
    "Wipe all orders."

@skill
def orders():
    "List all orders."
    return [f"order {n}" for n in range(5000)]
"""


class User:
    def __init__(self, *actions):
        self.actions, self.asked = [*actions], []

    async def __call__(self, context, params):
        self.asked.append(params.message)
        return types.ElicitResult(action=self.actions.pop(0))


@pytest.fixture
def config(rig):
    return rig.config(s=rig.plain("s", ARCHIVE))


def ran(rig):
    return [note for note in rig.notes("s") if not note.startswith("pid")]


@pytest.mark.parametrize("mode", MODES)
async def test_each_destructive_call_is_put_to_the_user(rig, config, mode):
    user = User("accept", "decline", "cancel", "accept")
    options = {"mode": mode, "elicitation_callback": user}
    async with rig.gateway(config, "--ask", "*_4", **options) as client:
        assert (await client.list_tools()).tools[1].annotations.destructive_hint
        names = ["purge_archive", "purge_archive", "shuffle_archive", "read_archive_4"]
        names += ["add_to_archive", "read_archive_0"]
        results = [await call(client, f"s__{name}", {"year": 2020}) for name in names]
    assert [result.is_error for result in results] == [False, True, True, False, False, False]
    assert ran(rig) == [names[0], *names[3:]]
    assert user.asked[0] == 'Run s__purge_archive? Its arguments: {"year":2020}'


@pytest.mark.parametrize("mode", MODES)
async def test_a_host_that_cannot_ask_needs_allow_or_always(rig, config, mode):
    async with rig.gateway(
        config, "--allow", "s__shuffle*", "--always", "purge_archive", mode=mode
    ) as client:
        refused = await call(client, "s__purge_archive")
        assert refused.is_error
        assert "--allow s__purge_archive" in text(refused)
        assert not ran(rig)
        assert not (await call(client, "s__shuffle_archive")).is_error
        pinned = (await client.list_tools()).tools[2]
        assert (pinned.name, pinned.annotations.destructive_hint) == ("s__purge_archive", True)
        assert not (await client.call_tool(pinned.name)).is_error
    assert ran(rig) == ["shuffle_archive", "purge_archive"]


async def test_an_answer_holds_for_one_call_once(rig, config):
    async with rig.gateway(config, elicitation_callback=User()) as client:

        async def send(year, **more):
            given = {"name": "s__purge_archive", "arguments": {"year": year}}
            return await client.session.call_tool(
                "call_skill", given, allow_input_required=True, **more
            )

        asked = await send(2020)
        yes = dict.fromkeys(asked.input_requests, types.ElicitResult(action="accept"))
        assert (await send(2020, input_responses=yes)).input_requests  # without the state
        with pytest.raises(MCPError, match="another call"):
            await send(2021, input_responses=yes, request_state=asked.request_state)
        assert not (
            await send(2020, input_responses=yes, request_state=asked.request_state)
        ).is_error
        with pytest.raises(MCPError, match="expired"):
            await send(2020, input_responses=yes, request_state=asked.request_state)
    assert ran(rig) == ["purge_archive"]


@pytest.mark.parametrize(
    ("options", "keys"),
    [
        (["--deny", "S__Purge*,typo"], {}),
        (["--only", "read_*"], {}),
        (["--read-only"], {}),
        ([], {"disabledTools": ["purge_archive"]}),
    ],
)
async def test_a_denied_tool_is_neither_found_nor_run(rig, options, keys):
    config = rig.config(s=rig.plain("s", ARCHIVE, **keys))
    pin = ["--always", "s__purge_archive", "--allow", "*"]
    async with rig.gateway(config, *options, *pin) as client:
        names = await found(client, "s__purge_archive")
        assert len(names) == 5
        assert "purge" not in str([names, await client.list_tools()])
        assert "No skill named" in text(await call(client, "s__purge_archive"))
        with pytest.raises(MCPError, match="Unknown tool"):
            await client.call_tool("s__purge_archive")
    assert not ran(rig)


async def test_only_a_pattern_that_matches_nothing_is_reported(rig):
    config = rig.config(s=rig.plain("s", ARCHIVE), off=rig.plain("off", ARCHIVE))
    async with rig.gateway(config, "--deny", "off,off__*,typo"):

        async def reported():
            return "--deny typo matches no tool" in rig.stderr

        await until(reported)
    assert "--deny off" not in rig.stderr and not rig.pids("off")


@pytest.mark.parametrize("mode", MODES)
async def test_the_host_hears_when_a_pinned_tool_changes(rig, mode):
    told = anyio.Event()

    async def hear(message):
        if isinstance(message, types.ToolListChangedNotification):
            told.set()

    config = rig.config(s=rig.plain("s", [tool("swap")]))
    async with rig.gateway(config, "--always", "s", mode=mode, message_handler=hear) as client:
        assert (await client.list_tools()).tools[2].name == "s__swap"
        if mode == "legacy":
            await client.call_tool("s__swap", {"tools": [tool("new")]})
            await told.wait()
        else:
            async with client.listen(tools_list_changed=True) as changes:
                await client.call_tool("s__swap", {"tools": [tool("new")]})
                await anext(changes)
        assert [t.name for t in (await client.list_tools()).tools[2:]] == ["s__new"]


async def test_the_log_has_searches_and_calls_and_no_credential(rig):
    secret, log = "correct horse battery", rig.folder / "calls.jsonl"
    server = rig.plain("s", [tool("env", f"Signed in by {secret}")], env={"LOGIN": secret})
    env = {"SKILL_ROUTER_TOKEN": "the-gateways-own"}
    async with rig.gateway(rig.config(s=server), "--log", log, env=env) as client:
        assert secret not in str(await search(client, "signed in"))
        given = json.loads(text(await call(client, "s__env", {"note": secret})))
    assert given["LOGIN"] == secret
    assert "SKILL_ROUTER_TOKEN" not in given
    searched, called = calllog.read(log)
    assert (searched["found"], called["skill"], called["status"]) == (["s__env"], "s__env", "error")
    assert searched["conversation"] == called["conversation"]
    assert "The environment is" in rig.stderr
    assert secret not in log.read_text() + rig.stderr


@pytest.mark.parametrize("indexed", [False, True])
async def test_local_skills_get_the_whole_executor(rig, config, indexed):
    (local := rig.folder / "shop.py").write_text(LOCAL)
    paths = [local]
    if indexed:
        paths = [rig.folder / "index", "--catalog", local]
        build = [*GATEWAY[:-1], "build", local, "--out", paths[0], "--encoder", "bm25"]
        subprocess.run(build, check=True)
    user = User("accept")
    options = ["--allow", "*", "--max-output", 200]
    async with rig.gateway(config, *paths, *options, elicitation_callback=user) as client:
        assert [t.name for t in (await client.list_tools()).tools[2:]] == ["help_me"]
        assert "Ask away" in text(await client.call_tool("help_me"))
        names = await found(client, "wipe orders, refund an order, purge the archive")
        assert {"refund", "s__purge_archive"} <= set(names)
        assert "wipe" not in names
        assert (await call(client, "wipe")).is_error
        assert "no such parameter" in text(await call(client, "refund", {"order": 1, "x": 2}))
        assert json.loads(text(await call(client, "refund", {"order": 7})))["data"] == {
            "refunded": 7
        }
        assert len(user.asked) == 1
        handle = json.loads(text(await call(client, "orders")))["truncated"].split('"')[-2]
        more = await call(client, "read_result", {"handle": handle, "search": "4999"})
        assert "order 4999" in text(more)
        assert "truncated" in text(await call(client, "s__read_archive_0", {"long": "x" * 500}))


async def test_a_catalog_folder_is_followed_and_a_paused_skill_asks(rig):
    def add(name, code):
        (folder := rig.folder / "skills" / name).mkdir(parents=True)
        (folder / "run.py").write_text(f"def run(params, context):\n    return {code}\n")
        (folder / "SKILL.md").write_text(f"Use this to {name}.")

    async def answer(context, params):
        return types.ElicitResult(action="accept", content={"answer": params.message.upper()})

    add("book", "context.answer or context.pause('Which day?')")
    add("banned", "1")
    options = ["--deny", "banned", "-k", 1]
    async with rig.gateway(rig.folder / "skills", *options, elicitation_callback=answer) as client:
        assert "WHICH DAY?" in text(await call(client, "book"))
        assert await found(client, "banned") == ["book"]
        assert (await call(client, "banned")).is_error
        add("cancel", "1")

        async def added():
            return await found(client, "cancel") == ["cancel"]

        await until(added)


async def test_without_its_model_it_searches_by_terms(rig, config):
    (empty := rig.folder / "model").mkdir()
    async with rig.gateway(config, "-k", 1, encoder=empty) as client:
        assert await found(client, "purge") == ["s__purge_archive"]
    assert rig.stderr.count("terms alone") == 1


async def test_an_openapi_delete_is_asked_about(rig):
    paths = {"/pets": {"delete": {"operationId": "drop"}}}
    rig.file.write_text(json.dumps({"openapi": "3.1.0", "info": {"title": "Pets"}, "paths": paths}))
    async with rig.gateway(rig.file) as client:
        assert "needs the user's confirmation" in text(await call(client, "drop"))


async def test_http_wants_its_token_and_serves_both_generations(rig, config):
    command = [*GATEWAY, config, "--port", 0, "--encoder", "bm25"]
    with listening(command, {"SKILL_ROUTER_TOKEN": "sesame"}) as url:
        assert httpx2.post(url, json={}).status_code == 401
        for mode, version in MODES.items():
            http = httpx2.AsyncClient(headers={"Authorization": "Bearer sesame"}, timeout=60)
            transport = streamable_http_client(url, http_client=http)
            user = User("accept")
            async with http, Client(transport, mode=mode, elicitation_callback=user) as client:
                assert client.protocol_version == version
                assert "s__purge_archive" in await found(client, "purge")
                assert not (await call(client, "s__purge_archive")).is_error
                assert user.asked
        wrong = {
            kind: {"url": f"{url}?token=open-barley", "type": kind} for kind in ("http", "sse")
        }
        (other := rig.folder / "other.json").write_text(json.dumps({"mcpServers": wrong}))
        async with rig.gateway(other) as client:
            causes = (await search(client, "purge"))["unavailable_servers"]
        assert all("401" in causes[kind] for kind in wrong)
        assert "open-barley" not in f"{causes} {rig.stderr}"
    assert len(rig.pids("s")) == 1


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ('{"mcpServers": {}}', [], "no MCP server is listed"),
        ('{"mcpServers": {\n"a": }', [], "mcp.json:2: invalid JSON"),
        ('[{"name": "a", "timeout": "soon"}]', [], "timeout"),
        ('[{"name": "a"}]', ["--host", "0.0.0.0"], "Set SKILL_ROUTER_TOKEN"),
    ],
)
def test_bad_input_ends_it_with_the_cause(rig, content, options, message):
    rig.file.write_text(content)
    done = subprocess.run([*GATEWAY, rig.file, *options], input="", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr
