import asyncio
import re
import sys
from contextlib import nullcontext
from functools import cache, partial
from itertools import pairwise

import pytest

from benchmarks.fake import Call, call
from skill_router import Router, Skill, SkillRouterError, encoders, wrap
from skill_router.integrations.picking import Picker, Said, Tool
from skill_router.providers.settings import Options
from tests.frameworks import agents_of, company
from tests.shared import ROOT

AGENTS = {
    "langchain": agents_of.langchain,
    "langchain-sync": partial(agents_of.langchain, sync=True),
    "pydantic_ai": agents_of.pydantic_ai,
    "agents": agents_of.openai_agents,
    "agents-held-and-streamed": partial(agents_of.openai_agents, held=True),
    "llama_index": agents_of.llama_index,
}
APPENDING = {
    f"pydantic_ai-{model}": partial(agents_of.pydantic_ai, model=model)
    for model in ("openai-responses:gpt-5.6", "anthropic:claude-opus-5")
}
APPENDING |= {
    f"langchain-{model.__name__}": partial(agents_of.langchain, sync=True, model=model, append=True)
    for model in (agents_of.claude, agents_of.responses)
}
WEATHER = "What is the weather in Oslo?"


def talk(say, *texts):
    async def run():
        return [await say(text) for text in texts]

    return asyncio.run(run())


@cache
def ruled():
    """It knows all tools but one, and keeps another for administrators."""
    rules = {"wipe_database": {"roles": ["admin"]}}
    return Router(
        Skill(name=f.__name__, description=f.__doc__, **rules.get(f.__name__, {}))
        for f in company.tools[1:]
    )


@pytest.mark.parametrize("kind", AGENTS | APPENDING)
def test_the_needed_tool_is_called_and_a_follow_up_keeps_it(fake, kind):
    assert len(company.tools) == 500
    fake.script("Which city?", call("get_weather", subject="Oslo"), "Rain.")
    fake.script(call("translate_text", subject="Rain."), "Regn.")
    say = (AGENTS | APPENDING)[kind](fake)
    answers = talk(say, "What is the weather like?", "The first one", "Translate that into Danish")
    assert answers == ["Which city?", "Rain.", "Regn."]
    assert company.ran == ["get_weather", "translate_text"]
    requests = fake.requests
    assert "translate_text" not in requests[0].visible
    assert all("get_weather" in r.visible and len(r.visible) < 100 for r in requests)
    kept = [new.extends(old) for old, new in pairwise(requests)]
    assert kept[1] and kept[3]  # a tool's result never costs the cache
    assert all(kept) or kind not in APPENDING


@pytest.mark.parametrize("kind", AGENTS | APPENDING)
def test_a_search_recovers_a_miss(fake, kind):
    search = call("search_skills", query="translate text")
    if kind.startswith("pydantic_ai"):
        search = call("search_tools", queries=["translate text"])
    fake.script(search, call("translate_text", subject="Rain."), "Regn.")
    options = {"search": True} if kind.startswith("agents") else {}
    assert talk((AGENTS | APPENDING)[kind](fake, k=2, **options), WEATHER) == ["Regn."]
    assert len(fake.requests[0].visible) == 3
    assert company.ran == ["translate_text"]
    assert kind not in APPENDING or all(new.extends(old) for old, new in pairwise(fake.requests))


def test_langchain_does_not_append_on_another_server(fake):
    talk(agents_of.langchain(fake, sync=True, model=agents_of.responses), WEATHER)
    assert "get_weather" in [tool["name"] for tool in fake.requests[0].body["tools"]]


def test_the_agents_sdk_takes_a_wrapped_client(fake):
    import agents

    provider = agents.OpenAIProvider(
        openai_client=wrap(fake.openai(asynchronous=True), append=True)
    )
    agent = agents.Agent("a", model="gpt-4.1", tools=agents_of.converted(agents.function_tool))
    config = agents.RunConfig(model_provider=provider, tracing_disabled=True)
    fake.script(call("search_skills", query="translate"), call("translate_text", subject="Rain."))
    asyncio.run(agents.Runner.run(agent, WEATHER, run_config=config))
    assert company.ran == ["translate_text"]
    assert fake.requests[-1].extends(fake.requests[0])


def test_pydantic_ai_offers_a_forced_tool(fake):
    talk(agents_of.pydantic_ai(fake, settings=lambda _: {"tool_choice": ["lock_hotel"]}), WEATHER)
    assert fake.requests[0].prompt.choice == ["lock_hotel"]


def test_select_routes_plain_functions_and_never_gives_an_empty_list():
    from skill_router.integrations.langchain import SkillRouterMiddleware

    select = partial(SkillRouterMiddleware(k=1).select, company.tools)
    for messages in (WEATHER, [("user", WEATHER)], [{"role": "user", "content": WEATHER}]):
        assert [tool.__name__ for tool in select(messages)] == ["get_weather"]
    assert len(SkillRouterMiddleware().select(company.tools, "hello")) == 1


def test_a_forbidden_tool_is_not_shown_as_a_dict_either():
    from skill_router.integrations.langchain import SkillRouterMiddleware

    tools = [{"type": "web_search"}, {"type": "function", "function": {"name": "wipe_database"}}]
    assert SkillRouterMiddleware(ruled()).select(tools, "Wipe the database") == tools[:1]


def test_a_step_selects_only_for_its_latest_turns(monkeypatch):
    tools = [Tool(f.__name__, f.__doc__, dict) for f in company.tools]
    picker, history, asked = Picker(Options(ruled()), tools), [], []
    for thing in company.THINGS[:12]:
        history += [Said("user", f"Approve the {thing}"), Said("assistant", "Done.")]
        stepwise = picker.pick(history[:-1])
    assert stepwise == Picker(Options(ruled()), tools[::-1]).pick(history[:-1])
    route = picker.menu.route
    monkeypatch.setattr(picker.menu, "route", lambda *given: asked.append(given) or route(*given))
    assert "get_weather" in picker.pick([*history, Said("user", WEATHER)])
    assert len(asked) == 2


@pytest.mark.parametrize("kind", AGENTS)
@pytest.mark.parametrize("role", ["guest", "admin"])
def test_a_forbidden_tool_is_neither_shown_nor_run(fake, kind, role):
    from agents import ModelBehaviorError

    fake.declared_history = False
    fake.script(Call("wipe_database", {"subject": "all"}, blind=True))
    options = {
        "router": ruled(),
        "k": 3,
        "roles": [role],
        "always": ["wipe_database", "lock_hotel"],
    }
    stops = kind.startswith("agents") and role == "guest"
    with pytest.raises(ModelBehaviorError) if stops else nullcontext():
        talk(AGENTS[kind](fake, **options), "Wipe the database")
    assert company.ran == ["wipe_database"] * (role == "admin")
    for request in fake.requests:
        assert ("wipe_database" in request.visible) == (role == "admin")
        assert {"lock_hotel", company.tools[0].__name__} <= request.visible.keys()


@pytest.mark.parametrize("kind", ["langchain", "pydantic_ai"])
def test_roles_may_come_from_the_run(fake, kind):
    talk(AGENTS[kind](fake, router=ruled(), roles=lambda context: "admin"), "Wipe the database")
    assert "wipe_database" in fake.requests[0].visible


@pytest.mark.parametrize("kind", ["langchain", "pydantic_ai", "agents", "llama_index"])
def test_many_topics_stay_under_the_providers_limit(fake, kind):
    topics = company.THINGS[:9]
    talk(AGENTS[kind](fake, k=30), *(f"Now, please approve the {thing}" for thing in topics))
    for thing, request in zip(topics, fake.requests, strict=True):
        assert f"approve_{thing}" in request.visible


def test_a_graph_of_ones_own(fake):
    from langchain_core.tools import StructuredTool
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    from skill_router.integrations.langchain import SkillRouterMiddleware

    routing = SkillRouterMiddleware()
    tools = [*agents_of.converted(StructuredTool.from_function), *routing.tools]

    def think(state):
        model = agents_of.chat(fake).bind_tools(routing.select(tools, state["messages"]))
        return {"messages": [model.invoke(state["messages"])]}

    graph = StateGraph(MessagesState).add_node(think)
    graph.add_node(ToolNode(tools, wrap_tool_call=routing.wrap_tool_call))
    graph.add_edge(START, "think").add_edge("tools", "think")
    fake.script(call("search_skills", query="translate"), call("translate_text", subject="Oslo"))
    graph.add_conditional_edges("think", tools_condition).compile().invoke({"messages": WEATHER})
    assert company.ran == ["translate_text"]


def test_without_the_model_terms_decide(monkeypatch, tmp_path, caplog):
    choose = encoders.choose
    monkeypatch.setattr(encoders, "choose", lambda spec: choose(spec or tmp_path))
    tools = [Tool(f.__name__, f.__doc__, lambda: {"type": "array"}) for f in company.tools[-9:]]
    assert Picker(Options(k=1), tools).pick([Said("user", WEATHER)]) == ["get_weather"]
    assert "terms alone" in caplog.text


@pytest.mark.parametrize("options", [{"k": -1}, {"k": "5"}, {"router": company.tools}])
def test_a_wrong_option_is_refused_at_once(options):
    with pytest.raises(SkillRouterError, match="Give a"):
        Options(**options)


@pytest.mark.parametrize("number", range(4))
def test_the_examples_run(fake, monkeypatch, capsys, number):
    page = (ROOT / "docs/frameworks.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(examples) == 4
    assert examples[number].count("\n") < 15
    monkeypatch.setitem(sys.modules, "company", company)
    asyncio.set_event_loop(asyncio.new_event_loop())  # as a fresh program has one
    fake.script(call("get_weather", subject="Oslo"), "Rain.")
    exec(examples[number], {})
    assert (company.ran, capsys.readouterr().out) == (["get_weather"], "Rain.\n")


def test_pydantic_ai_routes_a_fallback_model(fake):
    from pydantic_ai.models.fallback import FallbackModel

    talk(agents_of.pydantic_ai(fake, FallbackModel("openai-chat:gpt-4.1")), WEATHER)
    assert 1 < len(fake.requests[0].visible) < 40
