"""Rules on tool definitions and on the pairing of calls with results."""

import re
from collections.abc import Iterator

from benchmarks.fake.prompt import Json, Prompt, require


def check_name(name: object, limit: int = 64) -> None:
    pattern = f"[a-zA-Z0-9_-]{{1,{limit}}}"
    valid = isinstance(name, str) and re.fullmatch(pattern, name)
    require(valid, f"Invalid tool name {name!r}: it does not match '^{pattern}$'.")


def declare(prompt: Prompt, name: str, tool: Json) -> None:
    require(name not in prompt.visible, f"Tool names must be unique: {name!r} is repeated.")
    prompt.visible[name] = tool


def check_openai(function: Json) -> None:
    name = function.get("name")
    check_name(name)
    if (root := function.get("parameters")) is None:
        return
    where = f"Invalid schema for function {name!r}:"
    _check_root(where, root, ("oneOf", "anyOf", "allOf", "enum", "not"))
    nodes = list(_walk(root))
    for node, _ in nodes:
        require(node.get("type") != "array" or "items" in node, f"{where} array without items.")
    if not function.get("strict"):
        return
    for node, depth in nodes:
        if node.get("type") == "object":
            require(depth < 10, f"{where} more than 10 levels of nesting.")
            require(node.get("additionalProperties") is False, f"{where} an open object.")
            complete = set(node.get("required", ())) == set(node.get("properties", ()))
            require(complete, f"{where} 'required' must list every property.")
    names = [key for node, _ in nodes for key in node.get("properties", ())]
    values = [str(value) for node, _ in nodes for value in node.get("enum", ())]
    fits = len(names) <= 5000 and len(values) <= 1000 and len("".join(names + values)) <= 120_000
    require(fits, f"{where} too large for strict mode.")


def check_anthropic(tool: Json) -> None:
    check_name(tool.get("name"), 128)
    where = f"tools.{tool['name']}.input_schema:"
    _check_root(where, tool.get("input_schema"), ("oneOf", "anyOf", "allOf"))
    for node, _ in _walk(tool["input_schema"]) if tool.get("strict") else ():
        bounds = node.keys() & {"minimum", "maximum", "multipleOf", "minLength", "maxLength"}
        require(not bounds and node.get("$ref") != "#", f"{where} not in the strict subset.")
        closed = node.get("type") != "object" or node.get("additionalProperties") is False
        require(closed, f"{where} 'additionalProperties' must be false.")


def check_strict_count(tools: list[Json], roomy: bool) -> None:
    schemas = [tool["input_schema"] for tool in tools if tool.get("strict")]
    require(len(schemas) <= (256 if roomy else 20), "Too many strict tools.")
    fields = [
        (key in node.get("required", ()), "anyOf" in value or isinstance(value.get("type"), list))
        for schema in schemas
        for node, _ in _walk(schema)
        for key, value in node.get("properties", {}).items()
    ]
    optional, unions = sum(not needed for needed, _ in fields), sum(u for _, u in fields)
    require(roomy or (optional <= 24 and unions <= 16), "Strict schemas are too complex.")


def choose(prompt: Prompt, names: list[str]) -> None:
    for name in names:
        require(name in prompt.visible, f"Tool choice {name!r} not found in 'tools' parameter.")
    prompt.choice = names


class Pairing:
    """Every call has one result, and nothing comes between them."""

    def __init__(self, prompt: Prompt, unanswered: str) -> None:
        self._prompt, self._unanswered = prompt, unanswered
        self._open: list[str] = []

    def call(self, call_id: str) -> None:
        fresh = call_id not in self._open and call_id not in self._prompt.results
        require(fresh, f"The call id {call_id} is repeated.")
        self._open.append(call_id)

    def result(self, call_id: str, content: object) -> None:
        require(call_id in self._open, f"No tool call found for the output with id {call_id}.")
        self._open.remove(call_id)
        self._prompt.results[call_id] = content

    def close(self) -> None:
        require(not self._open, self._unanswered.format(", ".join(self._open)))


def _check_root(where: str, root: object, banned: tuple[str, ...]) -> None:
    plain = isinstance(root, dict) and root.get("type") == "object" and not root.keys() & banned
    require(plain, f"{where} the root must be an object, without {', '.join(banned)}.")


def _walk(node: object, depth: int = 0) -> Iterator[tuple[Json, int]]:
    if isinstance(node, dict):
        yield node, depth
        for child in node.get("properties", {}).values():
            yield from _walk(child, depth + 1)
        unions = [child for key in ("anyOf", "oneOf", "allOf") for child in node.get(key, ())]
        for child in (node.get("items"), *node.get("$defs", {}).values(), *unions):
            yield from _walk(child, depth)
