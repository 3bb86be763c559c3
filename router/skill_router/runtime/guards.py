"""What must hold before a skill runs, and what its result must show."""

from collections.abc import Sequence
from typing import Any

from skill_router.catalog import Skill, condition
from skill_router.catalog.model import PLACEHOLDER
from skill_router.runtime.context import Context
from skill_router.runtime.desk import Desk
from skill_router.runtime.job import STOPPED
from skill_router.runtime.result import Refusal, Result, dumps, failure, unknown_outcome


def graph(desk: Desk, skill: Skill, context: Context) -> list[Skill]:
    """A skill after all that it depends on, each once. The caller must be allowed every one."""
    ordered: dict[str, Skill] = {}

    def visit(node: Skill) -> None:
        for name in node.depends_on:
            if name not in ordered:
                visit(desk.find(name, context))
        ordered[node.name] = node

    try:
        visit(skill)
    except Refusal as refusal:
        if (code := refusal.result.meta["code"]) == "stale":
            raise
        raise Refusal(code, f"{skill.alias} depends on a skill that is not available.") from None
    return [*ordered.values()]


def check_order(desk: Desk, skills: Sequence[Skill], context: Context) -> None:
    """Each skill's `requires` is met by the conversation so far, or by one before it."""
    provided: set[str] = set()
    for skill in skills:
        for state in skill.requires:
            if state not in provided and not desk.state(state, context).get():
                able = (s for s in desk.skills if state in s.provides and desk.allows(s, context))
                first = " or ".join(s.alias for s in able)
                how = "" if context.user or context.conversation else ", with the same Context"
                remedy = f"Call {first} first{how}." if first else "No skill of yours provides it."
                raise Refusal("order", f"{skill.alias} requires {state!r}. {remedy}")
        provided.update(skill.provides)


def check_allowed(caller: Skill, skill: Skill) -> None:
    allowed = caller.allowed_tools
    if allowed is not None and skill.name not in allowed and skill.alias not in allowed:
        raise Refusal("forbidden", f"The allowed_tools of {caller.name} do not list this skill.")


def lock_name(skill: Skill, params: dict[str, Any], context: Context) -> str:
    """A parameter that was left out counts as its default, and 7.0 as 7."""
    listed = skill.parameters["properties"]

    def filled(name: str) -> str:
        if name not in listed:
            return str(context.user)
        default = listed[name].get("default") if isinstance(listed[name], dict) else None
        value = params.get(name, default)
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)

    return PLACEHOLDER.sub(lambda found: filled(found[1]), skill.lock_key)


def judged(skill: Skill, result: Result) -> Result:
    if result.meta.get("code") == STOPPED and skill.writes:
        return unknown_outcome(str(result.error))
    wanted = skill.success_condition
    if wanted and result.ok and not condition.holds(wanted, result.data):
        message = f"The skill did not succeed ({wanted} is false): {dumps(result.data)[:500]}"
        return failure("condition", message, result.data)
    return result
