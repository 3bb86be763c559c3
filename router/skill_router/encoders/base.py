"""What the router asks of an encoder."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Span = tuple[int, int]  # characters of a text

# Unrelated texts, whose mean shows where a model's cosines start from.
_ASSORTED = (
    "The tide comes in twice a day.",
    "rename a folder",
    "Who wrote this symphony?",
    "interest rates rose again last quarter",
    "Knead the dough for ten minutes.",
    "my knee hurts when I run",
    "Returns the checksum of a byte string.",
    "a cheap flight to Lisbon",
    "The court dismissed the appeal.",
    "water the tomatoes",
    "Can you tell me a story about owls?",
    "final score of the match",
    "请把这份合同发给我",
    "今天晚上吃什么",
    "Solve for x.",
    "paint the fence blue",
)


class Reading(NamedTuple):
    """Unit vectors of a text and of its spans and, from a tuned model, of each of its tokens."""

    vectors: Floats
    tokens: Floats = np.zeros((0, 0), np.float32)
    weights: Floats = np.zeros(0, np.float32)  # how much each token says about the need
    ids: NDArray[np.int32] = np.zeros(0, np.int32)


class Encoder(ABC):
    """Turns text into vectors. Making one is cheap: the model loads at the first text."""

    model: str
    encoded = 0  # catalog texts that no cache had

    @property
    @abstractmethod
    def key(self) -> str:
        """Equal for two encoders only if they give the same vectors."""

    @abstractmethod
    def embed(self, texts: Sequence[str]) -> Floats:
        """The model's own vector of each text."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Encoder) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def read(self, text: str, spans: Sequence[Span] = ()) -> Reading:
        return Reading(self._centred(self.embed([text, *(text[a:b] for a, b in spans)])))

    def read_all(self, texts: Sequence[str]) -> Iterator[Reading]:
        for start in range(0, len(texts), 128):
            for vector in self._centred(self.embed(texts[start : start + 128])):
                yield Reading(vector[None])

    def knows(self, word: str) -> bool:
        """Whether the model has a token for the whole word."""
        return True

    def _centred(self, vectors: Floats) -> Floats:
        """Unrelated texts score 0.1 in one model and 0.7 in another. The ranker expects about 0."""
        return unit(unit(vectors) - self._centre)

    @cached_property
    def _centre(self) -> Floats:
        centre: Floats = unit(self.embed(_ASSORTED)).mean(0)
        return centre


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.sqrt(np.vecdot(vectors, vectors) + 1e-12)[..., None]
    return scaled
