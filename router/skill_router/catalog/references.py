"""An OpenAPI document's `$ref`s, written out in place to a bounded size."""

import os
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from skill_router.catalog.files import SUFFIXES, fault, read_data
from skill_router.catalog.schema import LISTS, SINGLES, Schema, pointed

MAX_NODES = 600  # schemas in one argument; past it, deeper references keep only their type
MAX_REFS = 8  # references followed one inside another

_DROPPED = ("x-", "xml", "discriminator", "externalDocs", "$recursive", "$dynamic", "$id", "$defs")


class _TooLargeError(Exception):
    pass


class Bundle(dict[str, Any]):
    """A document that holds each file it refers to under that file's path, read when first needed.

    Only files within the catalog's folder are read, since what they hold may be sent to a model.
    """

    def __init__(self, document: dict[str, Any], path: Path, catalog: Path) -> None:
        self._path = path
        self._home = (catalog if catalog.is_dir() else path.parent).resolve()
        super().__init__(self._rebased(document, ""))

    def __missing__(self, name: str) -> Any:
        if not name.lower().endswith(SUFFIXES):
            raise KeyError(name)
        if not (file := self._path.parent / name).resolve().is_relative_to(self._home):
            remedy = "Name a folder that holds both as the catalog"
            raise fault(self._path, f"$ref {name!r} leads outside {self._home}. {remedy}.")
        if not file.exists():
            raise fault(self._path, f"$ref {name!r} names no file. Add it, or correct the path.")
        self[name] = self._rebased(read_data(file), name)
        return self[name]

    def _rebased(self, node: Any, name: str) -> Any:
        """A copy of a part of the file `name`, with its references as seen from this document."""
        if isinstance(node, list):
            return [self._rebased(item, name) for item in node]
        if not isinstance(node, dict):
            return node
        copy = {key: self._rebased(value, name) for key, value in node.items()}
        if isinstance(ref := node.get("$ref"), str):
            file, _, pointer = ref.partition("#")
            if file and (":" in file or not file.lower().endswith(SUFFIXES)):
                return copy  # an address, which `pointed` refuses
            file = os.path.normpath(Path(name).parent / unquote(file)) if file else name
            if file:
                step = quote(file.replace("~", "~0").replace("/", "~1"))
                copy["$ref"] = f"#/{step}{pointer}"
        return copy


def followed(document: Any, node: Any) -> Any:
    """What a path item, parameter, body or schema stands for."""
    for _ in range(32):
        if not isinstance(node, dict) or "$ref" not in node:
            return node
        node = pointed(document, node["$ref"]) | {k: v for k, v in node.items() if k != "$ref"}
    raise ValueError(f"$ref {node.get('$ref')!r} leads only to itself. Give it a definition")


def inlined(document: Any, schema: Any) -> Schema:
    """A request's schema with no reference left. A cut accepts more than the whole, never less."""
    for depth in range(MAX_REFS, 1, -1):
        try:
            return _expand(document, schema, depth, MAX_NODES)
        except _TooLargeError:
            continue
    try:
        return _expand(document, schema, 1, 100 * MAX_NODES)
    except _TooLargeError:
        raise ValueError(f"a schema has over {100 * MAX_NODES:,} parts. Split it") from None


def _expand(document: Any, schema: Any, depth: int, budget: int) -> Schema:
    made = count()

    def walk(node: Any, trail: tuple[str, ...], composed: bool = False) -> Any:
        if not isinstance(node, dict):
            return node
        if next(made) > budget:
            raise _TooLargeError
        if ref := node.get("$ref"):
            node = followed(document, node)
            if ref in trail or len(trail) >= (MAX_REFS if composed else depth):
                node = {
                    key: node[key] for key in ("type", "description", "nullable") if key in node
                }
            trail += (ref,)
        out: Schema = {}
        for key, value in node.items():
            if key in ("properties", "patternProperties"):
                value = {k: walk(v, trail) for k, v in (value or {}).items() if not _server_set(v)}
            elif key in LISTS:
                value = [walk(part, trail, composed and key == "allOf") for part in value]
            elif key in ("not", "if") and "$ref" in str(value):
                continue  # a cut here would refuse valid arguments
            elif key in SINGLES:
                value = walk(value, trail)
            if not key.startswith(_DROPPED):
                # Branches that a discriminator or a cut told apart may now overlap.
                out["anyOf" if key == "oneOf" else key] = value
        if isinstance(out.get("required"), list):
            given = node.get("properties") or {}
            out["required"] = [k for k in out["required"] if not _server_set(given.get(k))]
        if out.get("type") == "file":
            out |= {"type": "string", "format": "binary"}
        return out

    def _server_set(part: Any) -> bool:
        return isinstance(part, dict) and followed(document, part).get("readOnly") is True

    return dict(walk(schema, (), composed=True))
