"""Load a tokenizer. A Unigram one's vocabulary goes in a dict, not in the library's own trie,
which for 250,000 pieces takes 290 MB and most of a second in which no other thread runs.
"""

from functools import lru_cache
from math import inf
from typing import Any

from pydantic_core import from_json, to_json
from tokenizers import Encoding, PreTokenizedString, Token, Tokenizer

_UNKNOWN_PENALTY = 10  # as in SentencePiece


def compiled(text: bytes) -> bytes:
    """A `tokenizer.json` for `load`. Two flat lists parse much faster than as many pairs."""
    data = from_json(text, cache_strings=False)
    model = data["model"]
    if model.get("type") != "Unigram" or model.get("unk_id") is None or model.get("byte_fallback"):
        return text
    pieces, scores = zip(*model["vocab"], strict=True)
    del model["vocab"][model["unk_id"] + 1 :]
    return to_json({"frame": data, "pieces": pieces, "scores": scores})


def load(text: bytes) -> "Tokenizer | Unigram":
    if text.startswith(b'{"frame"'):
        return Unigram(**from_json(text, cache_strings=False))
    return _unbounded(Tokenizer.from_buffer(text))


class Unigram:
    """The library still normalises, splits words, keeps offsets and adds the special tokens."""

    def __init__(self, frame: dict[str, Any], pieces: list[str], scores: list[float]) -> None:
        self._ids, self._scores = dict(zip(pieces, range(len(pieces)), strict=True)), scores
        self._floor, self._longest = min(scores) - _UNKNOWN_PENALTY, max(map(len, pieces))
        self._unknown = frame["model"]["unk_id"]
        self._frame = _unbounded(Tokenizer.from_buffer(to_json(frame)))
        self._cached = lru_cache(20_000)(self._pieces)

    def token_to_id(self, token: str) -> int | None:
        return self._ids.get(token)

    def encode(self, text: str) -> Encoding:
        words = PreTokenizedString(text)
        if self._frame.normalizer:
            words.normalize(self._frame.normalizer.normalize)
        if self._frame.pre_tokenizer:
            self._frame.pre_tokenizer.pre_tokenize(words)
        words.tokenize(lambda word: (self._cached if len(word) < 20 else self._pieces)(word))
        return self._frame.post_process(words.to_encoding())

    def _pieces(self, word: str) -> list[Token]:
        """The likeliest split, by Viterbi. A run of unknown characters is one token."""
        best, last = [0.0] + [-inf] * len(word), [(0, 0)] * (len(word) + 1)
        for start in range(len(word)):
            for end in range(start + 1, min(start + self._longest, len(word)) + 1):
                if (at := self._ids.get(word[start:end])) is not None or end == start + 1:
                    score = best[start] + (self._floor if at is None else self._scores[at])
                    if score > best[end]:
                        best[end], last[end] = score, (start, self._unknown if at is None else at)
        tokens, end, stop = [], len(word), len(word.encode())
        while end:
            start, at = last[end]
            while at == self._unknown and start and last[start][1] == at:
                start = last[start][0]
            first = stop - len(word[start:end].encode())  # the library counts bytes here
            tokens.append(Token(at, word[start:end], (first, stop)))
            end, stop = start, first
        return tokens[::-1]


def _unbounded(tokenizer: Tokenizer) -> Tokenizer:
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer
