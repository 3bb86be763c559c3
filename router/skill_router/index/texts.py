"""What of a skill is read: a head that says what it does, and details that say how."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from skill_router.catalog import Skill

_JOINT = re.compile(r"[_.\-/:]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_SENTENCE = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
_BOILERPLATE = 4  # a sentence that this many skills share tells none of them apart
_MAX_DETAILS = 6000  # characters


def spaced(name: str) -> str:
    """`crm.mergeLeads` as words."""
    return _JOINT.sub(" ", name).strip()


def heads(skills: Sequence[Skill]) -> list[str]:
    """Each skill's name and the sentences of its description that are its own."""
    sentences = [_SENTENCE.split(skill.description[:_MAX_DETAILS]) for skill in skills]
    uses = Counter(sentence for group in sentences for sentence in set(group))
    own = ([s for s in group if s and uses[s] < _BOILERPLATE] or group for group in sentences)
    return [f"{spaced(s.name)}: {' '.join(group)}" for s, group in zip(skills, own, strict=True)]


def details(skill: Skill) -> str:
    """The parameters and the body."""
    fields = " ".join(islice(_fields(skill.parameters), 100))
    return f"{fields[: _MAX_DETAILS // 2]} {skill.body[:_MAX_DETAILS]}".strip()[:_MAX_DETAILS]


def full(skill: Skill) -> str:
    """As much of everything as an encoder reads."""
    return f"{spaced(skill.name)}: {skill.description[:600]} {details(skill)}"[:900].strip()


def everything(skill: Skill) -> str:
    """What is searched by its words."""
    examples = " ".join(skill.examples)[:_MAX_DETAILS]
    return f"{skill.description[:_MAX_DETAILS]} {details(skill)} {examples}"


def _fields(schema: Any) -> Iterator[str]:
    """Names, descriptions and allowed values, the outer ones first."""
    queue = [schema]
    for node in queue:
        properties = node.get("properties") if isinstance(node, dict) else None
        for name, field in properties.items() if isinstance(properties, dict) else ():
            if isinstance(field, dict):
                values = " ".join(map(str, (field.get("enum") or [])[:12]))
                yield f"{spaced(name)}: {field.get('description', '')} {values}".strip()
                queue += [field, field.get("items")]
