"""The one interface behind which all state is kept."""

from typing import Protocol, runtime_checkable

from skill_router.errors import SkillRouterError


@runtime_checkable
class Store(Protocol):
    """Text by key. An entry lasts `ttl` seconds; every method is atomic."""

    def get(self, key: str) -> str | None: ...

    def put(self, key: str, value: str, ttl: float) -> None: ...

    def swap(self, key: str, old: str | None, new: str | None, ttl: float) -> bool:
        """Replace `old` with `new` only if the key still holds it. None means absent."""


class StoreError(SkillRouterError):
    """The store cannot be reached, read or written."""
