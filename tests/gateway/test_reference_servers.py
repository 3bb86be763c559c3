"""The filesystem, memory and everything servers from npm, directly and through the gateway."""

import re
import shutil

import pytest
from mcp import types

from tests.gateway.rig import MODES, call, entry, found, plain, search, text, until
from tests.shared import ROOT

PACKAGES = ROOT / "node_modules/@modelcontextprotocol"
INSTALL = "npm install --no-save --no-package-lock @modelcontextprotocol/server-{filesystem,memory,everything}@2026.8.31"  # noqa: E501
pytestmark = [
    pytest.mark.anyio,
    pytest.mark.skipif(
        not shutil.which("node") or not (PACKAGES / "server-everything").exists(),
        reason=f"needs Node and, in the repository's root: {INSTALL}",
    ),
]
ADA = {"name": "Ada", "entityType": "person", "observations": ["写程序"]}


def node(name, *arguments, **more):
    return entry(["node", PACKAGES / f"server-{name}/dist/index.js", *arguments], **more)


async def agree(context, params):
    asked = params.requested_schema["properties"]
    return types.ElicitResult(action="accept", content={"name": "Ada"} if asked else {})


async def sample(context, params):
    said = types.TextContent(text=f"Re: {params.messages[0].content.text}")
    return types.CreateMessageResult(role="assistant", content=said, model="m")


@pytest.mark.parametrize("mode", MODES)
async def test_the_same_results_as_direct_calls(rig, mode):
    (files := rig.folder / "files").mkdir()
    note = str(files / "note.txt")
    steps = {
        "filesystem": [
            ("write_file", {"path": note, "content": "héllo\n" * 9000}),
            ("read_text_file", {"path": note}),
            ("read_text_file", {"path": str(files / "absent")}),
            ("list_directory", {"path": str(files), "extra": 1}),
        ],
        "memory": [
            ("create_entities", {"entities": [ADA]}),
            ("search_nodes", {"query": "Ada"}),
            ("delete_entities", {"entityNames": ["Ada"]}),
            ("read_graph", {}),
        ],
        "everything": [
            ("get-sum", {"a": 1, "b": 2.5}),
            ("get-tiny-image", {}),
            ("get-structured-content", {"location": "Chicago"}),
            ("get-annotated-message", {"messageType": "error", "includeImage": True}),
            ("get-resource-links", {"count": 2}),
            ("trigger-long-running-operation", {"duration": 0.2, "steps": 2}),
            ("trigger-elicitation-request", {}),
            ("trigger-sampling-request", {"prompt": "Hi"}),
        ],
    }
    servers = {
        "filesystem": node("filesystem", files),
        "memory": node("memory", env={"MEMORY_FILE_PATH": str(rig.folder / "memory.jsonl")}),
        "everything": node("everything"),
    }
    host = {"elicitation_callback": agree, "sampling_callback": sample}
    expected, schemas = {}, {}
    for name, server in servers.items():
        async with rig.direct(server, **host) as client:
            expected[name] = [plain(await client.call_tool(*step)) for step in steps[name]]
            schemas |= {
                f"{name}__{t.name}": t.input_schema for t in (await client.list_tools()).tools
            }
    assert sum(result["is_error"] for results in expected.values() for result in results) == 1

    async with rig.gateway(rig.config(**servers), mode=mode, encoder=None, **host) as client:

        async def started():
            return "unavailable_servers" not in await search(client, "file")

        await until(started)
        assert "filesystem__list_directory" in await found(client, "what is in this folder?")
        assert "memory__search_nodes" in await found(client, "look Ada up in the knowledge graph")
        assert "everything__get-sum" in await found(client, "add two numbers")
        for name, schema in schemas.items():
            best = (await search(client, name))["tools"][0]
            assert (best["name"], best["inputSchema"]) == (name, schema)
        for name in servers:
            results = [await call(client, f"{name}__{tool}", given) for tool, given in steps[name]]
            assert [*map(plain, results)] == expected[name]


async def test_the_hosts_roots_reach_the_filesystem_server(rig):
    roots = [rig.folder / "first", rig.folder / "second"]
    for root in roots:
        root.mkdir()

    async def listed(context):
        return types.ListRootsResult(roots=[types.Root(uri=roots[0].as_uri())])

    config = rig.config(files=node("filesystem"))
    async with rig.gateway(config, mode="legacy", list_roots_callback=listed) as client:

        async def allowed():
            said = text(await call(client, "files__list_allowed_directories"))
            return re.findall("first|second", said) == [roots[0].name]

        await until(allowed)
        roots.reverse()
        await client.session.send_notification(types.RootsListChangedNotification())
        await until(allowed)
