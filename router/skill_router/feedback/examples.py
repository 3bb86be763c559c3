"""A catalog's own examples as cases. An example in the index would find itself, so it leaves."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from skill_router.catalog import Skill
from skill_router.feedback.cases import Case
from skill_router.index import Index
from skill_router.router import Router

Round = tuple[Router, Sequence[Case]]  # cases, and the router to ask
MAX_ROUNDS = 20


def folded(text: str) -> str:
    """Equal for texts that differ only in case, spacing or their last punctuation."""
    return " ".join(text.casefold().split()).rstrip(" .?!。？！")


def as_cases(skills: Mapping[str, Skill], most: int | None = None) -> list[Case]:
    """One case for each of a skill's first `most` examples. Skills that list one text share it."""
    owners: dict[str, dict[str, str]] = defaultdict(dict)
    for skill in skills.values():
        for text in skill.examples[:most] if skill.visible(skill.roles) else ():
            owners[folded(text)].setdefault(skill.name, text)
    found = []
    for key, listed in owners.items():
        own = [skills[name] for name in listed]
        roles = tuple(dict.fromkeys(role for skill in own for role in skill.roles[:1]))
        text, place = listed[own[0].name], own[0].source
        if key:
            found.append(Case(messages=text, expected=tuple(listed), roles=roles, place=place))
    return found


def left_out(router: Router, cases: Sequence[Case]) -> Iterator[Round]:
    """In round n, each skill's nth example is out of the index."""
    taken: Counter[str] = Counter()
    rounds = defaultdict(list)
    for case in cases:
        rounds[taken[case.expected[0]] % MAX_ROUNDS].append(case)
        taken[case.expected[0]] += 1
    index = router.index
    for some in rounds.values():
        index = Index(without(router.skills.values(), some), index.encoders, earlier=index)
        yield Router(index), some


def without(skills: Iterable[Skill], cases: Iterable[Case]) -> list[Skill]:
    """The skills, less each example that is one of these cases."""
    gone = {folded(case.query) for case in cases} | {
        folded(case.messages) for case in cases if isinstance(case.messages, str)
    }
    kept = ((skill, tuple(e for e in skill.examples if folded(e) not in gone)) for skill in skills)
    return [s if own == s.examples else s.model_copy(update={"examples": own}) for s, own in kept]


def leaked(skills: Mapping[str, Skill], cases: Iterable[Case]) -> int:
    """How many of the cases are also examples."""
    known = {folded(text) for skill in skills.values() for text in skill.examples}
    return sum(folded(case.query) in known for case in cases if case.expected)
