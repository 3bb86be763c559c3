"""The one record that every catalog format becomes."""

import hashlib
import json
import re
from collections.abc import Collection
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Wire = Literal["chat", "responses", "anthropic"]


def alias_of(name: str) -> str:
    """A name that every provider takes. It depends on no other skill, so it never shifts."""
    if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        return name
    stem = re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("_")[:55] or "skill"
    return f"{stem}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


class Skill(BaseModel):
    """What a skill does, when to offer it, and the rules for running it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = Field(min_length=1)
    description: str = ""
    parameters: dict[str, Any] = {"type": "object", "properties": {}}
    body: str = ""
    namespace: str = ""
    examples: tuple[str, ...] = ()
    not_for: tuple[str, ...] = ()
    always: bool = False
    mode: Literal["auto", "system"] = "auto"
    roles: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    provides: tuple[str, ...] = ()
    status: Literal["active", "deprecated", "retired"] = "active"
    source: str = Field("", exclude=True)

    @cached_property
    def alias(self) -> str:
        return alias_of(self.name)

    @cached_property
    def digest(self) -> str:
        """A hash of the content, the same wherever the skill was loaded from."""
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()

    @cached_property
    def tokens(self) -> int:
        """An estimate of what the schema adds to a prompt: four bytes a token."""
        return len(json.dumps(self.tool("anthropic"), ensure_ascii=False).encode()) // 4

    def visible(self, roles: Collection[str]) -> bool:
        """Whether a model that acts for a user with these roles may see and call it."""
        permitted = not self.roles or any(role in roles for role in self.roles)
        return permitted and self.mode == "auto" and self.status != "retired"

    def tool(self, wire: Wire = "chat") -> dict[str, Any]:
        """The full definition in a provider's shape, under the alias."""
        head = {"name": self.alias, "description": self.description}
        if wire == "anthropic":
            return {**head, "input_schema": self.parameters}
        if wire == "responses":
            return {"type": "function", **head, "parameters": self.parameters, "strict": False}
        return {"type": "function", "function": {**head, "parameters": self.parameters}}
