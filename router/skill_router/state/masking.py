"""Keep secrets out of what is written down."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

MASK = "***"
MAX_TEXT = 4000

_WORDS = (
    r"pass(?:word|wd|phrase|code)|(?<![a-z])(?:pwd|pin|otp|cvv)|secret|token|credentials?"
    r"|(?:api|access|private|secret)[ _-]?key|authorization|cookie|密码|口令|密钥|令牌|验证码"
)
_SECRET_KEY = re.compile(rf"(?:{_WORDS})$|password|secret[_-]", re.IGNORECASE)
_VALUE = r"(?:\"[^\"\n]{0,200}\"|'[^'\n]{0,200}'|[^\s&，。]+)"
_ASSIGNED = re.compile(
    rf"((?:{_WORDS})[\"']?\s{{0,3}}[:=：]\s{{0,3}}(?:(?:bearer|basic) )?|\bbearer ){_VALUE}",
    re.IGNORECASE,
)
_SAID = re.compile(
    rf"((?:{_WORDS})[\"']?(?:\s{{0,3}}[是为]\s{{0,3}}| is )|密码 ?(?=[!-9;<>-~])){_VALUE}",
    re.IGNORECASE,
)
_BY_SHAPE = re.compile(
    r"\b(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|AIza|AKIA|ASIA)[\w-]{16,}"
    r"|(?<![\w-])eyJ[\w-]{8,}\.[\w-]+\.[\w-]*"
    r"|(?<=://)[^\s/:@]{0,100}:[^\s/@]{1,200}(?=@)"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*",
    re.ASCII,
)


def from_environment() -> set[str]:
    """The values of this process's variables that are named as secrets."""
    named = re.compile(r"(?i)(KEY|TOKEN|SECRET|PASS(WORD|WD)?|_PWD|_PAT|CREDENTIALS?)$|_SECRET_")
    return {value for name, value in os.environ.items() if named.search(name) and len(value) >= 8}


def secrets_in(value: Any, secret: bool = False) -> Iterator[str]:
    """The values under secret keys, which an error message may quote."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from secrets_in(item, secret or bool(_SECRET_KEY.search(str(key))))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from secrets_in(item, secret)
    elif secret and len(str(value)) >= 4 and isinstance(value, str | int):
        yield str(value)


def without(value: Any, secrets: Sequence[Any]) -> Any:
    """A copy in which these values are masked, also where a text quotes them."""
    if not secrets or value is None:
        return value
    if value in secrets:
        return MASK
    if isinstance(value, dict):
        return {without(key, secrets): without(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [without(item, secrets) for item in value]
    for secret in secrets if isinstance(value, str) else ():
        value = value.replace(str(secret) or MASK, MASK)
    return value


def masked(value: Any, known: Iterable[str] = ()) -> Any:
    """A copy with secrets masked, by key, by shape and by value, and with long texts cut."""
    if isinstance(value, dict):
        return {
            str(key): MASK if _SECRET_KEY.search(str(key)) else masked(item, known)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [masked(item, known) for item in value]
    if not isinstance(value, str):
        return value
    return _SAID.sub(rf"\1{MASK}", scrubbed(value, known))[:MAX_TEXT]


def scrubbed(text: str, known: Iterable[str]) -> str:
    """The start of a text, less its secrets. Prose such as "the password is wrong" stays."""
    text = text[: 2 * MAX_TEXT]  # so that a secret which spans a later cut is still seen whole
    for secret in known:
        text = text.replace(secret, MASK)
    return _ASSIGNED.sub(rf"\1{MASK}", _BY_SHAPE.sub(MASK, text))
