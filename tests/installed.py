"""What must work after an install with no extra, or with one. `.ci/installs` runs this.

python installed.py [EXTRA], in a folder that holds a copy of skills/
"""

import asyncio
import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from urllib.request import urlopen

from benchmarks.deploy.serving import server
from benchmarks.fake import FakeProvider
from skill_router import Executor, Router, wrap

COMMAND = str(Path(sys.executable).with_name("skill-router"))
QUERY, NEEDED = "how many miles is 5 km", "convert.units"
ASKED = [{"role": "user", "content": QUERY}]


def run(*words):
    return json.loads(subprocess.check_output([COMMAND, *words, "--json"]))


def routed(fake):
    visible = fake.requests[-1].visible
    assert any("units" in name for name in visible) and len(visible) < 15, list(visible)


def tools(wire="anthropic"):
    return [skill.tool(wire) for skill in Router.from_path("skills").skills.values()]


def three_uses(fake):
    assert not find_spec("torch")
    wrap(fake.openai()).chat.completions.create(model="m", messages=ASKED, tools=tools("chat"))
    routed(fake)
    Path("cases.csv").write_text(
        f"query,expected\n{QUERY},{NEEDED}\n五公里是多少英里,{NEEDED}\n", "utf-8"
    )
    assert run("build", "skills", "--cases", "cases.csv", "--min-recall", "1")["published"]
    assert NEEDED in Router.from_path("index").route(QUERY).names
    assert run("eval", "index", "cases.csv", "--html", "eval.html")["recall"] == 1
    assert (Path(find_spec("skill_router").origin).parent / "py.typed").exists()


def anthropic(fake):
    wrap(fake.anthropic()).messages.create(model="m", max_tokens=9, messages=ASKED, tools=tools())
    routed(fake)


def redis(fake):
    socket = Path("redis.sock").absolute()
    command = ["redis-server", "--port", "0", "--unixsocket", socket]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert any(b"ready to accept" in line.lower() for line in process.stdout)
            store = Executor(Router.from_path("skills"), store=f"unix://{socket}").store
            store.put("key", "kept", 60)
            assert store.get("key") == "kept"
        finally:
            process.kill()


def otel(fake):
    from opentelemetry import trace

    spans = []

    class Tracer(trace.NoOpTracer):
        def start_span(self, name, *args, **options):
            spans.append(name)
            return super().start_span(name, *args, **options)

    class Provider(trace.TracerProvider):
        def get_tracer(self, *_, **__):
            return Tracer()

    trace.set_tracer_provider(Provider())
    assert Executor(Router.from_path("skills"), store="memory").call("time.now", {}).ok
    assert spans == ["execute_tool"]


def sentence_transformers(fake):
    encoder = "sentence-transformers:sentence-transformers/all-MiniLM-L6-v2"
    assert NEEDED in run("route", "skills", QUERY, "--encoder", encoder)["names"]


def serve(fake):
    with server(Path("skills")) as port:
        reply = urlopen(f"http://127.0.0.1:{port}/route", json.dumps({"query": QUERY}).encode())
        assert NEEDED in json.load(reply)["names"]


async def mcp(fake):
    from mcp import Client, StdioServerParameters

    words = ["mcp", "skills", "--store", "memory"]
    async with Client(
        StdioServerParameters(command=COMMAND, args=words, env={**os.environ})
    ) as host:
        found = await host.call_tool("search_skills", {"query": QUERY})
    assert "units" in found.content[0].text


def langchain(fake):
    from langchain_core.messages import HumanMessage
    from langchain_core.tools import StructuredTool

    from skill_router.integrations.langchain import SkillRouterMiddleware

    own = [StructuredTool(args_schema=t.pop("input_schema"), func=print, **t) for t in tools()]
    chosen = SkillRouterMiddleware(k=1).select(own, [HumanMessage(QUERY)], None)
    assert ["units" in tool.name for tool in chosen] == [True]


async def pydantic_ai(fake):
    from pydantic_ai import Agent, Tool

    from skill_router.integrations.pydantic_ai import SkillRouting

    own = [Tool.from_schema(print, t["name"], t["description"], t["input_schema"]) for t in tools()]
    await Agent("openai-chat:gpt-4.1", tools=own, capabilities=[SkillRouting()]).run(QUERY)
    routed(fake)


async def openai_agents(fake):
    from agents import Agent, FunctionTool, RunConfig, Runner

    from skill_router.integrations.openai_agents import RoutedProvider

    fields = ((t["name"], t["description"], t["input_schema"], print) for t in tools())
    agent = Agent(
        "a", model="m", tools=[FunctionTool(*f, strict_json_schema=False) for f in fields]
    )
    config = RunConfig(model_provider=RoutedProvider(), tracing_disabled=True)
    await Runner.run(agent, QUERY, run_config=config)
    routed(fake)


def llama_index(fake):
    from llama_index.core.tools import FunctionTool, ToolMetadata

    from skill_router.integrations.llama_index import SkillRetriever

    own = [FunctionTool(print, ToolMetadata(t["description"], t["name"])) for t in tools()]
    (chosen,) = SkillRetriever(own, k=1, search=False).retrieve(QUERY)
    assert "units" in chosen.metadata.name


if __name__ == "__main__":
    check = globals()[("".join(sys.argv[1:]) or "three_uses").replace("-", "_")]
    with FakeProvider() as provider:
        os.environ |= {"OPENAI_BASE_URL": f"{provider.url}/v1", "OPENAI_API_KEY": "fake"}
        if waiting := check(provider):
            asyncio.run(waiting)
    print(check.__name__, "works")
