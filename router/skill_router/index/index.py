"""A catalog, ready to search."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from types import MappingProxyType

import numpy as np

from skill_router.catalog import Skill
from skill_router.encoders import Encoder, Encoders, cache
from skill_router.index import language, texts
from skill_router.index.terms import Terms
from skill_router.index.vectors import Mask, Rows, Vectors


class Index:
    """Skills in order of name, with their terms and, for each encoder, their vectors."""

    def __init__(self, skills: Iterable[Skill], encoders: Encoders) -> None:
        self.skills: Sequence[Skill] = sorted(skills, key=lambda skill: skill.name)
        self.encoders = encoders
        self.rows = {skill.name: row for row, skill in enumerate(self.skills)}
        self._heads = texts.heads(self.skills)
        self.terms = Terms.build(self.skills, self._heads)
        self.visible = lru_cache(64)(self._visible)
        self._vectors: dict[Encoder, Vectors] = {}
        self._encoding = threading.Lock()

    def vectors(self, encoder: Encoder, progress: cache.Progress | None = None) -> Vectors:
        """Made at first need, once."""
        if encoder not in self._vectors:
            with self._encoding:
                if encoder not in self._vectors:
                    built = Vectors.build(self.skills, self._heads, encoder, progress)
                    self._vectors[encoder] = built
        return self._vectors[encoder]

    def row(self, name: str) -> int | None:
        """The row of a name or of its alias."""
        return self.rows.get(name, self._aliases.get(name))

    @cached_property
    def version(self) -> str:
        return hashlib.sha256("".join(s.digest for s in self.skills).encode()).hexdigest()[:16]

    @cached_property
    def foreign(self) -> Mask:
        """The skills that only the second encoder can read."""
        if not self.encoders.second:
            return np.zeros(len(self.skills), bool)
        texts = (skill.description[:400] or skill.name for skill in self.skills)
        return np.array([language.foreign(text) for text in texts], bool)

    @cached_property
    def groups(self) -> Rows:
        """Equal for skills of one namespace."""
        seen: dict[str, int] = {}
        spaces = (s.namespace or s.name.replace("__", ".").partition(".")[0] for s in self.skills)
        return np.array([seen.setdefault(space, len(seen)) for space in spaces], np.int64)

    @cached_property
    def spellings(self) -> dict[str, list[int]]:
        """The rows that a name typed in any case may mean, with or without its namespace."""
        found = defaultdict(list)
        for row, skill in enumerate(self.skills):
            short = skill.name.replace("__", ".").rpartition(".")[2]
            for spelling in {skill.name.casefold(), skill.alias.casefold(), short.casefold()}:
                found[spelling].append(row)
        return dict(found)

    @cached_property
    def always(self) -> list[int]:
        return [row for row, skill in enumerate(self.skills) if skill.always]

    @cached_property
    def providers(self) -> dict[str, list[int]]:
        """The rows that provide each state."""
        found = defaultdict(list)
        for row, skill in enumerate(self.skills):
            for state in skill.provides:
                found[state].append(row)
        return dict(found)

    @cached_property
    def tokens(self) -> Rows:
        """What each skill adds to a prompt."""
        return np.array([skill.tokens for skill in self.skills], np.int64)

    @cached_property
    def by_name(self) -> Mapping[str, Skill]:
        return MappingProxyType({skill.name: skill for skill in self.skills})

    def _visible(self, roles: frozenset[str]) -> tuple[Mask, int]:
        """The skills that these roles may see, and their tokens."""
        mask = np.array([skill.visible(roles) for skill in self.skills], bool)
        return mask, int(self.tokens[mask].sum())

    @cached_property
    def _aliases(self) -> dict[str, int]:
        return {s.alias: row for row, s in enumerate(self.skills) if s.alias != s.name}
