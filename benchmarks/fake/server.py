"""The server: its script, its record of requests, and HTTP."""

import json
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import Any, Self

from benchmarks.fake.cache import Cache, Usage
from benchmarks.fake.chat import Chat
from benchmarks.fake.embeddings import embed
from benchmarks.fake.messages import Messages
from benchmarks.fake.prompt import Call, Json, Prompt, Refusal, dump, require, tokens
from benchmarks.fake.responses import Responses

_WIRES = {
    "/chat/completions": Chat,
    "/responses": Responses,
    "/responses/input_tokens": Responses,
    "/messages": Messages,
    "/messages/count_tokens": Messages,
}


@dataclass(frozen=True)
class Failure:
    """A scripted outage, such as 429 or 500, which the SDKs retry at once."""

    status: int


@dataclass
class Request:
    """One request and what became of it."""

    path: str
    headers: dict[str, str]
    raw: bytes
    body: Json
    status: int = 200
    error: str | None = None
    prompt: Prompt | None = None
    usage: Usage | None = None
    reply: Json | None = None

    @property
    def visible(self) -> dict[str, Json]:
        """The definitions that the model could see, by name, wherever they were declared."""
        return self.prompt.visible

    @property
    def results(self) -> dict[str, Any]:
        """The conversation's tool results, by call id."""
        return self.prompt.results

    def extends(self, earlier: "Request") -> bool:
        """Whether the earlier prompt is a prefix of this one."""
        old, new = ([segment.text for segment in r.prompt.segments] for r in (earlier, self))
        return new[: len(old)] == old


Reply = str | Call | list[str | Call] | Failure


class FakeProvider:
    """Answers from its script, then from `model`.

    `profile` is "openai", "vllm", "deepseek", "gemini", "openrouter" or "dashscope". Two rules
    are unverified, and so are switches: `max_tools` on Chat Completions, and `declared_history`,
    which refuses a history that calls a tool that is not declared.
    """

    def __init__(
        self,
        model: Callable[[Request], Reply] = lambda request: "Done.",
        *,
        profile: str = "openai",
        max_tools: int = 128,
        declared_history: bool = True,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.model, self.profile = model, profile
        self.max_tools, self.declared_history = max_tools, declared_history
        self.requests: list[Request] = []
        self.held: dict[str, Any] = {}  # stored responses, conversations and threads
        self.replies: dict[str, Json] = {}
        self.cache = Cache(clock)
        self._script: deque[Reply | Callable[[Request], Reply]] = deque()
        self._ids = count(1)
        self._lock = threading.Lock()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.provider = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._http.shutdown()
        self._http.server_close()

    def script(self, *replies: Reply | Callable[[Request], Reply]) -> None:
        """Queue replies, one a request. A list is one reply of several parts."""
        self._script.extend(replies)

    @property
    def refused(self) -> list[str]:
        """The message of each 4xx answer that was not scripted."""
        return [request.error for request in self.requests if request.error]

    def openai(self, *, asynchronous: bool = False, **options: Any) -> Any:
        import openai

        kind = openai.AsyncOpenAI if asynchronous else openai.OpenAI
        return kind(
            base_url=f"{self.url}/v1", api_key="fake", **_plain(openai, asynchronous) | options
        )

    def anthropic(self, *, asynchronous: bool = False, **options: Any) -> Any:
        import anthropic

        kind = anthropic.AsyncAnthropic if asynchronous else anthropic.Anthropic
        return kind(base_url=self.url, api_key="fake", **_plain(anthropic, asynchronous) | options)

    def new_id(self, prefix: str) -> str:
        return f"{prefix}_{next(self._ids):06}"

    def answer(self, request: Request) -> Json | Iterable[Json | str]:
        with self._lock:
            self.requests.append(request)
            try:
                return self._answer(request)
            except (KeyError, TypeError, AttributeError) as error:
                return self._refuse(request, Refusal(f"Malformed request: {error!r}"))
            except Refusal as refusal:
                return self._refuse(request, refusal)

    def _answer(self, request: Request) -> Json | Iterable[Json | str]:
        path, body = request.path.partition("?")[0], request.body
        if self._script and isinstance(self._script[0], Failure):
            return self._refuse(request, self._script.popleft())
        if path.endswith("/embeddings"):
            return embed(body, 10 if self.profile == "dashscope" else 2048)
        if path.endswith("/conversations"):
            self.held[name := self.new_id("conv")] = []
            return {"id": name, "object": "conversation", "created_at": 1, "metadata": {}}
        if stored := self.replies.get(path.rpartition("/")[2]):
            return stored
        kind = next((wire for end, wire in _WIRES.items() if path.endswith(end)), None)
        require(kind, f"Unknown path {path}.", 404)
        wire = kind(body, request.headers, self)
        request.prompt = prompt = wire.prompt
        if path.endswith("_tokens"):
            return {"object": "response.input_tokens", "input_tokens": prompt.tokens}
        reply = self._script.popleft() if self._script else self.model
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, Failure):
            return self._refuse(request, reply)
        parts = reply if isinstance(reply, list) else [reply]
        allowed = prompt.choice if isinstance(prompt.choice, list) else prompt.visible
        for part in parts:
            if isinstance(part, Call) and not part.blind:
                offered = part.name in allowed and prompt.choice != "none"
                require(offered, f"The scripted model cannot call {part.name!r}: not offered.")
        request.usage = usage = self.cache.bill(prompt, body, anthropic=kind is Messages)
        usage.output = sum(tokens(p if isinstance(p, str) else p.name + p.text) for p in parts)
        request.reply = wire.reply(parts, usage)
        return wire.events(request.reply) if body.get("stream") else request.reply

    def _refuse(self, request: Request, cause: Refusal | Failure) -> Json:
        request.status, code = cause.status, getattr(cause, "code", None)
        request.error = str(cause) if isinstance(cause, Refusal) else None
        error = {"type": "invalid_request_error", "message": str(cause)}
        if "/messages" in request.path:
            return {"type": "error", "error": error | {"details": {"error_code": code}}}
        return {"error": error | {"param": None, "code": code}}


def _plain(sdk: Any, asynchronous: bool) -> Json:
    """Loopback needs no proxy, and no certificates, which take long to load."""
    kind = sdk.DefaultAsyncHttpxClient if asynchronous else sdk.DefaultHttpxClient
    return {"http_client": kind(verify=False, trust_env=False)}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # a client may leave in mid-stream
            super().handle()

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path, headers, raw, json.loads(raw or "{}"))
        answer = self.server.provider.answer(request)
        self.send_response(request.status)
        self.send_header("retry-after-ms", "1")
        for name in ("request-id", "x-request-id"):
            self.send_header(name, f"req_{len(self.server.provider.requests)}")
        if isinstance(answer, dict):
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(data := dump(answer).encode())))
            self.end_headers()
            self.wfile.write(data)
            return
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for event in answer:
            name = (
                f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
            )
            data = f"{name}data: {event if isinstance(event, str) else dump(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST

    def log_message(self, *_: object) -> None:
        pass
