"""Real servers, a real gateway process and the official client."""

import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client

from tests.shared import ROOT

GATEWAY = [sys.executable, "-m", "skill_router", "mcp"]
RICH = [sys.executable, str(Path(__file__).with_name("rich_server.py"))]
MODES = {"legacy": "2025-11-25", "auto": "2026-07-28"}


def tool(name, description="", schema=None, **hints):
    annotations = hints or {"readOnlyHint": True}
    schema = schema or {"type": "object"}
    return {
        "name": name,
        "description": description,
        "inputSchema": schema,
        "annotations": annotations,
    }


def entry(command, **more):
    return {"command": command[0], "args": [*map(str, command[1:])], **more}


class Rig:
    def __init__(self, folder):
        self.folder, self.file = folder, folder / "mcp.json"

    def plain(self, name, tools, *quirks, **more):
        (file := self.folder / f"{name}.json").write_text(json.dumps(tools))
        return entry(
            [sys.executable, "-S", ROOT / "benchmarks/plain_server.py", file, *quirks], **more
        )

    def notes(self, name):
        file = self.folder / f"{name}.json.notes"
        return file.read_text().splitlines() if file.exists() else []

    def pids(self, name):
        return [int(note[4:]) for note in self.notes(name) if note.startswith("pid ")]

    def config(self, **servers):
        self.file.write_text(json.dumps({"mcpServers": servers}))
        return self.file

    @property
    def stderr(self):
        return (self.folder / "stderr").read_text()

    @asynccontextmanager
    async def gateway(self, *arguments, encoder="bm25", env=None, **options):
        command = [*GATEWAY, *arguments, "--store", "memory"]
        command += ["--encoder", encoder] if encoder else []
        async with self.direct(entry(command, env=os.environ | (env or {})), **options) as client:
            yield client

    @asynccontextmanager
    async def direct(self, server, **options):
        with (self.folder / "stderr").open("a") as errors, anyio.fail_after(120):
            transport = stdio_client(StdioServerParameters(**server), errors)
            async with Client(transport, **options) as client:
                yield client


@contextmanager
def listening(command, env=None):
    """The address of a server that this starts on loopback."""
    env = os.environ | (env or {})
    with subprocess.Popen(
        [*map(str, command)], stderr=subprocess.PIPE, text=True, env=env
    ) as process:
        try:
            yield next(line for line in process.stderr if line.startswith("Serving on")).split()[-1]
        finally:
            process.kill()


async def search(client, query):
    result = await client.call_tool("search_skills", {"query": query})
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def found(client, query):
    return [tool["name"] for tool in (await search(client, query))["tools"]]


async def call(client, name, arguments=None, **options):
    return await client.call_tool(
        "call_skill", {"name": name, "arguments": arguments or {}}, **options
    )


def text(result):
    return result.content[0].text


def plain(result):
    """A result without the stamp of the server that sent it."""
    data = result.model_dump()
    data["meta"] = {
        k: v for k, v in (data["meta"] or {}).items() if k != types.SERVER_INFO_META_KEY
    }
    return data


def alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


async def until(check):
    with anyio.fail_after(30):
        while not await check():
            await anyio.sleep(0.05)
