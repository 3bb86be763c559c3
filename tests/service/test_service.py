import asyncio
import http.client
import json
import os
import socket
import sys
from itertools import count, takewhile

import pytest
from fastapi.testclient import TestClient

from benchmarks.deploy import serving
from benchmarks.fake import FakeProvider
from skill_router import Router
from skill_router.index.folder import Folder
from skill_router.integrations import service as module
from skill_router.integrations.service import service
from tests.index.depot import TOOLS, Depot, eventually, run, tools

CATALOG = tools(
    TOOLS | {"a/b 查": "Odd name.", "audit": "Record an email."},
    send_email={"roles": ["staff"]},
    audit={"mode": "system"},
    get_weather={"examples": ["is it raining at Ann's house"]},
)
ROUTER = Router(CATALOG, encoder="bm25")


def client(router=ROUTER, token=None, max_body=1 << 20):
    return TestClient(service(router, token, max_body, 8), base_url="http://localhost")


@pytest.mark.parametrize("wire", ["chat", "responses", "anthropic"])
def test_route_answers_as_the_library_does(wire):
    messages = [{"role": "user", "content": [{"type": "text", "text": "send an email"}]}]
    options = {"k": 2, "roles": ["staff"], "always": ["get_weather"]}
    asked = {"messages": messages, "format": wire, "explain": True, **options}
    route = ROUTER.route(messages, **options)
    expected = route.record(True) | {"tools": route.tools(wire), "version": ROUTER.version}
    assert client().post("/route", json=asked).json() == expected
    assert route.names[0] == "send_email"


def test_hidden_skills_are_neither_routed_nor_found():
    api = client()
    asked = {"query": "email", "always": ["audit", "send_email"]}
    assert not {"audit", "send_email"} & {*api.post("/route", json=asked).json()["names"]}
    for path in "send_email", "audit?role=staff", "nothing":
        assert api.get(f"/skills/{path}").status_code == 404
    assert api.get("/skills/send_email?role=a&role=staff").json()["name"] == "send_email"


def test_a_skill_is_found_by_name_or_alias_without_its_examples():
    api, odd = client(), ROUTER.skills["a/b 查"]
    for name in odd.name, odd.alias:
        assert api.get(f"/skills/{name}?format=anthropic").json()["tool"] == odd.tool("anthropic")
    assert "Ann" not in api.get("/skills/get_weather").text
    assert "format" in api.get("/skills/get_weather?format=xml").json()["error"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not JSON"),
        (b"\xff\xfe\xfd", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[]", "an object"),
        (b"{}", "messages"),
        (b'{"messages": [1]}', "Cannot route"),
        (b'{"query": "a", "k": true}', "`k`"),
        (b'{"query": "a", "k": 100000}', "`k`"),
        (b'{"query": "a", "role": ["staff"]}', "`role`"),
        (b'{"query": "a", "always": ["\\ud83d"]}', "always"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_request_is_told_why(body, cause):
    reply = client().post("/route", content=body)
    assert reply.status_code == 400 and cause in reply.json()["error"]


def test_a_byte_order_mark_and_half_an_emoji_are_routed():
    reply = client().post("/route", content=b'\xef\xbb\xbf{"query": "weather \\ud83d"}')
    assert reply.json()["names"][0] == "get_weather"


def test_null_is_the_default_and_a_whole_number_may_have_a_point():
    asked = {"query": "weather", "messages": None, "k": 1.0, "format": None, "roles": None}
    assert client().post("/route", json=asked).json()["names"] == ["get_weather"]


def test_a_large_body_is_refused_whether_or_not_its_length_is_given():
    for content in b" " * 101, iter([b" " * 60] * 2):
        reply = client(max_body=100).post("/route", content=content)
        assert reply.status_code == 413 and "100 bytes" in reply.json()["error"]


def test_a_stalled_body_gives_up_its_place(monkeypatch):
    monkeypatch.setattr(module, "_BODY_SECONDS", 0.01)
    headers, sent = [(b"host", b"localhost")], asyncio.Queue()
    scope = {"type": "http", "method": "POST", "path": "/route", "query_string": b""}
    asyncio.run(client().app(scope | {"headers": headers}, asyncio.Queue().get, sent.put))
    assert sent.get_nowait()["status"] == 408


def test_a_failing_encoder_is_the_servers_fault(monkeypatch, tmp_path):
    monkeypatch.setenv("SKILL_ROUTER_CACHE", str(tmp_path))
    with FakeProvider() as fake:
        monkeypatch.setenv("OPENAI_BASE_URL", fake.url + "/v1")
        router = Router(CATALOG, encoder="openai:words")
        router.index.encoders.main._client.base_url = fake.url + "/gone?"
        assert client(router).post("/route", json={"query": "unseen"}).status_code == 503


def test_a_fault_in_the_server_is_json_too_and_tells_nothing(monkeypatch):
    monkeypatch.setattr(Router, "route", lambda *_, **__: {}["secret"])
    app = service(ROUTER, None, 1 << 20, 8)
    api = TestClient(app, "http://localhost", raise_server_exceptions=False)
    reply = api.post("/route", json={"query": "weather"})
    assert reply.status_code == 500 and "secret" not in reply.json()["error"]


def test_a_token_guards_all_but_the_probes():
    api = client(token="secret")
    for path in "/metrics", "/skills/get_weather", "/openapi.json", "/route", "/healthz/../metrics":
        for header in "", "Bearer", "Bearer secre", "Basic secret", "secret":
            assert api.get(path, headers={"Authorization": header}).status_code == 401
    assert api.get("/healthz").status_code == api.get("/readyz").status_code == 200
    headers = {"Authorization": "bearer secret", "Host": "router.example"}
    assert "/route" in api.get("/openapi.json", headers=headers).json()["paths"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "[::1]:80", "Origin": "http://localhost:3000"}, 200),
        ({"Host": "localhost.example"}, 403),
        ({"Host": "["}, 403),
        ({"Origin": "https://page.example"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_without_a_token_web_pages_are_refused(headers, status):
    assert client().get("/metrics", headers=headers).status_code == status


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "router.example"])
def test_another_address_needs_a_token(host, monkeypatch):
    monkeypatch.setenv("SKILL_ROUTER_TOKEN", " ")
    code, output = run("serve", "nowhere", "--host", host)
    assert code == 2 and "SKILL_ROUTER_TOKEN" in output


def test_metrics_and_readiness_show_a_refused_version(tmp_path):
    depot = Depot(tmp_path)
    depot.build()
    api = client(router := depot.open(follow=True))
    for body in {"query": "weather"}, {}:
        api.post("/route", json=body)
    (depot.index / "skill-index.json").write_text("")
    eventually(lambda: router.stale)
    assert api.get("/readyz").json() == {
        "status": "ready",
        "version": router.version,
        "stale": True,
    }
    assert {
        'skill_router_requests_total{status="200"} 1.0',
        'skill_router_requests_total{status="400"} 1.0',
        "skill_router_route_seconds_count 1.0",
        f'skill_router_index_info{{version="{router.version}"}} 1.0',
        "skill_router_skills 3.0",
        "skill_router_stale 1.0",
        "skill_router_queue 0.0",
    } <= {*api.get("/metrics").text.splitlines()}


@pytest.mark.skipif(sys.platform == "win32", reason="stops the server by a signal")
def test_a_real_server_reloads_under_load_and_bounds_its_queue(tmp_path):
    depot = Depot(tmp_path)
    depot.build()
    versions = {depot.open().version}
    depot.build(new="Something new.")
    versions.add(depot.open().version)
    env = os.environ | {"SKILL_ROUTER_TOKEN": ""}
    with serving.server(depot.index, "--max-queue", "40", env=env) as port:

        def call(method, path, body=None):
            connection = http.client.HTTPConnection("127.0.0.1", port)
            connection.request(method, path, body)
            reply = connection.getresponse()
            return reply.status, json.load(reply), reply.getheader("Retry-After")

        def unswitched(at):
            if at == 100:
                Folder(depot.index).switch(depot.folder.names()[0])
            return at % 100 or call("POST", "/route", '{"query": "new"}')[1]["names"][0] == "new"

        async def load():
            found = await serving.ask(
                port, (f"weather {n}" for n in takewhile(unswitched, count()))
            )
            return found + await serving.ask(port, iter(["weather"]))

        assert {version for _, version in asyncio.run(load())} == versions
        code, output = run("serve", depot.index, "--port", port)
        assert code == 2 and "--port" in output

        stalled = [socket.create_connection(("127.0.0.1", port)) for _ in range(40)]
        for connection in stalled:
            connection.sendall(
                b"POST /route HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9\r\n\r\n"
            )
        eventually(lambda: call("GET", "/readyz")[0] == 503)
        status, body, retry = call("POST", "/route", '{"query": "weather"}')
        assert (status, retry, call("GET", "/healthz")[0]) == (503, "1", 200) and "40" in body[
            "error"
        ]
        for connection in stalled:
            connection.close()
        eventually(lambda: call("POST", "/route", '{"query": "weather"}')[0] == 200)
