"""Every rule of `check` over a catalog, and the one that routes its queries."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain

from skill_router.catalog import Skill
from skill_router.feedback import evaluation, examples, lint, overlap
from skill_router.feedback.cases import Case
from skill_router.feedback.findings import RULES, Finding
from skill_router.router import Router

_EXAMPLES = 5  # of each skill
_LEAST = 2  # queries that a skill takes, unless it is known to be new


def check(
    skills: Mapping[str, Skill],
    cases: Sequence[Case] = (),
    old: Collection[str] | None = None,
    required: Collection[str] = (),
    encoder: str | None = None,
) -> list[Finding]:
    """The gravest first. `old` names the skills of an earlier catalog."""
    found = [*overlap.find(skills.values(), encoder != "bm25")]
    found += _takes(skills, cases, old, encoder)
    found += (finding for skill in skills.values() for finding in lint.lint(skill, required))
    return sorted(found, key=lambda finding: list(RULES).index(finding.rule))


def _takes(
    skills: Mapping[str, Skill],
    cases: Sequence[Case],
    old: Collection[str] | None,
    encoder: str | None,
) -> Iterator[Finding]:
    """A skill takes a query when it comes first, and the skill that is needed does not.

    Given the `old` names, only new skills count, and only where the needed one led without them.
    Otherwise a skill must take half of another's queries.
    """
    own = examples.as_cases(skills, _EXAMPLES)
    own = [case for case in own if old is None or case.expected[0] in old]
    if not (cases or own) or (old is not None and all(name in old for name in skills)):
        return
    router = Router(skills.values(), encoder=encoder)
    asked: Counter[str] = Counter()
    taken: dict[tuple[str, str], list[str]] = defaultdict(list)
    for judge, some in chain([(router, cases)], examples.left_out(router, own)):
        for case, names in zip(some, evaluation.offered(judge, some, 10), strict=True):
            asked.update(case.expected)
            if not case.expected or not names or names[0] in case.expected:
                continue
            if old is None:
                victims = list(case.expected) if len(case.expected) == 1 else []
            else:
                victims = [n for n in [n for n in names if n in old][:1] if n in case.expected]
            for victim in victims:
                taken[names[0], victim].append(case.query)
    for (name, victim), queries in sorted(taken.items()):
        if old is not None or len(queries) >= max(_LEAST, asked[victim] / 2):
            yield Finding(
                "takes",
                (name, victim),
                skills[name].source,
                f"{'The new skill ' * (old is not None)}{name} comes first on {len(queries)} of "
                f"the {asked[victim]} queries of {victim}.",
                f"Narrow the description of {name}, or add those queries to its `not_for`.",
                details=tuple(f"“{query[:120]}”" for query in queries[:3]),
            )
