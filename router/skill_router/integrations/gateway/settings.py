"""What a gateway serves, and under which rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skill_router.catalog import Skill
from skill_router.catalog.servers.config import named
from skill_router.ranking.options import K


@dataclass(frozen=True)
class Settings:
    """The options of `skill-router mcp`. Each list holds patterns."""

    paths: Sequence[Path]
    catalog: Path | None = None
    k: K = 5
    always: Sequence[str] = ()
    allow: Sequence[str] = ()
    ask: Sequence[str] = ()
    deny: Sequence[str] = ()
    only: Sequence[str] = ()
    read_only: bool = False
    timeout: float | None = None
    max_output: int | None = None
    user: str | None = None
    roles: Sequence[str] = ()
    encoder: str | None = None
    store: str | None = None
    log: Path | None = None

    def denies(self, server: str) -> bool:
        """A server that is denied as a whole is not even started."""
        return named(server, self.deny) or named(f"{server}__", self.deny)

    def ruled(self, skill: Skill) -> Skill | None:
        """The skill under these rules, or None if they forbid it."""
        if matches(skill, self.deny) or (self.only and not matches(skill, self.only)):
            return None
        if self.read_only and any(version.writes for version in (skill, *skill.versions)):
            return None
        rules: dict[str, Any] = {}
        if skill.relayed:
            rules = {"timeout": self.timeout, "max_output_len": self.max_output}
        # `allow` lifts the question that a hint raises, and never one that a catalog demands.
        if matches(skill, self.ask):
            rules["requires_permission"] = True
        elif skill.relayed and matches(skill, self.allow):
            rules["requires_permission"] = False
        elif skill.destructive and not skill.relayed and not matches(skill, self.allow):
            rules["requires_permission"] = True
        if not rules:
            return skill
        versions = tuple(version.model_copy(update=rules) for version in skill.versions)
        return skill.model_copy(update=rules | {"versions": versions})


def matches(skill: Skill, patterns: Sequence[str]) -> bool:
    """A pattern is a skill's name, a tool's own name or a server's, in any case, with wildcards."""
    if not patterns:
        return False
    own = skill.name.removeprefix(f"{skill.namespace}__")
    return any(named(name, patterns) for name in (skill.name, skill.alias, own, skill.namespace))
