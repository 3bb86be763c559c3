"""Each kind of skill, made ready to start. Up to `start`, a call can still be refused cleanly."""

from asyncio import AbstractEventLoop
from collections.abc import Callable
from functools import partial
from typing import Any

from skill_router.catalog import Skill
from skill_router.catalog.openapi import Operation
from skill_router.runtime import arguments
from skill_router.runtime.context import Context
from skill_router.runtime.instructions import instructions
from skill_router.runtime.isolation import Process
from skill_router.runtime.job import Job
from skill_router.runtime.result import Refusal

TIMEOUT = 20.0


def timeout_of(skill: Skill) -> float | None:
    return skill.timeout or (None if skill.relayed else TIMEOUT)


def prepare(
    skill: Skill, params: dict[str, Any], context: Context, loop: Callable[[], AbstractEventLoop]
) -> Job:
    if (run := skill.run) is None:
        if skill.folder or (skill.source and skill.body):
            return Job(partial(instructions, skill), loop)
        remedy = "Give it a function or a run.py, or give an index its catalog (`catalog=`)."
        raise Refusal("no_code", f"{skill.name} is only a definition, with no code. {remedy}")
    if isinstance(run, Operation):
        from skill_router.runtime.http import request

        run = partial(request, run, timeout_of(skill))
    if skill.isolation == "process":
        return Process(run, params, context)
    return Job(partial(run, arguments.parsed(params), context), loop)  # a copy, for it to change
