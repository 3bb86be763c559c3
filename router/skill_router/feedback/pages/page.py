"""A document as one HTML file that loads nothing. It is built as a tree, so text stays text."""

import base64
import hashlib
import math
from importlib.resources import files
from xml.etree.ElementTree import Element, SubElement, tostring

from skill_router.feedback.pages import document as parts
from skill_router.feedback.pages.document import Curve, Document, Entries, Share, Table

MOST = 1000  # rows or entries of one section. A browser stalls on many thousands.
MAX_TEXT = 5000  # characters

_SEARCHED_FROM = 8  # rows
_WIDTH, _HEIGHT, _MARGIN = 520, 300, 44


def render(document: Document) -> str:
    style, script = (files(__package__).joinpath(f"page.{kind}") for kind in ("css", "js"))
    code = script.read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    root = Element("html", lang="en")
    head, body = _add(root, "head"), _add(root, "body")
    _add(head, "meta", charset="utf-8")
    _add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    _add(head, "meta", http_equiv="Content-Security-Policy", content=policy)
    _add(head, "title", f"{document.title}: {document.subject}")
    _add(head, "style").text = style.read_text("utf-8")
    header = _add(body, "header")
    _add(header, "h1", document.title)
    _add(header, "p", document.subject)
    figures = _add(body, "dl")
    for figure in document.figures:
        tile = _add(figures, "div")
        for tag, text in zip(("dt", "dd", "small"), figure, strict=True):
            _add(tile, tag, text)
    for note in document.notes:
        _add(body, "p.notice", note)
    for block in document.blocks:
        if isinstance(block, Curve):
            section = _section(body, block.table.title, block.table.note)
            _curve(pair := _add(section, "div.pair"), block)
            _table(pair, block.table)
        elif isinstance(block, Table) and block.rows:
            _table(_section(body, block.title, block.note, len(block.rows)), block)
        elif isinstance(block, Entries) and block.entries:
            _entries(_section(body, block.title, "", len(block.entries), 1), block)
    _add(body, "footer", "Made by skill-router")
    _add(body, "script").text = code
    return f"<!doctype html>\n{tostring(root, 'unicode', method='html')}\n"


def _add(parent: Element, selector: str, text: str = "", **attributes: object) -> Element:
    tag, _, kind = selector.partition(".")
    named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
    child = SubElement(parent, tag, named | ({"class": kind} if kind else {}))
    child.text = parts.cut(text, MAX_TEXT)
    return child


def _section(
    body: Element, title: str, note: str, size: int = 0, searched_from: int = _SEARCHED_FROM
) -> Element:
    section = _add(body, "section")
    heading = _add(section, "div.heading")
    _add(heading, "h2", title)
    if size:
        _add(heading, "output", f"{min(size, MOST):,}")
    if size >= searched_from:
        _add(heading, "input", type="search", placeholder="Search", aria_label=f"Search: {title}")
    if size > MOST:
        note = f"These are the first {MOST:,} of {size:,}; --json has all. {note}"
    if note:
        _add(section, "p.note", note)
    return section


def _table(parent: Element, table: Table, row_kind: str = "item") -> None:
    grid = _add(_add(parent, "div.scroll"), "table")
    kinds = ["number" if right else "" for right in parts.numeric(table)]
    top, rows = _add(_add(grid, "thead"), "tr"), _add(grid, "tbody")
    for name, kind in zip(table.columns, kinds, strict=True):
        _add(top, f"th.{kind}", name)
    for cells in table.rows[:MOST]:
        row = _add(rows, f"tr.{row_kind}")
        for cell, kind in zip(cells, kinds, strict=True):
            box = _add(row, f"td.{kind}", parts.shown(cell))
            if isinstance(cell, Share):
                _add(box, "span.bar", style=f"--share:{cell:.1%}")


def _entries(section: Element, block: Entries) -> None:
    scroll = _add(section, "div.scroll")
    for entry in block.entries[:MOST]:
        card = _add(scroll, "article.item")
        top = _add(card, "div.top")
        _add(top, "h3", entry.title, dir="auto")
        _add(top, "span.tag", entry.tag)
        for line in entry.lines:
            _add(card, "p", line)
        if entry.table:
            _add(details := _add(card, "details"), "summary", entry.table.title)
            _table(details, entry.table, "")
        if entry.place:
            _add(card, "code", entry.place)


def _curve(parent: Element, curve: Curve) -> None:
    most = max(curve.points[-1].k, 2)
    floor = min(math.floor(min(point.low for point in curve.points) * 5) / 5, 0.8)

    def x(k: float) -> float:
        return round(_MARGIN + (k - 1) / (most - 1) * (_WIDTH - _MARGIN - 16), 1)

    def y(recall: float) -> float:
        return round(12 + (1 - recall) / (1 - floor) * (_HEIGHT - _MARGIN - 12), 1)

    box = f"0 0 {_WIDTH} {_HEIGHT}"
    svg = _add(parent, "svg", viewBox=box, role="img", aria_label=curve.table.title)
    for level in (floor + (1 - floor) * step / 4 for step in range(5)):
        _add(svg, "line.grid", x1=_MARGIN, x2=x(most), y1=y(level), y2=y(level))
        _add(svg, "text", f"{level:.0%}", x=_MARGIN - 8, y=y(level) + 4, text_anchor="end")
    edge = [(p.k, p.high) for p in curve.points] + [(p.k, p.low) for p in curve.points[::-1]]
    _add(svg, "polygon.band", points=" ".join(f"{x(k)},{y(value)}" for k, value in edge))
    _add(svg, "polyline", points=" ".join(f"{x(p.k)},{y(p.recall)}" for p in curve.points))
    for k, recall, *_ in curve.points:
        dot = _add(svg, f"circle.{'marked' * (k == curve.marked)}", cx=x(k), cy=y(recall), r=4.5)
        _add(dot, "title", f"K = {k}: {recall:.1%}")
        _add(svg, "text", str(k), x=x(k), y=y(floor) + 18, text_anchor="middle")
    _add(svg, "text", "Skills offered (K)", x=_WIDTH / 2, y=_HEIGHT - 4, text_anchor="middle")
