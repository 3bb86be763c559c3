"""What a finished call leaves in the call log and in its span."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from skill_router.catalog import Skill
from skill_router.catalog.schema import passwords
from skill_router.runtime.context import Context
from skill_router.runtime.result import Result
from skill_router.state import CallLog, masking


def span() -> AbstractContextManager[Any]:
    """Enters None, unless the program has set up OpenTelemetry. No other program pays for it."""
    trace = sys.modules.get("opentelemetry.trace")
    if trace is None or isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        return nullcontext()
    entered: AbstractContextManager[Any] = trace.get_tracer("skill_router").start_as_current_span(
        "execute_tool",
        attributes={"gen_ai.operation.name": "execute_tool"},
        record_exception=False,  # its text could hold a secret
        set_status_on_exception=False,
    )
    return entered


def to_span(entered: Any, result: Result) -> None:
    from opentelemetry.trace import StatusCode

    meta = result.meta
    entered.update_name(f"execute_tool {meta['skill']}")
    attributes = {
        "gen_ai.tool.name": meta["skill"],
        "gen_ai.tool.call.id": meta["call_id"],
        "skill_router.version": meta["version"],
        "skill_router.status": result.status,
        "error.type": meta.get("code"),
    }
    entered.set_attributes({key: value for key, value in attributes.items() if value})
    if result.status == "error":
        entered.set_status(StatusCode.ERROR)


def to_log(
    log: CallLog, skill: Skill | None, given: Any, context: Context, result: Result, parent: Any
) -> None:
    meta, secrets = result.meta, [*passwords(skill.parameters, given)] if skill else []
    log.write(
        "call",
        user=context.user,
        conversation=context.conversation,
        arguments=masking.without(given, secrets),
        status=result.status,
        error=masking.without(result.error, secrets),
        tokens=len(result.text().encode()) // 4,
        parent=parent,
        version=meta["version"] or None,
        **{key: meta.get(key) for key in ("skill", "call_id", "code", "ms", "cached", "replayed")},
    )
