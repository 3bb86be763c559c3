"""Servers that exit, hang, print noise or change, and a gateway that ends."""

import json
import os
import signal
import subprocess

import anyio
import pytest

from tests.gateway.rig import (
    GATEWAY,
    RICH,
    alive,
    call,
    entry,
    found,
    listening,
    search,
    text,
    tool,
    until,
)

pytestmark = pytest.mark.anyio
WEATHER = [tool("weather", "Get the weather")]
HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "t", "version": "1"},
}


async def test_bad_servers_are_named_and_stall_no_other(rig):
    config = rig.config(
        good=rig.plain("good", WEATHER),
        slow=rig.plain("slow", WEATHER, "slow"),
        noisy=rig.plain("noisy", WEATHER, "noisy"),
        restless=rig.plain("restless", [], "restless"),
        mute=rig.plain("mute", WEATHER, "mute"),
        brittle=rig.plain("brittle", WEATHER, "brittle"),
        hangs=rig.plain("hangs", WEATHER, "hangs"),
        exits=rig.plain("exits", WEATHER, "exits"),
        absent={"command": "no-such-program"},
        unset=rig.plain("unset", WEATHER, env={"KEY": "${NOT_SET_ANYWHERE}"}),
        off=rig.plain("off", WEATHER, disabled=True),
    )
    async with rig.gateway(config) as client:
        first = {}

        async def waiting():
            first.update(await search(client, "weather"))

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(waiting)
            assert len((await client.list_tools()).tools) == 2
            for name in ("good", "noisy", "brittle", "slow", "mute"):
                assert text(await call(client, f"{name}__weather")) == '["weather", {}]'
            assert "No database was found" in text(await call(client, "exits__weather"))
            assert not first  # it alone waits for the server that hangs
        assert {t["name"][:-9] for t in first["tools"]} == {
            "good",
            "slow",
            "noisy",
            "brittle",
            "mute",
        }
        missing = first["unavailable_servers"]
        assert missing.keys() == {"hangs", "exits", "absent", "unset"}
        assert "still starting" in missing["hangs"]
        assert "no-such-program" in missing["absent"]
        assert "NOT_SET_ANYWHERE" in missing["unset"]
        with anyio.fail_after(9):  # the wait is not repeated
            assert await search(client, "weather") == first
    assert not rig.notes("off")
    assert "Traceback" not in rig.stderr
    assert not any(map(alive, rig.pids("hangs")))


async def test_a_server_that_dies_is_started_again_and_the_call_is_not_repeated(rig):
    config = rig.config(s=rig.plain("s", [*WEATHER, tool("crash")], "parent"))
    async with rig.gateway(config) as client:
        for _ in range(2):
            result = await call(client, "s__crash")
            assert result.is_error
            assert "outcome is unknown" in text(result)
            assert not (await call(client, "s__weather")).is_error
        assert rig.notes("s").count("crash") == 2
        assert [*map(alive, rig.pids("s"))] == [False] * 4 + [True] * 2


@pytest.mark.parametrize("kind", ["http", "http-legacy"])
async def test_an_http_server_that_restarts_is_found_again(rig, kind):
    first = listening([*RICH, kind])
    url = first.__enter__()
    async with rig.gateway(rig.config(s={"url": url})) as client:
        try:
            assert not (await call(client, "s__echo")).is_error
        finally:
            first.__exit__(None, None, None)
        with listening([*RICH, kind, url.split(":")[-1].removesuffix("/mcp")]):
            assert not (await call(client, "s__echo")).is_error


async def test_a_new_server_that_starts_slowly_still_speaks_the_new_protocol(rig):
    late = entry(["sh", "-c", 'sleep 3; exec "$@"', "sh", *RICH, "modern"])
    async with rig.gateway(rig.config(s=late)) as client:

        async def answered():
            return text(await call(client, "s__echo")) == "2026-07-28"

        await until(answered)


async def test_a_call_that_hangs_blocks_no_other_and_times_out_only_if_told_to(rig):
    config = rig.config(s=rig.plain("s", [*WEATHER, tool("hang")]))
    async with rig.gateway(config, "--timeout", 1) as client:
        assert "timed out after 1 s" in text(await call(client, "s__hang"))
        assert not (await call(client, "s__weather")).is_error
    assert "cancelled" in rig.notes("s")


async def test_pages_changes_and_odd_tools(rig):
    remote = {"type": "object", "properties": {"a": {"$ref": "other.json"}}}
    tools = [tool(f"step_{n}") for n in range(5)]
    tools += [tool("swap"), tool("odd name/中文", schema=remote) | {"always": True, "roles": ["x"]}]
    async with rig.gateway(rig.config(s=rig.plain("s", tools, "paged"))) as client:
        assert set(await found(client, "step")) == {f"s__step_{n}" for n in range(5)}
        assert (await search(client, "odd name"))["tools"][0]["inputSchema"] == remote
        assert not (await call(client, "s__odd name/中文", {"a": 1})).is_error
        closed = {"type": "object", "properties": {}, "additionalProperties": False}
        await call(client, "s__swap", {"tools": [*WEATHER, tool("step_0", schema=closed)]})
        assert set(await found(client, "weather step")) == {"s__weather", "s__step_0"}
        assert (await call(client, "s__step_1")).is_error
        assert "no such parameter" in text(await call(client, "s__step_0", {"a": 1}))


async def test_a_config_that_lists_the_gateway_does_not_recurse(rig):
    config = rig.config(s=rig.plain("s", WEATHER), me=entry([*GATEWAY, rig.file]))
    async with rig.gateway(config) as client:
        assert "No skill named" in text(await call(client, "me__call_skill"))
        result = await search(client, "search skills or weather")
    assert [t["name"] for t in result["tools"]] == ["s__weather"]
    assert "unavailable_servers" not in result
    assert len(rig.pids("s")) == 1


@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGKILL])
async def test_stdout_is_protocol_alone_and_no_process_is_left(rig, ending):
    (local := rig.folder / "local.py").write_text(
        'print("importing")\ndef shout():\n    "Shout."\n    print("shouting")\n    return 1\n'
    )
    config = rig.config(
        a=rig.plain("a", WEATHER, "stubborn", "parent"),
        b=rig.plain("b", WEATHER, "parent", "noisy"),
    )
    command = [*GATEWAY, config, local, "--encoder", "bm25", "--store", "memory"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as gateway:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=gateway.stdin, flush=True)
            return "id" in message and json.loads(gateway.stdout.readline())["result"]

        send(id=0, method="initialize", params=HELLO)
        send(method="notifications/initialized")
        print('not JSON\n\n{"id": 7, "method": 1}', file=gateway.stdin, flush=True)
        errors = [json.loads(gateway.stdout.readline()) for _ in range(2)]
        assert [(e["id"], e["error"]["code"]) for e in errors] == [(None, -32700), (7, -32600)]
        for name in ("shout", "a__weather", "b__weather"):
            params = {"name": "call_skill", "arguments": {"name": name}}
            assert not send(id=name, method="tools/call", params=params).get("isError")
        pids = rig.pids("a") + rig.pids("b")
        assert [*map(alive, pids)] == [True] * 4
        os.kill(gateway.pid, ending) if ending else gateway.stdin.close()
        assert gateway.stdout.read() == ""
        assert gateway.wait() == (-ending if ending == signal.SIGKILL else 0)

    async def gone():
        return not any(map(alive, pids))

    await until(gone)


async def test_twenty_servers_are_listed_in_under_two_percent(rig):
    schema = {"type": "object", "properties": {"id": {"type": "string", "description": "Its id."}}}
    tools = [
        tool(f"act_{n}", f"Carry out action number {n} on a record.", schema) for n in range(25)
    ]
    config = rig.config(**{f"server{n}": rig.plain(f"server{n}", tools) for n in range(20)})
    async with rig.gateway(config) as client:
        listed = (await client.list_tools()).model_dump_json(by_alias=True, exclude_none=True)
        assert (await found(client, "server19__act_24"))[0] == "server19__act_24"
    assert len(listed) < 0.02 * len(json.dumps(tools * 20, separators=(",", ":")))
