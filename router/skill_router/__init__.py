"""Give an agent only the tool schemas that each turn needs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skill_router.catalog import Skill, skill
    from skill_router.errors import CatalogError, SkillRouterError
    from skill_router.providers import wrap
    from skill_router.router import Match, Route, Router
    from skill_router.runtime import Context, Executor, Result, run_agent

__all__ = [
    "CatalogError",
    "Context",
    "Executor",
    "Match",
    "Result",
    "Route",
    "Router",
    "Skill",
    "SkillRouterError",
    "run_agent",
    "skill",
    "wrap",
]

_HOMES = {
    "catalog": ("Skill", "skill"),
    "errors": ("CatalogError", "SkillRouterError"),
    "providers": ("wrap",),
    "router": ("Match", "Route", "Router"),
    "runtime": ("Context", "Executor", "Result", "run_agent"),
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that a program pays only for the parts it calls."""
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
