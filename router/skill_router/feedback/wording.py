"""The words of a text as ranking reads them, kept as the writer spelled them."""

import re
from collections.abc import Collection, Mapping

from skill_router.index.words import UNSPACED, terms

_WORD = re.compile(rf"[{UNSPACED}]+|[^\W_{UNSPACED}]+")
_UNSPACED = re.compile(f"[{UNSPACED}]")


def size(text: str) -> int:
    """How many different words carry meaning. Two unspaced characters count as one."""
    found = set(terms(text))
    characters = sum(len(term) == 1 for term in found if _UNSPACED.match(term))
    return sum(not _UNSPACED.match(term) and not term.isdigit() for term in found) + characters // 2


def listed(words: Collection[str] | Mapping[str, int]) -> str:
    """`a, b`, or with counts `a (3), b (1)`."""
    if isinstance(words, Mapping):
        return ", ".join(f"{word} ({count:,})" for word, count in words.items())
    return ", ".join(words)


def picked(text: str, other: Collection[str], shared: bool = True) -> list[str]:
    """The words of `text` that are among the terms `other`, or that are not."""
    found = []
    for word in _WORD.findall(text):
        if _UNSPACED.match(word):  # a character is shared if a pair that holds it is
            pairs = [word[at : at + 2] in other for at in range(len(word) - 1)]
            marks = (a or b for a, b in zip([False, *pairs], [*pairs, False], strict=True))
            kept = (c if mark == shared else " " for c, mark in zip(word, marks, strict=True))
            found += [run for run in "".join(kept).split() if len(run) > 1]
        elif (own := terms(word)) and any(term in other for term in own) == shared:
            found.append(word.lower())
    return list(dict.fromkeys(found))
