"""`build`, `rollback` and `info`: publish an index, step back, and see what is live."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from skill_router.cli import options
from skill_router.errors import SkillRouterError

if TYPE_CHECKING:
    from skill_router.encoders import Encoder
    from skill_router.feedback.gate import Verdict
    from skill_router.index import Index
    from skill_router.index.folder import Folder

app = typer.Typer()
IndexPath = Annotated[Path, typer.Argument(metavar="[INDEX]", help="A built index.")]
_SHOWN = 20  # lines of a list; --json has all


@app.command()
def build(
    catalogs: Annotated[
        list[Path], typer.Argument(metavar="CATALOG...", help="Catalog files or folders.")
    ],
    out: Annotated[Path, typer.Option(help="The index folder.")] = Path("index"),
    cases: Annotated[
        Path | None, typer.Option(help="Publish only if recall on these cases is high enough.")
    ] = None,
    min_recall: Annotated[
        float | None, typer.Option(help="From 0 to 1. By default, the live version's recall.")
    ] = None,
    k: options.K = "5",
    encoder: options.Encoder = None,
    english_only: Annotated[
        bool, typer.Option("--english-only", help="Leave out the multilingual encoder.")
    ] = False,
    keep: Annotated[int, typer.Option(min=2, help="How many versions to keep.")] = 5,
    as_json: options.Json = False,
) -> None:
    """Publish a new version of an index. A failed gate exits with 1."""
    from skill_router import catalog, encoders
    from skill_router.index import publish, status
    from skill_router.index.folder import Folder, Origin, number

    if min_recall is not None and not (cases and 0 <= min_recall <= 1):
        raise SkillRouterError("--min-recall takes a number from 0 to 1, and needs --cases FILE.")
    if any(out.resolve() == path.resolve() for path in catalogs):
        raise SkillRouterError(
            f"{out} is both a catalog and --out, and the index would hide later edits to it. "
            "Build from the catalog into another folder."
        )
    folder, chosen, count = Folder(out), encoders.choose(encoder), options.count(k)
    with publish.writing(folder):
        skills = catalog.load(*catalogs)
        new, live = candidate = publish.propose(folder, skills, chosen, english_only)
        if cases:
            from skill_router.feedback.gate import Gate

            gate = Gate(cases, new, live)
        encoded = [_encode(new, model) for model in new.encoders if model]
        verdict = gate.judge(count, min_recall) if cases else None
        name = live and live.name
        if passed := not verdict or verdict.passed:
            sources = [*map(folder.recorded, catalogs)]
            origin = Origin(sources, encoder and folder.recorded(encoder), english_only)
            name = publish.publish(folder, candidate, origin, keep)
    version = name and number(name)
    changes = status.changes(live.manifest.digests if live else {}, skills)
    if as_json:
        done = {"published": passed and new is not live, "version": version, "skills": len(skills)}
        gated = verdict and verdict.record()
        _print(done | changes | {"texts_encoded": max(encoded, default=0), "gate": gated})
        raise typer.Exit(not passed)
    if verdict:
        _tell(verdict, k)
    if not passed:
        print("Not published." + f" Version {version} stays live." * bool(live))
        raise typer.Exit(1)
    if new is live:
        print(f"Nothing has changed: version {version} of {out} stays live.")
    else:
        print(f"Published version {version} of {out}: {len(skills):,} skills, {_counts(changes)}.")


@app.command()
def rollback(
    index: IndexPath = Path("index"),
    to: Annotated[int | None, typer.Option(help="A version's number, from `info`.")] = None,
    as_json: options.Json = False,
) -> None:
    """Make the previous version of an index live again."""
    from skill_router.index import publish
    from skill_router.index.folder import number

    folder = _existing(index)
    with publish.writing(folder):
        live = publish.rollback(folder, to)
    version, size = number(live.name), len(live.skills)
    if as_json:
        _print({"version": version, "skills": size})
    else:
        print(f"Version {version} of {index} is live: {size:,} skills, {live.manifest.built}.")


@app.command()
def info(
    index: IndexPath = Path("index"),
    catalogs: Annotated[
        list[Path] | None,
        typer.Option("--catalog", help="What to compare with. By default, what it was built from."),
    ] = None,
    verify: Annotated[bool, typer.Option("--verify", help="Hash every file.")] = False,
    as_json: options.Json = False,
) -> None:
    """Show an index's versions. Exits with 1 if it is damaged, or its catalog has moved on."""
    from skill_router.index import status

    folder = _existing(index)
    report = status.report(folder, catalogs or (), verify)
    changes, sources = report["changes"], ", ".join(report["catalog"])
    behind = report["outdated"] or any((changes or {}).values())
    failed = bool(behind or report["faults"])
    if as_json:
        _print(report)
        raise typer.Exit(failed)
    for version in report["versions"]:
        about = "its manifest cannot be read"
        if "built" in version:
            models = " + ".join(name.rpartition("/")[2] for name in version["encoders"]) or "bm25"
            about = "{built}  {hash}  {skills:,} skills  ".format(**version) + models
        print(f"{'live' * version['live']:4} {version['version']:4}  {about}")
    if changes is None and report["live"]:
        print(f"Not compared with {sources}, which is absent or is code. Name it with --catalog.")
    elif changes:
        print(f"Since then in {sources}: {_counts(changes)}.")
        _list([f"{kind} {name}" for kind, names in changes.items() for name in names])
    if report["outdated"]:
        print("It was built by another release.")
    if behind:
        print(f"Bring it up to date with: {folder.command(catalogs or ())}")
    if report["faults"] or verify:
        print("\n".join(report["faults"]) or "Every file matches its checksum.")
    raise typer.Exit(failed)


def _existing(path: Path) -> "Folder":
    from skill_router.index.folder import Folder

    if not (folder := Folder(path)).exists():
        raise SkillRouterError(f"{path} is not an index. Make one with: {folder.command()}")
    return folder


def _encode(index: "Index", encoder: "Encoder") -> int:
    """How many texts had to be encoded."""
    before = encoder.encoded
    index.vectors(encoder)
    return encoder.encoded - before


def _tell(verdict: "Verdict", k: str) -> None:
    said = f"Recall@{k} is {verdict.recall:.3f}"
    said += f", and {verdict.least:.3f} is needed." if verdict.least else "."
    if verdict.live_recall is not None:
        said += f" The live version has {verdict.live_recall:.3f}."
    if verdict.laxer:
        said += " More cases are offered a forbidden skill."
    print(said)
    if verdict.worse:
        print("Worse than on the live version:")
        _list([*map(str, verdict.worse)])


def _counts(changes: Mapping[str, list[str]]) -> str:
    counts = (f"{len(names):,} {kind}" for kind, names in changes.items() if names)
    return ", ".join(counts) or "none changed"


def _list(lines: list[str]) -> None:
    for line in lines[:_SHOWN]:
        print(" ", "".join(filter(str.isprintable, line)))
    if len(lines) > _SHOWN:
        print(f"  and {len(lines) - _SHOWN:,} more, which --json lists")


def _print(report: Mapping[str, Any]) -> None:
    print(json.dumps(report, ensure_ascii=False))
