"""What `eval`, `check` and `report` share: their output, and a progress bar."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from skill_router.errors import SkillRouterError

if TYPE_CHECKING:
    from skill_router.feedback.pages.document import Document

Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write one HTML page.")]
Logs = Annotated[list[Path], typer.Argument(metavar="LOG...", help="Call logs.")]


def present(record: dict[str, Any], document: "Document", as_json: bool, html: Path | None) -> None:
    """A closed pipe does not lose the page, nor an unwritable page the result."""
    try:
        if html:
            from skill_router.feedback import output
            from skill_router.feedback.pages import page

            output.save(html, page.render(document))
            print(f"Wrote {html}.", file=sys.stderr)
    finally:
        if as_json:
            print(json.dumps(record, ensure_ascii=False).encode(errors="replace").decode())
        else:
            from skill_router.feedback.pages import terminal

            terminal.show(document)


def keep_apart(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    """A slip of the hand must not replace the cases, the log or the catalog."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise SkillRouterError(
                f"{path} is named twice, and would be replaced. Name a new file."
            )
        taken.add(path.resolve())


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[], None]]:
    hidden = not sys.stderr.isatty()
    with typer.progressbar(length=total, label=label, file=sys.stderr, hidden=hidden) as bar:
        yield lambda: bar.update(1)
