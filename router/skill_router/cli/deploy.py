"""`build`, `rollback` and `info`: publish an index, step back, and see what is live."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from skill_router.cli import options

if TYPE_CHECKING:
    from skill_router.encoders.cache import Progress
    from skill_router.index.folder import Folder

app = typer.Typer()
IndexPath = Annotated[Path, typer.Argument(metavar="[INDEX]", help="A built index.")]
_SHOWN = 10  # names of each kind of change


@app.command()
def build(
    catalogs: Annotated[
        list[Path], typer.Argument(metavar="CATALOG...", help="Catalog files or folders.")
    ],
    out: Annotated[Path, typer.Option(help="The index folder.")] = Path("index"),
    encoder: options.Encoder = None,
    english_only: Annotated[
        bool, typer.Option("--english-only", help="Leave out the multilingual encoder.")
    ] = False,
    keep: Annotated[int, typer.Option(min=1, help="How many versions to keep.")] = 5,
    as_json: options.Json = False,
) -> None:
    """Publish a new version of an index."""
    from skill_router import catalog, encoders
    from skill_router.index import publish
    from skill_router.index.folder import Folder, Origin, number

    folder, encoded = Folder(out), {0: 0}
    chosen = encoders.choose(encoder)
    with publish.writing(folder):
        skills = catalog.load(*catalogs)
        with _progress(encoded) as progress:
            candidate = publish.prepare(
                folder, skills, encoders.Encoders(chosen.main) if english_only else chosen, progress
            )
        index, live = candidate
        origin = Origin(
            [_recorded(path, folder) for path in catalogs],
            None,
            encoder and _recorded(encoder, folder),
            english_only,
        )
        name = publish.publish(folder, candidate, origin, keep)
    changes = _changes(live.manifest.digests if live else {}, {s.name: s.digest for s in skills})
    report = {"published": index is not live, "version": number(name), "skills": len(skills)}
    if as_json:
        _print(report | changes | {"texts_encoded": encoded[0]})
    elif index is live:
        print(f"Nothing has changed: version {number(name)} of {out} stays live.")
    else:
        counts = ", ".join(f"{len(names):,} {kind}" for kind, names in changes.items())
        print(f"Published version {number(name)} of {out}: {len(skills):,} skills ({counts}).")


def _changes(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, list[str]]:
    return {
        "added": sorted(new.keys() - old.keys()),
        "changed": sorted(name for name in new if old.get(name, new[name]) != new[name]),
        "removed": sorted(old.keys() - new.keys()),
    }


def _recorded(source: str | Path, folder: "Folder") -> str:
    """A path as the index sees it; any other name as it is."""
    path = Path(source).expanduser()
    if not os.path.lexists(path):
        return str(source)
    return Path(os.path.relpath(path.absolute(), folder.path.resolve())).as_posix()


def _print(report: Mapping[str, Any]) -> None:
    print(json.dumps(report, ensure_ascii=False))


@contextmanager
def _progress(encoded: dict[int, int]) -> Iterator[Callable[[int], "Progress"]]:
    """Count each encoder's texts. A long job gets a bar, or in a log a line for each tenth."""
    with ExitStack() as stack:

        def reporter(at: int) -> "Progress":
            label, bar = ("Encoding", "Encoding for other languages")[at], None

            def report(done: int, total: int) -> None:
                nonlocal bar
                encoded[at] = done
                if total < 500:
                    return
                if sys.stderr.isatty():
                    stack.close() if done == 1 else None
                    bar = bar or stack.enter_context(
                        typer.progressbar(length=total, label=label, file=sys.stderr)
                    )
                    bar.update(1)
                elif done * 10 // total > (done - 1) * 10 // total:
                    print(f"{label}: {done:,} of {total:,} texts", file=sys.stderr)

            return report

        yield reporter
