"""What a conversation asks for now."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from skill_router.encoders import Encoder, Reading
from skill_router.encoders.base import Floats
from skill_router.ranking.conversation import Turn

MAX_CHARACTERS = 3000  # a longer message keeps its start and its end
MAX_ANSWER = 360  # bytes, which go with tokens in any script
MAX_EARLIER = 6
MAX_CLAUSES = 12
MAX_TOKENS = 32
_CLAUSE = re.compile(
    r"[.!?;:]\s+|[。！？；，：\n]+|,? (?:and also|and then|as well as|and|then|also|plus) "
    r"|然后|并且|以及|同时|顺便|另外"
)
_VAGUE = (
    "yes",
    "ok, thanks",
    "that one",
    "can you do it for me?",
    "Done.",
    "it is 42",
    "I need help",
)


class Query(NamedTuple):
    text: str  # the user's last message
    earlier: tuple[Turn, ...]  # what was said before it, newest first
    called: tuple[str, ...]  # the tools called before it, newest first

    @classmethod
    def of(cls, turns: Sequence[Turn]) -> Self:
        """What follows the user's last message is left out, so a tool result changes nothing."""
        last = max((at for at, turn in enumerate(turns) if turn.role == "user"), default=None)
        if last is None:
            last = max((at for at, turn in enumerate(turns) if turn.text), default=0)
        before = turns[:last][::-1]
        said = [turn for turn in before if turn.text.strip()][:MAX_EARLIER]
        return cls(
            _ends(turns[last].text) if turns else "",
            tuple(Turn(t.role, (_ends if t.role == "user" else _gist)(t.text)) for t in said),
            tuple(name for turn in before for name in reversed(turn.calls)),
        )

    @property
    def answers(self) -> bool:
        """Whether the assistant has just asked something."""
        return any(t.role == "assistant" and {*"?？"} & {*t.text[-80:]} for t in self.earlier[:1])


@lru_cache(1024)
def reading(encoder: Encoder, text: str) -> Reading:
    """A message and its clauses. Each is encoded alone, and once however many turns follow it."""
    cuts = [0, *(found.end() for found in _CLAUSE.finditer(text)), len(text)]
    clauses = [(a, b) for a, b in pairwise(cuts) if len(text[a:b].encode()) >= 14]
    del clauses[MAX_CLAUSES // 2 : -MAX_CLAUSES // 2]
    return _telling(encoder.read(text, clauses if len(clauses) > 1 else ()))


@lru_cache(8)
def vagueness(encoder: Encoder) -> Floats:
    """Where messages that ask for nothing lie. Some skills are near it, and so near every query."""
    centre: Floats = np.mean([read.vectors[0] for read in encoder.read_all(_VAGUE)], 0)
    return centre


def _telling(read: Reading) -> Reading:
    """With only its most telling tokens, the best first."""
    kept = (-read.weights).argsort(kind="stable")[:MAX_TOKENS]
    return Reading(read.vectors, read.tokens[kept], read.weights[kept])


def _ends(text: str) -> str:
    half = MAX_CHARACTERS // 2
    text = text if len(text) <= MAX_CHARACTERS else f"{text[:half]}\n{text[-half:]}"
    return text.encode(errors="replace").decode()  # half an emoji, as JavaScript cuts one


def _gist(answer: str) -> str:
    """An answer opens with its topic and closes with its question. The data between mislead."""
    if len(data := answer.encode(errors="replace")) <= MAX_ANSWER:
        return data.decode()
    third = MAX_ANSWER // 3
    return b"\n".join([data[:third], data[-2 * third :]]).decode(errors="ignore")
