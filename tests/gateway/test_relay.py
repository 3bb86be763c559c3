"""A relayed call behaves as a direct one, for each generation of host and each kind of server."""

from contextlib import ExitStack

import anyio
import pytest
from mcp import MCPError, types

from tests.gateway.rig import MODES, RICH, Rig, call, entry, found, listening, plain, text, until

pytestmark = pytest.mark.anyio
KINDS = {
    "modern": "auto",
    "legacy": "legacy",
    "http": "auto",
    "http-legacy": "legacy",
    "sse": "legacy",
}
each_server = pytest.mark.parametrize("server", KINDS)


async def user(context, params):
    if params.message == "shy2":
        return types.ElicitResult(action="decline")
    return types.ElicitResult(action="accept", content={"city": params.message})


@pytest.fixture(scope="module", params=MODES)
async def host(request, tmp_path_factory):
    rig = Rig(tmp_path_factory.mktemp("relay"))
    with ExitStack() as stack:
        servers = {kind: entry([*RICH, kind]) for kind in ("modern", "legacy")}
        for kind in KINDS.keys() - servers:
            url = stack.enter_context(listening([*RICH, kind]))
            servers[kind] = {"url": url, "headers": {"X-API-Key": "${RICH_KEY}"}}
        options = {"mode": request.param, "elicitation_callback": user, "env": {"RICH_KEY": "k1"}}
        async with rig.gateway(rig.config(**servers), **options) as client:
            assert client.protocol_version == MODES[request.param]

            async def started():
                return len(await found(client, "nothing")) == 5 and not any(
                    [(await call(client, f"{kind}__nothing")).is_error for kind in KINDS]
                )

            await until(started)
            yield client


@pytest.fixture(scope="module")
async def direct(tmp_path_factory):
    async with Rig(tmp_path_factory.mktemp("direct")).direct(entry([*RICH, "modern"])) as client:
        return {name: plain(await client.call_tool(name)) for name in ("every", "fails", "large")}


@each_server
async def test_content_structure_and_error_flag_arrive_whole(direct, host, server):
    assert len(direct["every"]["content"]) == 5
    for name, expected in direct.items():
        assert plain(await call(host, f"{server}__{name}")) == expected


@each_server
async def test_arguments_meta_and_headers_reach_the_server(host, server):
    arguments = {"unlisted": [None, "é"], "null": None}
    result = await call(host, f"{server}__echo", arguments, meta={"example.com/id": 4})
    key = None if server in ("modern", "legacy") else "k1"
    assert result.structured_content == {"seen": [arguments, 4, key]}
    assert text(result) == MODES[KINDS[server]]


@each_server
async def test_a_protocol_error_stays_one(host, server):
    with pytest.raises(MCPError, match="Over quota") as raised:
        await call(host, f"{server}__refuses")
    assert (raised.value.code, raised.value.data) == (-32011, {"retry": 3})


@each_server
async def test_progress(host, server):
    seen = []

    async def note(*progress):
        seen.append(progress)

    await call(host, f"{server}__counts", progress_callback=note)
    assert seen == [(step, 3, f"step {step}") for step in range(3)]


@each_server
async def test_cancellation_reaches_the_server(host, server):
    with anyio.CancelScope() as scope:

        async def cancel(*progress):
            scope.cancel()

        await call(host, f"{server}__waits", progress_callback=cancel)
    with anyio.fail_after(20):
        assert not (await call(host, f"{server}__cancelled")).is_error


@each_server
async def test_questions_reach_the_user_and_answers_their_own_calls(host, server):
    answers = {}

    async def ask(who):
        answers[who] = text(await call(host, f"{server}__asks", {"who": who}))

    async with anyio.create_task_group() as calls:
        for who in ("a", "b", "shy"):
            calls.start_soon(ask, who)
    assert answers == {
        "a": "[{'city': 'a1'}, {'city': 'a2'}]",
        "b": "[{'city': 'b1'}, {'city': 'b2'}]",
        "shy": "[{'city': 'shy1'}, 'decline']",
    }


async def test_structured_content_that_is_no_object(host):
    result = await call(host, "modern__number")
    assert (result.structured_content if host.protocol_version > "2026" else int(text(result))) == 7


@each_server
async def test_a_changed_list_is_followed_and_the_hosts_stays(host, server):
    before = (await host.list_tools()).tools
    await call(host, f"{server}__grows")

    async def grown():
        return f"{server}__translate_poem" in await found(host, f"{server} translate poem")

    await until(grown)
    assert (await host.list_tools()).tools == before
    assert [tool.name for tool in before] == ["search_skills", "call_skill"]


@pytest.mark.parametrize(
    ("name", "arguments", "remedy"),
    [
        ("search_skills", {}, "`query` is required"),
        ("search_skills", {"query": " "}, "`query` is required"),
        ("call_skill", {"name": 3}, "`name`"),
        ("call_skill", {"name": "modern__echo", "city": "Oslo"}, "in `arguments`"),
        ("call_skill", {"name": "modern__echo", "arguments": [1]}, "one JSON object"),
        ("call_skill", {"name": "modern__absent"}, "No skill named"),
    ],
)
async def test_a_models_mistake_is_a_result_that_it_can_read(host, name, arguments, remedy):
    result = await host.call_tool(name, arguments)
    assert result.is_error
    assert remedy in text(result)


async def test_an_unlisted_tool_is_a_protocol_error(host):
    with pytest.raises(MCPError) as raised:
        await host.call_tool("modern__echo")
    assert raised.value.code == types.INVALID_PARAMS
