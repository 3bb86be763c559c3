"""One intercepted SDK call, from its options to the object that the caller gets."""

import json
import logging
from collections.abc import AsyncGenerator
from typing import Any

import httpx2

from skill_router.providers.plan import Plan
from skill_router.providers.settings import FIELD, Settings
from skill_router.providers.transport import Blocking, Body, event_in, reframed, replaced, settled
from skill_router.providers.wires import Format, Json
from skill_router.providers.wires.base import summed

log = logging.getLogger("skill_router")

_RAW = "X-Stainless-Raw-Response"  # how both SDKs ask themselves for an unparsed response
_BETA = "anthropic-beta"


class Call:
    """Each of its requests goes through the SDK's own `request`, with its retries and tracing."""

    def __init__(
        self, client: Any, steps: Blocking, cast_to: Any, options: Any, **how: Any
    ) -> None:
        self._client, self._steps = client, steps
        self._cast_to, self._options, self._how = cast_to, options, how

    async def run(self, settings: Settings, wire: Format, replies: bool) -> Any:
        """`replies` is false where the model does not answer, as in counting tokens."""
        if prepare := getattr(self._client, "_copy_and_prepare", None):  # Anthropic does it late
            self._options = await settled(prepare(self._options))
        body = {**(self._options.json_data or {}), **(self._options.extra_json or {})}
        body = {k: v for k, v in body.items() if type(v).__name__ not in ("Omit", "NotGiven")}
        self._settings = settings.for_request(body.pop(FIELD, None))
        host = self._client.base_url.host
        self._plan = await self._steps.work(Plan, self._settings, wire, body, host)
        self._replies = replies and not self._plan.idle
        await self._send()
        raw = self._raw
        if self._replies and self._how.get("stream"):
            stream = Body(self._relay(), lambda: self._steps.close(self._response))
            raw.http_response = replaced(self._response, stream=stream)
        elif self._replies:
            raw = await self._gather()
        return raw if _RAW in (self._options.headers or {}) else await settled(raw.parse())

    async def _send(self) -> None:
        plan = self._plan
        if self._replies:
            await self._report()
        while True:
            body, betas = await self._steps.work(plan.request)
            update = {"json_data": body, "extra_json": None, "headers": self._headers(betas)}
            options = self._options.model_copy(update=update)
            try:
                sending = type(self._client).request(
                    self._client, self._cast_to, options, **self._how
                )
                self._raw = await settled(sending)
            except Exception as error:
                if getattr(error, "status_code", None) != 400 or not plan.mend(str(error)):
                    raise
            else:
                self._response: httpx2.Response = self._raw.http_response
                return

    def _headers(self, betas: list[str]) -> dict[str, Any]:
        headers = {_RAW: "raw", **(self._options.headers or {})}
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

    async def _gather(self) -> Any:
        """The first reply that does more than search."""
        plan, steps = self._plan, self._steps
        while True:
            try:
                reply = json.loads(await steps.read(self._response))
            except ValueError:
                return self._raw  # for the SDK to report
            if not await steps.work(plan.advance, reply):
                break
            await self._send()
        await steps.work(plan.remember, reply.get("id"))
        shown = plan.wire.shown(reply, plan.view)
        if plan.spent:
            shown = shown | {"usage": summed(plan.spent, reply.get("usage"))}
        if shown != reply:
            self._raw.http_response = replaced(self._response, content=json.dumps(shown))
            self._raw.http_response.elapsed = self._response.elapsed
        return self._raw

    async def _relay(self) -> AsyncGenerator[bytes, None]:
        """The streams of all requests as one.

        Opening events wait for the first content, so a reply that only searches leaves no trace.
        """
        plan, steps = self._plan, self._steps
        relay = plan.wire.relay(plan.view)
        while True:
            waiting: list[bytes] = []
            closing: list[bytes] = []
            async for frame in steps.frames(self._response):
                event: Json | bytes | None = event_in(frame)
                if not isinstance(event, dict):
                    (closing if relay.ended else waiting).append(frame)
                else:
                    now, last = relay.feed(event)
                    waiting += (reframed(frame, part) for part in now)
                    closing += (reframed(frame, part) for part in last)
                if relay.spoke and waiting:
                    yield b"".join(waiting)
                    waiting = []
            if not relay.ended:
                break
            if not await steps.work(plan.advance, relay.reply, relay.spoke):
                await steps.work(plan.remember, relay.id)
                break
            relay.begin(plan.spent)
            await self._send()
        yield b"".join(waiting + closing)
