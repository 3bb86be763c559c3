"""One intercepted SDK call, from its options to the object that the caller gets."""

import json
import logging
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx2
from pydantic_core import PydanticSerializationError, to_json

from skill_router.errors import SkillRouterError
from skill_router.providers.plan import Plan, Stored
from skill_router.providers.settings import FIELD, Settings
from skill_router.providers.transport import Blocking, Body, event_in, reframed, replaced, settled
from skill_router.providers.wires import Format, Json
from skill_router.providers.wires.base import Events, Relay, summed

log = logging.getLogger("skill_router")

_RAW = "X-Stainless-Raw-Response"  # how both SDKs ask themselves for an unparsed response
_BETA = "anthropic-beta"
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError)  # from JSON of another shape


class Dispatch:
    """Each of its requests goes through the SDK's own `request`, with its retries and tracing."""

    def __init__(
        self, client: Any, steps: Blocking, cast_to: Any, options: Any, **how: Any
    ) -> None:
        self._client, self._steps = client, steps
        self._cast_to, self._options, self._how = cast_to, options, how

    async def run(self, settings: Settings, wire: Format, replies: bool) -> Any:
        """`replies` is false where the model does not answer, as in counting tokens."""
        body = await self._body()
        self._settings = settings.for_request(body.pop(FIELD, None))
        host = self._client.base_url.host
        self._plan = await self._steps.work(Plan, self._settings, wire, body, host)
        self._replies = replies and not self._plan.idle
        await self._send()
        return await self._result(self._plan if self._replies else None)

    async def retrieve(self, settings: Settings, wire: Format, reply_id: str) -> Any:
        """Fetch a stored reply, such as one that ran in the background."""
        stored = await self._steps.work(Stored, settings, wire, reply_id)
        await self._request(url=self._options.url.replace(reply_id, stored.upstream))
        return await self._result(stored)

    async def _result(self, plan: Plan | Stored | None) -> Any:
        if plan and self._how.get("stream"):
            stream = Body(self._relay(plan), lambda: self._steps.close(self._response))
            stream.stream_observer = getattr(self._response.stream, "stream_observer", None)
            self._raw.http_response = replaced(self._response, stream=stream)
        elif plan:
            await self._gather(plan)
        asked_raw = _RAW in (self._options.headers or {})
        return self._raw if asked_raw else await settled(self._raw.parse())

    async def _body(self) -> Json:
        """The request as plain values, with `tools` as JSON text, by which it is known again."""
        body = {**(self._options.json_data or {}), **(self._options.extra_json or {})}
        body = {k: v for k, v in body.items() if type(v).__name__ not in ("Omit", "NotGiven")}
        # Anthropic's SDK makes values plain only later, and takes long over a list of tools.
        if prepare := getattr(self._client, "_copy_and_prepare", None):
            with suppress(SkillRouterError):
                body = _packed(body) if isinstance(body.get("tools"), list) else body
            options = self._options.model_copy(update={"json_data": body, "extra_json": None})
            self._options = await settled(prepare(options))
            body = dict(self._options.json_data)
        return _packed(body)

    async def _send(self) -> None:
        if self._replies:
            await self._report()
        while True:
            body, betas = await self._steps.work(self._plan.request)
            if "/compact" in self._options.url:  # it takes a history, but no tools
                body.pop("tools", None)
            try:
                headers = self._headers(betas)
                return await self._request(json_data=body, extra_json=None, headers=headers)
            except Exception as error:
                if getattr(error, "status_code", None) != 400 or not self._plan.mend(str(error)):
                    raise

    async def _request(self, **changes: Any) -> None:
        headers = {_RAW: "raw", **(changes.get("headers", self._options.headers) or {})}
        options = self._options.model_copy(update=changes | {"headers": headers})
        sending = type(self._client).request(self._client, self._cast_to, options, **self._how)
        self._raw = await settled(sending)
        self._response: httpx2.Response = self._raw.http_response

    def _headers(self, betas: list[str]) -> dict[str, Any]:
        headers = dict(self._options.headers or {})
        if betas:
            layers = [*self._client.default_headers.items(), *headers.items()]
            given = [value for name, value in layers if name.lower() == _BETA][-1:]
            listed = [
                b.strip() for value in given if isinstance(value, str) for b in value.split(",")
            ]
            headers = {name: value for name, value in headers.items() if name.lower() != _BETA}
            headers[_BETA] = ",".join(dict.fromkeys(filter(None, [*listed, *betas])))
        for name, value in headers.items():
            if name.lower() == "idempotency-key" and self._plan.rounds:
                headers[name] = f"{value}-{self._plan.rounds}"
        return headers

    async def _report(self) -> None:
        on_route = self._settings.on_route
        if on_route or self._settings.log or log.isEnabledFor(logging.INFO):
            route = await self._steps.work(self._plan.report)
            try:
                await settled(on_route and on_route(route))
            except Exception:
                log.exception("on_route failed")

    async def _advance(
        self, plan: Plan | Stored, reply: Json, shown_id: Any, spoke: bool = False
    ) -> bool:
        """Take in a reply. True if another request must follow."""
        with _reading(reply):
            if await self._steps.work(plan.advance, reply, spoke):
                return True
            await self._steps.work(plan.remember, shown_id)
            return False

    async def _gather(self, plan: Plan | Stored) -> None:
        """Go on to the first reply that does more than search."""
        steps = self._steps
        while True:
            try:
                reply = json.loads(await steps.read(self._response))
            except ValueError:
                reply = None
            if not isinstance(reply, dict):
                return  # for the SDK to report
            if not await self._advance(plan, reply, reply.get("id")):
                break
            await self._send()
        with _reading(reply):
            shown = plan.wire.shown(reply, plan.view)
        if plan.spent:
            shown = shown | {"usage": summed(plan.spent, reply.get("usage"))}
        if shown != reply:
            self._raw.http_response = replaced(self._response, content=json.dumps(shown))
            with suppress(RuntimeError):  # a response that was not timed
                self._raw.http_response.elapsed = self._response.elapsed

    async def _relay(self, plan: Plan | Stored) -> AsyncGenerator[bytes, None]:
        """The streams of all requests as one.

        Opening events wait for the first content, so a reply that only searches leaves no trace.
        """
        steps, relay = self._steps, plan.wire.relay(plan.view)
        while True:
            waiting: list[bytes] = []
            closing: list[bytes] = []
            async for frame in (frames := steps.frames(self._response)):
                if events := _fed(relay, event := event_in(frame)):
                    waiting += (reframed(frame, part) for part in events.now)
                    closing += (reframed(frame, part) for part in events.last)
                else:
                    (closing if relay.ended else waiting).append(frame)
                relay.spoke |= not plan.may_search
                if waiting and relay.spoke:
                    yield b"".join(waiting)
                    waiting = []
                if event == b"[DONE]" or relay.over:
                    break
            if not (relay.ended and await self._advance(plan, relay.reply, relay.id, relay.spoke)):
                break
            await steps.close(self._response)
            relay.begin(plan.spent)
            await self._send()
        yield b"".join(waiting + closing)
        async for frame in frames:
            yield frame


def _fed(relay: Relay, event: Any) -> Events | None:
    """None for a comment, the end, or a malformed event, which is for the SDK to judge."""
    with suppress(*_MALFORMED):
        return relay.feed(event) if isinstance(event, dict) else None
    return None


@contextmanager
def _reading(reply: Json) -> Iterator[None]:
    """A reply that cannot be checked for hidden calls is not passed on."""
    try:
        yield
    except _MALFORMED as error:
        raise SkillRouterError(f"The provider's reply is malformed: {reply!r:.200}") from error


def _packed(body: Json) -> Json:
    if isinstance(tools := body.get("tools"), str | None):
        return body
    try:
        return body | {"tools": to_json(tools, exclude_none=True).decode()}
    except PydanticSerializationError as error:
        raise SkillRouterError(f"`tools` is not JSON ({error}). Give tool definitions.") from None
