"""CSV as spreadsheets save and open it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from skill_router.catalog.files import Faults, fault, read_text

SUFFIXES = (".csv", ".tsv")
_FORMULA = re.compile(r"'*\s*[=+\-@]")  # a spreadsheet would compute it


def heading(text: str) -> str:
    """`Labelled by` as `labelled_by`."""
    return "_".join(text.casefold().split())


def read(
    path: Path, column: str, others: Collection[str], faults: Faults
) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row after its `path:line`. The header holds `column` and one of `others`."""
    text = read_text(path)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = ([heading(cell) for cell in row] for row in islice(reader, 20))
        try:
            if header := next((r for r in rows if column in r and set(others) & set(r)), None):
                break
        except csv.Error:
            continue
    else:
        wanted = f"{column!r} and {' or '.join(map(repr, others))}"
        raise fault(path, f"no row names the columns {wanted}. Add such a header row.")
    while not header[-1]:
        header.pop()
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        cause = f"two columns are named {twice[0]!r}. Join them into one."
        raise fault(f"{path}:{reader.line_num}", cause)
    lines = islice(io.StringIO(text), above := reader.line_num, None)
    reader, line = csv.reader(lines, reader.dialect, strict=True), above + 1
    try:
        for row in reader:
            place, line = f"{path}:{line}", above + reader.line_num + 1
            cells = [_unquoted(cell.strip()) for cell in row]
            if any(cells[len(header) :]):
                cause = "the row has more cells than the header"
                faults.append(f"{place}: {cause}. Put quotes around text that holds {delimiter!r}.")
            elif any(cells) and list(map(heading, cells[: len(header)])) != header:
                yield place, {column: ""} | dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise fault(f"{path}:{line}", f"invalid CSV: {error}. Check the quotes there.") from None


def text(header: Sequence[str], rows: Iterable[Iterable[str]], delimiter: str = ",") -> str:
    """A sheet in which no cell is a formula. Its byte-order mark tells Excel that it is UTF-8."""
    out = io.StringIO()
    safe = (["'" * bool(_FORMULA.match(cell)) + cell for cell in row] for row in rows)
    csv.writer(out, delimiter=delimiter, quoting=csv.QUOTE_ALL).writerows([header, *safe])
    return "\ufeff" + out.getvalue()


def _unquoted(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
