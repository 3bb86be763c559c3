"""A document as text."""

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from skill_router.feedback.pages.document import Curve, Document, Entries, Table, numeric, shown

ROWS = 10


def show(document: Document) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:  # a log is searched by line, so nothing wraps in it
        console.width = 400

    def say(text: str = "", style: str = "", indent: int = 0) -> None:
        console.print(Text(" " * indent + plain(text), style), soft_wrap=True)

    say(f"{document.title}: {document.subject}", "bold")
    width = max((len(figure.label) for figure in document.figures), default=0)
    for label, value, note in document.figures:
        console.print(Text.assemble(f"{label:{width}}  ", (value, "bold"), (f"  {note}", "dim")))
    for note in document.notes:
        say(note, "yellow")
    for block in document.blocks:
        block = block.table if isinstance(block, Curve) else block
        if not (size := len(block.rows if isinstance(block, Table) else block.entries)):
            continue
        say()
        say(block.title, "bold")
        most = size if isinstance(block, Entries) and not block.brief else ROWS
        if isinstance(block, Table):
            console.print(_grid(block))
        for entry in block.entries[:most] if isinstance(block, Entries) else ():
            title = entry.title[:120] + "…" * (len(entry.title) > 120)
            say(f"{entry.place}{': ' * bool(entry.place)}[{entry.tag}] {title}", "cyan")
            for line in entry.lines:
                say(line, indent=4)
        if size > most:
            say(f"and {size - most:,} more: see --html or --json", "dim")


def plain(text: str) -> str:
    """One line, with nothing that a terminal would obey."""
    return "".join(filter(str.isprintable, " ".join(text.split())))


def _grid(table: Table) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim")
    for name, right in zip(table.columns, numeric(table), strict=True):
        grid.add_column(name, justify="right" if right else "left", overflow="fold")
    for row in table.rows[:ROWS]:
        grid.add_row(*(Text(plain(shown(cell))[:100]) for cell in row))
    return grid
