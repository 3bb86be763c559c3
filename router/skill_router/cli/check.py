"""`check`: find what to fix in a catalog."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from skill_router.cli import options, reporting
from skill_router.errors import CatalogError, SkillRouterError

app = typer.Typer()


class Requirable(StrEnum):
    owner = "owner"
    namespace = "namespace"


@app.command()
def check(
    path: Annotated[Path, typer.Argument(metavar="CATALOG", help="A catalog file or folder.")],
    cases: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Queries to watch, beside the examples.")
    ] = None,
    against: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="An earlier index or catalog, to tell new skills by."),
    ] = None,
    require: Annotated[
        list[Requirable] | None, typer.Option(help="What every skill must have.")
    ] = None,
    accept: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Keep quiet about a finding, a rule, or 'all' of today's."),
    ] = None,
    reason: Annotated[str, typer.Option(help="Why it is accepted.")] = "",
    encoder: options.Encoder = None,
    html: reporting.Html = None,
    as_json: options.Json = False,
) -> None:
    """Find faults in descriptions and schemas, and skills that overlap."""
    from skill_router.catalog.learned import companion
    from skill_router.feedback import cases as labelled
    from skill_router.feedback import checking, findings
    from skill_router.feedback.pages import of_check
    from skill_router.router import Router

    reporting.keep_apart([html], [path, cases, against])
    old = Router.from_path(against, encoder="bm25").skills if against else None
    try:
        skills = Router.from_path(path, encoder="bm25").skills
    except CatalogError as error:
        found, size = findings.unreadable(error), 0
    else:
        watched = labelled.read(cases, skills) if cases else []
        found, size = checking.check(skills, watched, old, require or (), encoder), len(skills)
    file = companion(path, "accepted")
    if accept:
        ids = {finding.id for finding in found if finding.skills}
        if unknown := set(accept) - ids - findings.RULES.keys() - {"all"}:
            raise SkillRouterError(
                f"{min(unknown)!r} is no finding or rule. Copy an id from check."
            )
        findings.accept(file, {*accept, *(ids if "all" in accept else ())} - {"all"}, reason)
        print(f"Accepted in {file}.", file=sys.stderr)
    record = findings.record(found, size, findings.accepted(file))
    reporting.present(record, of_check.document(record, str(path)), as_json, html)
    if record["findings"]:
        if size:
            print("Fix these, or keep one quiet with --accept ID.", file=sys.stderr)
        raise typer.Exit(1)
