"""What the calls of one executor share: its skills, their store and the log."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4

from skill_router.catalog import Skill, collect, load
from skill_router.router import Router
from skill_router.runtime import versions
from skill_router.runtime.context import Context
from skill_router.runtime.pending import Waiting
from skill_router.runtime.records import Record, digest
from skill_router.runtime.result import Refusal
from skill_router.state import CallLog, Store

Catalog = str | os.PathLike[str] | Iterable[Any]


class Desk:
    def __init__(
        self, router: Router, catalog: Catalog | None, store: Store, log: CallLog | None, scope: str
    ) -> None:
        self.router, self.store, self.log, self._scope = router, store, log, scope
        self.built_in: dict[str, Skill] = {}
        self._id = uuid4().hex
        self._catalog: dict[str, Skill] | None = None
        if catalog is not None:
            found = load(catalog) if isinstance(catalog, str | os.PathLike) else collect(catalog)
            self._catalog = {skill.name: skill for skill in found}

    def find(self, name: str, context: Context) -> Skill:
        """The version that this caller gets. To a model, a forbidden skill looks like none."""
        offered = self.router.find(name) or self.built_in.get(name)
        if not offered or not self.allows(offered, context):
            message = f"No skill named {name!r:.100} is available. Use one that you were given."
            raise Refusal("forbidden" if offered else "unknown", message)
        if not (skill := self.local(offered)):
            cause = f"{offered.name} in the catalog differs from the indexed one."
            raise Refusal("stale", f"{cause} Rebuild the index with `skill-router build`.")
        if not skill.versions:
            return skill
        version = versions.pick(skill, context, self.store, self.scope_of(skill))
        return version if self.allows(version, context) else skill

    @staticmethod
    def allows(skill: Skill, context: Context) -> bool:
        return skill.permits(context.roles) if context.host else skill.visible(context.roles)

    def local(self, offered: Skill) -> Skill | None:
        """The skill with its code, if that is the very one that the model was shown."""
        if self._catalog is None or offered is self.built_in.get(offered.name):
            return offered
        if offered.relayed and offered.run:  # its server has just listed it
            return offered
        skill = self._catalog.get(offered.name)
        same = skill and (skill.digest == offered.digest or _content(skill) == _content(offered))
        return skill if same else None

    @property
    def skills(self) -> Iterable[Skill]:
        return (self.router.skills if self._catalog is None else self._catalog).values()

    @cached_property
    def scope(self) -> str:
        """What tells this catalog from others in a shared store, and outlasts edits to it."""
        return self._scope or digest(sorted({s.catalog or s.name for s in self.skills}))

    def scope_of(self, skill: Skill) -> str:
        return self._scope or skill.catalog or self.scope

    @cached_property
    def waiting(self) -> Waiting:
        return Waiting(self.store, self.scope)

    def state(self, name: str, context: Context) -> Record:
        """Set by `provides`. With no conversation named, it lasts only as long as this executor."""
        conversation = context._place or self._id
        return Record(self.store, "state", self.scope, context.user, conversation, name)

    def cached(self, skill: Skill, params: dict[str, Any], context: Context) -> Record:
        # A function's code and what it closes over have no hash, so its results stay with us.
        content = self.router.version, skill.digest, skill.fingerprint or self._id
        caller = context.user, sorted(context.roles), context.host
        return Record(
            self.store, "cache", self.scope_of(skill), content, caller, params, ttl=skill.cache_ttl
        )

    def write(self, skill: Skill, params: dict[str, Any], context: Context) -> Record:
        call = context.user, context.conversation, context.call_id
        return Record(self.store, "write", self.scope_of(skill), call, skill.name, params)

    def kept(self, handle: str, context: Context) -> Record:
        return Record(self.store, "result", self.scope, context.user, handle)


def _content(skill: Skill) -> Any:
    """All but the sample queries, which only routing reads and which `learn` adds to."""
    fields = skill.model_dump(exclude={"examples", "not_for", "versions"})
    return fields, [_content(version) for version in skill.versions]


def default_store() -> Path:
    from platformdirs import user_state_path

    return user_state_path("skill-router") / "state.db"
