"""The `skill-router` command."""

import io
import logging
import sys
from typing import Annotated

import typer

from skill_router.cli import check, deploy, evaluate, mcp, route, run, serve, usage
from skill_router.errors import SkillRouterError

app = typer.Typer(
    help="Give an agent only the tool schemas that each turn needs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (route, deploy, evaluate, check, usage, run, serve, mcp):
    app.add_typer(module.app)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("skill-router", version("skill-router"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # Windows would redirect in a code page
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    log, handler = logging.getLogger("skill_router"), logging.StreamHandler()
    log.addHandler(handler)
    logging.getLogger("skill_router.encoding").setLevel(logging.INFO)
    try:
        app(prog_name="skill-router")
    except SkillRouterError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    finally:
        log.removeHandler(handler)
