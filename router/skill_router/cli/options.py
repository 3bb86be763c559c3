"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from skill_router.errors import SkillRouterError

Source = Annotated[
    Path, typer.Argument(metavar="PATH", help="A catalog file or folder, or a built index.")
]
K = Annotated[str, typer.Option("-k", metavar="N", help="How many skills to offer, or 'auto'.")]
Roles = Annotated[list[str] | None, typer.Option("--role", help="A role that the user has.")]
Encoder = Annotated[
    str | None,
    typer.Option(
        help="A model's hub name or folder, sentence-transformers:MODEL, openai:MODEL or bm25."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def count(k: str) -> int | Literal["auto"]:
    if k.lower() == "auto":
        return "auto"
    if not k.isdecimal() or int(k) < 1:
        raise SkillRouterError(f"-k is {k!r}. Give a whole number from 1 up, or 'auto'.")
    return int(k)
