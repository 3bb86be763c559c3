"""Whether a text is beyond the English encoder."""

import re
from collections.abc import Callable

from skill_router.catalog import Skill
from skill_router.index.words import FUNCTION_WORDS, UNSPACED

# Quoted values and identifiers are in no language.
_LITERAL = re.compile(
    r"""\"[^"]*"|“[^“”]*”|`[^`]*`|(?<!\w)'[^']*'(?!\w)|(?<![!-~])[!-~]*[_/@=\d][!-~]*"""
)
_LATIN = "a-zA-Z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u1e00-\u1eff"
_WORD = re.compile(f"[{_LATIN}]{{2,}}")
_OTHER_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\W\d_{_LATIN}{UNSPACED}]{{2,}}")
_ENDING = re.compile(r"(?:e?s|e?d|ing)$")
# Function words of other languages. Most are in an English model's vocabulary too.
_FOREIGN = frozenset(
    """al att auf aus avec bir che con da dan dans das de dei del della dem den der des di die
    du een ein eine el em en est et het ich il ini ist je la las le les los ma mein mes mi mir mit
    moi mon na nie och para por que qui se sie su sur um uma un una und une untuk van
    von voor yang zu zum""".split()  # noqa: SIM905
)
_ENGLISH = FUNCTION_WORDS - {"am", "an", "also", "as", "do", "her", "in", "me", "so", "was"}


def foreign_skill(skill: Skill) -> bool:
    return foreign(skill.description[:400] or skill.name)


def foreign(text: str, known: Callable[[str], bool] | None = None) -> bool:
    """Judge by script, accents and function words. Given `known`, unknown words count too."""
    bare = _LITERAL.sub(" ", text)
    words = _WORD.findall(bare)
    if not text.isascii():
        other = len(_OTHER_WORD.findall(bare if words else text))
        if other and 4 * other >= len(words):
            return True
    if 4 * sum(word.lower() in _ENGLISH for word in words) > len(words):
        return False
    home, abroad = 0.0, 0
    for at, word in enumerate(words):
        lower = word.lower()
        if lower in _ENGLISH:
            home += 2
        elif word[at == 0 :] != lower[at == 0 :]:  # a name
            continue
        elif lower in _FOREIGN or not word.isascii():
            abroad += 2
        elif known and len(word) > 3:
            usual = known(lower) or known(_ENDING.sub("", lower))
            home, abroad = home + usual, abroad + (not usual)
        elif not known:
            home += 0.2
    return abroad >= 2 and abroad > 1.5 * home
