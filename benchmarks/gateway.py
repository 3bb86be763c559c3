"""What a host lists through the gateway, and what a relayed call costs, with 20 servers.

python -m benchmarks.gateway
"""

import argparse
import asyncio
import json
import os
import sys
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from benchmarks import data
from benchmarks.report import table

SERVERS, TOOLS = 20, 500
NOTHING = {
    "name": "nothing",
    "inputSchema": {"type": "object"},
    "annotations": {"readOnlyHint": True},
}
ON_THE_SDK = """
from mcp.server import MCPServer
from mcp.types import ToolAnnotations
server = MCPServer("idle", log_level="ERROR")
@server.tool(annotations=ToolAnnotations(read_only_hint=True))
async def nothing() -> None: ...
server.run()
"""
ON_NODE = """
import {McpServer} from "@modelcontextprotocol/sdk/server/mcp.js";
import {StdioServerTransport} from "@modelcontextprotocol/sdk/server/stdio.js";
const server = new McpServer({name: "idle", version: "1"});
server.registerTool("nothing", {annotations: {readOnlyHint: true}}, async () => ({content: []}));
await server.connect(new StdioServerTransport());
"""


def servers(folder: Path) -> dict[str, dict]:
    """Real MCP tools, dealt out to the servers."""
    lines = (data.folder() / "suites/livemcp/tools.jsonl").read_text(encoding="utf-8").splitlines()
    tools = [
        {"name": t["name"], "description": t["description"], "inputSchema": t["parameters"]}
        for t in map(json.loads, lines[:TOOLS])
    ]
    entries = {}
    for n in range(SERVERS):
        (file := folder / f"{n}.json").write_text(json.dumps(tools[n::SERVERS]))
        entries[f"server{n}"] = plain(file)
    return entries


def plain(file: Path) -> dict:
    script = Path(__file__).with_name("plain_server.py")
    return {"command": sys.executable, "args": ["-S", str(script), str(file)]}


def tokens(listed) -> int:
    return (
        len(listed.model_dump_json(include={"tools"}, by_alias=True, exclude_none=True).encode())
        // 4
    )


async def timed(work) -> float:
    start = perf_counter()
    result = await work
    assert not result.is_error, result
    return perf_counter() - start


async def measure(folder: Path, calls: int, encoder: list[str]) -> None:
    errors = (folder / "errors").open("w")

    def client(entry: dict, mode: str = "auto") -> Client:
        transport = stdio_client(StdioServerParameters(**entry, env=dict(os.environ)), errors)
        return Client(transport, mode=mode, validate_tool_results=False)

    def gateway(entries: dict, mode: str = "auto") -> Client:
        (file := folder / "mcp.json").write_text(json.dumps({"mcpServers": entries}))
        args = ["-m", "skill_router", "mcp", str(file), *encoder]
        return client({"command": sys.executable, "args": args}, mode)

    entries, whole = servers(folder), 0
    for entry in entries.values():
        async with client(entry) as direct:
            whole += tokens(await direct.list_tools())
    start = perf_counter()
    async with gateway(entries) as host:
        shaken = perf_counter() - start
        listed = tokens(await host.list_tools())
        await host.call_tool("search_skills", {"query": "take a screenshot"})
        ready = perf_counter() - start
        queries = ({"query": f"find flight number {n}"} for n in range(30))
        search = median([await timed(host.call_tool("search_skills", query)) for query in queries])
    figures = {
        "Tokens listed directly": f"{whole:,}",
        "Tokens listed by the gateway": f"{listed:,} ({listed / whole:.2%})",
        "From launch to the handshake": f"{shaken:.1f} s",
        "From launch to the first search's answer": f"{ready:.1f} s",
        "A search": f"{search * 1000:.0f} ms",
    }
    print(table([f"{SERVERS} servers, {TOOLS} tools", ""], figures.items()))

    (folder / "idle.json").write_text(json.dumps([NOTHING]))
    idle = {
        "Official Python SDK": {"command": sys.executable, "args": ["-c", ON_THE_SDK]},
        "A bare loop, no SDK": plain(folder / "idle.json"),
    }
    if (data.ROOT / "node_modules").is_dir():  # as the tests install it
        args = ["--input-type=module", "-e", ON_NODE]
        idle["Official TypeScript SDK"] = {"command": "node", "args": args, "cwd": str(data.ROOT)}
    rows = []
    for mode in ("legacy", "auto"):
        named = {f"idle{n}": entry for n, entry in enumerate(idle.values())}
        async with AsyncExitStack() as stack:
            host = await stack.enter_async_context(gateway(entries | named, mode))
            await host.call_tool("search_skills", {"query": "nothing"})
            for name, (kind, entry) in zip(named, idle.items(), strict=True):
                direct = await stack.enter_async_context(client(entry, mode))
                relay = {"name": f"{name}__nothing", "arguments": {}}
                pairs = [
                    (
                        await timed(direct.call_tool("nothing", {})),
                        await timed(host.call_tool("call_skill", relay)),
                    )
                    for _ in range(calls)
                ]
                alone, relayed = (median(times) * 1000 for times in zip(*pairs, strict=True))
                times = f"{alone:.2f} ms", f"{relayed:.2f} ms", f"{relayed / alone:.1f}"
                rows.append((kind, host.protocol_version, *times))
    print(table(["The tool's server", "Host", "Direct", "Relayed", "Ratio"], rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=500)
    parser.add_argument("--encoder")
    given = parser.parse_args()
    with TemporaryDirectory() as home:
        chosen = ["--encoder", given.encoder] if given.encoder else []
        asyncio.run(measure(Path(home), given.calls, chosen))
