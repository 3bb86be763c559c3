"""Which of a turn's candidates are worth their tokens for the rest of a conversation.

A router's own "auto" judges one turn. An offered skill stays, and conversations stay with a
service: a skill gains from the score of its whole namespace, and a stray one loses.
The constants were chosen with `python -m benchmarks.cost --spare`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from skill_router.catalog import Skill
from skill_router.router import Match

CANDIDATES = 60
_MOST = 30
_SURE = 0.05  # a score that is enough, whatever the skill's size and namespace
_CLAUSE = 0.3  # a share of one clause that is enough too, unless the score is below...
_FAINT = 0.003
_PRICE = 0.002 / 150  # the least worth, for each token
_LEAST_TOKENS = 100  # a small schema still takes the model's attention
_STRAY = 0.05  # the weight of a score in a namespace that has no other
_LONE = 0.8  # the weight of a score where there is no namespace to go by
_LATER = 0.15  # the chance that a namespace in use is needed for something else


def worthwhile(matches: Sequence[Match], catalog: Iterable[Skill]) -> list[Match]:
    sizes = Counter(skill.service for skill in catalog)
    shares: defaultdict[str, float] = defaultdict(float)
    for match in matches:
        shares[match.skill.service] += match.score

    def pays(match: Match) -> bool:
        share, size = shares[service := match.skill.service], sizes[service]
        worth = match.score * _LONE
        if size > 1:
            worth = match.score * (_STRAY + share) + _LATER * share**2 / size
        sure = _FAINT if match.signals.get("clause_share", 0) >= _CLAUSE else _SURE
        return match.score >= sure or worth >= _PRICE * max(match.skill.tokens, _LEAST_TOKENS)

    # Skills that the user named stand before the one with the best score.
    best = max(range(len(matches)), key=lambda at: matches[at].score, default=0)
    kept = [match for at, match in enumerate(matches) if at <= best or pays(match)][:_MOST]
    for match in kept:  # which grows by each one's prerequisites, and by theirs
        for state in match.skill.requires:
            if not any(state in other.skill.provides for other in kept):
                kept += [other for other in matches if state in other.skill.provides][:1]
    return kept
