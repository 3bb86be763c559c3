"""Faults that show in one skill alone: in its description, its schema and its ownership."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from skill_router.catalog import Skill, schema
from skill_router.feedback import wording
from skill_router.feedback.findings import Finding
from skill_router.index import language
from skill_router.index.words import terms

_LEAST_WORDS = 3
_FILLER = re.compile(  # true of every skill
    r"(?i)(?<![a-z])(?:tool|skill|function|helper|utility|utilities|api|endpoint|method|handle|do"
    r"|doe|perform|use|used|useful|various|general|misc|miscellaneous|stuff|thing|task|operation"
    r"|help|todo|tbd|fixme|placeholder|description|here|needed|n/a)s?(?![a-z])"
    r"|工具|技能|函数|接口|处理|相关|各种|功能|操作|用于|一个|待补充|暂无|描述"
)
_WHEN = re.compile(
    r"(?i)\b(?:when(?:ever)?|if|before|after|asks?|triggers?|for)\b|\buse[ds]? (?:\w+ ){0,2}to\b"
    r"|当|时|用于|适用|如果|场景"
)
_KEY = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
_BOUNDS |= {"minLength", "maxLength"}
_Fault = tuple[str, str, str, str]  # rule, part, message, remedy


def lint(skill: Skill, required: Collection[str] = ()) -> Iterator[Finding]:
    """A skill that no model sees needs no words for one."""
    faults = [*_ownership(skill, required)]
    if skill.visible(skill.roles):
        faults += [*_description(skill), *_parameters(skill), *_schema(skill)]
    for rule, part, message, remedy in faults:
        yield Finding(rule, (skill.name,), skill.source, f"{skill.name} {message}", remedy, part)


def _ownership(skill: Skill, required: Collection[str]) -> Iterator[_Fault]:
    if "owner" in required and not skill.owner.strip():
        yield "owner", "", "has no owner.", "Add `owner:` with the team that answers for it."
    if "namespace" in required and not (skill.namespace or re.search(r"\w(\.|__)\w", skill.name)):
        yield "namespace", "", "has no namespace.", f"Name it like `team.{skill.name}`."


def _description(skill: Skill) -> Iterator[_Fault]:
    text = skill.description.strip()[:2000]
    remedy = "Say what it does and when to use it, in the words that users would use."
    if not text:
        yield "description", "", "has no description.", remedy
        return
    told = _FILLER.sub(" ", text)
    beyond_name = set(terms(told)) - set(terms(skill.name))
    if skill.examples or skill.always:
        return
    if not beyond_name or wording.size(told) < _LEAST_WORDS:
        yield "vague", "", f"does not say when to use it: “{text[:100]}”", remedy
    elif skill.body and not skill.run and _silent(text):  # no schema shows what it is for
        remedy = "End the description with “Use when …”, or give `examples`."
        yield "vague", "", "says what it is, but not when to use it.", remedy


def _silent(text: str) -> bool:
    """Whether it names no occasion. Only English and Chinese are judged."""
    judged = not language.foreign(text) or re.search("[\u4e00-\u9fff]", text)
    return bool(judged) and not _WHEN.search(text)


def _parameters(skill: Skill) -> Iterator[_Fault]:
    """An enum, described parts, or an entry in the description tell a model what to pass."""

    def described(node: Any) -> bool:
        if not isinstance(node, dict):
            return False
        if str(node.get("description", "")).strip() or node.keys() & {"enum", "const"}:
            return True
        target = schema.pointed(skill.parameters, node["$ref"]) if "$ref" in node else {}
        inner = [*node.get("anyOf", ()), *node.get("oneOf", ()), *node.get("allOf", ())]
        if parts := node.get("properties"):
            return all(map(described, parts.values()))
        return any(map(described, [*inner, node.get("items")])) or (
            isinstance(target, dict) and "description" in target
        )

    documented = set(
        re.findall(r"(?m)^[ \t*`-]*+([\w.-]+)`? ?(?:\([^)\n]*\))?:", skill.description)
    )
    fields = skill.parameters["properties"].items()
    if bare := [name for name, node in fields if name not in documented and not described(node)]:
        remedy = "Give each a `description`: its meaning, its format and an example."
        yield "parameter", "", f"has undescribed parameters: {wording.listed(bare[:12])}.", remedy


def _schema(skill: Skill) -> Iterator[_Fault]:
    """What providers refuse, and what loading had to repair so that they would not."""
    root = skill.parameters
    nodes = list(_walk(root, "", 0))

    def found(part: str, places: list[str], cause: str, remedy: str) -> Iterator[_Fault]:
        if places:
            where = wording.listed([place.rstrip(".") or "the root" for place in places[:5]])
            yield "schema", part, f"has {cause} (at {where}).", remedy

    yield from found(
        "items",
        [at for at, node, _ in nodes if node.get("items") == {} and "prefixItems" not in node],
        "an array without `items`, which OpenAI refuses; it is sent with `items: {}`",
        "Say what the array holds.",
    )
    yield from found(
        "root",
        [""] if root.get("if") == {"type": "object"} else [],
        "a `oneOf`, `anyOf`, `allOf`, `enum` or `not` that providers refuse; it is sent under `if`",
        "Put the union under a property, or split the skill.",
    )
    yield from found(
        "key",
        [name for name in root["properties"] if not _KEY.fullmatch(name)],
        "a parameter name that Anthropic refuses",
        "Use up to 64 of the letters A to Z, digits, `_`, `.` and `-`.",
    )
    yield from found(
        "required",
        [name for name in root.get("required", ()) if name not in root["properties"]],
        "a required parameter that is not defined",
        "Add it to `properties`, or take it out of `required`.",
    )
    yield from found(
        "enum",
        [at for at, node, _ in nodes if node.get("enum") == []],
        "an empty `enum`, which no value fits",
        "List the values, or remove it.",
    )
    if skill.strict:
        yield from found(
            "strict",
            [at for at, node, depth in nodes if _is_open(node) or depth >= 10],
            "an object that OpenAI's strict mode refuses",
            "Set `additionalProperties: false`, require every property and nest at most 10 "
            "levels, or drop `strict`.",
        )
        yield from found(
            "bounds",
            [at for at, node, _ in nodes if node.keys() & _BOUNDS or node.get("$ref") == "#"],
            "a bound or a recursion that Anthropic's strict mode refuses",
            "Move the limit into the description, or drop `strict`.",
        )


def _is_open(node: dict[str, Any]) -> bool:
    optional = node.get("properties", {}).keys() - set(node.get("required", ()))
    closed = node.get("additionalProperties") is False and not optional
    return "object" in node.get("type", "") and not closed


def _walk(node: Any, at: str, depth: int) -> Iterator[tuple[str, dict[str, Any], int]]:
    """Each schema, with its path and the number of objects around it."""
    if isinstance(node, dict):
        yield at, node, depth
        for key, value in node.items():
            if key in schema.MAPS:
                for name, child in value.items():
                    yield from _walk(child, f"{at}{name}.", depth + (key == "properties"))
            elif key in schema.LISTS or key in schema.SINGLES:
                for child in value if key in schema.LISTS else [value]:
                    yield from _walk(child, at, depth)
