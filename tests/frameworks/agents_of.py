"""A real agent of each framework, as an async function from a user's turn to the answer."""

from functools import cache

import pytest

from tests.frameworks.company import tools


@cache
def converted(convert):
    return [*map(convert, tools)]


def langchain(fake, sync=False, model=None, **options):
    from langchain.agents import create_agent
    from langchain_core.tools import StructuredTool
    from langgraph.checkpoint.memory import InMemorySaver

    from skill_router.integrations.langchain import SkillRouterMiddleware

    middleware = [SkillRouterMiddleware(**options)]
    own = converted(StructuredTool.from_function)
    model = model() if model else chat(fake)
    agent = create_agent(model, own, middleware=middleware, checkpointer=InMemorySaver())

    async def say(text):
        given = {"messages": text}, {"configurable": {"thread_id": "1"}}
        state = agent.invoke(*given) if sync else await agent.ainvoke(*given)
        return state["messages"][-1].text

    return say


def chat(fake):
    from langchain_openai import ChatOpenAI

    client = fake.openai(asynchronous=True)  # the default one is shared between event loops
    return ChatOpenAI(
        model="gpt-4.1", root_async_client=client, async_client=client.chat.completions
    )


def claude():
    chat = pytest.importorskip("langchain_anthropic").ChatAnthropic
    return chat(model="claude-opus-5-6", thinking={"type": "adaptive"}, max_tokens=1024)


def responses():
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(model="gpt-5.6", use_responses_api=True)


def pydantic_ai(fake, model="openai-chat:gpt-4.1", search=True, settings=None, **options):
    from pydantic_ai import Agent, Tool

    from skill_router.integrations.pydantic_ai import SkillRouting

    agent, history = Agent(model, tools=converted(Tool), capabilities=[SkillRouting(**options)]), []

    async def say(text):
        result = await agent.run(text, message_history=history, model_settings=settings)
        history.extend(result.new_messages())
        return result.output

    return say


def openai_agents(fake, held=False, search=False, **options):
    import agents

    from skill_router.integrations.openai_agents import RoutedModel, RoutedProvider, search_skills

    client = fake.openai(asynchronous=True)
    own = converted(agents.function_tool) + [search_skills] * search
    agent, config = (
        agents.Agent("a", model="gpt-4.1", tools=own),
        agents.RunConfig(tracing_disabled=True),
    )
    if held:
        agent.model = RoutedModel(agents.OpenAIResponsesModel("gpt-4.1", client), **options)
    else:
        provider = agents.OpenAIProvider(openai_client=client)
        config.model_provider = RoutedProvider(provider=provider, **options)
    state = {"auto_previous_response_id": True} if held else {"session": agents.SQLiteSession("1")}

    async def say(text):
        if held:
            result = agents.Runner.run_streamed(agent, text, run_config=config, **state)
            async for _ in result.stream_events():
                pass
            state["previous_response_id"] = result.last_response_id
        else:
            result = await agents.Runner.run(agent, text, run_config=config, **state)
        return result.final_output

    return say


def llama_index(fake, **options):
    from llama_index.core.agent.workflow import FunctionAgent
    from llama_index.core.memory import Memory
    from llama_index.core.tools import FunctionTool
    from llama_index.llms.openai import OpenAI

    from skill_router.integrations.llama_index import SkillRetriever

    retriever = SkillRetriever(converted(FunctionTool.from_defaults), **options)
    agent = FunctionAgent(llm=OpenAI(model="gpt-4.1"), tool_retriever=retriever)
    memory = Memory.from_defaults()

    async def say(text):
        return str(await agent.run(text, memory=memory))

    return say
