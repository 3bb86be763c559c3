"""What is worked out once for a set of skills, and shared by every request that routes it."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from skill_router.catalog import Skill
from skill_router.providers.history import digest
from skill_router.providers.search import FOUND, search_skill
from skill_router.providers.wires.chat import MAX_TOOLS
from skill_router.ranking.conversation import Turn
from skill_router.ranking.options import K
from skill_router.router import Route, Router
from skill_router.state import MemoryStore

log = logging.getLogger("skill_router")

T = TypeVar("T")

_PAUSE = 10  # a router that fails is left alone for this many times as long as it took to fail


class Stock:
    """Skills and their router, which is made at first need. Routing never raises."""

    def __init__(self, skills: Iterable[Skill], router: Callable[[], Any]) -> None:
        self.skills = sorted(skills, key=lambda skill: skill.name)
        self._router, self._lock = router, threading.Lock()
        self._retry_at = 0.0
        self._routes, self._menus = Recent(256), Recent(64)

    def menu(self, roles: Collection[str], always: Collection[str], k: K) -> "Menu":
        few = FOUND if k == "auto" else min(k, MAX_TOOLS)
        key = tuple(roles), tuple(always), few
        return self._menus.get(key, lambda: Menu(self, *key))

    def route(
        self, turns: Sequence[Turn], k: K, roles: tuple[str, ...], always: tuple[str, ...]
    ) -> Route:
        """Ranked once however often it is asked for; by terms alone if the router fails."""

        def ranked() -> Route:
            with self._lock:
                router: Router = self._router()
            return router.route(turns, k, roles=roles, always=always)

        if (start := time.monotonic()) >= self._retry_at:
            try:
                return self._routes.get((hash(tuple(turns)), k, roles, always), ranked)
            except Exception:
                log.exception("Routing failed, so terms alone select the tools")
                self._retry_at = start + (time.monotonic() - start) * _PAUSE
        try:
            return self._lexical.route(turns, k, roles=roles, always=always)
        except Exception:
            log.exception("Routing by terms failed too, so no tool is added")
            return Route(())

    @cached_property
    def _lexical(self) -> Router:
        return Router(self.skills, encoder="bm25")


class Menu:
    """The part of a stock that one user may be offered."""

    def __init__(
        self, stock: Stock, roles: tuple[str, ...], always: tuple[str, ...], few: int
    ) -> None:
        self._stock, self._roles = stock, roles
        self.skills = {skill.name: skill for skill in stock.skills if skill.visible(roles)}
        self.forbidden = {s.alias for s in stock.skills if s.name not in self.skills}
        self._pinned = tuple(
            name for name, s in self.skills.items() if s.always or {name, s.alias} & {*always}
        )
        # What goes out on every turn, and the rest, which is routed.
        self.standing = self._pinned
        if len(self.skills) - len(self._pinned) <= few and len(self.skills) <= MAX_TOOLS:
            self.standing = tuple(self.skills)
        standing = set(self.standing)
        self.routed = {name: s for name, s in self.skills.items() if name not in standing}
        self.search = lru_cache(1024)(self._search)
        self.selections = MemoryStore(4_000_000)  # for `sticky`, by the history behind each
        if unknown := set(always).difference(*((s.name, s.alias) for s in stock.skills)):
            log.warning("`always` names %s, but no routed tool is called so", sorted(unknown))

    def route(self, turns: Sequence[Turn], k: K) -> Route:
        return self._stock.route(turns, k, self._roles, self._pinned)

    def _search(self, query: str) -> list[Skill]:
        found = self.route([Turn("user", query)], FOUND).names
        return [self.skills[n] for n in found if n in self.skills and n not in self._pinned]

    @cached_property
    def search_tool(self) -> Skill:
        return search_skill(self.skills.values())

    @cached_property
    def services(self) -> Counter[str]:
        """How many of the routed skills each service has."""
        return Counter(skill.service for skill in self.routed.values())

    @cached_property
    def tokens(self) -> int:
        return sum(skill.tokens for skill in self.skills.values())

    @cached_property
    def key(self) -> str:
        return digest(list(self.skills))


class Recent:
    """The values of the most recently used keys. Threads may share it."""

    def __init__(self, size: int) -> None:
        self._cell = lru_cache(size)(lambda key: list[Any]())

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        if not (cell := self._cell(key)):
            cell.append(make())
        return cell[0]  # type: ignore[no-any-return]


_unowned = Recent(32)
_shelves: WeakKeyDictionary[Router, Recent] = WeakKeyDictionary()


def shelved(router: Router | None, key: Hashable, make: Callable[[], T]) -> T:
    """Made once for a router's present catalog. It may refer to that router only weakly."""
    if router is None:
        return _unowned.get(key, make)
    versions = _shelves.get(router) or _shelves.setdefault(router, Recent(1))
    return versions.get(router.version, lambda: Recent(32)).get(key, make)
