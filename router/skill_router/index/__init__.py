"""Building, searching and storing what the router knows of a catalog."""

from skill_router.index.index import Index

__all__ = ["Index"]
