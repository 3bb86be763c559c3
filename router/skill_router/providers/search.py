"""The tool with which a model finds what it was not given."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from textwrap import shorten

from skill_router.catalog import Skill

SEARCH = "search_skills"
FOUND = 5  # skills for a search
_OVERVIEW_LENGTH = 480
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])|[^\W\x00-\x7f]+")


def overview(skills: Iterable[Skill]) -> str:
    """What a catalog covers: its namespaces, and the commonest words in the other skills' names.

    It is sorted and holds no counts, so that most edits to a catalog leave it as it was.
    """
    topics = Counter(
        topic
        for skill in skills
        for topic in {skill.namespace} - {""} or {w.lower() for w in _WORD.findall(skill.name)}
    )
    kept, room = [], _OVERVIEW_LENGTH
    for topic in sorted(topics, key=lambda topic: (-topics[topic], topic)):
        if len(topic) <= room:
            kept.append(topic)
            room -= len(topic) + 2
    return ", ".join(sorted(kept))


def search_skill(skills: Iterable[Skill], name: str = SEARCH) -> Skill:
    """The search tool for these skills, which must be the ones that the user may see."""
    topics = overview(skills)
    query = {"type": "string", "description": "The task to do, in a few words, or a tool's name."}
    return Skill(
        name=name,
        description="Find more tools. You see only a few of those available: if none fits, search "
        "before you say that something cannot be done." + (topics and f" Topics: {topics}."),
        parameters={"type": "object", "properties": {"query": query}, "required": ["query"]},
    )


def findings(found: Mapping[str, Skill]) -> str:
    """The result of a search whose skills have been offered, each under this name."""
    lines = [f"- {name}: {shorten(s.description, 80)}".rstrip(": ") for name, s in found.items()]
    return "\n".join(["You can now call:", *lines]) if lines else "No tool was found."
