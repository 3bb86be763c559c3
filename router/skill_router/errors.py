"""Errors that a user can fix. Each message names the place, the cause and the remedy."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class SkillRouterError(Exception):
    """Bad input or set-up. Commands print it and exit with 2."""


class CatalogError(SkillRouterError):
    """Every fault found in a catalog, one a line."""

    def __init__(self, faults: Iterable[str]) -> None:
        self.faults = list(faults)
        super().__init__(self.faults)

    def __str__(self) -> str:
        return "\n".join(self.faults)


def wrong(option: str, value: object, wanted: str) -> SkillRouterError:
    return SkillRouterError(f"{option} is {value!r:.80}. Give {wanted}.")


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import of an optional library into its install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SkillRouterError(
            f"This needs the {extra!r} extra ({error}). "
            f'In a clone of skill-router, run: pip install ".[{extra}]"'
        ) from error
