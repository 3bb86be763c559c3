"""What `wrap` was asked for, and what one request may ask for instead."""

import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

from skill_router.errors import SkillRouterError
from skill_router.providers.selection import K
from skill_router.providers.toolbox import Toolbox
from skill_router.providers.wires import Format
from skill_router.router import Route, Router
from skill_router.state import CallLog, Store

FIELD = "skill_router"  # the key in `extra_body`
_PER_REQUEST = ("k", "roles", "always", "user", "conversation", "log_calls")


class Shelf:
    """The toolboxes of one wrapped client."""

    def __init__(self, router: Router | None) -> None:
        self._router, self._lock = router, threading.Lock()
        self._build = lru_cache(16)(lambda wire, tools, _version: Toolbox(wire, router, tools))

    def take(self, wire: Format, tools: str | None) -> Toolbox:
        with self._lock:
            return self._build(wire, tools or "[]", self._router and self._router.version)


@dataclass
class Settings:
    router: Router | None
    k: K
    roles: Collection[str]
    always: Collection[str]
    append: bool | None
    budget: int
    store: Store
    on_route: Callable[[Route], Any] | None
    log: CallLog | None
    shelf: Shelf
    user: str | None = None  # for the log, as are the next two
    conversation: str | None = None
    log_calls: bool = True  # false where an executor records them, with their outcome

    def __post_init__(self) -> None:
        if self.k != "auto" and (type(self.k) is not int or self.k < 0):
            raise SkillRouterError(f"k is {self.k!r}. Give a whole number from 0 up, or 'auto'.")
        if self.budget < 0:
            raise SkillRouterError(f"budget is {self.budget!r}. Give a number of tokens.")
        self.roles, self.always = _names("roles", self.roles), _names("always", self.always)
        if self.router and self.always:
            self.router.route([], 0, roles=self.roles, always=self.always)  # refuses a wrong name

    def for_request(self, given: Any) -> Self:
        if given is None:
            return self
        if not isinstance(given, Mapping) or not given.keys() <= set(_PER_REQUEST):
            raise SkillRouterError(
                f"extra_body[{FIELD!r}] is {given!r}. Give a dict with any of {_PER_REQUEST}."
            )
        return replace(self, **given)


def _names(option: str, value: Any) -> tuple[str, ...]:
    names = [value] if isinstance(value, str) else value or ()
    if not isinstance(names, Collection) or not all(isinstance(name, str) for name in names):
        raise SkillRouterError(f"{option} is {value!r}. Give a list of names.")
    return tuple(sorted(set(names)))
