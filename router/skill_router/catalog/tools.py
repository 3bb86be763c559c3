"""Tool definitions in any provider's shape, alone or in files."""

import logging
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from skill_router.catalog.fields import RULES, field_of, known, make, meant
from skill_router.catalog.files import LINES, Faults, fault, parse, read_rows, read_text
from skill_router.catalog.model import Skill
from skill_router.catalog.servers import config
from skill_router.errors import needs_extra

_LISTS = ("tools", "functions", "skills", "functionDeclarations", "function_declarations")
_NAME = re.compile(r"""\b(?:name|operationId)["']?: *["']?([^"'\n,}]+)""")
_OPENAPI_PARTS = {"get", "put", "post", "delete", "patch", "operationId", "responses", "schemas"}
_HINTS = {"readOnlyHint": "read_only", "destructiveHint": "destructive"}


def from_tool(tool: Any, place: str, **local: Any) -> Skill:
    """A definition for Chat, Responses, Anthropic or MCP, with any of a skill's fields added."""
    if not isinstance(tool, dict | Mapping):
        raise fault(place, f"expected a tool with a name and a description, not {tool!r:.60}.")
    if isinstance(inner := tool.get("function"), dict):
        return make(_fields(tool, place, inner), place, **local)
    kind = tool.get("type")
    if kind not in (None, "function") and all(field_of(str(key)) != "parameters" for key in tool):
        raise fault(place, f"a {kind!r} tool has no parameters. Pass it to the provider directly.")
    return make(_fields(tool, place, {}), place, **local)


def _fields(tool: Mapping[str, Any], place: str, inner: dict[str, Any]) -> dict[str, Any]:
    if both := [key for key in inner if key in tool and tool[key] != inner[key]]:
        raise fault(place, f"{both[0]} is given twice. Keep one.")
    tool = {**tool, **inner}
    if isinstance(required := tool.get("required"), list):  # often put beside the schema
        schema = tool.get("parameters")
        names = schema.get("properties", schema) if isinstance(schema, dict) else None
        if isinstance(names, dict) and all(str(name) in names for name in required):
            del tool["required"]
    fields = known(tool, place)
    if isinstance(hints := tool.get("annotations"), dict):
        fields = {field: hints[key] for key, field in _HINTS.items() if key in hints} | fields
    return fields


def read_tools(path: Path, faults: Faults, *, named: bool, catalog: str) -> Iterator[Skill]:
    """The skills in a data file. One that a folder scan found may hold something else."""
    if path.suffix.lower() in LINES:
        rows = [(at, tool) for at, row in read_rows(path, faults) for tool in unwrapped(row)]
    else:
        text = read_text(path)
        if servers := config.document(text, path):
            yield from _from_servers(servers, path) if named else _passed_over(path)
            return
        document, places = parse(text, path), _Places(text, path)
        if isinstance(document, dict) and document.keys() & {"openapi", "swagger"}:
            from skill_router.catalog.openapi import from_openapi
            from skill_router.catalog.references import Bundle

            bundle = Bundle(document, path, Path(catalog))
            yield from from_openapi(bundle, places.of, faults, catalog)
            return
        rows = [(places.of(_name(tool)), tool) for tool in unwrapped(document or [])]
    if not any(_is_tool(tool, len(rows) > 1) for _, tool in rows):
        if not named:
            yield from _passed_over(path)
            return
        if len(rows) > 1 and not any(_name(tool) for _, tool in rows):
            raise fault(path, "nothing in it has a `name`, so it is no catalog. Name a tool list.")
    for place, tool in rows:
        with faults:
            yield from_tool(tool, place, catalog=catalog)


def unwrapped(value: Any) -> list[Any]:
    """The tools in a list, a request body, a `tools/list` reply or a Responses namespace."""
    if isinstance(value, list):
        return [tool for item in value for tool in unwrapped(item)]
    if not isinstance(value, dict) or "parameters" in value:
        return [value]
    if isinstance(value.get("result"), dict):
        return unwrapped(value["result"])
    key = next((key for key in _LISTS if isinstance(value.get(key), list)), None)
    if key is None:
        return [value]
    # A rule that is written beside the list holds for each tool that does not give its own.
    shared = {k: v for k, v in value.items() if (field_of(k) or meant(k)) in RULES}
    if value.get("type") == "namespace":
        shared["namespace"] = value.get("name")
    return [shared | t if isinstance(t, dict) else t for t in unwrapped(value[key])]


def _from_servers(document: dict[str, Any], path: Path) -> list[Skill]:
    """The tools of the MCP servers in a host's configuration, which the user has named."""
    servers = config.listed(document, path)
    with needs_extra("mcp"):
        from skill_router.catalog.servers.skills import load
    return load(servers)


def _passed_over(path: Path) -> list[Skill]:
    logging.getLogger("skill_router").info("%s defines no tools, and is left out", path)
    return []


def _name(tool: Any) -> Any:
    inner = tool.get("function", tool) if isinstance(tool, dict) else None
    return inner.get("name") if isinstance(inner, dict) else None


def _is_tool(value: Any, listed: bool) -> bool:
    """A name and a description alone, outside a list, may as well be a `package.json`."""
    if not isinstance(value, dict):
        return False
    fields = {field_of(str(key)) for key in value}
    if "in" in value or ("name" not in fields and value.keys() & _OPENAPI_PARTS):
        return False  # a piece of an OpenAPI document, which reads it
    described = {"name", "description"} <= fields and (listed or None not in fields)
    return described or "parameters" in fields or isinstance(value.get("function"), dict)


class _Places:
    """Where each name stands in a file. Parsers keep no lines, so the text is searched."""

    def __init__(self, text: str, path: Path) -> None:
        self._path = str(path)
        self._lines: defaultdict[str, deque[int]] = defaultdict(deque)
        line, end = 1, 0
        for found in _NAME.finditer(text):
            line += text.count("\n", end, found.start())
            end = found.start()
            self._lines[found[1].strip()].append(line)

    def of(self, name: Any) -> str:
        lines = self._lines[str(name)]
        return f"{self._path}:{lines.popleft()}" if lines else self._path
