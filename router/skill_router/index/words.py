"""The terms of a text, in any script."""

import re
import threading
from functools import lru_cache
from unicodedata import normalize

from Stemmer import Stemmer

from skill_router.index import texts

# Thai, Lao, Khmer, kana, Han and Hangul: spaces do not mark their words, or not their stems.
UNSPACED = "\u0e00-\u0eff\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
FUNCTION_WORDS = frozenset(
    """a about also am an and any are as at be because been being but by can could d did do does
    don for from had has have he her here him his how i if in into is it its just ll m me my of
    or our please re s she should so some such t than that the their them then there these they
    this those to too us ve very was we were what when where which while who whom why will with
    would you your""".split()  # noqa: SIM905
)
_WORD = re.compile(rf"([{UNSPACED}]+)|([^\W_{UNSPACED}]+)")
_stemmer, _stemming = Stemmer("english"), threading.Lock()


def terms(text: str) -> list[str]:
    """Stems, and the characters and character pairs of unspaced scripts."""
    found: list[str] = []
    for run, word in _WORD.findall(normalize("NFKC", text)):
        found += _stems(word) if word else [*run, *map(str.__add__, run, run[1:])]
    return found


@lru_cache(100_000)
def _stems(word: str) -> tuple[str, ...]:
    """`mergeLeads` is found whole and by its parts, so that `YouTube` meets `youtube`."""
    parts = dict.fromkeys([word.casefold(), *texts.spaced(word).casefold().split()])
    with _stemming:
        return tuple(_stemmer.stemWords([p for p in parts if p not in FUNCTION_WORDS]))
