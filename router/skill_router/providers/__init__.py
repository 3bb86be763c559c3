"""Routing inside a provider's SDK client."""

from skill_router.providers.client import wrap

__all__ = ["wrap"]
