"""Running skills: an executor that enforces their rules, and an agent loop on top of it."""

from skill_router.runtime.agent import run_agent
from skill_router.runtime.context import Context
from skill_router.runtime.executor import Executor
from skill_router.runtime.loop import Run
from skill_router.runtime.result import Result

__all__ = ["Context", "Executor", "Result", "Run", "run_agent"]
