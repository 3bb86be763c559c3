"""A call's arguments, checked against the skill's schema with errors that a model can act on."""

import re
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from functools import cache, partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json, to_json

from skill_router.catalog import Skill
from skill_router.catalog.schema import beside, is_secret, pointed
from skill_router.runtime.result import Refusal, dumps
from skill_router.state.masking import MASK

if TYPE_CHECKING:
    from jsonschema import ValidationError

MAX_FAULTS = 5
MAX_SCHEMAS = 4096

_OPEN = ("additionalProperties", "patternProperties", "unevaluatedProperties")
_COMPOSED = ("allOf", "anyOf", "oneOf", "$ref", "if", "dependentSchemas", "dependencies")
_FORMATS = {"date": "2030-01-31", "date-time": "2030-01-31T09:30:00Z", "time": "09:30:00Z"}
_validators: dict[str, Any] = {}


def parsed(arguments: Any) -> dict[str, Any]:
    """A private copy of arguments that were given as an object or as JSON text."""
    try:
        text = arguments if isinstance(arguments, str | bytes) else to_json(arguments)
        value = from_json(text.strip() or "{}", allow_inf_nan=False)
    except (ValueError, TypeError) as error:
        raise Refusal("arguments", f"The arguments are not valid JSON: {error}.") from None
    if not isinstance(value, dict | None):
        raise Refusal("arguments", "The arguments must be one JSON object of named parameters.")
    return value or {}


def check(skill: Skill, params: dict[str, Any]) -> None:
    validator = _validators.get(skill.digest) or _validator(skill)
    if errors := list(islice(validator.iter_errors(params), MAX_FAULTS)):
        faults = dict.fromkeys(map(_explained, errors))
        raise Refusal("arguments", f"Invalid arguments. {' '.join(faults)}")


@cache
def _dialect() -> Any:
    from jsonschema import Draft7Validator, Draft202012Validator, ValidationError, validators

    def lenient(keyword: str, *given: Any) -> Iterator["ValidationError"]:
        with suppress(re.error):  # a pattern that only JavaScript reads is left to the skill
            yield from Draft202012Validator.VALIDATORS[keyword](*given)

    def multiple(validator: Any, step: float, value: Any, _: Any) -> Iterator["ValidationError"]:
        # As decimals: in binary, 19.99 is no multiple of 0.01.
        if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
            yield ValidationError(f"{value!r} is not a multiple of {step}")

    keywords: dict[str, Any] = {name: partial(lenient, name) for name in ("pattern", *_OPEN)}
    keywords["multipleOf"] = multiple
    keywords["dependencies"] = Draft7Validator.VALIDATORS["dependencies"]
    return validators.extend(Draft202012Validator, keywords)  # type: ignore[no-untyped-call]


def _validator(skill: Skill) -> Any:
    from referencing import Registry

    schema = {key: value for key, value in skill.parameters.items() if key != "$schema"}
    if len(_validators) >= MAX_SCHEMAS:
        _validators.clear()
    validator = _validators[skill.digest] = _dialect()(
        schema if skill.relayed else _closed(schema),
        format_checker=None if skill.relayed else _dialect().FORMAT_CHECKER,
        registry=Registry(),  # which fetches nothing
    )
    return validator


def _closed(root: dict[str, Any]) -> Any:
    """The schema, refusing invented keys in each object that lists its own and allows no more."""
    targets: dict[str, Any] = {}  # closed copies: the originals may also serve as parts of others

    def close(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        lists_keys, schema = node is root or node.get("properties"), dict(node)
        if "items" in schema:
            schema["items"] = close(schema["items"])
        if lists_keys:
            listed = {name: close(part) for name, part in schema["properties"].items()}
            schema["properties"] = {name: {} for name in schema.get("required", ())} | listed
            if schema.keys().isdisjoint(_OPEN):
                plain = schema.keys().isdisjoint(_COMPOSED)
                schema["additionalProperties" if plain else "unevaluatedProperties"] = False
        elif (parts := schema.keys() & _COMPOSED) == {"anyOf"}:
            schema["anyOf"] = [close(part) for part in schema["anyOf"]]
        elif parts == {"$ref"}:
            if (key := schema["$ref"].encode().hex()) not in targets:
                targets[key] = None
                targets[key] = close(pointed(root, schema["$ref"]))
            schema["$ref"] = f"#/$defs/{key}"
        return schema

    return close(root) | {"$defs": root.get("$defs", {}) | targets}


def _explained(error: "ValidationError") -> str:
    from jsonschema.exceptions import best_match

    error = best_match([error])
    at = "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in error.absolute_path)
    schema: Any = error.schema if isinstance(error.schema, dict) else {}
    value: Any = error.instance
    wanted: Any = error.validator_value
    listed = schema.get("properties", {})

    def field(name: str) -> str:
        return f"{at}.{name[:80]}".lstrip(".")

    if error.validator == "required":
        missing = (name for name in wanted if name not in value)
        return " ".join(f"{field(n)} is required.{_allowed(listed.get(n))}" for n in missing)
    if error.validator == "additionalProperties" and "patternProperties" not in schema:
        invented = ", ".join([field(name) for name in value if name not in listed][:MAX_FAULTS])
        return f"{invented}: no such parameter. Allowed: {', '.join(listed) or 'none'}."
    shown = MASK if any(map(is_secret, beside(schema))) else dumps(value)
    message = error.message.replace(repr(value), shown if len(shown) <= 80 else f"{shown[:80]}…", 1)
    if error.validator == "enum":
        message = f"{shown[:80]} is not allowed"
    return f"{at.lstrip('.') or 'The arguments'}: {message[:300]}.{_allowed(schema)}"


def _allowed(schema: Any) -> str:
    if not isinstance(schema, dict):
        return ""
    if values := schema.get("enum"):
        more = f" and {len(values) - 50} more" if len(values) > 50 else ""
        return f" Allowed: {', '.join(map(dumps, values[:50]))}{more}."
    example = _FORMATS.get(str(schema.get("format")))
    return f" Write it like {example}." if example else ""
