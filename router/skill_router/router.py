"""The front door: from a conversation to the skills that it needs."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from skill_router import catalog, encoders
from skill_router.catalog import Skill, Wire
from skill_router.index import Index
from skill_router.index.follow import Follower
from skill_router.ranking import choice, conversation
from skill_router.ranking.options import K, check_k, names
from skill_router.ranking.query import Query
from skill_router.ranking.rank import prepare, rank


@dataclass(frozen=True)
class Match:
    """`score` is the skill's share of the turn's need: over the catalog, scores add up to 1."""

    skill: Skill
    score: float = 0.0
    signals: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Route:
    """The skills for one turn, best first."""

    matches: tuple[Match, ...]
    catalog_tokens: int = 0  # of every skill that the user may see

    @property
    def skills(self) -> list[Skill]:
        return [match.skill for match in self.matches]

    @property
    def names(self) -> list[str]:
        return [match.skill.name for match in self.matches]

    @property
    def tokens(self) -> int:
        """An estimate of what the schemas add to a prompt."""
        return sum(match.skill.tokens for match in self.matches)

    @property
    def tokens_saved(self) -> int:
        return max(self.catalog_tokens - self.tokens, 0)

    def tools(self, wire: Wire = "chat") -> list[dict[str, Any]]:
        """Full schemas in a provider's shape. They are copies: changing one changes no skill."""
        copies: list[dict[str, Any]] = json.loads(json.dumps([s.tool(wire) for s in self.skills]))
        return copies

    def prompt(self) -> str:
        """The same schemas as text, one JSON object a line, for a model without tool calls."""
        tools = (skill.tool("chat")["function"] for skill in self.skills)
        return "\n".join(json.dumps(tool, ensure_ascii=False) for tool in tools)

    def record(self, explain: bool = False) -> dict[str, Any]:
        """The route as JSON data."""
        return {
            "names": self.names,
            "scores": [match.score for match in self.matches],
            **({"signals": [dict(match.signals) for match in self.matches]} if explain else {}),
            "tokens": self.tokens,
            "tokens_saved": self.tokens_saved,
        }

    def __repr__(self) -> str:
        return f"Route(names={self.names}, tokens={self.tokens}, tokens_saved={self.tokens_saved})"


class Router:
    """Picks skills from a catalog. Threads may share one."""

    def __init__(self, tools: Iterable[Any] | Index, *, encoder: str | Path | None = None) -> None:
        if not isinstance(tools, Index):
            tools = Index(catalog.collect(tools), encoders.choose(encoder))
        self.index = prepare(tools)
        self._follower: Follower | None = None

    @classmethod
    def from_path(
        cls, path: str | Path, *, encoder: str | Path | None = None, follow: bool = False
    ) -> Self:
        """Open a catalog file or folder, or a built index. With `follow`, keep up with it."""
        follower = Follower(path, encoder, prepare)
        router = cls(follower.open())
        router._follower = follower
        if follow:
            follower.start(router)
        return router

    def reload(self) -> bool:
        """Take up a change at the path now, if there is one. A bad one raises, and is left."""
        return self._follower is not None and self._follower.update(self)

    @property
    def stale(self) -> str | None:
        """Why the last change at the path was refused, while that change stands."""
        return self._follower.fault if self._follower else None

    @property
    def skills(self) -> Mapping[str, Skill]:
        """Every skill by name, hidden ones too."""
        return self.index.by_name

    @property
    def version(self) -> str:
        """A hash of the catalog's content."""
        return self.index.version

    def find(self, name: str) -> Skill | None:
        """The skill with this name or alias."""
        index = self.index
        return None if (row := index.row(name)) is None else index.skills[row]

    def route(
        self,
        messages: Any,
        k: K = 5,
        *,
        roles: Collection[str] | None = (),
        always: Collection[str] | None = (),
    ) -> Route:
        """The best `k` skills that `roles` permit, and the `always` ones on top of those."""
        check_k(k)
        index = self.index
        query = Query.of(conversation.read(messages))
        allowed, catalog_tokens = index.visible(frozenset(names("roles", roles)))
        pinned = choice.pinned(index, names("always", always), allowed)
        ranked = rank(index, query, allowed, len(pinned) + (choice.MOST if k == "auto" else k))
        failures = conversation.failures(messages)
        rows = choice.choose(index, query, failures, ranked, k, pinned, allowed)
        matches = (Match(index.skills[row], ranked.score(row), ranked.signals(row)) for row in rows)
        return Route(tuple(matches), catalog_tokens)
