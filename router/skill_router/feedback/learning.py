"""Turn what users asked, and the skills that then worked, into examples."""

import hashlib
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from skill_router.catalog import Skill, learned
from skill_router.feedback import evaluation, wording
from skill_router.feedback.examples import folded
from skill_router.feedback.history import Turn
from skill_router.feedback.output import rewrite
from skill_router.index.words import terms
from skill_router.router import Router
from skill_router.state.masking import MASK

MOST = 20  # examples a skill; messages that routing missed may take it to twice that
MAX_LENGTH = 400  # characters. A longer message is mostly pasted material.
MIN_WORDS = 2
MAX_SKILLS = 3  # a turn that used more is about none of them in particular

_HEADER = """\
# Examples that `skill-router learn` drew from a call log. They load with the catalog.
# They are users' own words: read them before you commit them.
# Edit or delete any line. What you delete is not learned again.
"""
_PERSONAL = (
    (re.compile(r"(?a)(?<![\w.+-])[\w.+-]+@[\w-]+(\.[\w-]+)+"), "name@example.com"),
    (re.compile(r"(?<!\d)\d(?:[ ()-]{0,2}\d){8,}[Xx]?"), "0000000000"),  # phones, cards, ids
    (re.compile(r"(?<=://)([!-~]+?)\?[!-~]+"), r"\1"),  # an address keeps no query
)


class Lessons:
    """A file of learned examples. It remembers a hash of each one that it ever held."""

    def __init__(self, path: Path) -> None:
        self.path = path
        data = learned.read(path)
        self.examples: dict[str, list[str]] = defaultdict(list, data["examples"])
        self._seen = set(str(data.get("seen") or "").split())

    def knows(self, name: str, text: str) -> bool:
        return _mark(name, text) in self._seen

    def add(self, name: str, text: str) -> None:
        self.examples[name].append(text)
        self._seen.add(_mark(name, text))

    def save(self) -> None:
        import yaml

        examples = {name: texts for name, texts in sorted(self.examples.items()) if texts}
        block = yaml.safe_dump(examples, default_style='"', allow_unicode=True, width=10**6)
        seen = textwrap.fill(" ".join(sorted(self._seen)), 90)
        listed, marks = (textwrap.indent(part, "  ") for part in (block, seen))
        text = f"format: {learned.FORMAT}\nexamples:\n{listed}seen: >-\n{marks}\n"
        rewrite(self.path, _HEADER, text)


def learn(
    router: Router, turns: Sequence[Turn], lessons: Lessons, excepted: Collection[str] = ()
) -> dict[str, list[str]]:
    """Add new examples to `lessons`, and return them by skill. Missed messages come first."""
    barred = {folded(_cleaned(text)) for text in excepted}
    found: dict[str, dict[str, tuple[str, Turn]]] = defaultdict(dict)
    uses: Counter[tuple[str, str]] = Counter()
    for turn in turns:
        for skill in _asked_for(router, turn):
            text = _cleaned(turn.query)
            if (key := folded(text)) not in barred:
                if key not in found[skill.name] or skill.name not in turn.offered:
                    found[skill.name][key] = text, turn
                uses[skill.name, key] += 1

    def chosen(name: str) -> Iterator[str]:
        skill, own = router.skills[name], found[name]
        held = {frozenset(terms(text)) for text in (*skill.examples, *skill.not_for)}
        count = len(lessons.examples[name])
        for key in sorted(own, key=lambda k: (name in own[k][1].offered, -uses[name, k])):
            text, turn = own[key]
            if count >= (MOST if name in turn.offered else 2 * MOST):
                return
            words = frozenset(terms(text))
            new = words not in held and not lessons.knows(name, text)
            held.add(words)
            if new and wording.size(text) >= MIN_WORDS and _stands_alone(router, skill, turn):
                count += 1
                yield text

    names = sorted(found)
    picked = evaluation.on_every_core(lambda name: list(chosen(name)), names)
    added = {name: texts for name, texts in zip(names, list(picked), strict=True) if texts}
    for name, texts in added.items():
        for text in texts:
            lessons.add(name, text)
    return added


def _asked_for(router: Router, turn: Turn) -> list[Skill]:
    """The skills that the message itself needed, and not as a step towards another."""
    if len(turn.query) > MAX_LENGTH or MASK in turn.query:
        return []
    used = [skill for name in turn.used if (skill := router.find(name)) and not skill.always]
    required = {state for skill in used for state in skill.requires}
    own = [s for s in used if required.isdisjoint(s.provides) and s.visible(s.roles)]
    return own if len(own) <= MAX_SKILLS else []


def _stands_alone(router: Router, skill: Skill, turn: Turn) -> bool:
    """False for a follow-up, such as "Paris, next Friday", whose need was said earlier."""
    if not turn.earlier or skill.name not in (*turn.earlier.offered, *turn.earlier.found):
        return True
    return skill.name in router.route(turn.query, 3, roles=skill.roles).names


def _cleaned(text: str) -> str:
    text = "".join(filter(str.isprintable, " ".join(text.split())))
    for pattern, stand_in in _PERSONAL:
        text = pattern.sub(stand_in, text)
    return text


def _mark(name: str, text: str) -> str:
    return hashlib.sha256(f"{name} {folded(text)}".encode()).hexdigest()[:10]
