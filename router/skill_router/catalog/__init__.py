"""Skills, and the loaders that make them."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from skill_router.catalog.model import Skill, Wire, alias_of

__all__ = ["Skill", "Wire", "alias_of", "collect", "load"]


def collect(tools: Iterable[Any]) -> list[Skill]:
    """Skills from objects in memory."""
    return [t if isinstance(t, Skill) else Skill(**t) for t in tools]


def load(*paths: str | Path) -> list[Skill]:
    """Skills from files and folders."""
    return collect(json.loads(row) for p in paths for row in Path(p).read_bytes().splitlines())
