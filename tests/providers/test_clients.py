"""Every way into the SDKs leads through the router."""

import asyncio
import base64
import json
import struct
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import anthropic
import httpx2
import openai
import pydantic
import pytest
from openai.lib.responses_tool_runner import RegisteredFunction, ResponsesToolRunner
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from benchmarks.fake import Agent, Failure, Request, call
from benchmarks.fake.agent import MODELS
from skill_router import Router, SkillRouterError, wrap
from skill_router.catalog import alias_of
from skill_router.ranking.query import reading
from tests.providers import shop

SEARCH = call("search_skills", query="query sales revenue")
SALES = call(alias_of("sales.query"), what="east")
ASK = [{"role": "user", "content": "Play a song"}]


class Song(pydantic.BaseModel):
    title: str


def wrapped(fake, wire, **options):
    return wrap(shop.client(fake, wire, **options), shop.router("bm25"), k=2, append=True)


def api(client, wire):
    return (
        client.chat.completions
        if wire == "chat"
        else getattr(client, wire, None) or client.messages
    )


def request(wire):
    fields = {"model": MODELS[wire], "input" if wire == "responses" else "messages": ASK}
    return fields | ({"max_tokens": 100} if wire == "anthropic" else {})


def test_the_client_keeps_its_type_and_the_original_is_untouched(fake, wire):
    original = shop.client(fake, wire)
    client = wrap(original, shop.router("bm25"))
    assert type(client) is type(original)
    for each in (
        original,
        original.with_options(timeout=9),
        client,
        client.with_options(timeout=9),
    ):
        reply = api(each, wire).create(**request(wire))
        assert reply._request_id == f"req_{len(fake.requests)}"
    assert ["play_music" in r.visible for r in fake.requests] == [False, False, True, True]


def test_a_patch_that_the_copy_lacks_is_reported(fake, wire, caplog):
    original = shop.client(fake, wire)
    create = api(original, wire).create
    wrap(original)
    assert not caplog.text
    api(original, wire).create = lambda **fields: create(**fields)
    wrap(original)
    assert "was patched" in caplog.text


def test_wrapping_again_replaces_the_settings(fake, wire):
    client = wrap(wrapped(fake, wire), shop.router("bm25"), k=0, always=["set_alarm"])
    api(client, wire).create(**request(wire))
    assert list(fake.requests[0].visible) == ["search_skills", "set_alarm"]


@pytest.mark.parametrize("view", ["with_raw_response", "with_streaming_response"])
def test_raw_responses(fake, wire, stream, view):
    fake.script(SEARCH, SALES)
    raw = getattr(api(wrapped(fake, wire), wire), view).create(**request(wire), stream=stream)
    raw = raw.__enter__() if view == "with_streaming_response" else raw
    parsed = raw.parse()
    text = "".join(part.to_json(warnings=False) for part in (parsed if stream else [parsed]))
    assert '"sales.query"' in text
    assert "search_skills" not in text
    assert raw.headers["request-id"]
    assert raw.elapsed.total_seconds() > 0


def test_async_raw_responses(fake, wire):
    async def lines():
        streaming = api(wrapped(fake, wire, asynchronous=True), wire).with_streaming_response
        async with streaming.create(**request(wire), stream=True) as raw:
            return [line async for line in raw.iter_lines()]

    fake.script(SEARCH, SALES)
    assert any('"sales.query"' in line for line in asyncio.run(lines()))


def test_parse(fake, wire):
    fake.script(SEARCH, '{"title": "Help"}')
    key = {"chat": "response_format", "responses": "text_format", "anthropic": "output_format"}[
        wire
    ]
    reply = api(wrapped(fake, wire), wire).parse(**request(wire), **{key: Song})
    parsed = {
        "chat": lambda: reply.choices[0].message.parsed,
        "responses": lambda: reply.output_parsed,
        "anthropic": lambda: reply.parsed_output,
    }[wire]()
    assert parsed == Song(title="Help")


@pytest.mark.parametrize("wire", ["chat", "responses"])
def test_parse_still_gives_a_tools_arguments_as_its_model(fake, wire):
    tools = [
        openai.pydantic_function_tool(Song, name=n, description=d) for n, d in shop.TASKS.items()
    ]
    fake.script(call("play_music", title="Help"))
    reply = api(wrap(fake.openai(), k=2, append=True), wire).parse(**request(wire), tools=tools)
    made = reply.choices[0].message.tool_calls[0].function if wire == "chat" else reply.output[0]
    assert made.parsed_arguments == Song(title="Help")
    assert len(fake.requests[0].visible) == 3


def test_token_counts_are_of_the_routed_request(fake):
    client = wrapped(fake, "anthropic")
    for messages in (client.messages, client.beta.messages):
        counted = messages.count_tokens(model=MODELS["anthropic"], messages=ASK).input_tokens
        assert counted == messages.create(**request("anthropic")).usage.input_tokens
    client = wrapped(fake, "responses")
    for responses in (client.responses, client.beta.responses):
        counted = responses.input_tokens.count(**request("responses")).input_tokens
        assert counted == responses.create(**request("responses")).usage.input_tokens
    assert all("play_music" in request.visible for request in fake.requests)


def test_tools_and_history_may_come_in_any_form_that_the_sdk_takes(fake, wire):
    client, history = (
        wrap(shop.client(fake, wire), k=2),
        next(iter(request(wire).keys() - {"model", "max_tokens"})),
    )
    api(client, wire).create(**request(wire), extra_body={"tools": shop.tools(wire)})
    api(client, wire).create(**request(wire) | {history: iter(ASK)}, tools=iter(shop.tools(wire)))
    if wire == "responses":
        client.responses.create(model="gpt-5.6", input="Play a song", tools=shop.tools(wire))
    if wire == "anthropic":
        tools = [tool | {"strict": anthropic.omit} for tool in shop.tools(wire)]
        client.messages.create(**request(wire), tools=tools)
    assert all("play_music" in r.visible and len(r.visible) == 3 for r in fake.requests)


def test_a_stored_response_is_fetched_under_the_callers_names(fake):
    client = wrap(fake.openai(), k=2, append=True)
    fake.script(SALES)
    tools = shop.tools("responses")
    made = client.responses.create(
        model="gpt-5.6", input="sales revenue", tools=tools, background=True
    )
    assert client.responses.retrieve(made.id).output[0].name == "sales.query"
    assert "search_skills" not in fake.requests[0].visible


def test_the_callers_betas_are_kept(fake):
    client = wrapped(fake, "anthropic", default_headers={"Anthropic-Beta": "one"})
    client.messages.create(**request("anthropic"))
    client.beta.messages.create(**request("anthropic"), betas=["two"])
    betas = [request.headers["anthropic-beta"] for request in fake.requests]
    assert betas == ["one,inline-tools-2026-09-15", "two,inline-tools-2026-09-15"]


def test_a_retry_sends_the_same_bytes_and_routes_once(fake, wire, stream):
    routes = []
    fake.script(Failure(429), SEARCH, Failure(500), "Done.")
    shop.agent(fake, wire, stream=stream, on_route=routes.append).say("Play a song")
    first, retried, second, again = (request.raw for request in fake.requests)
    assert (first, second, len(routes)) == (retried, again, 2)


def test_an_error_after_a_search_is_the_sdks_own(fake, wire, stream):
    fake.script(SEARCH, Failure(401))
    with pytest.raises((anthropic if wire == "anthropic" else openai).AuthenticationError):
        shop.agent(fake, wire, stream=stream).say("Play a song")


def test_a_malformed_reply_gets_a_clear_error(fake, wire):
    reply = httpx2.Response(200, json={"choices": [{}], "output": [1], "content": [1]})
    http = httpx2.Client(transport=httpx2.MockTransport(lambda _: reply))
    with pytest.raises(SkillRouterError, match="reply is malformed"):
        api(wrapped(fake, wire, http_client=http), wire).create(**request(wire))


def test_closing_a_stream_releases_its_connection(fake, wire):
    client = wrapped(fake, wire)
    fake.script("word " * 2000)
    with api(client, wire).create(**request(wire), stream=True) as stream:
        next(stream)
        pool = client._client._transport._pool
        assert any(not connection.is_idle() for connection in pool.connections)
    assert all(connection.is_idle() or connection.is_closed() for connection in pool.connections)


def test_the_callers_http_client_is_used_even_of_the_older_httpx(fake, stream):
    httpx, seen = pytest.importorskip("httpx"), []
    client = wrapped(fake, "chat", http_client=httpx.Client(event_hooks={"request": [seen.append]}))
    fake.script(SEARCH, SALES, "Done.")
    agent = Agent(client, "chat", stream=stream)
    agent.say("Play a song")
    assert (agent.called, len(seen)) == (["sales.query"], 3)


def test_a_compaction_gets_the_history_as_the_provider_knows_it(fake):
    agent = Agent(wrapped(fake, "responses"), "responses")
    fake.script(SEARCH, SALES, "Done.")
    agent.say("Play a song")
    with pytest.raises(openai.NotFoundError):  # the fake does not compact
        agent.client.responses.compact(model="gpt-5.6", input=agent.history)
    body, last = fake.requests.pop().body, fake.requests[-1].body
    assert "tools" not in body
    assert body["input"][:-1] == last["input"]


def test_azure(fake):
    azure = openai.AzureOpenAI(azure_endpoint=fake.url, api_key="fake", api_version="2026-01-01")
    fake.script(SEARCH, SALES, "Done.")
    agent = Agent(wrap(azure, shop.router("bm25")), "chat")
    agent.say("Play a song")
    assert agent.called == ["sales.query"]
    assert all("/deployments/gpt-4.1/chat" in request.path for request in fake.requests)


def test_bedrock_streams_are_read_as_events(fake):
    def frame(event):
        """An AWS event-stream message."""
        fields = {":message-type": "event", ":event-type": "chunk"}
        head = b"".join(
            struct.pack(">B", len(k)) + k.encode() + struct.pack(">BH", 7, len(v)) + v.encode()
            for k, v in fields.items()
        )
        load = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
        message = struct.pack(">II", len(head) + len(load) + 16, len(head))
        message += struct.pack(">I", zlib.crc32(message)) + head + load
        return message + struct.pack(">I", zlib.crc32(message))

    def answer(sent):
        body = json.loads(sent.content) | {"model": "claude-opus-5", "stream": True}
        events = fake.answer(Request("/v1/messages", {}, sent.content, body))
        return httpx2.Response(200, content=b"".join(map(frame, events)))

    http = httpx2.Client(transport=httpx2.MockTransport(answer))
    bedrock = anthropic.AnthropicBedrock(
        api_key="fake", aws_region="local", base_url=fake.url, http_client=http
    )
    fake.script(SEARCH, SALES, "Done.")
    agent = Agent(wrap(bedrock, shop.router("bm25"), k=2), "anthropic", stream=True)
    agent.say("Play a song")
    assert agent.called == ["sales.query"]


def runnable(decorator, ran):
    def make(name):
        def run(what: str = "") -> str:
            ran.append(name)
            return "ok"

        async def run_async(what: str = "") -> str:
            return run(what)

        function = run if decorator is anthropic.beta_tool else run_async
        return decorator(function, name=name, description=shop.TASKS[name])

    return [make(name) for name in shop.TASKS]


@pytest.mark.parametrize("append", [False, True])
@pytest.mark.parametrize("thread", [{}, {"thread": False}], ids=["thread", "no thread"])
def test_tool_runner(fake, stream, runner, append, thread):
    ran = []
    client = wrap(fake.anthropic(asynchronous=bool(runner)), k=2, append=append)
    tools = runnable(anthropic.beta_async_tool if runner else anthropic.beta_tool, ran)
    alarm = call("search_skills", query="alarm clock")
    fake.script(SEARCH, [SALES, alarm], [call("set_alarm"), call("play_music")], "All done.")
    options = {"tools": tools, "stream": stream, "thinking": {"type": "adaptive"}, "system": "Hi."}
    done = client.beta.messages.tool_runner(
        **request("anthropic"), **options, **thread
    ).until_done()
    assert (runner.run(done) if runner else done).content[-1].text == "All done."
    assert ran == ["sales.query", "set_alarm", "play_music"]
    assert len(fake.requests[0].visible) == 3
    assert not append or fake.requests[-1].extends(fake.requests[0])


@pytest.mark.parametrize("append", [False, True])
def test_the_tool_runner_of_responses(fake, stream, append):
    tools = [t for t in shop.tools("responses") if alias_of(t["name"]) == t["name"]]
    functions = [RegisteredFunction(tool, lambda _, t=tool: t["name"]) for tool in tools]
    fake.script(
        ["Looking. ", call("search_skills", query="alarm clock")], call("set_alarm"), "Set."
    )
    client = wrap(fake.openai(), k=2, append=append)
    done = ResponsesToolRunner(functions=functions).run(client, request("responses"), stream=stream)
    assert done.output_text == "Set."
    assert list(fake.requests[-1].results.values())[-1] == "set_alarm"


def test_a_tool_runner_may_add_and_remove_tools(fake):
    ran = []
    *tools, added = runnable(anthropic.beta_tool, ran)[:9]
    client = wrap(fake.anthropic(), k=1, append=True)
    fake.script(call("get_weather"), call("play_music"), "Done.")
    options = request("anthropic") | {"messages": [{"role": "user", "content": "The weather?"}]}
    running = client.beta.messages.tool_runner(**options, tools=tools)
    next(running)
    running.add_tools(added)
    running.remove_tools("book_room")
    running.until_done()
    assert ran == ["get_weather", "play_music"]
    assert "book_room" not in fake.requests[-1].visible


def test_the_sdks_own_spans_keep_their_usage(fake, stream):
    spans, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    client = wrapped(fake, "anthropic", open_telemetry={"tracer_provider": provider})
    Agent(client, "anthropic", stream=stream).say("Play a song")
    [span] = spans.get_finished_spans()
    assert span.attributes["gen_ai.usage.output_tokens"] == fake.requests[0].usage.output


def test_routing_stays_off_the_event_loop(fake, wire, monkeypatch):
    router, threads = Router(shop.OPEN, encoder="bm25"), []
    route = router.route
    monkeypatch.setattr(
        router,
        "route",
        lambda *a, **k: threads.append(threading.current_thread()) or route(*a, **k),
    )
    fake.script(SEARCH)
    with asyncio.Runner() as runner:
        shop.agent(fake, wire, router=router, runner=runner, stream=True).say("Play a song")
    assert len(threads) == 2
    assert threading.current_thread() not in threads


def test_a_sync_client_works_inside_a_running_loop(fake, stream):
    async def handler():
        return shop.agent(fake, "chat", stream=stream).say("Play a song")

    fake.script(SEARCH)
    assert asyncio.run(handler()) == "Done."


def test_threads_share_a_client_without_sharing_roles(fake):
    client = wrapped(fake, "chat")

    def ask(number):
        options = {"user": str(number % 2), "extra_body": {"skill_router": {}}}
        options["extra_body"]["skill_router"]["roles"] = ["admin"] * (number % 2)
        agent = Agent(client, "chat", options)
        return [agent.say("Purge the archive"), agent.say("yes")]

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(ask, range(16)))
    assert all(("purge_archive" in r.visible) == (r.body["user"] == "1") for r in fake.requests)


def test_a_turn_is_ranked_once_and_earlier_ones_are_not_encoded_again(fake, wire, monkeypatch):
    agent, ranked = shop.agent(fake, wire, own=True, k="auto"), []
    for name in list(shop.TASKS)[:4]:
        agent.say(f"Please, for {wire}: {shop.TASKS[name]}")
    route, before = Router.route, reading.cache_info().misses
    monkeypatch.setattr(Router, "route", lambda *a, **k: ranked.append(a) or route(*a, **k))
    fake.script(call("play_music"), "Playing.")
    agent.say(f"Play a song for {wire}")
    assert (len(ranked), reading.cache_info().misses - before) == (1, 1)


@pytest.mark.parametrize("wire", ["chat", "responses"])
def test_a_list_too_long_for_the_sdk_to_walk_gives_the_same_request(fake, wire, stream, runner):
    tools = shop.tools(wire) + [shop.tool(wire, f"job_{n}", f"Run job {n}") for n in range(130)]
    for given in tools, tuple(tools):  # only a list takes the short way
        options = {"tools": given, "extra_body": {"skill_router": {"k": 3}, "top_k": 7}}
        shop.agent(fake, wire, own=True, options=options, stream=stream, runner=runner).say("Play")
    short, walked = (request.body for request in fake.requests)
    assert short == walked and short["top_k"] == 7 and len(fake.requests[0].visible) == 4
