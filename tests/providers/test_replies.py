"""What comes back: the caller's own names, no search in sight, and usage that adds up."""

import json

import pytest

from benchmarks.fake import Call, FakeProvider, call
from skill_router import Router, Skill
from skill_router.catalog import alias_of
from skill_router.providers.plan import MAX_SEARCHES
from skill_router.providers.search import overview
from skill_router.providers.wires import WIRES
from skill_router.providers.wires.base import View
from tests.providers import shop

SEARCH = call("search_skills", query="set an alarm clock")
THINKS = {"thinking": {"type": "adaptive"}}


def dumped(agent):
    return json.dumps([reply.model_dump(warnings=False) for reply in agent.replies])


@pytest.mark.parametrize("own", [False, True])
def test_names_are_translated_both_ways(fake, wire, stream, own):
    agent = shop.agent(fake, wire, stream=stream, own=own)
    fake.script([call(alias_of("sales.query")), call(alias_of("日程/查询"))], "Both done.")
    agent.say("Query sales revenue, and show the calendar agenda")
    assert agent.called == ["sales.query", "日程/查询"]
    assert alias_of("sales.query") not in dumped(agent)


@pytest.mark.parametrize("append", [False, True])
def test_a_search_is_answered_out_of_sight(fake, wire, stream, runner, append):
    agent = shop.agent(fake, wire, stream=stream, runner=runner, append=append)
    fake.script(SEARCH, call("set_alarm"), "It is set.")
    assert agent.say("Wake me at six") == "It is set."
    assert agent.called == ["set_alarm"]
    assert "search_skills" not in dumped(agent)
    assert "set_alarm" in next(iter(fake.requests[1].results.values()))
    assert fake.requests[2].extends(fake.requests[1])
    usage, billed = agent.replies[0].usage.model_dump(), [r.usage for r in fake.requests[:2]]
    assert usage.get("input_tokens", usage.get("prompt_tokens")) == sum(u.input for u in billed)
    assert usage.get("output_tokens", usage.get("completion_tokens")) == sum(
        u.output for u in billed
    )


def test_a_search_beside_a_call_is_answered_with_it(fake, wire, stream):
    agent = shop.agent(fake, wire, stream=stream)
    fake.script([SEARCH, call("play_music", what="a song")], call("set_alarm"), "Done.")
    agent.say("Play a song")
    assert agent.called == ["play_music", "set_alarm"]
    assert len(fake.requests[1].results) == 2
    assert "search_skills" not in dumped(agent)


def test_a_search_past_the_budget_keeps_the_tool_called_beside_it(fake, wire):
    fake.script([SEARCH, call("play_music")], "Done.")
    shop.agent(fake, wire, budget=1).say("Play a song")
    assert {"play_music", "set_alarm"} <= fake.requests[1].visible.keys()


def test_text_before_a_search_is_streamed_once(fake, wire):
    agent = shop.agent(fake, wire, stream=True)
    fake.script(["Let me look. ", SEARCH], "I can do that.", "Fine.")
    assert agent.say("Can you wake me?") == "Let me look. I can do that."
    agent.say("thanks!")
    assert fake.requests[2].extends(fake.requests[1])
    assert fake.requests[2].raw.count(b"Let me look.") == 1


def test_a_cache_marker_on_a_reply_that_followed_a_search_is_kept(fake):
    agent = shop.agent(fake, "anthropic")
    fake.script(SEARCH, "I can.")
    agent.say("Wake me")
    marked = {"type": "text", "text": "I can.", "cache_control": {"type": "ephemeral"}}
    agent.history[-1]["content"] = [marked]
    agent.say("Good")
    assert {"role": "assistant", "content": [marked]} in fake.requests[-1].body["messages"]
    assert fake.requests[-1].results


def test_searches_are_bounded(wire, stream):
    with FakeProvider(lambda request: Call(SEARCH.name, SEARCH.arguments, blind=True)) as fake:
        agent = shop.agent(fake, wire, stream=stream)
        assert agent.say("Wake me") == ""
        assert len(fake.requests) == MAX_SEARCHES + 2
        assert fake.requests[-1].prompt.choice == "none"
        assert "search_skills" not in dumped(agent)
        fake.script("Sorry.")
        assert agent.say("Well?") == "Sorry."


@pytest.mark.parametrize("arguments", [{}, {"query": 7}, {"query": " "}, "{not json"])
def test_a_malformed_search_gets_an_answer(fake, stream, arguments):
    fake.script(Call("search_skills", arguments), "Sorry.")
    assert shop.agent(fake, "chat", stream=stream).say("Wake me") == "Sorry."


def test_the_loop_never_gets_a_call_to_a_forbidden_skill(fake, wire, stream):
    fake.declared_history = False
    agent = shop.agent(fake, wire, stream=stream)
    fake.script(Call("purge_archive", blind=True), "I may not.")
    assert agent.say("Purge the archive") == "I may not."
    assert list(fake.requests[1].results.values()) == ["This tool is not available."]


def test_the_callers_own_search_skills_is_left_to_it(fake, wire):
    agent = shop.agent(fake, wire, options={"tools": [shop.tool(wire, "search_skills")]})
    fake.script([SEARCH, call("search_skills_too", query="alarm")], call("set_alarm"), "Done.")
    agent.say("hello")
    assert agent.called == ["search_skills", "set_alarm"]


@pytest.mark.parametrize("profile", ["deepseek", "gemini"])
def test_a_search_replays_what_a_compatible_server_needs(stream, profile):
    with FakeProvider(profile=profile) as fake:
        fake.script(SEARCH, "I can.")
        assert shop.agent(fake, "chat", stream=stream).say("Wake me") == "I can."


def test_several_choices_are_all_translated_and_cannot_search(fake, stream):
    agent = shop.agent(fake, "chat", stream=stream, options={"n": 2})
    agent.history.append({"role": "user", "content": "Query sales revenue"})
    fake.script(call(alias_of("sales.query")))
    agent.step()
    names = [choice.message.tool_calls[0].function.name for choice in agent.replies[0].choices]
    assert names == ["sales.query"] * 2
    assert "search_skills" not in fake.requests[0].visible


def test_a_server_may_send_whole_calls_all_numbered_zero_in_its_last_chunk():
    calls = [
        {"index": 0, "id": name, "type": "function", "function": {"name": name, "arguments": "{}"}}
        for name in ("a", "search_skills", "b")
    ]
    choice = {"index": 0, "delta": {"tool_calls": calls}, "finish_reason": "tool_calls"}
    relay = WIRES["chat"].relay(View(hidden=["search_skills"]))
    [content], [end] = relay.feed({"id": "1", "choices": [choice]})
    shown = content["choices"][0]["delta"]["tool_calls"]
    assert [(made["index"], made["id"]) for made in shown] == [(0, "a"), (1, "b")]
    assert end["choices"][0]["finish_reason"] == "tool_calls"
    assert len(WIRES["chat"].calls(WIRES["chat"].said(relay.reply))) == 3


@pytest.mark.parametrize("sealed", [False, True])
def test_a_search_works_where_nothing_is_stored(fake, stream, sealed):
    options = {"store": False, "reasoning": {"effort": "low"}}
    options |= {"include": ["reasoning.encrypted_content"]} if sealed else {}
    fake.script(SEARCH, "I can.")
    assert shop.agent(fake, "responses", stream=stream, options=options).say("Wake me") == "I can."
    assert (b'"type":"reasoning"' in fake.requests[1].raw) == sealed


def test_thinking_that_cannot_be_rebuilt_is_dropped_and_logged(fake, stream, caplog):
    agent = shop.agent(fake, "anthropic", stream=stream, options=THINKS)
    fake.script(SEARCH, call("set_alarm"), "It is set.")
    agent.say("Wake me at six")
    assert "dropped" not in caplog.text
    agent.client = shop.agent(fake, "anthropic").client
    assert agent.say("Play a song") == "Done."
    assert "Thinking was dropped" in caplog.text
    assert "set_alarm" in fake.requests[-1].visible


def test_thinking_is_left_out_where_the_api_cannot_drop_it(fake, caplog):
    options = {"thinking": {"type": "between_tools"}}
    agent = shop.agent(fake, "anthropic", append=False, options=options)
    agent.say("Play a song")
    assert agent.say("Set an alarm") == "Done."
    assert "left out" in caplog.text
    fake.requests.clear()


@pytest.mark.parametrize(
    ("wire", "held"), [("responses", "id"), ("responses", "conversation"), ("anthropic", "id")]
)
def test_a_held_conversation_survives_the_loss_of_the_store(fake, wire, held):
    agent = shop.agent(fake, wire, held=held)
    agent.history.append({"role": "user", "content": "Play a song"})
    fake.script([SEARCH, call("play_music")], SEARCH, call("set_alarm"), "Both done.")
    _, calls = agent.step()
    agent.answer([calls[0][0]])
    agent.client = shop.agent(fake, wire).client
    assert agent.step()[1][0][1] == "set_alarm"
    assert len(fake.refused) == 1  # which named the search that was still unanswered
    fake.requests.clear()


def test_so_does_one_whose_stream_showed_the_id_of_a_search(fake):
    agent = shop.agent(fake, "responses", held="id", stream=True)
    agent.history.append({"role": "user", "content": "Wake me"})
    fake.script(["Let me look.", SEARCH], call("set_alarm"))
    agent.answer([agent.step()[1][0][0]])
    agent.client = shop.agent(fake, "responses").client
    assert agent.step() == ("Done.", [])
    assert "ok" in fake.requests[-1].results.values()
    fake.requests.clear()


def test_a_held_conversation_is_routed_by_its_earlier_turns(fake):
    agent = shop.agent(fake, "responses", held="id", k=0, router=shop.router())
    fake.script("The full amount?")
    agent.say("Refund order 5521")
    agent.say("yep", extra_body={"skill_router": {"k": 1}})
    assert "refund_order" in fake.requests[-1].visible


def test_tools_that_a_compaction_dropped_are_offered_again(fake):
    agent = shop.agent(fake, "responses", k=1)
    fake.script(call("play_music"), "Playing.", call("play_music"), "Again.")
    agent.say("Play a song")
    agent.history.append({"type": "compaction", "id": "cmp_1", "encrypted_content": "x"})
    assert agent.say("Play another song") == "Again."


@pytest.mark.parametrize(("held", "lost"), [(None, False), (None, True), ("id", False)])
@pytest.mark.parametrize("then", [[], [SEARCH, call("set_alarm")]], ids=["answers", "searches"])
def test_claude_gets_its_tools_back_after_a_summary(fake, stream, held, lost, then):
    agent = shop.agent(fake, "anthropic", k=1, stream=stream, held=held, options=THINKS)
    fake.script(call("play_music"), "Playing.", *then, "Noted.", call("play_music"), "Again.")
    agent.say("Play a song")
    edits = {"context_management": {"edits": [{"type": "compact_20260112"}]}}
    agent.say("Remember that I like jazz", extra_body=edits)
    assert any("compaction" in json.dumps(sent.reply) for sent in fake.requests)
    if lost:
        agent.client = shop.agent(fake, "anthropic", k=1).client
    assert agent.say("Once more") == "Again."
    assert lost or not any("input_transformations" in sent.reply for sent in fake.requests)


@pytest.mark.parametrize("kept", [{"content": None}, {"tool_changes": [{"type": "tool_addition"}]}])
def test_a_summary_that_failed_or_lists_the_tools_drops_none(kept):
    block = {"type": "compaction", "content": "So far."}
    assert WIRES["anthropic"].forgets([{"role": "assistant", "content": [block]}])
    assert not WIRES["anthropic"].forgets([{"role": "assistant", "content": [block | kept]}])


def test_the_overview_is_short_and_stable():
    skills = [Skill(name=f"t{n}", namespace=f"service{n % 300}") for n in range(1000)]
    assert overview(skills) == overview(skills[::-1])
    assert 400 < len(overview(skills)) <= 480
    few = Router([Skill(name="getWeather"), Skill(name="查询订单")], encoder="bm25").skills
    assert overview(few.values()) == "get, weather, 查询订单"
