"""`eval`: measure routing on a catalog's own cases."""

import json
from pathlib import Path
from typing import Annotated

import typer

from skill_router.cli import options

app = typer.Typer()


@app.command("eval")
def evaluate(
    path: options.Source,
    file: Annotated[Path, typer.Argument(metavar="CASES", help="JSON Lines, YAML or CSV.")],
    k: options.K = "5",
    encoder: options.Encoder = None,
    as_json: options.Json = False,
) -> None:
    """Measure recall on your own catalog."""
    from skill_router.feedback import cases, evaluation
    from skill_router.router import Router

    router = Router.from_path(path, encoder=encoder)
    found = cases.read(file, router.skills)
    scores = evaluation.score(found, evaluation.offered(router, found, options.count(k)))
    figures = {name: estimate.value for name, estimate in scores._asdict().items()}
    print(json.dumps(figures) if as_json else f"Recall@{k} {scores.recall}")
