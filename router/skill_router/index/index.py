"""A catalog, ready to search."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skill_router.catalog import Skill
from skill_router.encoders import Encoder, Encoders
from skill_router.index import language, texts
from skill_router.index.rows import Mask, Rows, keyed, places
from skill_router.index.terms import Terms
from skill_router.index.vectors import Vectors

_REUSED = ("terms", "tokens", "not_english")
_MASKS = 256  # sets of roles that are remembered


class Index:
    """Skills in order of name, with their terms and, for each encoder, their vectors.

    Whatever is derived from all the skills is a cached property, which a stored index fills in.
    """

    def __init__(
        self, skills: Iterable[Skill], encoders: Encoders, earlier: "Index | None" = None
    ) -> None:
        """What `earlier` has derived from the same skills is not derived again."""
        self.skills: Sequence[Skill] = sorted(skills, key=lambda skill: skill.name)
        self.encoders = encoders
        self.rows = {skill.name: row for row, skill in enumerate(self.skills)}
        self._start()
        if earlier:  # only its parts are kept, else each index would keep all those before it
            self._earlier.update({e.key: earlier.known(e.key) for e in encoders if e})
            self._earlier.update({name: vars(earlier).get(name) for name in _REUSED})
            self._same = places(keyed(self.digests.values()), keyed(earlier.digests.values()))

    def _start(self) -> None:
        self._vectors: dict[str, Vectors] = {}
        self._earlier = dict[str, Any]()
        self._masks: dict[frozenset[str], tuple[Mask, int]] = {}
        self._encoding = threading.Lock()

    def vectors(self, encoder: Encoder) -> Vectors:
        """Made at first need, once."""
        if (key := encoder.key) not in self._vectors:
            with self._encoding:
                self._vectors[key] = self.known(key) or Vectors.build(
                    self.skills, self._pairs, encoder, self._earlier.pop(key, None)
                )
        return self._vectors[key]

    def known(self, key: str) -> Vectors | None:
        """The vectors of the encoder with this key, if they need no encoding."""
        return self._vectors.get(key)

    def warm(self, like: "Index | None" = None) -> None:
        """Do now what a first request would wait for: for each encoder, or those `like` uses."""
        self.visible(frozenset())
        for at, encoder in enumerate(self.encoders):
            used = not like or not (other := like.encoders[at]) or other.key in like._vectors
            if encoder and used and self.skills:
                self.vectors(encoder).search(encoder.read("ready").vectors, 1, None)
        _ = self.terms, self.spellings, self.groups, self.aliases, self.always, self.providers

    def row(self, name: str) -> int | None:
        """The row of a name or of its alias."""
        return self.rows.get(name, self.aliases.get(name))

    def visible(self, roles: frozenset[str]) -> tuple[Mask, int]:
        """The skills that these roles may see, and their tokens."""
        if (found := self._masks.get(roles)) is None:
            mask = np.zeros(len(self.skills), bool)
            for row in np.flatnonzero(self.audiences == np.arange(len(mask))).tolist():
                mask[row] = self.skills[row].visible(roles)
            mask = mask[self.audiences]
            if len(self._masks) >= _MASKS:
                self._masks.clear()
            found = self._masks[roles] = mask, int(self.tokens @ mask)
        return found

    @property
    def by_name(self) -> Mapping[str, Skill]:
        return _ByName(self)

    @cached_property
    def terms(self) -> Terms:
        return Terms.build(self.skills, self._heads, self._earlier.pop("terms", None))

    @cached_property
    def version(self) -> str:
        return hashlib.sha256("".join(self.digests.values()).encode()).hexdigest()[:16]

    @cached_property
    def foreign(self) -> Mask:
        """The skills that only the second encoder can read."""
        if not self.encoders.second:
            return np.zeros(len(self.skills), bool)
        return self.not_english

    @cached_property
    def not_english(self) -> Mask:
        return self._each("not_english", bool, language.foreign_skill)

    @cached_property
    def digests(self) -> dict[str, str]:
        return {skill.name: skill.digest for skill in self.skills}

    @cached_property
    def groups(self) -> Rows:
        """Equal for skills of one namespace."""
        seen: dict[str, int] = {}
        return np.array([seen.setdefault(s.service, len(seen)) for s in self.skills], np.int64)

    @cached_property
    def spellings(self) -> dict[str, list[int]]:
        """The rows that a name typed in any case may mean, with or without its namespace."""
        found = defaultdict(list)
        for row, skill in enumerate(self.skills):
            short = skill.name.replace("__", ".").rpartition(".")[2]
            for spelling in dict.fromkeys(map(str.casefold, (skill.name, skill.alias, short))):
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
        return self._each("tokens", np.int64, lambda skill: skill.tokens)

    @cached_property
    def audiences(self) -> Rows:
        """For each skill, the first row that is shown by the same rules."""
        first: dict[object, int] = {}
        rules = ((skill.mode, skill.status, skill.roles) for skill in self.skills)
        return np.array([first.setdefault(rule, row) for row, rule in enumerate(rules)], np.int64)

    @cached_property
    def aliases(self) -> dict[str, int]:
        return {s.alias: row for row, s in enumerate(self.skills) if s.alias != s.name}

    @cached_property
    def _heads(self) -> list[str]:
        return texts.heads(self.skills)

    @cached_property
    def _pairs(self) -> list[tuple[str, str]]:
        return list(zip(self._heads, map(texts.full, self.skills), strict=True))

    def _each(self, name: str, kind: type, derive: Callable[[Skill], object]) -> NDArray[Any]:
        """A value for each skill, from the earlier index where that has the same skill."""
        if (old := self._earlier.pop(name, None)) is None or not len(old):
            return np.array([derive(skill) for skill in self.skills], kind)
        values: NDArray[Any] = old[self._same]
        for row in np.flatnonzero(self._same < 0).tolist():
            values[row] = derive(self.skills[row])
        return values


class _ByName(Mapping[str, Skill]):
    def __init__(self, index: Index) -> None:
        self._skills, self._rows = index.skills, index.rows

    def __getitem__(self, name: str) -> Skill:
        return self._skills[self._rows[name]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)
