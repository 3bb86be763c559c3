"""A real agent of each framework that holds the whole catalog, as an interface of `turns`."""

from contextlib import asynccontextmanager

from benchmarks.interfaces.workload import Workload
from skill_router import Router

MODEL = "gpt-4.1"


def _tools(load: Workload) -> list[tuple[str, str, dict]]:
    """Each tool's name, description and schema."""
    tools = (s.tool("anthropic") for s in Router.from_path(load.index).skills.values())
    return [(t["name"], t.get("description", ""), t["input_schema"]) for t in tools]


def _idle(*_, **__) -> None:
    pass


@asynccontextmanager
async def langchain(load: Workload):
    from langchain.agents import create_agent
    from langchain_core.tools import StructuredTool

    from skill_router.integrations.langchain import SkillRouterMiddleware

    tools = [
        StructuredTool(name=name, description=about, args_schema=schema, func=_idle)
        for name, about, schema in _tools(load)
    ]
    agent = create_agent(f"openai:{MODEL}", tools, middleware=[SkillRouterMiddleware()])

    def conversation():
        state = {"messages": []}

        async def say(text):
            state.update(agent.invoke({"messages": [*state["messages"], text]}))

        return say

    yield conversation


@asynccontextmanager
async def pydantic_ai(load: Workload):
    from pydantic_ai import Agent, Tool

    from skill_router.integrations.pydantic_ai import SkillRouting

    tools = [Tool.from_schema(_idle, *tool) for tool in _tools(load)]
    agent = Agent(f"openai-chat:{MODEL}", tools=tools, capabilities=[SkillRouting()])

    def conversation():
        history = []

        async def say(text):
            history.extend((await agent.run(text, message_history=history)).new_messages())

        return say

    yield conversation


@asynccontextmanager
async def openai_agents(load: Workload):
    import agents
    from openai import AsyncOpenAI

    from skill_router.integrations.openai_agents import RoutedProvider

    tools = [agents.FunctionTool(*tool, _idle, strict_json_schema=False) for tool in _tools(load)]
    agent = agents.Agent("Assistant", model=MODEL, tools=tools)
    provider = RoutedProvider(provider=agents.OpenAIProvider(openai_client=AsyncOpenAI()))
    config = agents.RunConfig(model_provider=provider, tracing_disabled=True)

    def conversation():
        history = []

        async def say(text):
            said = [*history, {"role": "user", "content": text}]
            history[:] = (await agents.Runner.run(agent, said, run_config=config)).to_input_list()

        return say

    yield conversation


@asynccontextmanager
async def llama_index(load: Workload):
    from llama_index.core.agent.workflow import FunctionAgent
    from llama_index.core.memory import Memory
    from llama_index.core.tools import FunctionTool, ToolMetadata
    from llama_index.llms.openai import OpenAI

    from skill_router.integrations.llama_index import SkillRetriever

    tools = [FunctionTool(_idle, ToolMetadata(about, name)) for name, about, _ in _tools(load)]
    agent = FunctionAgent(llm=OpenAI(model=MODEL), tool_retriever=SkillRetriever(tools))

    def conversation():
        memory = Memory.from_defaults()

        async def say(text):
            await agent.run(text, memory=memory)

        return say

    yield conversation
