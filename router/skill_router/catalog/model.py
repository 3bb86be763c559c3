"""The one record that every catalog format becomes."""

import hashlib
import json
import re
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    field_validator,
)

from skill_router.catalog import condition, schema

Wire = Literal["chat", "responses", "anthropic"]

PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def alias_of(name: str) -> str:
    """A name that every provider takes. It depends on no other skill, so it never shifts."""
    if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        return name
    stem = re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("_")[:55] or "skill"
    return f"{stem}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else sorted(value) if type(value) is set else value


def _names(value: Any) -> Any:
    return re.split("[,，、]", value) if isinstance(value, str) else _listed(value)


def _number(value: Any) -> Any:
    """Read `90s`, `5m` and `10%` as numbers, and refuse `true`, which would count as 1."""
    if isinstance(value, bool):
        raise ValueError("must be a number")
    if isinstance(value, str) and (found := re.fullmatch(r"([\d.]+) ?(ms|min|[smhd%])", value)):
        return float(found[1]) / 100 if found[2] == "%" else float(found[1]) * _SECONDS[found[2]]
    return value


Trimmed = Annotated[str, StringConstraints(min_length=1, strip_whitespace=True)]
Names = Annotated[tuple[Trimmed, ...], BeforeValidator(_names)]
Texts = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Number = Annotated[float, Field(ge=0, le=10**9), BeforeValidator(_number)]


class Skill(BaseModel):
    """What a skill does, when to offer it, and the rules for running it."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    name: str = Field(min_length=1)
    description: str = ""
    parameters: dict[str, Any] = Field(default_factory=lambda: {"type": "object", "properties": {}})
    strict: bool = False
    body: str = ""
    namespace: str = ""

    # When it is offered.
    examples: Texts = ()
    not_for: Texts = ()
    always: bool = False
    mode: Literal["auto", "system"] = "auto"
    roles: Names = ()
    requires: Names = ()
    provides: Names = ()

    # How it runs. A timeout or length of None leaves the choice to the executor.
    requires_permission: bool = False
    side_effect: bool = False
    depends_on: Names = ()
    allowed_tools: Names | None = None
    timeout: Annotated[Number, Field(gt=0)] | None = None
    max_output_len: Annotated[int, Field(gt=1)] | None = None
    cache_ttl: Number = 0
    lock_key: str = ""
    isolation: Literal["thread", "process"] = "thread"
    success_condition: str = ""
    live_data: bool = False
    read_only: bool | None = None  # MCP's hints, None where the server gave none
    destructive: bool | None = None
    relayed: bool = False  # another server runs it, and sets its own limits

    # Rollout. The other versions of a name hang off the one that is offered.
    version: str = ""
    owner: str = ""
    status: Literal["active", "deprecated", "canary", "standby", "retired"] = "active"
    share: Annotated[Number, Field(le=1)] = 0
    versions: tuple["Skill", ...] = ()
    fingerprint: str = ""  # a hash of the code or endpoint behind it

    # Known only where it was loaded, and never stored.
    source: str = Field("", exclude=True)
    catalog: str = Field("", exclude=True, repr=False)
    folder: Path | None = Field(None, exclude=True, repr=False)
    run: Any = Field(None, exclude=True, repr=False)  # run(params, context), or an Operation

    _repair = field_validator("parameters")(schema.repair)

    @field_validator("success_condition")
    @classmethod
    def _parses(cls, text: str) -> str:
        if text:
            condition.parse(text)
        return text

    @field_validator("lock_key")
    @classmethod
    def _fills(cls, key: str, info: Any) -> str:
        known = ["user", *info.data.get("parameters", {}).get("properties", ())]
        if set(PLACEHOLDER.findall(key)) - set(known) or {"{", "}"} & set(PLACEHOLDER.sub("", key)):
            raise ValueError(f"braces may hold only one of {', '.join(known)}")
        return key

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        copy = super().model_copy(update=update, deep=deep)
        for derived in ("alias", "digest", "tokens"):
            copy.__dict__.pop(derived, None)
        return copy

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

    @property
    def service(self) -> str:
        """Equal for skills that go together: the namespace, or else the start of the name."""
        return self.namespace or self.name.replace("__", ".").partition(".")[0]

    @property
    def writes(self) -> bool:
        """Whether any rule or hint says that running it changes something."""
        hinted = self.destructive or self.read_only is False
        return self.side_effect or self.requires_permission or hinted

    def permits(self, roles: Collection[str]) -> bool:
        """Whether a user with these roles may have it run."""
        return self.status != "retired" and (not self.roles or any(r in self.roles for r in roles))

    def visible(self, roles: Collection[str]) -> bool:
        """Whether a model that acts for a user with these roles may see and call it."""
        return self.mode == "auto" and self.permits(roles)

    def tool(self, wire: Wire = "chat") -> dict[str, Any]:
        """The full definition in a provider's shape, under the alias."""
        head: dict[str, Any] = {"name": self.alias, "description": self.description}
        strict = {"strict": self.strict} if self.strict or wire == "responses" else {}
        if wire == "anthropic":
            return {**head, "input_schema": self.parameters, **strict}
        function = {**head, "parameters": self.parameters, **strict}
        if wire == "responses":
            return {"type": "function", **function}
        if wire == "chat":
            return {"type": "function", "function": function}
        raise ValueError(f"Unknown format {wire!r}. Use 'chat', 'responses' or 'anthropic'.")
