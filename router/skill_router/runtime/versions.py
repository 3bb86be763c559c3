"""Which version of a skill a user gets."""

from collections.abc import Mapping

from skill_router.catalog import Skill
from skill_router.errors import SkillRouterError
from skill_router.runtime.context import Context
from skill_router.runtime.records import Record, digest
from skill_router.state import Store


def pick(skill: Skill, context: Context, store: Store, scope: str) -> Skill:
    """A user keeps one place in the line, so raising a share moves nobody back."""
    shares = _record(skill, store, scope).get()
    if shares is None:
        shares = {v.version: v.share for v in skill.versions if v.status == "canary"}
    # Calls with no user stand last, and reach only a version that everyone gets.
    place = int(digest(skill.name, context.user)[:8], 16) / 2**32 if context.user else 1 - 2**-32
    for version in skill.versions:
        place -= shares.get(version.version, 0)
        if place < 0:
            return version
    return skill


def roll(skill: Skill, shares: Mapping[str, float] | None, store: Store, scope: str) -> None:
    live = [v.version for v in (skill, *skill.versions) if v.status != "retired"]
    given = shares or {}
    if given.keys() - live or min(given.values(), default=0) < 0 or sum(given.values()) > 1:
        raise SkillRouterError(
            f"Cannot roll out {shares}. Give shares that add up to at most 1, for the versions of "
            f"{skill.name!r}: {live}."
        )
    _record(skill, store, scope).put(None if shares is None else dict(shares))


def _record(skill: Skill, store: Store, scope: str) -> Record:
    """It belongs to the rollout that the catalog declares, so a later edit there prevails."""
    declared = [(v.version, v.status, v.share) for v in (skill, *skill.versions)]
    return Record(store, "rollout", scope, skill.name, declared)
