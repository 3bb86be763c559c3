"""The options that every way of routing takes."""

from collections.abc import Collection
from typing import Any, Literal

from skill_router.errors import wrong

K = int | Literal["auto"]


def check_k(k: Any) -> None:
    if k != "auto" and (type(k) is not int or k < 0):
        raise wrong("k", k, "a whole number from 0 up, or 'auto'")


def names(option: str, value: Any) -> tuple[str, ...]:
    """`roles` or `always`: one name, several or None."""
    listed = [value] if isinstance(value, str) else value or ()
    if not isinstance(listed, Collection) or not all(isinstance(name, str) for name in listed):
        raise wrong(option, value, "a list of names")
    return tuple(sorted(set(listed)))
