"""From keys as people write them to a Skill. A rule that is not understood refuses the skill."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from skill_router.catalog.files import fault
from skill_router.catalog.model import Skill
from skill_router.errors import CatalogError

FIELDS = frozenset(Skill.model_fields) - {"source", "catalog", "folder", "run"}
RULES = frozenset(
    {"mode", "disable_model_invocation", "roles", "requires_permission", "side_effect", "status"}
    | {"requires", "provides", "depends_on", "allowed_tools", "timeout", "max_output_len"}
    | {"cache_ttl", "lock_key", "isolation", "success_condition", "live_data", "always", "not_for"}
)
_KNOWN = {name.replace("_", ""): name for name in FIELDS | RULES}
_KNOWN |= {"inputschema": "parameters", "parametersjsonschema": "parameters"}
_WATCHED = sorted(RULES | {"description", "parameters"})
# Other hosts' keys that happen to look like ours.
_FOREIGN = {"model", "models", "provider", "providers", "requirements", "rules", "stats", "state"}
_GUARDS = {
    "roles": re.compile(r"(^|_)roles?($|_)"),
    "requires_permission": re.compile(r"(^|_)(permissions?|confirm(ation)?|approval)$"),
}
_TOOL_NAME = re.compile(r"[^\s,，()\[\]{}\"']+(?:\([^()]*\))?")
_CAUSES = {"tuple_type": "must be a list of texts", "missing": "is missing. Give it one"}
_FLAG = TypeAdapter(bool)


@lru_cache(maxsize=4096)
def field_of(key: str) -> str | None:
    """The field that a key names, in any letter case, with hyphens or underscores."""
    return _KNOWN.get(re.sub(r"[-_ ]", "", key).lower())


@lru_cache(maxsize=4096)
def meant(key: str) -> str | None:
    """The rule of which an unknown key seems to be a misspelling."""
    snake = re.sub(r"[-\s]|(?<=[a-z])(?=[A-Z])", "_", key[:64]).lower()
    if snake in _FOREIGN:
        return None
    guesses = get_close_matches(snake, _WATCHED, 1, 0.8)
    guesses += [rule for rule in _WATCHED if sorted(rule) == sorted(snake)]
    guesses += [rule for rule, pattern in _GUARDS.items() if pattern.search(snake)]
    return next(iter(guesses), None)


def known(written: Mapping[Any, Any], place: str, *, only: bool = False) -> dict[str, Any]:
    """The skill's fields among some keys. Others are ignored, or with `only` refused."""
    fields: dict[str, Any] = {}
    faults = []
    for key, value in written.items():
        if name := field_of(str(key)):
            if name in fields:
                faults.append(f"{place}: {name} is given twice. Keep one.")
            if value is not None or name in RULES:
                fields[name] = value
        elif (rule := meant(str(key))) or only:
            hint = f"Did you mean {rule!r}? If not, move" if rule else "Move"
            if key != "metadata":
                faults.append(f"{place}: unknown key {key!r}. {hint} it under 'metadata'.")
    if isinstance(extra := written.get("metadata"), Mapping):  # where Agent Skills keep custom keys
        for key, value in extra.items():
            name = field_of(str(key))
            if name in ("roles", "requires_permission", "side_effect") or (
                name in ("version", "owner") and isinstance(value, str)
            ):
                fields.setdefault(name, value)
    if faults:
        raise CatalogError(faults)
    return fields


def make(fields: dict[str, Any], place: str, lines: Mapping[str, str] = {}, **local: Any) -> Skill:
    """A Skill, or a fault for each bad field, at that field's own place if `lines` has one."""
    if not RULES.isdisjoint(fields):
        fields = _translated(fields, place, lines)
    try:
        return Skill.model_validate({**fields, "source": place, **local})
    except ValidationError as error:
        faults = []
        for detail in error.errors():
            key, cause = str(detail["loc"][0]), detail["msg"].removeprefix("Value error, ")
            cause = _CAUSES.get(detail["type"], cause)
            got = "" if key == "parameters" or key not in fields else f" (got {fields[key]!r:.80})"
            subject = f"skill {fields['name']!r:.80}" if "name" in fields else "a skill"
            faults.append(f"{lines.get(key, place)}: {subject}: {key}: {cause}{got}.")
        raise CatalogError(faults) from None


def _translated(written: dict[str, Any], place: str, lines: Mapping[str, str]) -> dict[str, Any]:
    """Other hosts' spellings of our rules."""
    fields = dict(written)
    for key in ("mode", "status", "isolation"):
        if isinstance(fields.get(key), str):
            fields[key] = fields[key].lower()
    if fields.get("status") in ("stable", "beta", "experimental"):
        fields["status"] = "active"
    try:
        if _FLAG.validate_python(fields.pop("disable_model_invocation", False)):
            fields["mode"] = "system"
    except ValidationError:
        at = lines.get("disable_model_invocation", place)
        raise fault(at, "disable-model-invocation must be true or false.") from None
    if isinstance(text := fields.get("allowed_tools"), str):
        if _TOOL_NAME.sub("", text).strip(" ,，\t\n"):
            at = lines.get("allowed_tools", place)
            raise fault(
                at, f"allowed-tools cannot be read: {text!r:.80}. Write `Read Bash(git:*)`."
            )
        fields["allowed_tools"] = _TOOL_NAME.findall(text)
    return fields
