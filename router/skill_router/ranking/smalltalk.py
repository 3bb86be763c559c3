"""Turns that need no skill: greetings, thanks and farewells, with no task waiting."""

import re

from skill_router.index.words import FUNCTION_WORDS
from skill_router.ranking.query import Query

_COURTESY = re.compile(
    r"\b(?:hi|hiya|hello|hey|howdy|greetings|good (?:morning|afternoon|evening|night)|thanks?|thx"
    r"|ty|cheers|appreciated?|bye|goodbye|see y(?:ou|a)|take care|how are you|hola|gracias|bonjour"
    r"|merci|hallo|danke|ciao|grazie|obrigad[oa]|привет|спасибо)\b"
    r"|[你您]好|[早晚]上好|[上中下]午好|[早晚]安|哈[喽啰]|嗨|在吗|谢谢|多谢|感谢|谢了|辛苦|再见|拜拜"
    r"|こんにちは|ありがとう(?:ございます)?|안녕하세요|감사합니다"
)
_PADDING = FUNCTION_WORDS | set(
    """again all awesome cool day doing everything good great help helpful later lot many much
    nice no now ok okay perfect really soon today""".split()  # noqa: SIM905
)
_CHINESE_PADDING = re.compile("非常|十分|好的|太好|不用|没有|帮助|帮忙|[你您的了啦啊呀哦哈]")
_ASKS = re.compile(r"[?？]|\bplease\b|\bconfirm|请|确认")
_OFFERS_MORE = re.compile(r"[^.!?。！？]*(?:(?:any|some)thing else|还有|别的|其他).*")
_LONGEST = 80  # characters


def idle(query: Query) -> bool:
    if not _courtesy(query.text):
        return False
    if all(_courtesy(turn.text) for turn in query.earlier if turn.role == "user"):
        return True
    last = query.earlier[0]
    ending = _OFFERS_MORE.sub("", last.text[-300:].lower())
    return last.role == "assistant" and not _ASKS.search(ending)


def _courtesy(text: str) -> bool:
    if len(text) > _LONGEST:
        return False
    rest, found = _COURTESY.subn(" ", text.casefold())
    return found > 0 and _PADDING.issuperset(re.findall(r"\w+", _CHINESE_PADDING.sub(" ", rest)))
