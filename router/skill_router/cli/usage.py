"""`report`, `learn` and `tune`: read a call log, and improve routing from it."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from skill_router.cli import options, reporting
from skill_router.errors import SkillRouterError

app = typer.Typer()


@app.command()
def report(
    logs: reporting.Logs,
    catalog: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="The catalog or index, for skills that were never used."),
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a sample of turns as cases.")
    ] = None,
    sample: Annotated[int, typer.Option(min=1, help="How many turns to export.")] = 200,
    html: reporting.Html = None,
    as_json: options.Json = False,
) -> None:
    """Show use, failures and latency by skill, misses, and idle skills."""
    from skill_router.feedback import cases, history, usage
    from skill_router.feedback.pages import of_report
    from skill_router.router import Router

    reporting.keep_apart([html, export], [*logs, catalog])
    if export and cases.suffix_of(export) and export.exists():
        raise SkillRouterError(f"{export} exists, and may hold corrected labels. Name a new file.")
    skills = Router.from_path(catalog, encoder="bm25").skills if catalog else None
    counted = usage.Usage(history.events(logs), skills)
    if export:
        if not (drawn := counted.sample(sample)):
            raise SkillRouterError("No message in the log led to a successful call to export.")
        cases.write(export, drawn)
        print(f"Wrote {len(drawn):,} cases to {export}.", file=sys.stderr)
    record, subject = counted.record(), ", ".join(log.name for log in logs)
    reporting.present(record, of_report.document(record, subject), as_json, html)


@app.command()
def learn(
    path: Annotated[Path, typer.Argument(metavar="CATALOG", help="A catalog file or folder.")],
    logs: reporting.Logs,
    excepted: Annotated[
        Path | None,
        typer.Option("--except", metavar="CASES", help="Cases that must stay a fair test."),
    ] = None,
    encoder: options.Encoder = None,
    as_json: options.Json = False,
) -> None:
    """Turn a log's successful calls into examples, in a file that loads with the catalog."""
    from skill_router.catalog.learned import companion
    from skill_router.feedback import cases, history, learning
    from skill_router.index.folder import Folder
    from skill_router.router import Router

    if Folder(path).exists():
        raise SkillRouterError(f"{path} is an index. Name its catalog, then build again.")
    turns = history.Turns(history.events(logs))
    barred = [case.query for case in cases.read(excepted)] if excepted else []
    router = Router.from_path(path, encoder=encoder)
    lessons = learning.Lessons(companion(path, "learned"))
    if added := learning.learn(router, turns, lessons, barred):
        lessons.save()
    if as_json:
        record = {"file": str(lessons.path), "turns": len(turns), "added": added}
        print(json.dumps(record, ensure_ascii=False))
    elif added:
        count = sum(map(len, added.values()))
        print(f"Added {count:,} examples for {len(added):,} skills, from {len(turns):,} turns.")
        print(f"Review {lessons.path}, then build.")
    else:
        worked = sum(bool(turn.used) for turn in turns)
        print(f"Nothing new in {len(turns):,} turns, of which {worked:,} had a successful call.")


@app.command()
def tune(
    path: options.Source,
    file: Annotated[
        Path | None, typer.Argument(metavar="[CASES]", help="Cases, beside the skills' examples.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder for the encoder.")] = Path("encoder"),
    k: options.K = "5",
    steps: Annotated[
        int | None, typer.Option(min=10, help="Batches to train on. By default, four passes.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Train the encoder on your examples and cases. It is kept only if held-out recall rises."""
    from skill_router.feedback import cases, tuning
    from skill_router.router import Router

    count, router = options.count(k), Router.from_path(path, encoder="bm25")
    given = cases.read(file, router.skills) if file else []
    tuned = tuning.tune(router, given, out, count, steps, reporting.progress)
    before, after = tuned.before.recall, tuned.after.recall
    if as_json:
        sizes = {"trained_on": tuned.trained_on, "held_out": after.cases}
        print(json.dumps({"kept": tuned.kept, **sizes, "before": before[0], "after": after[0]}))
    else:
        print(f"Trained on {tuned.trained_on:,} cases, and held out {after.cases:,}.")
        print(f"Held-out Recall@{count}: {before} before, {after} after.")
        kept = f"Kept. Use it with: skill-router build CATALOG --encoder {out}"
        print(kept if tuned.kept else "Recall did not rise, so nothing was written.")
    if not tuned.kept:
        raise typer.Exit(1)
