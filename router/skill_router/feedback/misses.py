"""Why a case was not offered what it needs, or was offered what it must not have."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from skill_router.catalog import Skill
from skill_router.feedback import evaluation, wording
from skill_router.feedback.cases import Case
from skill_router.index import texts
from skill_router.index.words import terms
from skill_router.router import Match, Route, Router

DEPTH = 50  # how far down a missed skill is looked for


@dataclass(frozen=True)
class Place:
    """Where one skill ranked, and on what evidence."""

    rank: int | None
    name: str
    score: float
    words: list[str]  # of the message, that the skill's text has too
    signals: dict[str, float]


@dataclass(frozen=True)
class Miss:
    id: str
    place: str
    query: str
    earlier: list[str]  # what the user said before it
    missed: list[str]
    forbidden: list[str]  # and offered all the same
    reasons: list[str]
    ranking: list[Place]  # what was offered, then what was missed


def explain(router: Router, case: Case, route: Route) -> Miss | None:
    names = route.names
    missed = [name for name in case.expected if name not in names]
    forbidden = [name for name in case.forbidden if name in names]
    if not (missed or forbidden):
        return None
    offered = [_place(case, match, rank) for rank, match in enumerate(route.matches, 1)]
    deeper = evaluation.route(router, case, len(names) + DEPTH).matches if missed else ()
    rest = (match for match in deeper if match.skill.name not in names)
    below = {match.skill.name: (match, rank) for rank, match in enumerate(rest, len(names) + 1)}
    lost = [_place(case, *below.get(n, (Match(router.skills[n]), None))) for n in missed]
    reasons = [" ".join(_why(case, router.skills[p.name], p, offered)) for p in lost]
    for place in offered:
        if place.name in forbidden:
            reasons.append(
                f"{place.name} is forbidden here and ranked {place.rank}. It {_sharing(place)}. "
                "Add this message to its `not_for`, or restrict it with `roles`."
            )
    said = case.query, case.earlier
    return Miss(case.id, case.place, *said, missed, forbidden, reasons, offered + lost)


def _why(case: Case, skill: Skill, place: Place, offered: list[Place]) -> Iterator[str]:
    if not skill.visible(case.roles):
        if skill.status == "retired" or skill.mode == "system":
            state = "retired" if skill.status == "retired" else "a system skill"
            yield f"{skill.name} is {state}, so it is never offered."
        else:
            roles = " or ".join(skill.roles)
            yield f"{skill.name} needs the role {roles}. Give the case `roles`, or pass --role."
        return
    where = f"ranked {place.rank}" if place.rank else f"is not in the first {len(offered) + DEPTH}"
    yield f"{skill.name} {where}. It {_sharing(place)}."
    if rival := next((other for other in offered if other.name not in case.expected), None):
        yield f"{rival.name} ranked {rival.rank}, and {_sharing(rival)}."
    if len(case.expected) > len(offered):
        yield f"The case needs {len(case.expected)} skills. Raise K."
    elif not skill.description:
        yield "Give it a description."
    elif not (place.words or case.earlier):
        yield "Add the user's words to its description, or give it examples like this one."


def _sharing(place: Place) -> str:
    words = wording.listed(place.words)
    return f"shares “{words}” with the message" if words else "shares no word with the message"


def _place(case: Case, match: Match, rank: int | None) -> Place:
    skill = match.skill
    words = wording.picked(case.query, _terms(f"{skill.name} {texts.everything(skill)}"))[:6]
    signals = {name: round(value, 3) for name, value in match.signals.items()}
    return Place(rank, skill.name, match.score, words, signals)


@lru_cache(4096)
def _terms(text: str) -> frozenset[str]:
    return frozenset(terms(text))
