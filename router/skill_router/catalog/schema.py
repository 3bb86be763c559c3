"""Parameter schemas as providers take them: repaired where the meaning is plain, else refused.

One bad schema fails a whole request, and under routing only on the turns that select it.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any
from urllib.parse import unquote

from pydantic_core import to_json, to_jsonable_python

Schema = dict[str, Any]

MAX_DEPTH = 48

MAPS = frozenset({"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"})
LISTS = frozenset({"allOf", "anyOf", "oneOf", "prefixItems"})
SINGLES = frozenset(
    {"items", "additionalItems", "additionalProperties", "unevaluatedProperties", "contains"}
    | {"propertyNames", "not", "if", "then", "else"}
)
_NUMBERS = frozenset(
    {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength"}
    | {"maxLength", "minItems", "maxItems", "minProperties", "maxProperties"}
)
_NOT_AT_ROOT = ("allOf", "anyOf", "oneOf", "enum", "const", "not")
_TYPES = {t: t for t in ("object", "array", "string", "number", "integer", "boolean", "null")}
_TYPES |= {"dict": "object", "list": "array", "tuple": "array", "str": "string", "int": "integer"}
_TYPES |= {"float": "number", "double": "number", "bool": "boolean"}


def repair(schema: Schema) -> Schema:
    """A copy that accepts the same arguments. Raises ValueError with the place and the remedy."""
    if schema and not schema.keys() & {"type", "properties", "$ref", *_NOT_AT_ROOT, *MAPS}:
        bare = (isinstance(v, dict) or str(v) in _TYPES for v in schema.values())
        if all(bare) and schema.keys().isdisjoint(SINGLES - {"items"}):
            schema = {"properties": schema}  # the parameters alone, with no object around them
    elif isinstance(schema.get("type"), dict):  # the same, and one of them is called "type"
        schema = {"properties": schema}
    refs: list[str] = []
    root: Schema = _repair(schema, "", 0, refs)
    if refs and isinstance(target := pointed(root, root.get("$ref", "#")), dict):
        root = {**target, **{key: value for key, value in root.items() if key != "$ref"}}
    if root.get("type") != "object":
        if "object" not in root.get("type", "object"):
            raise ValueError("must describe an object. Put this value under a named property")
        root["type"] = "object"
    root.setdefault("properties", {})
    if not root.keys().isdisjoint(_NOT_AT_ROOT):
        root = _without_union(merged(root))
    if refs:
        _check_refs(root, refs)
    to_json(root)  # refuses half of a surrogate pair, which could be neither hashed nor sent
    return root


def beside(node: Any) -> Iterator[Schema]:
    """A schema, and those within it that describe the very same value."""
    if isinstance(node, dict):
        yield node
        parts = [node.get(key) for key in ("not", "if", "then", "else")]
        parts += _object(node.get("dependentSchemas")).values()
        for key in ("allOf", "anyOf", "oneOf"):
            parts += node[key] if isinstance(node.get(key), list) else ()
        for part in parts:
            yield from beside(part)


def is_secret(schema: Schema) -> bool:
    return schema.get("format") == "password"


def passwords(root: Schema, value: Any, schemas: list[Any] | None = None) -> Iterator[Any]:
    """The parts of some arguments that their schema marks as secret, at any depth."""
    parts = [part for schema in ([root] if schemas is None else schemas) for part in beside(schema)]
    seen = set()
    for part in parts:  # which grows
        if isinstance(ref := part.get("$ref"), str) and ref not in seen:
            seen.add(ref)
            with suppress(ValueError):
                parts += beside(pointed(root, ref))
    if value is not None and any(map(is_secret, parts)):
        yield value
    elif parts and isinstance(value, dict):
        for key, item in value.items():
            listed = [_object(part.get("properties")).get(key) for part in parts]
            listed += [part.get("additionalProperties") for part in parts if not any(listed)]
            yield from passwords(root, item, listed)
    elif parts and isinstance(value, list):
        inner = [s for part in parts for s in (part.get("items"), *part.get("prefixItems", ()))]
        for item in value:
            yield from passwords(root, item, inner)


def _check_refs(root: Schema, refs: list[str]) -> None:
    graph: dict[str, list[str]] = {}
    for ref in refs:  # which grows
        if not isinstance(target := pointed(root, ref), dict | bool):
            raise ValueError(f"$ref {ref!r} must point at a schema")
        if ref not in graph:
            graph[ref] = [part["$ref"] for part in beside(target) if "$ref" in part]
            refs += graph[ref]
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cause = f"$ref {error.args[1][0]!r} leads back to itself"
        raise ValueError(f"{cause}. Put it under a property or `items`") from None


def pointed(document: Any, ref: Any) -> Any:
    """What a `$ref` points at. Other files and addresses are never read."""
    if not isinstance(ref, str) or ref.split("/")[0] != "#":
        raise ValueError(f"$ref {ref!r} leads outside this document. Copy its target in")
    try:
        for step in unquote(ref).split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~")
            document = document[int(key) if isinstance(document, list) else key]
    except (LookupError, TypeError, ValueError):
        raise ValueError(f"$ref {ref!r} points at nothing. Add it, or correct the path") from None
    return document


def merged(schema: Schema) -> Schema:
    """Fold an `allOf` of plain objects into one object, where no property is said twice."""
    parts = [merged(p) if isinstance(p, dict) else {"not": p} for p in schema.get("allOf", ())]
    names = [name for part in (schema, *parts) for name in part.get("properties", ())]
    plain = {"type", "properties", "required", "title", "description", "example"}
    if (
        not parts
        or "additionalProperties" in schema
        or len(names) > len(set(names))
        or any(part.keys() - plain or part.get("type", "object") != "object" for part in parts)
    ):
        return schema
    parts.append({key: value for key, value in schema.items() if key != "allOf"})
    whole = {key: value for part in parts for key, value in part.items()}
    whole["properties"] = {k: v for part in parts for k, v in part.get("properties", {}).items()}
    whole["required"] = list(dict.fromkeys(k for part in parts for k in part.get("required", ())))
    return whole


def _without_union(root: Schema) -> Schema:
    """Providers refuse a union at the root. Under an `if` that always holds it means the same."""
    moved = {key: root.pop(key) for key in _NOT_AT_ROOT if key in root}
    if not moved:
        return root
    if "additionalProperties" not in root:  # name the branches' parameters where a model looks
        for branch in (b for key in LISTS for b in moved.get(key, ()) if isinstance(b, dict)):
            branch = pointed(root, branch["$ref"]) if "$ref" in branch else branch
            for name in _object(branch).get("properties", ()):
                root["properties"].setdefault(name, {})
    moved |= {key: root.pop(key) for key in ("if", "then", "else") if key in root}
    return {**root, "if": {"type": "object"}, "then": moved}


def _object(schema: Any) -> Schema:
    return schema if isinstance(schema, dict) else {}


def _repair(node: Any, at: str, depth: int, refs: list[str]) -> Any:
    if not isinstance(node, dict):
        if isinstance(node, bool):
            return node
        if isinstance(node, str) and node in _TYPES:
            return _repair({"type": node}, at, depth, refs)
        raise _fault(at, "", 'a schema, such as {"type": "string"}')
    if depth > MAX_DEPTH:
        raise ValueError(f"nested more than {MAX_DEPTH} levels deep. Flatten it, or use $defs")
    out: Schema = {}
    for key, value in node.items():
        if key == "type":
            if value := _type(value, at):
                out[key] = value
        elif key == "description" or key == "title":
            if value is not None:
                out[key] = str(value)
        elif value is None and key not in ("default", "const"):
            continue
        elif key in MAPS:
            if not isinstance(value, dict) and value != []:
                raise _fault(at, key, "a mapping of names to schemas")
            out[key] = {k: _repair(value[k], f"{at}{k}.", depth + 1, refs) for k in value}
            for name in value:  # draft 3 marks a required property on the property
                if isinstance(value[name], dict) and value[name].get("required") is True:
                    out["required"] = [*out.get("required", ()), name]
        elif key == "required":
            if isinstance(value, list | tuple) and all(isinstance(name, str) for name in value):
                out[key] = [*out.get(key, ()), *value]
            elif not isinstance(value, bool):
                raise _fault(at, key, "a list of names")
        elif key in LISTS or (key == "items" and isinstance(value, list)):
            if not isinstance(value, list | tuple) or not (value or key == "items"):
                raise _fault(at, key, "a list of schemas")
            if parts := [_repair(part, at, depth + 1, refs) for part in value]:
                out["prefixItems" if key == "items" else key] = parts
        elif key in SINGLES:
            out[key] = _repair(value, f"{at}{key}.", depth + 1, refs)
        elif key in _NUMBERS:
            flag = isinstance(value, bool) and key.startswith("exclusive")
            if not flag and not (type(value) in (int, float) and abs(value) < math.inf):
                raise _fault(at, key, "a number")
            if key == "multipleOf" and value <= 0:
                raise _fault(at, key, "above 0")
            out[key] = value
        elif key in ("format", "pattern", "$schema", "$id") and not isinstance(value, str):
            raise _fault(at, key, "text")
        elif key == "enum" and not isinstance(value, list | tuple):
            raise _fault(at, key, "a list of values")
        else:
            if key == "$ref":
                refs.append(value)
            out[key] = value if isinstance(value, str | int) else _plain(value, at, key)
    if "required" in out:
        out["required"] = list(dict.fromkeys(out["required"]))
    if "array" in out.get("type", "") and "items" not in out:
        out["items"] = out.pop("additionalItems", {})
    return _from_openapi(out) if "nullable" in out or not _NUMBERS.isdisjoint(out) else out


def _from_openapi(node: Schema) -> Schema:
    """OpenAPI 3.0 and draft 4 say with flags what JSON Schema now says with values."""
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(flag), bool) and node.pop(flag) and bound in node:
            node[flag] = node.pop(bound)
    if node.pop("nullable", None) is True:
        if not node.keys().isdisjoint(("$ref", "allOf", "anyOf", "oneOf")):
            return {"anyOf": [node, {"type": "null"}]}
        if "null" not in (kinds := node.get("type", "null")):
            node["type"] = [*([kinds] if isinstance(kinds, str) else kinds), "null"]
        if None not in node.get("enum", [None]):
            node["enum"] = [*node["enum"], None]
    return node


def _type(value: Any, at: str) -> Any:
    if isinstance(value, list | tuple):
        kinds = [_type("null" if kind is None else str(kind), at) for kind in value]
        return list(dict.fromkeys(kinds)) if all(kinds) else None
    if (name := str(value).lower()) in _TYPES or name == "any":
        return _TYPES.get(name)
    raise _fault(at, "type", f"object, array, string, number, integer or boolean, not {value!r}")


def _plain(value: Any, at: str, key: str) -> Any:
    try:
        return to_jsonable_python(value, inf_nan_mode="null")
    except ValueError:
        raise _fault(at, key, "a JSON value") from None


def _fault(at: str, key: str, wanted: str) -> ValueError:
    return ValueError(f"{(at + key).rstrip('.')} must be {wanted}")
