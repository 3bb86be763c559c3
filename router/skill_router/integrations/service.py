"""Routing over HTTP, for agents in other languages."""

import asyncio
import json
import logging
import os
import time
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import to_json

from skill_router.catalog import Wire
from skill_router.errors import SkillRouterError, needs_extra
from skill_router.integrations.access import Guard
from skill_router.ranking import conversation
from skill_router.router import Router

with needs_extra("serve"):
    from fastapi import FastAPI, Query, Request, Response
    from fastapi.exceptions import RequestValidationError
    from starlette.exceptions import HTTPException
    from starlette.requests import ClientDisconnect

    from skill_router.integrations.metrics import Metrics

_BODY_SECONDS = 30  # so that a stalled client gives up its place in the queue
_MOST = 200  # skills or roles in a request
_PRIVATE = {"examples", "not_for", "versions", "fingerprint"}  # examples may be users' own words


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    messages: str | list[Any] = Field(validation_alias=AliasChoices("messages", "query"))
    k: Annotated[int, Field(ge=0, le=_MOST)] | Literal["auto"] = 5
    roles: list[str] = Field([], max_length=_MOST)
    always: list[str] = Field([], max_length=_MOST)
    format: Wire = "chat"
    explain: bool = False

    @model_validator(mode="before")
    @classmethod
    def _as_meant(cls, body: Any) -> Any:
        """Many languages write a field that is not set as null, and 5 as 5.0."""
        if not isinstance(body, dict):
            return body
        given = {name: value for name, value in body.items() if value is not None}
        if isinstance(k := given.get("k"), float) and k.is_integer():
            given["k"] = int(k)
        return given


def service(router: Router, token: str | None, max_body: int, max_queue: int) -> FastAPI:
    """The ASGI app. docs/serve.md describes its paths."""
    app = FastAPI(title="skill-router", docs_url=None, redoc_url=None, redirect_slashes=False)
    app.add_middleware(Guard, token, ("/healthz", "/readyz"))
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8), "route")
    waiting = 0
    metrics = Metrics(router, lambda: waiting)
    body = {"content": {"application/json": {"schema": Question.model_json_schema()}}}

    @app.post("/route", openapi_extra={"requestBody": body | {"required": True}})
    async def route(request: Request) -> Response:
        """The skills for a conversation, with their schemas."""
        nonlocal waiting
        began, status, waiting = time.perf_counter(), 500, waiting + 1
        try:
            if waiting > max_queue:
                message = f"{max_queue} requests are waiting. Try again, or add a replica."
                raise HTTPException(503, message, {"Retry-After": "1"})
            asked = await _body(request, max_body)
            answer = await asyncio.get_running_loop().run_in_executor(pool, _answer, router, asked)
            status = 200
            return Response(answer, media_type="application/json")
        except HTTPException as error:
            status = error.status_code
            raise
        finally:
            waiting -= 1
            metrics.count(status, time.perf_counter() - began)

    @app.get("/skills/{name:path}")
    async def skill(
        name: str, role: Annotated[list[str] | None, Query()] = None, format: Wire = "chat"
    ) -> dict[str, Any]:
        """One skill, by its name or by the alias that a model calls."""
        if not (found := router.find(name)) or not found.visible(role or ()):
            raise HTTPException(404, f"There is no skill {name!r} for these roles.")
        return found.model_dump(mode="json", exclude=_PRIVATE) | {"tool": found.tool(format)}

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        """The process answers."""
        return {"status": "ok"}

    @app.get("/readyz")
    async def ready() -> dict[str, Any]:
        """It can take a request. `stale` says that a newer version was refused."""
        if waiting >= max_queue:
            raise HTTPException(503, "The queue is full.")
        return {"status": "ready", "version": router.version, "stale": bool(router.stale)}

    @app.get("/metrics")
    async def figures() -> Response:
        """Prometheus metrics."""
        return Response(metrics.text(), media_type="text/plain; version=0.0.4; charset=utf-8")

    @app.exception_handler(HTTPException)
    @app.exception_handler(RequestValidationError)
    async def refuse(_: Request, error: HTTPException | RequestValidationError) -> Response:
        refusal = error if isinstance(error, HTTPException) else _invalid(error)
        content = json.dumps({"error": refusal.detail})
        return Response(content, refusal.status_code, refusal.headers, "application/json")

    @app.exception_handler(Exception)
    async def fail(request: Request, _: Exception) -> Response:
        return await refuse(request, HTTPException(500, "The server failed. Its log says why."))

    return app


async def _body(request: Request, limit: int) -> bytearray:
    body, declared = bytearray(), int(request.headers.get("content-length", 0))
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if max(declared, len(body)) > limit:
                    remedy = "Leave out images and tool results: routing does not read them."
                    raise HTTPException(413, f"The body is over {limit:,} bytes. {remedy}")
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, "The body did not arrive in time. Send it again.") from None
    return body


def _answer(router: Router, body: bytearray) -> bytes:
    router = copy(router)  # one version answers, whatever is published meanwhile
    try:
        asked = Question.model_validate(json.loads(body))  # `json` takes half of a cut emoji
        turns = conversation.read(asked.messages)
    except ValidationError as error:
        raise _invalid(error) from None
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"The body is not JSON: {error}.") from None
    except SkillRouterError as error:
        raise HTTPException(400, str(error)) from None
    if unknown := [name for name in asked.always if not router.find(name)]:
        raise HTTPException(400, f"`always` names {unknown[0][:200]!r}, which is no skill.")
    try:
        found = router.route(turns, asked.k, roles=asked.roles, always=asked.always)
    except SkillRouterError as error:
        logging.getLogger("skill_router").error("Routing failed: %s", error)
        raise HTTPException(503, "The encoder failed. The server's log says why.") from None
    tools = [skill.tool(asked.format) for skill in found.skills]
    return to_json(found.record(asked.explain) | {"tools": tools, "version": router.version})


def _invalid(error: ValidationError | RequestValidationError) -> HTTPException:
    first = error.errors()[0]
    place, cause = first["loc"], first["msg"]
    if not place:
        return HTTPException(400, 'Send an object such as {"messages": "...", "k": 5}.')
    if first["type"] == "extra_forbidden":
        cause = f"No such field. Give only {', '.join(Question.model_fields)}"
    name = place[0] if isinstance(error, ValidationError) else place[-1]
    return HTTPException(400, f"`{str(name)[:200]}`: {cause}.")
