"""Who is calling a server, so that its progress and its questions reach that one."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, Protocol

from mcp import MCPError, types


class Caller(Protocol):
    conversation: str

    @property
    def options(self) -> dict[str, Any]:
        """For `Client.call_tool`: the request's `meta` and `progress_callback`."""

    async def ask(self, request: types.InputRequest) -> Any:
        """The answer of the user, or of the host. Raises MCPError if it cannot give one."""


CALLER: ContextVar[Caller | None] = ContextVar("caller", default=None)


class Callers:
    """Those of one server. `standing` takes the questions that it asks outside any call."""

    def __init__(self, able: types.ClientCapabilities, standing: Caller | None = None) -> None:
        self._able, self._standing = able, standing
        self._calling: list[Caller] = []

    @contextmanager
    def calling(self) -> Iterator[dict[str, Any]]:
        if not (caller := CALLER.get()):
            yield {}
            return
        self._calling.append(caller)
        try:
            yield caller.options
        finally:
            self._calling.remove(caller)

    def callbacks(self) -> dict[str, Any]:
        """For `Client`, which declares a capability for each callback that it has."""
        able, ask = self._able, self._ask
        return {
            "elicitation_callback": able.elicitation and partial(ask, types.ElicitRequest),
            "elicitation_capabilities": able.elicitation,
            "sampling_callback": able.sampling and partial(ask, types.CreateMessageRequest),
            "sampling_capabilities": able.sampling,
            "list_roots_callback": able.roots and partial(ask, types.ListRootsRequest),
        }

    async def _ask(self, kind: Any, context: object, params: Any = None) -> Any:
        caller = CALLER.get()
        # Before 2026-07-28, a question on stdio does not say which call it is for.
        if not caller and len({other.conversation for other in self._calling}) <= 1:
            caller = self._calling[-1] if self._calling else self._standing
        try:
            if not caller:
                raise MCPError(types.INVALID_REQUEST, "It is not known which user to ask.")
            return await caller.ask(kind(params=params))
        except MCPError as error:
            return error.error
