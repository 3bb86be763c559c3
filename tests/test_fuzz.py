"""Each reader, given a good input with a few random changes, gives a result or a clear error.

Some changes swell a part, so a reader that grows faster than its input meets the caps.
"""

import json
import os
import random
import re
import signal
import sys
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path

import anthropic
import httpx2
import openai
import pytest
import yaml

from benchmarks.fake import FakeProvider, call
from benchmarks.fake.agent import MODELS
from skill_router import Executor, Router, SkillRouterError, wrap
from skill_router.catalog import load
from skill_router.feedback import cases, history, learning
from skill_router.feedback.lint import lint
from skill_router.feedback.pages import of_report, page
from skill_router.feedback.usage import Usage
from skill_router.providers.transport import Blocking, event_in, finished
from tests.index.depot import Depot

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "150"))
MEMORY = 1 << 30  # bytes that one input may add
SECONDS = 10  # of CPU time for one input: a hundred times what reading it should take
SWOLLEN = 200_000  # bytes
VALUES = [None, True, 0, -1, 1.5, 10**30, "", " ", "x", "中", "\0", "\ud800", "#", "a.json", "{"]
VALUES += [[], {}, [None], [[]], ["x"], [{}], {"x": None}, {"$ref": "#"}, {"$ref": []}]
PIECES = [b"\n", b"\r", b"\0", b"\xff", b"\xef\xbb\xbf", b"\t", b"  ", b"---\n", b"&a ", b"*a"]
PIECES += [b"!!int ", b": ", b"- ", b"9" * 5000, *(bytes([c]) for c in b"\"'[]{},#|>%")]

UNITS = [" ", "\n", "a", "a ", "9", "a.", "-", "(", "{", '"', "中", "name: ", "a@", "<!--", "# a\n"]

SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string", "enum": ["Oslo"]}, "to": {"$ref": "#/$defs/to"}},
    "required": ["city"],
    "$defs": {"to": {"anyOf": [{"type": "array", "items": {"minimum": 1}}, {"type": "null"}]}},
}
TOOLS = [
    {"type": "function", "function": {"name": "weather", "parameters": SCHEMA}, "roles": ["a"]},
    {"name": "a.b", "description": "Send mail", "inputSchema": SCHEMA, "annotations": {}},
    {"name": "pay", "description": "Pay", "depends_on": ["a.b"], "timeout": "5s", "version": "1"},
]
OPERATION = {
    "operationId": "add",
    "tags": ["pets"],
    "parameters": [{"name": "id", "in": "path", "schema": {"type": "string"}, "style": "simple"}],
    "requestBody": {"content": {"application/json": {"schema": {"$ref": "#/components/pet"}}}},
    "x-skill": {"roles": ["a"]},
}
OPENAPI = {
    "openapi": "3.0.3",
    "info": {"title": "Pets"},
    "servers": [{"url": "https://{host}", "variables": {"host": {"default": "pets.example"}}}],
    "security": [{"key": []}],
    "paths": {"/pets/{id}": {"post": OPERATION}},
    "components": {
        "pet": {"allOf": [{"properties": {"mother": {"$ref": "#/components/pet"}}}]},
        "securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "Key"}},
    },
}
MESSAGES = [
    {"role": "user", "content": [{"type": "text", "text": "The weather in Oslo?"}]},
    {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "weather"}}]},
    {"role": "tool", "tool_call_id": "1", "content": "Rain"},
    {"type": "function_call", "call_id": "2", "name": "pay", "arguments": "{}"},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "3", "name": "pay"}]},
    {"role": "user", "content": "Send mail about it"},
]
CASES = [
    {"id": "1", "query": "Rain?", "expected": ["weather"], "forbidden": "pay", "roles": ["a"]},
    {"messages": MESSAGES, "expected": "a.b"},
]
HEAD = {"v": 1, "time": "2030-01-31T09:30:00Z", "user": "ann", "conversation": "c"}
LOG = [
    HEAD | {"event": "route", "query": "Rain?", "offered": ["pay"], "tokens_saved": 9, "ms": 1},
    HEAD | {"event": "search", "query": "weather", "found": ["weather"]},
    HEAD | {"event": "call", "skill": "weather", "call_id": "1", "status": "success", "ms": 2},
]
TEXTS = {
    "a/SKILL.md": "---\nname: a\ndescription: >\n  Use: it\nroles: [a, b]\nmetadata:\n"
    "  version: 1.10\nallowed-tools: Read Bash(git:*)\n---\n# Title\n\nDo it.\n",
    "a/meta.yaml": "timeout: 5s\nlock_key: '{user}'\nsuccess_condition: len(rows) > 0\n",
    "a/schema.json": json.dumps(SCHEMA),
    "tools.yaml": "tools:\n- &t\n  name: t\n  description: Go\n- <<: *t\n  name: u\n",
    "learned.yaml": "format: 1\nexamples:\n  a: [Do it]\n",
    "b/SKILL.md": "<!-- ours -->\n# Title\n\n```sh\nls\n```\n\nDo it.\n",
    "tools.jsonl": "\n".join(map(json.dumps, TOOLS)),
    "api.json": json.dumps(OPENAPI),
    "api.yaml": yaml.safe_dump(OPENAPI),
}


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def changed(value):
    """Copies of a value, in which one or two parts are gone, odd or another of its parts."""
    rng = random.Random(0)
    for _ in range(ROUNDS):
        copy = json.loads(json.dumps(value))
        for _ in range(rng.randint(1, 2)):
            (holder, key), (other, name) = rng.choices([*places(copy)], k=2)
            holder[key] = deepcopy(rng.choice(VALUES) if rng.random() < 0.8 else other[name])
            if rng.random() < 0.15:
                del holder[key]
        yield copy
    for _ in range(ROUNDS // 5):
        holder, key = rng.choice([*places(copy := json.loads(json.dumps(value)))])
        holder[key] = swollen(holder[key], rng)
        yield copy


def swollen(part, rng):
    """Very long, wide or deep."""
    if rng.random() < 0.2:
        for _ in range(rng.choice([40, 400])):
            part = rng.choice([[part], {"items": part}, {"content": part}])
        return part
    count = SWOLLEN // len(json.dumps(part))
    if isinstance(part, list):
        return part * count
    if isinstance(part, dict):
        return part | {f"{key}{n}": part[key] for n in range(count) for key in part}
    return (unit := rng.choice(UNITS)) * (SWOLLEN // len(unit)) + "x"


def torn(data):
    rng = random.Random(0)
    for _ in range(ROUNDS):
        copy = bytearray(data)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(copy) + 1)
            copy[at : at + rng.choice([0, 0, 1, 9])] = rng.choice([b"", *PIECES])
        yield bytes(copy)
    for _ in range(ROUNDS // 5):
        at = rng.randrange(len(data))
        unit = rng.choice([rng.choice(UNITS).encode(), data[at : at + rng.randint(1, 20)]])
        yield data[:at] + unit * (SWOLLEN // len(unit)) + data[at:]


def lines(rows):
    return "\n".join(map(json.dumps, rows)).encode()


@contextmanager
def capped():
    """Past a cap, the reader meets a MemoryError or fails the test. Only Linux has both."""
    if sys.platform != "linux":
        yield
        return
    import resource

    limits = resource.getrlimit(resource.RLIMIT_DATA)
    used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (used + MEMORY, limits[1]))
    handler = signal.signal(signal.SIGPROF, lambda *_: pytest.fail("over the cap on time"))
    signal.setitimer(signal.ITIMER_PROF, SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
        resource.setrlimit(resource.RLIMIT_DATA, limits)


def survives(reader, inputs):
    read = 0
    for given in inputs:
        try:
            with capped(), suppress(SkillRouterError):
                reader(given)
                read += 1
        except BaseException as error:
            error.add_note(f"Given {given!r:.3000}")
            raise
    assert read, "every input was refused, so little was tried"


def file_survives(path, reader, contents):
    def read(content):
        path.write_bytes(content)
        reader(path)

    survives(read, contents)


def check(path):
    return [finding for skill in load(path) for finding in lint(skill)]


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_the_caps_hold(monkeypatch):
    with pytest.raises(MemoryError), capped():
        bytearray(2 * MEMORY)
    monkeypatch.setitem(globals(), "SECONDS", 0.05)
    with pytest.raises(pytest.fail.Exception), capped():
        re.search(r" *x", " " * SWOLLEN)


@pytest.mark.parametrize("name", TEXTS)
def test_skill_files(tmp_path, name):
    for each in {name, "a/SKILL.md"}:
        (tmp_path / each).parent.mkdir(exist_ok=True)
        (tmp_path / each).write_text(TEXTS[each])
    file_survives(tmp_path / name, lambda _: check(tmp_path), torn(TEXTS[name].encode()))


@pytest.mark.parametrize("document", [TOOLS, OPENAPI], ids=["tools", "openapi"])
def test_documents(tmp_path, document):
    file_survives(tmp_path / "a.json", check, (lines([each]) for each in changed(document)))


def test_a_schema_that_loads_can_check_arguments(tmp_path):
    def call(schema):
        router = Router([{"name": "go", "parameters": schema}], encoder="bm25")
        executor = Executor(router, store="memory", log=tmp_path / "log")
        result = executor.call("go", {"city": "Oslo", "to": [2]})
        assert result.meta["code"] in ("arguments", "no_code"), result.error

    survives(call, changed(SCHEMA))


def test_messages():
    router = Router(TOOLS, encoder="bm25")
    survives(lambda messages: router.route(messages, "auto"), [*changed(MESSAGES), *VALUES])


def test_cases(tmp_path):
    table = b'id,query,expected\n1,"Rain, or not?",weather\n2,Pay,"pay, a.b"\n'
    read = partial(cases.read, skills=Router(TOOLS, encoder="bm25").skills)
    file_survives(tmp_path / "a.jsonl", read, map(lines, changed(CASES)))
    file_survives(tmp_path / "a.yaml", read, torn(yaml.safe_dump(CASES).encode()))
    file_survives(tmp_path / "a.csv", read, torn(table))


def test_logs(tmp_path):
    router = Router(TOOLS, encoder="bm25")

    def report(path):
        usage = Usage(history.events([path]), router.skills)
        page.render(of_report.document(usage.record(), "log"))
        usage.sample(1)
        learning.learn(router, usage.turns, learning.Lessons(tmp_path / "learned.yaml"))

    file_survives(tmp_path / "log", report, [*map(lines, changed(LOG)), *torn(lines(LOG))])


@pytest.mark.parametrize("part", ["pointer", "manifest"])
def test_an_index(tmp_path, part):
    (depot := Depot(tmp_path)).build()
    (path,) = depot.index.glob("*.json") if part == "pointer" else depot.live().glob("manifest*")
    good = path.read_bytes()
    contents = [good, *(lines([each]) for each in changed(json.loads(good))), *torn(good)]
    file_survives(path, lambda _: depot.open(), contents[::3])


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_stream_gives_its_events_wherever_it_is_split(end):
    rng, events = random.Random(0), [{"text": "中\u2028\n"}, {"n": 1}]
    rows = [f"event: e{end}data: {json.dumps(event, ensure_ascii=False)}" for event in events]
    data = (end * 2).join([": ping", *rows, "data:[DONE]"]).encode()

    class Split(Blocking):
        async def chunks(self, _):
            cuts = sorted(rng.sample(range(len(data)), rng.randint(0, len(data))))
            for start, stop in zip([0, *cuts], [*cuts, None], strict=True):
                yield data[start:stop]

    async def read():
        return [event_in(frame) async for frame in Split().frames(None)]

    assert all(finished(read()) == [None, *events, b"[DONE]"] for _ in range(ROUNDS))


def streamed(client, wire):
    options = {"model": MODELS[wire], "stream": True}
    said = [{"role": "user", "content": "The weather in Oslo?"}]
    if wire == "chat":
        return client.chat.completions.create(messages=said, **options)
    if wire == "responses":
        return client.responses.create(input=said, **options)
    return client.messages.create(messages=said, max_tokens=9, **options)


@pytest.mark.parametrize("wire", MODELS)
def test_a_stream_that_the_sdk_reads_is_read_when_wrapped(wire):
    router, body = Router([*TOOLS, {"name": "other"}], encoder="bm25"), bytearray()
    with FakeProvider() as fake:
        fake.script(["Well.", replace(call("weather", city="Oslo"), blind=True)])
        client = fake.anthropic() if wire == "anthropic" else fake.openai()
        events = [event.to_dict(mode="json") for event in streamed(client, wire)]

    def framed(events):
        kinds = (event.get("type") if isinstance(event, dict) else "" for event in events)
        return "".join(map("event: {}\ndata: {}\n\n".format, kinds, map(json.dumps, events)))

    def answer(_):
        return httpx2.Response(
            200, headers={"content-type": "text/event-stream"}, content=[bytes(body)]
        )

    sdk = anthropic.Anthropic if wire == "anthropic" else openai.OpenAI
    plain = sdk(api_key="test", http_client=httpx2.Client(transport=httpx2.MockTransport(answer)))
    wrapped = wrap(plain.copy(), router, k=1)

    def read(data):
        body[:] = data
        try:
            list(streamed(plain, wire))
        except Exception as error:
            raise SkillRouterError from error
        list(streamed(wrapped, wire))

    odd = [framed(each).encode(errors="replace") for each in changed(events)]
    survives(read, [*odd, *torn(framed(events).encode())][::2])
