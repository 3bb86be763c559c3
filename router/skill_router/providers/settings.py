"""What `wrap` or a framework was asked for, and what one request may ask for instead."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from skill_router.errors import wrong
from skill_router.providers.stock import Menu, Stock
from skill_router.ranking.options import K, check_k, names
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
            raise wrong("router", self.router, "a Router, such as Router(tools), or nothing")
        check_k(self.k)
        self.roles, self.always = names("roles", self.roles), names("always", self.always)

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
            raise wrong("budget", self.budget, "a number of tokens")
        if self.append not in (None, True, False):
            raise wrong("append", self.append, "True, False or None")
        if self.on_route is not None and not callable(self.on_route):
            raise wrong("on_route", self.on_route, "a function that takes a Route")
        if self.router and self.always:
            self.router.route([], 0, roles=self.roles, always=self.always)  # refuses a wrong name

    def for_request(self, given: Any) -> Self:
        if given is None:
            return self
        if not isinstance(given, Mapping) or not given.keys() <= set(_PER_REQUEST):
            raise wrong(f"extra_body[{FIELD!r}]", given, f"a dict with any of {_PER_REQUEST}")
        return replace(self, **given)
