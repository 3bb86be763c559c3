"""`run_agent`: a whole agent loop, for those who have none."""

import inspect
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any
from uuid import uuid4

from skill_router.catalog import Wire
from skill_router.errors import SkillRouterError
from skill_router.providers import wrap
from skill_router.ranking.options import K
from skill_router.router import Router
from skill_router.runtime.context import Context
from skill_router.runtime.executor import Executor, context_of
from skill_router.runtime.loop import Loop, wire_for
from skill_router.runtime.result import Result
from skill_router.runtime.session import Session, in_session


def run_agent(
    client: Any,
    executor: Executor | Router,
    messages: Any,
    *,
    model: str,
    context: Context | None = None,
    results: Iterable[Result] = (),
    api: Wire | None = None,
    k: K = "auto",
    always: Collection[str] = (),
    max_rounds: int = 10,
    max_corrections: int = 2,
    **request: Any,
) -> Any:
    """Answer the user's last message. Returns a `Run`, to be awaited if the client is async.

    Args:
        client: An OpenAI or Anthropic client.
        messages: The user's text, or the conversation so far, which is left unchanged.
        results: What `confirm`, `decline` or `resume` gave for calls that were pending.
        api: By default "anthropic" for that client, "responses" from gpt-5.4 on, else "chat".
        max_rounds: The most replies to ask of the model.
        max_corrections: How often to send back an answer that the calls do not bear out.
        request: Passed with each request, such as `system` or `temperature`.
    """
    if held := request.keys() & {"stream", "previous_response_id", "conversation", "thread"}:
        raise SkillRouterError(f"run_agent does not take {min(held)}. Use `wrap` in your own loop.")
    executor = executor if isinstance(executor, Executor) else Executor(executor)
    context = context_of(context)
    context = replace(context, conversation=context.conversation or uuid4().hex)
    shared: dict[str, Any] = {"store": executor.store, "log": executor.log}
    routed = wrap(client, executor.router, k=k, roles=context.roles, always=always, **shared)
    wire = wire_for(client, model, api)
    loop = Loop(routed, executor, wire, messages, context, request | {"model": model})
    for result in results:
        loop.transcript.settle(result)
    if inspect.iscoroutinefunction(inspect.unwrap(type(client).request)):
        return in_session(loop.turn, max_rounds, max_corrections)
    return loop.turn(Session(), max_rounds, max_corrections)
