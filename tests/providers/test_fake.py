"""The fake provider refuses and prices as the vendors are known to, or no test here means much."""

import anthropic
import openai
import pytest

from benchmarks.fake import Agent, FakeProvider, call
from benchmarks.fake.agent import MODELS
from tests.providers import shop

USER = {"role": "user", "content": "hello"}
MARKER = {"cache_control": {"type": "ephemeral"}}
BETA = {"extra_headers": {"anthropic-beta": "inline-tools-2026-09-15"}}
A, CHAT, FLAT = (shop.tool(wire, "a") for wire in ("anthropic", "chat", "responses"))
CALLS = [{"id": "c", "type": "function", "function": {"name": "a", "arguments": "{}"}}]
CALLED = {"role": "assistant", "tool_calls": CALLS}
RESULT = {"role": "tool", "tool_call_id": "c", "content": "ok"}
USED = {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "a", "input": {}}]}
APPENDED = {"type": "additional_tools", "role": "developer", "tools": [FLAT]}
BARE_CALL = {"type": "function_call", "call_id": "c", "name": "a", "arguments": "{}"}
FOUND = [{"type": "tool_reference", "tool_name": "a"}, {"type": "text", "text": "here"}]
MIXED = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": FOUND}]}


def adding(**tool):
    return {"role": "system", "content": [{"type": "tool_addition", "tool": tool}]}


def taking(schema, **extra):
    return {"tools": [shop.tool("chat", "a", parameters=schema, **extra)]}


def marked(*lifetimes):
    markers = ({"type": "ephemeral", "ttl": ttl} for ttl in lifetimes)
    return {"system": [{"type": "text", "text": "x", "cache_control": m} for m in markers]}


ADDITION = adding(type="tool_definition", definition=A)
CLOSED = {"type": "object", "properties": {}, "additionalProperties": False}
STRICT = [A | {"name": f"t{n}", "strict": True, "input_schema": CLOSED} for n in range(21)]
REFUSED = [
    ("chat", {"tools": [shop.tool("chat", "a.b")]}, "Invalid tool name"),
    ("chat", {"tools": [CHAT, CHAT]}, "unique"),
    ("chat", {"tools": [shop.tool("chat", f"t{n}") for n in range(129)]}, "too long"),
    ("chat", {"tools": []}, "empty array"),
    ("chat", {"tool_choice": "auto"}, "only allowed"),
    ("chat", {"parallel_tool_calls": False}, "only allowed"),
    ("chat", {"tools": [CHAT], "tool_choice": shop.forcing("chat", "b")}, "not found"),
    ("chat", taking({"type": "object", "anyOf": []}), "root"),
    ("chat", taking({"type": "object", "properties": {"x": {"type": "array"}}}), "without items"),
    ("chat", taking(shop.SCHEMA, strict=True), "open object"),
    ("chat", {"tools": [CHAT], "messages": [USER, CALLED, USER, RESULT]}, "did not have"),
    ("chat", {"messages": [USER, RESULT]}, "No tool call found"),
    ("chat", {"messages": [USER, CALLED, RESULT]}, "not in 'tools'"),
    ("chat", {"tools": [CHAT], "model": "gpt-5.6"}, "reasoning_effort"),
    ("responses", {"tools": [{"type": "tool_search"}], "model": "gpt-5.2"}, "not supported"),
    ("responses", {"input": [USER, APPENDED | {"role": "user"}]}, "developer"),
    ("responses", {"input": [USER, APPENDED, BARE_CALL]}, "Missing namespace"),
    ("responses", {"input": [USER, APPENDED], "tools": [FLAT]}, "in both"),
    ("responses", {"previous_response_id": "resp_0"}, "not found"),
    ("responses", {"previous_response_id": "a", "conversation": "b"}, "or conversation"),
    (
        "responses",
        {
            "input": [USER, APPENDED],
            "tool_choice": shop.forcing("responses", "a"),
            "model": "gpt-5",
        },
        "not found in 'tools'",
    ),
    ("anthropic", {"tools": [A], "tool_choice": {"type": "any"}}, "not supported"),
    ("anthropic", {"messages": [USER, ADDITION]}, "needs the beta"),
    ("anthropic", {"messages": [USER, ADDITION], "model": "claude-sonnet-5", **BETA}, "this model"),
    ("anthropic", {"messages": [ADDITION, USER], **BETA}, "between user and assistant"),
    ("anthropic", {"messages": [USER, adding(type="tool_reference", name="b")], **BETA}, "Unknown"),
    ("anthropic", {"tools": [A | {"defer_loading": True}]}, "All tools deferred"),
    ("anthropic", {"tools": [A, A | MARKER | {"name": "b", "defer_loading": True}]}, "be cached"),
    ("anthropic", marked(*["5m"] * 5), "maximum of 4"),
    ("anthropic", marked("5m", "1h"), "must not follow"),
    ("anthropic", {"tools": [A], "messages": [USER, USED, USER]}, "without `tool_result`"),
    ("anthropic", {"tools": [A], "messages": [USER, USED, MIXED]}, "mixed"),
    ("anthropic", {"tools": STRICT, "model": "claude-opus-5"}, "Too many strict"),
]
ERRORS = (openai.APIStatusError, anthropic.APIStatusError)


@pytest.fixture(scope="module")
def strict():
    with FakeProvider() as fake:
        yield fake


@pytest.mark.parametrize(("wire", "fields", "message"), REFUSED)
def test_refuses(strict, wire, fields, message):
    client, fields = shop.client(strict, wire), {"model": MODELS[wire], **fields}
    with pytest.raises(ERRORS, match=message.replace("'", ".{1,2}")):
        if wire == "responses":
            client.responses.create(**{"input": [USER], **fields})
        elif wire == "chat":
            client.chat.completions.create(**{"messages": [USER], **fields})
        else:
            client.messages.create(**{"messages": [USER], "max_tokens": 9, **fields})


def test_the_model_calls_only_what_it_was_offered(strict, wire):
    strict.script(call("b"))
    with pytest.raises(ERRORS, match="not offered"):
        Agent(shop.client(strict, wire), wire, {"tools": [shop.tool(wire, "a")]}).say("hello")


def test_thinking_is_bound_to_the_set_of_tools(strict):
    b = shop.tool("anthropic", "b")
    agent = Agent(strict.anthropic(), "anthropic", {"thinking": {"type": "adaptive"}})
    agent.say("hello", tools=[A, b])
    agent.say("reordered", tools=[b, A | MARKER])
    with pytest.raises(ERRORS, match="bound to a different conversation"):
        agent.say("one fewer", tools=[A])


def test_a_thread_continues_once(strict):
    agent = Agent(strict.anthropic(max_retries=0), "anthropic", held="id")
    agent.say("one")
    agent.say("two")
    agent.replies.pop()
    with pytest.raises(ERRORS, match="Already continued"):
        agent.say("two again")


@pytest.mark.parametrize("texts", [[""], ["x"] * 2049, ["word " * 9000]])
def test_refuses_embeddings(strict, texts):
    with pytest.raises(openai.BadRequestError):
        strict.openai().embeddings.create(model="text-embedding-3-small", input=texts)


@pytest.mark.parametrize(
    ("wire", "options", "write", "lifetime"),
    [
        ("anthropic", MARKER, 1.25, 300),
        ("anthropic", {"cache_control": {"type": "ephemeral", "ttl": "1h"}}, 2, 3600),
        ("responses", {}, 1.25, 1800),
        ("chat", {}, 1, 300),
    ],
)
def test_prices_the_cache(wire, options, write, lifetime):
    now, tools = [0], shop.tools(wire)[:5]
    with FakeProvider(clock=lambda: now[0]) as fake:
        agent = Agent(shop.client(fake, wire), wire, {"tools": tools, **options})
        agent.say("word " * 1000)
        now[0] += lifetime - 1
        agent.say("in time")
        agent.say("reordered", tools=tools[::-1])
        now[0] += lifetime
        agent.say("too late")
    first, second, reordered, late = (request.usage for request in fake.requests)
    assert first.input_cost == write * first.input
    assert second.input_cost == pytest.approx(
        0.1 * first.input + write * (second.input - first.input)
    )
    assert reordered.read == late.read == 0


@pytest.mark.parametrize(("options", "words"), [({}, 1000), (MARKER, 10)])
def test_anthropic_caches_nothing_unmarked_or_short(strict, options, words):
    agent = Agent(strict.anthropic(), "anthropic", options)
    agent.say("word " * words)
    agent.say("again")
    assert strict.requests[-1].usage.read == strict.requests[-1].usage.written == 0
