"""One turn of a conversation through each interface, up to the fake provider's answer.

An interface gives a function that opens a conversation, which gives a function that says a turn.
"""

import asyncio
import json
import os
from collections.abc import Iterator
from contextlib import asynccontextmanager, closing
from functools import partial
from http.client import HTTPConnection
from statistics import median
from time import perf_counter

from benchmarks.deploy import COMMAND, build
from benchmarks.deploy.serving import server
from benchmarks.fake import Agent
from benchmarks.interfaces import frameworks
from benchmarks.interfaces.workload import Workload
from skill_router import Executor, Router, run_agent, wrap
from skill_router.ranking.query import reading

TITLE = "Turn (ms), first / late"
TIMED, LONG = 10, 40
_LOOP = asyncio.Runner()  # one for all, since frameworks keep their clients


def measure(load: Workload) -> Iterator[tuple[str, str]]:
    build(load.catalog, load.index)
    interfaces = {
        "`route`": library,
        "`serve`": service,
        "`mcp`, a search": gateway,
        "`wrap`, Chat Completions": partial(wrapped, wire="chat"),
        "`wrap`, Responses": partial(wrapped, wire="responses"),
        "`wrap`, Messages": partial(wrapped, wire="anthropic"),
        "`wrap` with a router": partial(wrapped, wire="chat", routed=True),
        "`run_agent`": agent,
        "LangChain": frameworks.langchain,
        "Pydantic AI": frameworks.pydantic_ai,
        "OpenAI Agents SDK": frameworks.openai_agents,
        "LlamaIndex": frameworks.llama_index,
    }
    for label, interface in interfaces.items():
        reading.cache_clear()
        first, late = _LOOP.run(_talk(load, interface))
        yield label, f"{1000 * first:.0f} / {1000 * late:.0f}"


async def _talk(load: Workload, interface) -> tuple[float, float]:
    async def timed(say, text: str) -> float:
        start = perf_counter()
        await say(text)
        return perf_counter() - start

    async with interface(load) as conversation:
        first = [await timed(conversation(), text) for text in load.queries[: TIMED + 1]]
        say = conversation()
        late = [await timed(say, text) for text in load.queries[-LONG:]]
    return median(first[1:]), median(late[-TIMED:])


def _with_history(load: Workload, ask):
    """For an interface that is given the whole conversation, and answers nothing itself."""

    def conversation():
        history = []

        async def say(text):
            history.append({"role": "user", "content": text})
            ask(history)
            history.append({"role": "assistant", "content": load.answer(len(history))})

        return say

    return conversation


@asynccontextmanager
async def library(load: Workload):
    yield _with_history(load, Router.from_path(load.index).route)


@asynccontextmanager
async def service(load: Workload):
    def ask(history):
        connection.request("POST", "/route", json.dumps({"messages": history}).encode())
        assert json.load(connection.getresponse())["names"]

    with server(load.index) as port, closing(HTTPConnection("127.0.0.1", port)) as connection:
        yield _with_history(load, ask)


@asynccontextmanager
async def gateway(load: Workload):
    from mcp import Client, StdioServerParameters

    async def say(text):
        assert not (await host.call_tool("search_skills", {"query": text})).is_error

    command, *args = *COMMAND, "mcp", str(load.index), "--catalog", str(load.catalog)
    args += "--store", "memory"
    async with Client(
        StdioServerParameters(command=command, args=args, env={**os.environ})
    ) as host:
        yield lambda: say


@asynccontextmanager
async def wrapped(load: Workload, wire: str, routed: bool = False):
    from anthropic import Anthropic
    from openai import OpenAI

    router, plain = Router.from_path(load.index), Anthropic() if wire == "anthropic" else OpenAI()
    client = wrap(plain, router if routed else None, append=True)
    options = {} if routed else {"tools": [skill.tool(wire) for skill in router.skills.values()]}

    def conversation():
        loop = Agent(client, wire, options)

        async def say(text):
            loop.say(text)

        return say

    yield conversation


@asynccontextmanager
async def agent(load: Workload):
    from openai import OpenAI

    client = OpenAI()
    executor = Executor(Router.from_path(load.index), catalog=load.catalog, store="memory")

    def conversation():
        run = None

        async def say(text):
            nonlocal run
            messages = [*(run.messages if run else ()), {"role": "user", "content": text}]
            options = {"model": "gpt-4.1", "context": run and run.context, "max_corrections": 0}
            run = run_agent(client, executor, messages, **options)

        return say

    yield conversation
