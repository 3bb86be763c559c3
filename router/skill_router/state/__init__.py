"""State that outlives a request."""

from skill_router.state.memory import MemoryStore
from skill_router.state.store import Store

__all__ = ["MemoryStore", "Store"]
