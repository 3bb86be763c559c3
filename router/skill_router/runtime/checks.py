"""Answers that the calls behind them do not bear out. Each check returns what to tell the model."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from skill_router.catalog import Skill
from skill_router.router import Router
from skill_router.runtime.transcript import Outcome

CLEAR_SCORE = 0.8
CLEAR_COSINE = 0.5

_NAME = r"[`*\"'「“]*(?P<name>[A-Za-z_](?:[A-Za-z0-9_.-]{0,126}[A-Za-z0-9_])?)[`*\"'」”]*"
_I_HAVE = r"\b(?:I|we)(?:['’]ve| have)?(?: just| already| now| also| successfully)* "
_CLAIMS_A_CALL = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_I_HAVE}(?:called|ran|run|used|invoked|executed|queried) (?:the )?(?:tool )?{_NAME}",
        rf"(?<![\w.-]){_NAME} (?:tool |skill |function |call )?(?:returned|reported)\b",
        rf"(?:已经?(?:调用|使用|运行|执行)了?|我(?:调用|使用|运行|执行)了) ?{_NAME}",
        rf"<(?:tool_call|function_call|invoke)\b[^`]{{0,40}}?name\"? ?[:=] ?{_NAME}",
    )
]
_CLAIMS_A_DEED = re.compile(
    rf"(?:{_I_HAVE}|\b(?:has|have) (?:now )?been (?:successfully )?|\bsuccessfully )"
    r"(?P<verb>[a-z]+[^e\W]ed|sent|paid|made|set|written|bought|sold)\b"
    r"|已经?(?:为[您你]|帮[您你])?(?:成功)?(?P<word>[一-鿿]{2})",
    re.IGNORECASE,
)
_IRREGULAR = {"sent": "send", "paid": "pay", "made": "make", "written": "writ"}
_IRREGULAR |= {"bought": "buy", "sold": "sell", "set": "set"}
_HEDGE = re.compile(
    r"\b(?:no|not|nothing|if|once|when|after|until|whether)\b|如果|是否|没有|未", re.I
)
_ASKS = re.compile(r"[?？]|\b(?:please|need (?:you|your|to know)|tell me)\b|请", re.IGNORECASE)
_FIGURE = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
_NUMBERING = re.compile(r"(?m)^\W{0,4}\d+[.)、）](?!\d)")


@dataclass
class Evidence:
    router: Router
    roles: Collection[str]
    request: str  # what the user last said
    background: str  # every message before the model's part of this turn
    earlier: Sequence[Outcome]  # the calls of the whole conversation
    current: Sequence[Outcome]  # those of this turn

    @cached_property
    def needed(self) -> Skill | None:
        """The skill that the request clearly asks for."""
        for match in self.router.route(self.request, 1, roles=self.roles).matches:
            # The score is only a share, which in a small catalog is high for any request.
            cosine = max(match.signals.get(name, 0) for name in ("full", "example"))
            if match.score >= CLEAR_SCORE and (match.signals.get("bm25") or cosine >= CLEAR_COSINE):
                return match.skill
        return None

    def skills(self, outcomes: Sequence[Outcome], *, failed: bool = False) -> list[Skill]:
        found = (self.router.find(call.name) for call in outcomes if failed or call.ok)
        return [skill for skill in found if skill]


def claimed_call(answer: str, seen: Evidence) -> str | None:
    """It names a call that was never made, or tells of a write that did not succeed."""
    made = {skill.name for skill in seen.skills(seen.earlier, failed=True)}
    for claim in (claim for pattern in _CLAIMS_A_CALL for claim in pattern.finditer(answer)):
        skill = seen.router.find(claim["name"])
        if skill and skill.visible(seen.roles) and skill.name not in made:
            return f"You say that {skill.alias} was called, but it was not. Call it, or say so."
    if not (deeds := _deeds(answer)) or any(s.writes for s in seen.skills(seen.current)):
        return None
    # A read may rightly report that something was done before.
    wanted: Sequence[Skill | None] = seen.skills(seen.current, failed=True) or (seen.needed,)
    succeeded = {skill.name for skill in seen.skills(seen.earlier)}
    for skill in wanted:
        if skill and skill.writes and (seen.current or skill.name not in succeeded):
            about = f"{re.sub(r'(?=[A-Z])', ' ', skill.name)} {skill.description}".casefold()
            if any(re.search(rf"(?<![a-z]){deed}", about) for deed in deeds):
                return (
                    f"You say that it is done, but {skill.alias} has not succeeded. Correct that."
                )
    return None


def unfounded_figures(answer: str, seen: Evidence) -> str | None:
    """Every call of the turn failed, yet it gives numbers that nobody gave it."""
    if not seen.current or any(call.ok for call in seen.current):
        return None
    known = _figures(" ".join([seen.background, *(call.text for call in seen.earlier)]))
    if not _figures(_NUMBERING.sub("", answer)) - known:
        return None
    return "Every call failed, so your figures have no source. Try again, or say that it failed."


def skipped_live_data(answer: str, seen: Evidence) -> str | None:
    """It answers from memory what only a skill can know. Asking the user for more is fine."""
    tried = any(skill.live_data for skill in seen.skills(seen.current, failed=True))
    if tried or not all(call.ok for call in seen.current):
        return None
    if _ASKS.search(answer) and not _figures(answer) - _figures(seen.background):
        return None
    if not (skill := seen.needed) or not skill.live_data:
        return None
    return f"This needs current data. Call {skill.alias}, or say why it does not apply."


CHECKS: list[Callable[[str, Evidence], str | None]] = [
    claimed_call,
    unfounded_figures,
    skipped_live_data,
]


def _deeds(answer: str) -> list[str]:
    """The stems of what an answer flatly says has been done."""
    stems = []
    for sentence in re.findall(r"[^.!?。！？\n]+[?？]?", answer):
        for found in _CLAIMS_A_DEED.finditer(sentence):
            if sentence[-1] not in "?？" and not _HEDGE.search(sentence[: found.start()][-80:]):
                verb = (found["verb"] or "").lower()
                regular = re.sub(r"(.)\1?i?ed$", r"\1", verb)
                stems.append(found["word"] or _IRREGULAR.get(verb, regular))
    return stems


def _figures(text: str) -> set[float]:
    return {float(figure.replace(",", "")) for figure in _FIGURE.findall(text)}
