import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

SECRET = "s3cret value/+"


class Echo(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        self.server.seen.append(seen := {"path": self.path, "body": body, **self.headers})
        if "drop" in self.path:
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


def test_a_write_that_got_no_answer_has_an_unknown_outcome(api):
    assert api().call("add", {"id": "drop"}).meta["code"] == "outcome_unknown"
