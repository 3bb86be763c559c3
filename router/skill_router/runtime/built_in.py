"""The two skills that an executor adds: one reads on in a long result, one a skill's file."""

from functools import partial
from typing import Any

from skill_router.catalog import Skill
from skill_router.runtime import guards, instructions, trimming
from skill_router.runtime.context import Context
from skill_router.runtime.desk import Desk
from skill_router.runtime.records import digest
from skill_router.runtime.result import Refusal, Result, dumps

READ_RESULT, READ_FILE = "read_result", "read_skill_file"
MAX_OUTPUT = 8_000
PAGE = 6_000
MAX_KEPT = 32_000_000


def skills(desk: Desk) -> list[Skill]:
    text = {"type": "string"}
    paging = {
        "handle": text,
        "offset": {"type": "integer", "minimum": 0},
        "search": text | {"description": "Keep only what contains this text."},
        "path": text | {"description": "A part of the result, such as rows/3/body."},
    }
    return [
        Skill(
            name=READ_RESULT,
            description="Read on in, or search, a tool result that was truncated.",
            parameters={"properties": paging, "required": ["handle"]},
            max_output_len=2 * PAGE,
            run=partial(_read_result, desk),
        ),
        Skill(
            name=READ_FILE,
            description="Read one of the files that a skill's instructions list.",
            parameters={"properties": {"skill": text, "path": text}, "required": ["skill", "path"]},
            run=partial(_read_file, desk),
        ),
    ]


def trimmed(desk: Desk, skill: Skill, result: Result, context: Context) -> Result:
    """The result cut to fit, with the whole kept for `read_result`."""
    room = skill.max_output_len or (MAX_OUTPUT if skill.run and not skill.relayed else None)
    if not room or not result.ok or result.meta["size"] <= room:
        return result
    shown = trimming.fit(result.data, room)
    meta = result.meta.copy()
    meta.update(truncated=True, summary=trimming.summary(result.data, shown))
    whole = {"skill": meta["skill"], "data": result.data}
    handle = digest(context.user, dumps(whole))[:16]
    if meta["size"] <= MAX_KEPT and desk.kept(handle, context).put_if_able(whole):
        meta["handle"] = handle
        meta["summary"] += f' For the rest, call {READ_RESULT} with handle "{handle}".'
    return Result(result.status, shown, result.error, meta)


def _read_result(desk: Desk, params: dict[str, Any], context: Context) -> Any:
    if not (whole := desk.kept(params["handle"], context).get()):
        raise Refusal("arguments", "handle: no such result is kept. Call the skill again.")
    desk.find(whole["skill"], context)  # the user may since have lost the role
    search, offset = params.get("search", ""), int(params.get("offset", 0))
    return trimming.page(whole["data"], PAGE, params.get("path"), search, offset)


def _read_file(desk: Desk, params: dict[str, Any], context: Context) -> str:
    skill = desk.find(params["skill"], context)
    if skill.run or skill.requires_permission or not skill.folder:
        raise Refusal("arguments", f"skill: {skill.alias} has no files to read.")
    guards.check_order(desk, [skill], context)
    return instructions.read_file(skill.folder, params["path"])
