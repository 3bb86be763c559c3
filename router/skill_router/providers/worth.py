"""Which of a turn's candidates are worth their tokens for the rest of a conversation.

A router's own "auto" judges one turn. An offered skill stays, and conversations stay with a
service: a skill gains from the score of its whole namespace, and a stray one loses.
The constants were chosen with `python -m benchmarks.cost --spare`.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from skill_router.ranking.choice import MOST
from skill_router.router import Match

CANDIDATES = 60
_SURE = 0.05  # a score that is enough, whatever the skill's size and namespace
_CLAUSE = 0.3  # a share of one clause that is enough too, unless the score is below...
_FAINT = 0.003
_NEED = 0.1  # the share of a turn's score that is worth a cache miss
_PRICE = 0.002 / 150  # the least worth, for each token
_LEAST_TOKENS = 100  # a small schema still takes the model's attention
_STRAY = 0.05  # the weight of a score in a namespace that has no other
_LONE = 0.8  # the weight of a score where there is no namespace to go by
_LATER = 0.15  # the chance that a namespace in use is needed for something else


def worthwhile(matches: Sequence[Match], sizes: Mapping[str, int]) -> list[Match]:
    """The best match and those that pay, given how many skills each service has."""
    shares: defaultdict[str, float] = defaultdict(float)
    for match in matches:
        shares[match.skill.service] += match.score

    def pays(match: Match) -> bool:
        share, size = shares[service := match.skill.service], sizes[service]
        worth = match.score * _LONE
        if size > 1:
            worth = match.score * (_STRAY + share) + _LATER * share**2 / size
        sure = _FAINT if _wins_clause(match) else _SURE
        return match.score >= sure or worth >= _PRICE * max(match.skill.tokens, _LEAST_TOKENS)

    kept = [*matches[:1], *filter(pays, matches[1:])][:MOST]
    for match in kept:  # which grows by each one's prerequisites, and by theirs
        for state in match.skill.requires:
            if not any(state in other.skill.provides for other in kept):
                kept += [other for other in matches if state in other.skill.provides][:1]
    return kept


def pressing(matches: Sequence[Match], offered: Collection[str], siblings: bool) -> bool:
    """Whether to change a plain list for these, which bills the whole conversation again.

    With `siblings`, any skill of the best match's service is reason enough.
    """
    lacking = [match for match in matches if match.skill.name not in offered]
    return sum(match.score for match in lacking) > _NEED or any(
        match is matches[0]
        or match.skill.provides
        or _wins_clause(match)
        or (siblings and match.skill.service == matches[0].skill.service)
        for match in lacking
    )


def _wins_clause(match: Match) -> bool:
    return match.signals.get("clause_share", 0) >= _CLAUSE
