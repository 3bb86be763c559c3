"""A document as text."""

from rich import box
from rich.console import Console
from rich.style import Style
from rich.table import Table as Grid
from rich.text import Text

from skill_router.feedback.pages import document as parts
from skill_router.feedback.pages.document import Curve, Document, Entries, Table

ROWS = 10


def show(document: Document) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:  # a log is searched by line, so nothing wraps in it
        console.width = 400
    coloured = console.color_system and not (console.no_color or console.legacy_windows)

    def styled(text: str, style: str) -> str:
        """Lines are printed plainly: the console would take seconds over a large catalog's."""
        return Style.parse(style).render(_plain(text)) if coloured else _plain(text)

    print(styled(f"{document.title}: {document.subject}", "bold"))
    width = max((len(figure.label) for figure in document.figures), default=0)
    for label, value, note in document.figures:
        print(f"{label:{width}}  {styled(value, 'bold')}  {styled(note, 'dim')}".rstrip())
    for note in document.notes:
        print(styled(note, "yellow"))
    for block in document.blocks:
        block = block.table if isinstance(block, Curve) else block
        if not (size := len(block.rows if isinstance(block, Table) else block.entries)):
            continue
        print(f"\n{styled(block.title, 'bold')}")
        most = size if isinstance(block, Entries) and not block.brief else ROWS
        if isinstance(block, Table):
            console.print(_grid(block))
        for entry in block.entries[:most] if isinstance(block, Entries) else ():
            place = f"{entry.place}: " if entry.place else ""
            print(styled(f"{place}[{entry.tag}] {parts.cut(entry.title, 120)}", "cyan"))
            for line in entry.lines:
                print(f"    {_plain(line)}")
        if size > most:
            print(styled(f"and {size - most:,} more: see --html or --json", "dim"))


def _plain(text: str) -> str:
    """One line, with nothing that a terminal would obey."""
    return "".join(filter(str.isprintable, " ".join(text.split())))


def _grid(table: Table) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim")
    for name, right in zip(table.columns, parts.numeric(table), strict=True):
        grid.add_column(name, justify="right" if right else "left", overflow="fold")
    for row in table.rows[:ROWS]:
        grid.add_row(*(Text(parts.cut(_plain(parts.shown(cell)), 100)) for cell in row))
    return grid
