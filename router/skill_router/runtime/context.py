"""On whose behalf a call is made, and what a running skill may use."""

import secrets
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from skill_router.ranking.options import names
from skill_router.runtime import workers
from skill_router.runtime.result import Result


@dataclass(frozen=True)
class Context:
    """The host sets the first five fields, and the executor the rest."""

    user: str | None = None
    roles: Collection[str] = ()
    conversation: str | None = None
    call_id: str | None = None  # a write that is repeated under one id runs once
    host: bool = False  # the host's own call, which may reach a system skill

    folder: Path | None = None
    results: Mapping[str, Any] = field(default_factory=dict)  # of `depends_on`, by name
    state: Any = None  # what the skill kept when it paused
    answer: Any = None  # what the host resumed it with
    _caller: Callable[[str, Any], Result] | None = field(default=None, repr=False)
    _mark: str = field(default_factory=secrets.token_hex, repr=False, compare=False)

    def __post_init__(self) -> None:
        if type(self.roles) is not tuple:
            object.__setattr__(self, "roles", names("roles", self.roles))

    @property
    def _place(self) -> str | None:
        """Its conversation. Callers with neither that nor a user are told apart by this object."""
        return self.conversation or (None if self.user else self._mark)

    def _inside(self, **fields: Any) -> Self:
        """A copy for a running skill. `dataclasses.replace` would be a tenth of a call's cost."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), **fields)
        return copy

    def call(self, name: str, arguments: Any = None) -> Result:
        """Call another skill, for the same user and under the same guards."""
        if self._caller is None:
            raise RuntimeError("Only a running skill can call through its context.")
        return self._caller(name, arguments)

    async def acall(self, name: str, arguments: Any = None) -> Result:
        return await workers.awaited(self.call, name, arguments)

    def pause(self, message: str, state: Any = None) -> Result:
        """Return this to wait for input or a long job. The skill is run again when resumed."""
        return Result("pending", {"message": message}, meta={"state": state})
