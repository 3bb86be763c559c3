"""What `wrap` or a framework was asked for, and what one request may ask for instead."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from skill_router.errors import SkillRouterError
from skill_router.providers.stock import K, Menu, Stock
from skill_router.router import Route, Router
from skill_router.state import CallLog, Store

FIELD = "skill_router"  # the key in `extra_body`
_PER_REQUEST = ("k", "roles", "always", "user", "conversation", "log_calls")


@dataclass
class Options:
    """What to route, and for whom."""

    router: Router | None = None
    k: K = "auto"
    roles: Collection[str] = ()
    always: Collection[str] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.router, Router | None):
            raise _wrong("router", self.router, "a Router, such as Router(tools), or nothing")
        if self.k != "auto" and (type(self.k) is not int or self.k < 0):
            raise _wrong("k", self.k, "a whole number from 0 up, or 'auto'")
        self.roles, self.always = _names("roles", self.roles), _names("always", self.always)

    def menu(self, stock: Stock) -> Menu:
        return stock.menu(self.roles, self.always, self.k)


@dataclass(kw_only=True)
class Settings(Options):
    append: bool | None
    budget: int
    store: Store
    on_route: Callable[[Route], Any] | None
    log: CallLog | None
    user: str | None = None  # for the log, as are the next two
    conversation: str | None = None
    log_calls: bool = True  # false where an executor records them, with their outcome

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.budget, int | float) or self.budget < 0:
            raise _wrong("budget", self.budget, "a number of tokens")
        if self.append not in (None, True, False):
            raise _wrong("append", self.append, "True, False or None")
        if self.on_route is not None and not callable(self.on_route):
            raise _wrong("on_route", self.on_route, "a function that takes a Route")
        if self.router and self.always:
            self.router.route([], 0, roles=self.roles, always=self.always)  # refuses a wrong name

    def for_request(self, given: Any) -> Self:
        if given is None:
            return self
        if not isinstance(given, Mapping) or not given.keys() <= set(_PER_REQUEST):
            raise _wrong(f"extra_body[{FIELD!r}]", given, f"a dict with any of {_PER_REQUEST}")
        return replace(self, **given)


def _names(option: str, value: Any) -> tuple[str, ...]:
    names = [value] if isinstance(value, str) else value or ()
    if not isinstance(names, Collection) or not all(isinstance(name, str) for name in names):
        raise _wrong(option, value, "a list of names")
    return tuple(sorted(set(names)))


def _wrong(option: str, value: Any, wanted: str) -> SkillRouterError:
    return SkillRouterError(f"{option} is {value!r:.80}. Give {wanted}.")
