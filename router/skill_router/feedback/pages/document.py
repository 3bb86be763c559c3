"""What a report is made of. Every string in it is plain text."""

from collections.abc import Sequence
from typing import NamedTuple


class Figure(NamedTuple):
    label: str
    value: str
    note: str = ""


class Share(float):
    """A number from 0 to 1, which a page draws as a bar."""


Cell = str | int | float | None


class Table(NamedTuple):
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""


class Point(NamedTuple):
    k: int
    recall: float
    low: float
    high: float


class Curve(NamedTuple):
    points: Sequence[Point]
    marked: int
    table: Table


class Entry(NamedTuple):
    tag: str
    title: str
    lines: Sequence[str]
    place: str = ""
    table: Table | None = None


class Entries(NamedTuple):
    title: str
    entries: Sequence[Entry]
    brief: bool = True  # whether a terminal shows only the first few


class Document(NamedTuple):
    title: str
    subject: str
    figures: Sequence[Figure]
    blocks: Sequence[Table | Curve | Entries]
    notes: Sequence[str] = ()


def shown(cell: Cell) -> str:
    if cell is None or isinstance(cell, str):
        return "–" if cell is None else cell
    if isinstance(cell, Share):
        return f"{cell:.1%}"
    return f"{cell:,}" if isinstance(cell, int) else f"{cell:,.1f}"


def numeric(table: Table) -> list[bool]:
    """Which columns hold numbers."""
    columns = range(len(table.columns))
    return [not any(isinstance(row[at], str) for row in table.rows) for at in columns]


def cut(text: str, most: int) -> str:
    return text[:most] + "…" * (len(text) > most)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
