"""A server's tools as skills, and a whole file of servers as a catalog."""

import asyncio
import atexit
import os
import threading
from collections.abc import Callable, Coroutine, Iterator
from functools import cache, partial
from typing import Any, TypeVar

import anyio
from mcp import types

from skill_router.catalog.model import Skill
from skill_router.catalog.servers.config import Server, named
from skill_router.catalog.servers.process import log
from skill_router.catalog.servers.upstream import START, Upstream
from skill_router.errors import CatalogError, SkillRouterError

T = TypeVar("T")

# Outside the gateway, no host stands by to end a call or to cut its result.
LIMITS = {"timeout": 60.0, "max_output_len": 8_000}


def skills_of(upstream: Upstream, run: Callable[..., Any]) -> Iterator[tuple[Skill, types.Tool]]:
    """Each tool that the server's entry permits, and its definition under the skill's name.

    `run(upstream, tool, params, context)` calls one. A server sets no rule but by its hints.
    """
    server = upstream.server
    for tool in upstream.tools:
        wanted = server.only is None or named(tool.name, server.only)
        if not wanted or named(tool.name, server.deny):
            continue
        data = server.hidden(tool.model_dump(by_alias=True, exclude_none=True))
        shown = types.Tool.model_validate(data | {"name": f"{server.name}__{tool.name}"})
        hints = tool.annotations or types.ToolAnnotations()
        harmless = hints.destructive_hint is False or (
            hints.read_only_hint and not hints.destructive_hint
        )
        make = partial(
            Skill,
            name=shown.name,
            description=shown.description or shown.title or "",
            namespace=server.name,
            read_only=hints.read_only_hint,
            destructive=hints.destructive_hint,
            side_effect=not hints.read_only_hint,
            requires_permission=not harmless and not named(tool.name, server.unasked),
            relayed=True,
            source=str(server.file),
            catalog=str(server.file.absolute()),
            run=partial(run, upstream, tool.name),
        )
        try:
            yield make(parameters=shown.input_schema), shown
        except ValueError:
            log.warning("The schema of %s cannot be read. Its server checks it.", shown.name)
            yield make(), shown


def load(servers: list[Server]) -> list[Skill]:
    """Start each server for as long as it takes to list its tools. Any that fails is a fault."""
    upstreams = [Upstream(server) for server in servers]
    if not any(server.fault for server in servers):
        _wait_for(_list(upstreams))
    failed = [u for u in upstreams if u.server.fault] or [u for u in upstreams if u.fault]
    if failed:
        remedy = 'Correct its entry, or add "disabled": true.'
        raise CatalogError(
            f"{u.server.file}: the server {u.server.name!r} cannot be used: {u.fault}. {remedy}"
            for u in failed
        )
    found = []
    for listed in upstreams:
        idle = Upstream(listed.server)
        idle.tools = listed.tools
        found += [skill.model_copy(update=LIMITS) for skill, _ in skills_of(idle, _call)]
    return found


async def _list(upstreams: list[Upstream]) -> None:
    async def once(upstream: Upstream) -> None:
        async with anyio.create_task_group() as running:
            running.start_soon(upstream.run)
            with anyio.move_on_after(START):
                await upstream.settled.wait()
            fault = upstream.fault
            running.cancel_scope.cancel()
        upstream.fault = fault

    await asyncio.gather(*map(once, upstreams))


_running: dict[Upstream, asyncio.Task[None]] = {}


async def _call(upstream: Upstream, tool: str, params: dict[str, Any], context: object) -> Any:
    """For an executor outside the gateway. The first call starts the server, which then stays."""

    async def call() -> Any:
        if upstream not in _running:
            _running[upstream] = asyncio.create_task(upstream.run())
        await upstream.connected(START)
        return await upstream.call(tool, params)

    result = await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call(), _loop()))
    if result.get("isError"):
        raise SkillRouterError(upstream.server.hidden(text_of(result)))
    if result.get("structuredContent") is not None:
        return result["structuredContent"]
    content = result.get("content", [])
    return text_of(result) if all("text" in block for block in content) else content


def text_of(result: dict[str, Any]) -> str:
    return "\n".join(block["text"] for block in result.get("content", ()) if "text" in block)


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One of our own, since the caller's may be running, or may not last."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="mcp", daemon=True).start()
    atexit.register(lambda: _wait_for(_stop()) if _running else None)
    return loop


if hasattr(os, "register_at_fork"):  # threads do not cross a fork
    os.register_at_fork(after_in_child=_loop.cache_clear)


def _wait_for(work: Coroutine[Any, Any, T]) -> T:
    return asyncio.run_coroutine_threadsafe(work, _loop()).result()


async def _stop() -> None:
    for task in _running.values():
        task.cancel()
    await asyncio.wait(_running.values(), timeout=5)
