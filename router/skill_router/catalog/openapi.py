"""OpenAPI 3 and Swagger 2: one skill an operation."""

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from skill_router.catalog.fields import known, make
from skill_router.catalog.files import Faults, fault
from skill_router.catalog.model import Skill
from skill_router.catalog.references import followed, inlined
from skill_router.catalog.schema import Schema, merged

MAX_WRITTEN = 64 << 20  # bytes of schemas in one document, with its references written out

_READS = ("get", "head", "options", "trace")
_METHODS = (*_READS, "put", "post", "delete", "patch", "query")
_SEPARATORS = {"ssv": " ", "tsv": "\t", "pipes": "|", "spaceDelimited": " ", "pipeDelimited": "|"}
_NOT_SCHEMA = ("name", "in", "required", "collectionFormat", "allowEmptyValue")
_FORM = "application/x-www-form-urlencoded"


@dataclass(frozen=True)
class Slot:
    """Where an argument goes in the request."""

    place: str  # path, query, header, cookie, field (of the body) or body (all of it)
    name: str
    separator: str | None = None  # joins a list; None repeats the parameter
    deep: bool = False  # an object as name[key]=value
    json: bool = False  # the value as JSON text


@dataclass(frozen=True)
class Credential:
    variable: str  # in the environment
    place: str  # header, query or cookie
    name: str
    scheme: str = ""  # Basic or Bearer


@dataclass(frozen=True)
class Operation:
    """All that is needed to make the request, and no secret."""

    method: str
    server: str
    server_variable: str  # in the environment, to override the server
    path: str
    slots: dict[str, Slot]
    media: str
    security: tuple[tuple[Credential, ...], ...]  # any one of these sets will do


def from_openapi(
    document: dict[str, Any], place_of: Callable[[Any], str], faults: Faults, catalog: str
) -> Iterator[Skill]:
    try:
        paths = followed(document, document.get("paths"))
    except (ValueError, TypeError) as error:
        raise fault(place_of(None), f"paths: {error}.") from None
    if not isinstance(paths, dict):
        raise fault(place_of(None), "this OpenAPI document has no `paths`. Add its operations.")
    size = 0
    for path, item in paths.items():
        if size > MAX_WRITTEN:
            cause = f"with each $ref written out, its schemas are over {MAX_WRITTEN >> 20} MB"
            raise fault(place_of(None), f"{cause}. Split the document.")
        for method in _METHODS if path.startswith("/") else ():
            with faults:
                place = place_of(None)
                try:
                    item = followed(document, item)
                    if (operation := followed(document, item.get(method))) is not None:
                        place = place_of(operation.get("operationId"))
                        yield (skill := _skill(document, item, path, method, place, catalog))
                        size += len(to_json(skill.parameters))
                except ValueError as error:
                    raise fault(place, f"{path}: {error}.") from None
                except (AttributeError, LookupError, RecursionError, TypeError) as error:
                    cause = f"{path} is malformed ({error!r}). Check it with an OpenAPI validator."
                    raise fault(place, cause) from None


def _skill(
    document: dict[str, Any], item: dict[str, Any], path: str, method: str, place: str, catalog: str
) -> Skill:
    written = followed(document, item[method])
    title = str(followed(document, document.get("info", {})).get("title", "API"))
    security = _security(document, written, title)
    schema, slots, media = _arguments(document, item, written, security)
    server = _server(document, written.get("servers") or item.get("servers"))
    operation = Operation(method, server, _variable(title, "URL"), path, slots, media, security)
    texts = [str(written.get(key) or "").strip() for key in ("summary", "description")]
    fields = {
        "name": written.get("operationId") or re.sub(r"\W+", "_", method + path).strip("_"),
        "description": "\n".join(filter(None, dict.fromkeys(texts))) or f"{method.upper()} {path}",
        "parameters": schema,
        "namespace": (written.get("tags") or [title])[0],
        "side_effect": method not in _READS,
        "destructive": method == "delete" or None,
        "status": "deprecated" if written.get("deprecated") else "active",
        "fingerprint": hashlib.sha256(repr(operation).encode()).hexdigest()[:16],
    }
    for level in (document, item, written):
        fields |= known(level.get("x-skill", {}), place, only=True)
    return make(fields, place, catalog=catalog, run=operation)


def _arguments(
    document: dict[str, Any],
    item: dict[str, Any],
    written: dict[str, Any],
    security: tuple[tuple[Credential, ...], ...],
) -> tuple[Schema, dict[str, Slot], str]:
    listed = [followed(document, p) for at in (item, written) for p in at.get("parameters") or ()]
    hidden = {(c.place, c.name.lower()) for choice in security for c in choice}
    hidden |= {("header", name) for name in ("accept", "authorization", "content-type")}
    properties: Schema = {}
    required: list[str] = []
    slots: dict[str, Slot] = {}

    def add(slot: Slot, schema: Any, needed: bool) -> None:
        name = slot.name
        while name in slots:
            name = f"{slot.place}_{name}"
        slots[name], properties[name] = slot, schema
        required.extend([name] if needed else [])

    body = followed(document, written.get("requestBody") or {})
    consumes = written.get("consumes") or document.get("consumes") or []
    media = ""
    for (place, name), p in {(p["in"], str(p["name"])): p for p in listed}.items():
        if place == "body":
            body = {**p, "content": dict.fromkeys(consumes or ["application/json"], p)}
        elif (place, name.lower()) not in hidden:
            if place == "formData":
                place, media = "field", next((m for m in consumes if "form" in m), _FORM)
            source = next(iter(p["content"].values())) if p.get("content") else p
            schema = source.get("schema") or {k: v for k, v in p.items() if k not in _NOT_SCHEMA}
            note = {"description": p["description"]} if p.get("description") else {}
            deep, json = p.get("style") == "deepObject", "json" in "".join(p.get("content") or ())
            slot = Slot(place, name, _separator(document, p), deep, json)
            add(slot, inlined(document, {**schema, **note}), p.get("required") or place == "path")
    if content := body.get("content"):
        media = min(content, key=lambda kind: ("json" not in kind, "form" not in kind))
        schema = merged(inlined(document, (content[media] or {}).get("schema") or {}))
        fields = schema.get("properties", {})
        open_ended = schema.keys() & {"allOf", "anyOf"} or schema.get("additionalProperties")
        if fields and not open_ended and slots.keys().isdisjoint(fields):
            for name, part in fields.items():
                add(Slot("field", name), part, name in schema.get("required", ()))
        else:
            add(Slot("body", "body"), schema, bool(body.get("required")))
    whole = {"type": "object", "properties": properties}
    return {**whole, "required": required} if required else whole, slots, media


def _separator(document: dict[str, Any], parameter: dict[str, Any]) -> str | None:
    if "swagger" in document:
        style = parameter.get("collectionFormat")
        return None if style == "multi" else _SEPARATORS.get(str(style), ",")
    style = parameter.get("style", "form" if parameter["in"] == "query" else "simple")
    exploded = parameter["in"] == "query" and parameter.get("explode", style == "form")
    return None if exploded else _SEPARATORS.get(style, ",")


def _server(document: dict[str, Any], servers: Any) -> str:
    if "host" in document:
        schemes = document.get("schemes") or ["https"]
        scheme = "https" if "https" in schemes else schemes[0]
        return f"{scheme}://{document['host']}{document.get('basePath', '')}"
    server = (servers or document.get("servers") or [{"url": ""}])[0]
    url = str(server["url"])
    for name, variable in server.get("variables", {}).items():
        url = url.replace(f"{{{name}}}", str(variable["default"]))
    return url


def _security(
    document: dict[str, Any], written: dict[str, Any], title: str
) -> tuple[tuple[Credential, ...], ...]:
    components = followed(document, document.get("components", {}))
    schemes = followed(document, components.get("securitySchemes", {}))
    schemes = {**document.get("securityDefinitions", {}), **schemes}

    def credential(name: str) -> Credential:
        scheme, variable = followed(document, schemes.get(name, {})), _variable(title, name)
        if scheme.get("type") == "apiKey":
            return Credential(variable, scheme["in"], scheme["name"])
        basic = str(scheme.get("scheme", scheme.get("type"))).lower() == "basic"
        return Credential(variable, "header", "Authorization", "Basic" if basic else "Bearer")

    choices = written.get("security", document.get("security")) or ()
    return tuple(tuple(map(credential, choice)) for choice in choices)


def _variable(title: str, name: str) -> str:
    """The prefix keeps a document from naming a secret that was not set aside for it."""
    words = re.findall(r"[A-Z0-9]+", f"SKILL ROUTER {title} {name}".upper())
    if not title.isascii():  # two titles in Chinese would otherwise share their variables
        words.insert(2, hashlib.sha256(title.encode()).hexdigest()[:8].upper())
    return "_".join(words)
