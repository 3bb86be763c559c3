"""What goes out: the right tools, a prefix that holds, and nothing of the caller's damaged."""

import copy
import gc
import json
import logging
import weakref

import pytest

from benchmarks.fake import Agent, FakeProvider, call
from skill_router import Route, Router, Skill, SkillRouterError, wrap
from skill_router.providers.selection import sticky
from skill_router.providers.toolbox import Toolbox
from skill_router.providers.wires import WIRES
from skill_router.state import MemoryStore, calllog
from tests.providers import shop

MARKER = {"type": "ephemeral"}
BUILT_IN = {
    "chat": {"type": "custom", "custom": {"name": "web_search"}},
    "responses": {"type": "web_search"},
    "anthropic": {"type": "web_search_20250305", "name": "web_search"},
}


def offered(fake):
    return set(fake.requests[-1].visible) - {"search_skills"}


def for_request(**settings):
    return {"extra_body": {"skill_router": settings}}


@pytest.mark.parametrize("own", [False, True])
@pytest.mark.parametrize("append", [False, True])
def test_only_the_needed_tools_go_out(fake, wire, own, append):
    shop.agent(fake, wire, own=own, append=append).say("What is the weather forecast for Oslo?")
    assert "get_weather" in offered(fake)
    assert len(offered(fake)) <= 2
    assert "search_skills" in fake.requests[0].visible


def test_the_same_need_leaves_tools_byte_identical(fake, wire):
    agent = shop.agent(fake, wire, append=False, k=5, router=shop.router())
    fake.script(call("list_tickets"), "There are three.", call("list_tickets"), "There are two.")
    for text in ("list open tickets", "and the closed tickets?", "thanks!"):
        agent.say(text)
    assert len({json.dumps(request.body["tools"]) for request in fake.requests}) == 1


def test_a_follow_up_keeps_its_tool_and_a_new_topic_gets_its_own(fake, wire):
    agent = shop.agent(fake, wire, append=False, router=shop.router())
    fake.script("Full amount?", call("refund_order"), "Refunded.", call("book_room"), "Booked.")
    for text in ("Refund order 5521", "yep", "now reserve a meeting room for Friday"):
        agent.say(text)
    first, last = (list(fake.requests[at].visible) for at in (0, -1))
    assert last[: len(first)] == first


@pytest.mark.parametrize("append", [False, True])
def test_a_cache_marker_outlives_the_tool_that_had_it(fake, append):
    tools, system = shop.tools("anthropic"), [{"type": "text", "text": "Be brief."}]
    tools[-1]["cache_control"] = MARKER | {"ttl": "1h"}
    options = {"tools": tools, "system": system}
    shop.agent(fake, "anthropic", own=True, append=append, options=options).say("Play a song")
    body = fake.requests[0].body
    assert [tool.get("cache_control") for tool in body["tools"]][-1] == MARKER | {"ttl": "1h"}
    assert fake.requests[0].raw.count(b"cache_control") == 1
    assert body["system"] == system


@pytest.mark.parametrize("automatic", [False, True])
def test_a_long_addition_does_not_hide_the_cache(fake, automatic):
    skills = [Skill(name=f"{a}_{n}", description=a) for a in ("red", "blue") for n in range(32)]
    options = {"system": "Be brief. " * 400} | ({"cache_control": MARKER} if automatic else {})
    router = Router(skills, encoder="bm25")
    agent = shop.agent(fake, "anthropic", router=router, k=32, options=options)
    for text in ("red", "blue"):
        block = {"type": "text", "text": text}
        agent.history.append({"role": "user", "content": [block]})
        block |= {} if automatic else {"cache_control": MARKER}
        agent.step()
        block.pop("cache_control", None)
    assert len(offered(fake)) > 32 + 20
    assert fake.requests[1].usage.read == fake.requests[0].usage.input


@pytest.mark.parametrize("append", [False, True])
def test_built_in_own_and_forced_tools_all_go_out(fake, wire, append):
    options = {
        "model": {"chat": "gpt-4.1", "responses": "gpt-5.2", "anthropic": "claude-opus-5"}[wire],
        "tools": [BUILT_IN[wire], shop.tool(wire, "ring_bell")],
        "tool_choice": shop.forcing(wire, "tag_photo"),
        "extra_body": {"vendor_field": {"a": 1}},
    }
    agent = shop.agent(fake, wire, options=options, append=append)
    agent.history.append({"role": "user", "content": "hello", "unknown": True})
    before = copy.deepcopy([options, agent.history])
    fake.script(call("tag_photo"))
    agent.step()
    body = fake.requests[0].body
    assert body["tools"][:2] == options["tools"]
    assert (body["tool_choice"], body["vendor_field"]) == (options["tool_choice"], {"a": 1})
    assert body[WIRES[wire].history][0]["unknown"]
    assert [options, agent.history[:1]] == before


def test_an_older_model_can_be_forced_to_call_a_tool_that_was_appended(fake):
    forced = {"tool_choice": shop.forcing("responses", "get_weather")}
    for held, choice in ((None, forced["tool_choice"]), ("id", "required")):
        agent = shop.agent(fake, "responses", held=held, options={"model": "gpt-5.2"})
        fake.script("Where?", call("get_weather"), "Cold.")
        agent.say("What is the weather?")
        agent.say("Oslo", **forced)
        assert fake.requests[-2].body["tool_choice"] == choice


@pytest.mark.parametrize("wire", ["chat", "responses"])
def test_allowed_tools_are_offered_unless_forbidden(fake, wire):
    def allowing(*names):
        allowed = {"mode": "auto", "tools": [shop.forcing(wire, name) for name in names]}
        return {
            "type": "allowed_tools",
            **({"allowed_tools": allowed} if wire == "chat" else allowed),
        }

    shop.agent(fake, wire).say("hello", tool_choice=allowing("sales.query", "purge_archive"))
    alias = shop.router("bm25").skills["sales.query"].alias
    assert fake.requests[0].body["tool_choice"] == allowing(alias)


def test_no_empty_list_or_orphaned_choice_goes_out(fake, wire):
    options = {"tool_choice": {"type": "auto"} if wire == "anthropic" else "auto", "tools": []}
    options |= {} if wire == "anthropic" else {"parallel_tool_calls": False}
    for router in (None, Router(shop.GUARDED, encoder="bm25")):
        shop.agent(fake, wire, router=router, options=options).say("thanks!")
        assert fake.requests[-1].body.keys().isdisjoint(options)


def test_a_required_call_has_a_real_tool_to_make(fake, wire):
    required = {"tool_choice": "required"}
    if wire == "anthropic":
        required = {"tool_choice": {"type": "any"}, "model": "claude-opus-5"}
    shop.agent(fake, wire, k=0).say("thanks!", **required)
    assert offered(fake)


def test_the_callers_definition_goes_out_less_the_routers_fields(fake, wire):
    closed = {"type": "object", "properties": {}, "additionalProperties": False}
    sent = shop.tool(wire, "ring_bell", "Ring the bell", strict=True, vendor_field=1)
    WIRES[wire].named(sent)["input_schema" if wire == "anthropic" else "parameters"] = closed
    given = sent | {"examples": ["ding dong"], "roles": ["porter"]}
    agent = shop.agent(fake, wire, own=True, options={"tools": [*shop.tools(wire), given]})
    agent.say("Ring the bell")
    assert "ring_bell" not in offered(fake)
    agent.say("Ring the bell", **for_request(roles=["porter"]))
    assert fake.requests[-1].visible["ring_bell"] == sent


def test_a_rule_that_cannot_be_read_refuses_the_request(fake, wire):
    tools = [*shop.tools(wire), shop.tool(wire, "wipe", mode="sometimes")]
    with pytest.raises(SkillRouterError, match=r"tools\[18\].*mode"):
        shop.agent(fake, wire, own=True, options={"tools": tools}).say("wipe")
    assert not fake.requests


def test_a_few_tools_are_all_sent_and_need_no_search(fake, wire):
    shop.agent(fake, wire, own=True, options={"tools": shop.tools(wire)[:2]}).say("hello")
    assert fake.requests[0].body["tools"] == shop.tools(wire)[:2]


def test_a_request_without_tools_is_left_alone(fake, wire):
    Agent(shop.client(fake, wire), wire).say("hello")
    shop.agent(fake, wire, router=None).say("hello")
    assert fake.requests[0].body == fake.requests[1].body
    assert "anthropic-beta" not in fake.requests[1].headers


def test_so_is_one_with_the_deprecated_functions(fake):
    shop.agent(fake, "chat").say("Play a song", functions=[{"name": "ring_bell"}])
    assert "tools" not in fake.requests[0].body


def test_the_loop_may_change_its_tools(fake, wire):
    agent = shop.agent(fake, wire, own=True)
    agent.say("Play a song")
    agent.options["tools"].append(shop.tool(wire, "feed_llama", "Feed the llama"))
    agent.say("Feed the llama")
    assert "feed_llama" in offered(fake)
    assert wire == "chat" or fake.requests[1].extends(fake.requests[0])
    agent.options["tools"].pop()
    agent.say("Feed the llama")
    assert "feed_llama" not in offered(fake)


@pytest.mark.parametrize("append", [False, True])
def test_tools_that_change_in_mid_turn_are_routed(fake, wire, append):
    tools = shop.tools(wire)
    agent = shop.agent(fake, wire, own=True, append=append, options={"tools": tools[:8]})
    agent.history.append({"role": "user", "content": "Send an email message, and set an alarm"})
    fake.script(call("send_email"), call("set_alarm"))
    agent.answer([agent.step()[1][0][0]])
    assert agent.step(tools=tools)[1][0][1] == "set_alarm"


def test_wrapping_for_each_request_indexes_once_and_keeps_no_router_alive(fake, monkeypatch):
    router = Router(shop.OPEN, encoder="bm25")
    shop.agent(fake, "chat", own=True).say("Play a song")
    shop.agent(fake, "chat", router=router).say("Play a song")
    monkeypatch.setattr(Toolbox, "__init__", None)
    shop.agent(fake, "chat", own=True).say("Set an alarm")
    shop.agent(fake, "chat", router=router).say("Set an alarm")
    alive, router = weakref.ref(router), None
    gc.collect()
    assert alive() is None


def test_a_large_k_stays_under_the_cap(fake):
    router = Router([Skill(name=f"t{n}", description="x") for n in range(150)], encoder="bm25")
    shop.agent(fake, "chat", router=router, k=200).say("x")
    assert len(fake.requests[0].visible) == 128


def test_a_name_in_always_that_no_tool_has_is_reported(fake, caplog):
    shop.agent(fake, "chat", own=True, always=["set_alarn", "play_music"]).say("hello")
    assert "['set_alarn']" in caplog.text


@pytest.mark.parametrize("tools", [[len], ["play_music"], {"name": "play_music"}])
def test_tools_that_are_no_definitions_are_refused(fake, wire, tools):
    with pytest.raises(SkillRouterError, match=r"`tools` is.*definitions"):
        shop.agent(fake, wire, options={"tools": tools}).say("hello")


def test_so_is_a_call_without_its_name(fake, wire):
    agent = shop.agent(fake, wire)
    agent.history += {
        "chat": [{"role": "assistant", "tool_calls": [{"function": {"arguments": "{}"}}]}],
        "responses": [{"type": "function_call"}],
        "anthropic": [{"role": "assistant", "content": [{"type": "tool_use"}]}],
    }[wire]
    with pytest.raises(SkillRouterError, match="each call whole"):
        agent.say("hello")


def test_a_reloaded_router_is_followed(fake, tmp_path):
    catalog = tmp_path / "tools.json"
    catalog.write_text(json.dumps(shop.tools("chat")))
    router = Router.from_path(catalog, encoder="bm25")
    agent = shop.agent(fake, "responses", router=router)
    agent.say("Feed the llama")
    catalog.write_text(json.dumps([*shop.tools("chat"), shop.tool("chat", "feed_llama")]))
    router.reload()
    agent.say("Feed the llama")
    assert fake.requests[1].extends(fake.requests[0])
    Agent(agent.client, "responses").say("Feed the llama")
    assert all("feed_llama" in request.visible for request in fake.requests[1:])


def test_a_forbidden_skill_is_never_shown(fake, wire):
    options = {"tools": [shop.tool(wire, "purge_archive")]}
    agent = shop.agent(fake, wire, always=["purge_archive", "rotate_keys"], options=options)
    fake.script(call("search_skills", query="purge_archive rotate_keys"))
    agent.say("Delete it all")
    agent.say("Do it", tool_choice=shop.forcing(wire, "purge_archive"))
    for request in fake.requests:
        assert request.visible.keys().isdisjoint({"purge_archive", "rotate_keys"})
        assert "purge" not in json.dumps([request.visible, request.results])


def test_each_request_has_its_own_roles_and_k(fake, wire):
    agent = shop.agent(fake, wire, k=1, router=shop.router())
    agent.say("Purge the archive", **for_request(roles=["admin"], k=4))
    assert "purge_archive" in offered(fake)
    assert len(offered(fake)) == 4
    assert "skill_router" not in fake.requests[0].body
    agent.say("Purge the archive")
    assert "purge_archive" not in offered(fake)


def test_pinned_skills_are_on_top_of_k(fake, wire):
    shop.agent(fake, wire, k=1, always=["set_alarm"]).say("Play a song")
    assert offered(fake) == {"set_alarm", "play_music"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"k": -1}, "whole number"),
        ({"k": True}, "whole number"),
        ({"roles": 3}, "list of names"),
        ({"always": ["set_alarn"]}, "Did you mean 'set_alarm'"),
        ({"router": []}, "Give a Router"),
        ({"budget": -1}, "budget"),
        ({"budget": "20k"}, "budget"),
        ({"append": "no"}, "True, False"),
        ({"on_route": "print"}, "a function"),
    ],
)
def test_bad_settings_are_refused_at_once(fake, settings, message):
    with pytest.raises(SkillRouterError, match=message):
        shop.agent(fake, "chat", **settings)


def test_a_bad_client_or_request_setting_is_refused(fake):
    with pytest.raises(SkillRouterError, match="Cannot wrap"):
        wrap(fake.openai().chat)
    with pytest.raises(SkillRouterError, match="roles"):
        shop.agent(fake, "chat").say("hello", **for_request(role="admin"))
    with pytest.raises(SkillRouterError, match="list of messages"):
        shop.agent(fake, "chat").client.chat.completions.create(model="m", messages=["hello"])


def test_an_item_may_be_a_bare_id(fake):
    agent = shop.agent(fake, "responses")
    agent.history.append({"id": "msg_1"})
    agent.say("Play a song")
    assert fake.requests[0].body["input"][0] == {"id": "msg_1"}


@pytest.mark.parametrize(
    ("wire", "host", "model", "appends"),
    [
        ("responses", "api.openai.com", "gpt-4o-mini", True),
        ("responses", "eu.api.openai.com", "gpt-5.6", True),
        ("responses", "example.openai.azure.com", "gpt-5.6", False),
        ("chat", "api.openai.com", "gpt-5.6", False),
        ("anthropic", "api.anthropic.com", "claude-opus-4-8", True),
        ("anthropic", "api.anthropic.com", "claude-fable-5", True),
        ("anthropic", "api.anthropic.com", "claude-haiku-5-5-20261101", True),
        ("anthropic", "api.anthropic.com", "claude-sonnet-5", False),
        ("anthropic", "api.anthropic.com", "claude-opus-4-20250514", False),
        ("anthropic", "api.anthropic.com", "claude-3-7-sonnet-latest", False),
        ("anthropic", "api.deepseek.com", "claude-opus-5-6", False),
    ],
)
def test_where_appending_is_the_default(wire, host, model, appends):
    assert WIRES[wire].appends(host, model) == appends


def test_another_server_gets_a_plain_list_by_default(wire):
    with FakeProvider(profile="vllm") as fake:
        shop.agent(fake, wire, append=None).say("Play a song")
        assert "play_music" in json.dumps(fake.requests[0].body["tools"])


def test_chat_stays_under_its_cap_and_keeps_what_was_called(fake):
    skills = [Skill(name=f"t{a}_{n}", description=f"topic{a}") for a in range(6) for n in range(50)]
    agent = shop.agent(fake, "chat", router=Router(skills, encoder="bm25"), k=50)
    for topic in range(6):
        fake.script(lambda request: call(list(request.visible)[-1]), "Done.")
        agent.say(f"topic{topic}")
    assert len(set(agent.called)) > 3
    assert max(len(request.visible) for request in fake.requests) > 100


def test_past_the_budget_a_conversation_starts_afresh_once(fake):
    agent = shop.agent(fake, "anthropic", k=1, budget=4.5 * shop.OPEN[0].tokens // 1)
    for name in list(shop.TASKS)[:8]:
        fake.script(*([call(name)] if name == "refund_order" else []), "Done.")
        agent.say(shop.TASKS[name])
    pairs = zip(fake.requests, fake.requests[1:], strict=False)
    assert sum(not later.extends(earlier) for earlier, later in pairs) == 1
    assert "refund_order" in offered(fake)
    assert "get_weather" not in offered(fake)


def test_strict_tools_stay_within_what_claude_takes(fake):
    closed = {"type": "object", "properties": {}, "additionalProperties": False}
    skills = [
        Skill(name=f"t{n}", description="x", parameters=closed, strict=True) for n in range(40)
    ]
    router = Router(skills, encoder="bm25")
    shop.agent(fake, "anthropic", router=router, k=30).say("x", model="claude-opus-5")
    assert sum("strict" in tool for tool in fake.requests[0].visible.values()) == 20


def test_if_routing_fails_the_request_goes_out_by_terms(fake, wire, monkeypatch, caplog):
    router = Router([*shop.OPEN, *shop.GUARDED], encoder="bm25")
    monkeypatch.setattr(router, "route", lambda *_, **__: 1 / 0)
    shop.agent(fake, wire, router=router).say("Play a song, and purge the archive")
    assert "play_music" in offered(fake)
    assert "purge_archive" not in offered(fake)
    assert "Routing failed" in caplog.text


def test_if_the_store_fails_the_request_goes_out(fake, wire, caplog):
    class Down(MemoryStore):
        def get(self, key):
            raise ConnectionError

    agent = shop.agent(fake, wire, store=Down())
    agent.say("Play a song")
    agent.say("Set an alarm")
    assert {"play_music", "set_alarm"} <= offered(fake)
    assert "store failed" in caplog.text


def test_what_was_offered_is_reported(fake, wire, caplog, tmp_path):
    routes, log = [], tmp_path / "calls.jsonl"
    agent = shop.agent(fake, wire, k=1, on_route=routes.append, log=log)
    fake.script(call("search_skills", query="alarm clock"), call("set_alarm", what="six"), "Set.")
    with caplog.at_level(logging.INFO, "skill_router"):
        agent.say("Play a song", **for_request(user="u1"))
    assert all(isinstance(route, Route) for route in routes)
    shown = [set(request.visible) - {"search_skills"} for request in fake.requests]
    assert [{skill.alias for skill in route.skills} for route in routes] == shown
    assert routes[-1].names[0] == "play_music"
    assert routes[0].tokens_saved == sum(s.tokens for s in shop.OPEN) - routes[0].tokens
    assert f"saves about {routes[0].tokens_saved} tokens" in caplog.text
    asked, searched, called = calllog.read(log)
    assert (asked["query"], asked["offered"], asked["user"]) == (
        "Play a song",
        ["play_music"],
        "u1",
    )
    assert (searched["query"], searched["found"][0]) == ("alarm clock", "set_alarm")
    assert (called["skill"], called["arguments"]) == ("set_alarm", {"what": "six"})
    assert asked["conversation"] == called["conversation"]


def test_a_failing_callback_does_not_fail_the_request(fake, runner, caplog):
    async def failing(route):
        raise KeyError("mine")

    assert shop.agent(fake, "chat", runner=runner, on_route=failing).say("hello") == "Done."
    assert "mine" in caplog.text


def test_a_plain_loop_gets_the_same_sticky_list(fake, wire):
    agent = shop.agent(fake, wire, append=False, always=["set_alarm"])
    fake.script(call("play_music"), "Playing.")
    agent.say("Play a song")
    agent.say("Refund my order")
    skills = sticky(shop.router("bm25"), agent.history, 2, always=["set_alarm"])
    assert [skill.alias for skill in skills] == list(fake.requests[-1].visible)[1:]


def test_an_argument_that_its_schema_calls_a_password_is_not_logged(fake, tmp_path):
    schema = {"properties": {"door": {}, "word": {"type": "string", "format": "password"}}}
    router = Router([{"name": "unlock", "parameters": schema}], encoder="bm25")
    fake.script(call("unlock", door="front", word="sesame"), "Open.")
    shop.agent(fake, "chat", router=router, log=tmp_path / "log").say("Unlock the door")
    assert [*calllog.read(tmp_path / "log")][-1]["arguments"] == {"door": "front", "word": "***"}
