"""Skills, and the loaders that make them."""

from skill_router.catalog.model import Skill, Wire, alias_of
from skill_router.catalog.python import skill
from skill_router.catalog.sources import collect, load

__all__ = ["Skill", "Wire", "alias_of", "collect", "load", "skill"]
