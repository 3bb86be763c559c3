import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

SECRET = "s3cret value/+"
CANNED = {f"to{code}": f"{code} Moved\r\nLocation: /new\r\n\r\n" for code in (301, 303, 307, 308)}
CANNED["late"] = "504 Gateway Timeout\r\n\r\n"
CANNED["cut"] = '200 OK\r\nContent-Length: 99\r\n\r\n{"rows": [1, '
CANNED["text"] = "200 OK\r\nContent-Type: text/plain\r\n\r\n1.10"


class Echo(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        self.server.seen.append(seen := {"path": self.path, "body": body, **self.headers})
        if "drop" in self.path:
            return
        if canned := CANNED.get(self.path.rpartition("/")[2]):
            self.wfile.write(f"HTTP/1.0 {canned}".encode())
            return
        self.send_response(302 if "moved" in self.path else 401 if "denied" in self.path else 200)
        self.send_header("Location", f"http://localhost:{self.server.server_port}/elsewhere")
        self.end_headers()
        self.wfile.write(json.dumps(seen).encode())

    do_GET = do_POST

    def log_message(self, *_): ...


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def api(opened, server, monkeypatch, tmp_path):
    def api(scheme=None, media="application/json"):
        monkeypatch.setenv("SKILL_ROUTER_SHOP_AUTH", SECRET)
        places = {"id": "path", "tags": "query", "X-Note": "header"}
        post = {
            "operationId": "add",
            "parameters": [{"name": k, "in": v, "schema": {}} for k, v in places.items()],
            "requestBody": {"content": {media: {"schema": {"properties": {"text": {}}}}}},
        }
        post["parameters"] += [{"name": "where", "in": "query", "content": {media: {}}}]
        document = {
            "openapi": "3.1.0",
            "info": {"title": "Shop"},
            "servers": [{"url": f"http://127.0.0.1:{server.server_port}/v1/"}],
            "security": [{"auth": []}],
            "components": {"securitySchemes": {"auth": scheme or {"scheme": "bearer"}}},
            "paths": {"/items/{id}": {"post": post}},
        }
        return opened({"api.json": json.dumps(document)}, log=tmp_path / "log")

    return api


@pytest.mark.parametrize(
    ("media", "body"),
    [
        ("application/json", '{"text":"中 &"}'),
        ("application/x-www-form-urlencoded", "text=%E4%B8%AD+%26"),
        ("multipart/form-data", 'name="text"\r\n\r\n中 &\r\n'),
    ],
)
def test_arguments_go_to_their_places_and_stay_text(api, media, body):
    arguments = {"id": "../a?b#c", "tags": ["x&y", True], "X-Note": "hi", "text": "中 &"}
    seen = api(media=media).call("add", arguments).data
    assert seen["path"] == "/v1/items/..%2Fa%3Fb%23c?tags=x%26y&tags=true"
    assert seen["X-Note"] == "hi" and body in seen["body"]


@pytest.mark.parametrize("arguments", [{"id": ".."}, {"id": "a", "X-Note": "a\r\nX-Admin: 1"}])
def test_arguments_that_would_change_the_request_are_refused(api, server, arguments):
    assert (api().call("add", arguments).meta["code"], server.seen) == ("arguments", [])


@pytest.mark.parametrize(
    ("scheme", "sent"),
    [
        ({"scheme": "bearer"}, f"Bearer {SECRET}"),
        ({"scheme": "basic"}, "Basic czNjcmV0IHZhbHVlLys="),
        ({"type": "apiKey", "in": "query", "name": "k"}, "k=s3cret%20value%2F%2B"),
        ({"type": "apiKey", "in": "cookie", "name": "k"}, "k=s3cret%20value/+"),
    ],
)
def test_credentials_reach_the_server_and_nothing_else(api, server, tmp_path, scheme, sent):
    executor = api(scheme)
    good, denied, moved = (executor.call("add", {"id": n}) for n in ("a", "denied", "moved"))
    assert len(server.seen) == 3 and sent in str(server.seen[0])
    assert good.ok and "SKILL_ROUTER_SHOP_AUTH" in denied.error and "302" in moved.error
    told = f"{good} {denied} {moved} {(tmp_path / 'log').read_text()} {executor.router.skills}"
    assert "s3cret" not in told and "czNjcmV0" not in told


@pytest.mark.parametrize("how", ["drop", "late"])
def test_a_write_that_got_no_answer_has_an_unknown_outcome(api, how):
    assert api().call("add", {"id": how}).meta["code"] == "outcome_unknown"


@pytest.mark.parametrize(("status", "again"), [(301, True), (303, False), (307, True), (308, True)])
def test_a_write_follows_its_address_when_that_has_moved(api, status, again):
    seen = api().call("add", {"id": f"to{status}", "text": "hi"}).data
    assert (seen["path"], seen["body"]) == ("/new", '{"text":"hi"}' if again else "")


def test_an_answer_is_given_whole_and_as_it_was_sent_or_not_at_all(api):
    assert api().call("add", {"id": "text"}).data == "1.10"
    assert api().call("add", {"id": "cut"}).meta["code"] == "outcome_unknown"


def test_a_form_spells_out_nested_values_and_leaves_out_nulls(api):
    text = {"a": {"b": 1}, "items": [{"id": 2}], "note": None}
    seen = api(media="application/x-www-form-urlencoded").call("add", {"id": "1", "text": text})
    assert unquote(seen.data["body"]) == "text[a][b]=1&text[items][0][id]=2"


def test_a_parameter_that_is_declared_as_json_is_sent_as_json(api):
    seen = api().call("add", {"id": "1", "where": {"n": [1]}}).data
    assert unquote(seen["path"]) == '/v1/items/1?where={"n":[1]}'
