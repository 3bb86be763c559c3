"""What a finished call leaves in the call log and in its span."""

from contextlib import AbstractContextManager
from typing import Any

from skill_router.catalog import Skill
from skill_router.catalog.schema import passwords
from skill_router.runtime.context import Context
from skill_router.runtime.result import Result
from skill_router.state import CallLog, masking, tracing


def span() -> AbstractContextManager[Any]:
    return tracing.span("execute_tool", {"gen_ai.operation.name": "execute_tool"})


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
