"""`mcp`: serve skills, and other servers' tools, to an MCP host."""

import gc
import logging
from pathlib import Path
from typing import Annotated, Any

import typer

from skill_router.cli import options, run
from skill_router.errors import SkillRouterError

app = typer.Typer()
Patterns = list[str] | None


def _tools(about: str) -> Any:
    return typer.Option(metavar="TOOL", help=about, rich_help_panel="Rules")


@app.command()
def mcp(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="mcpServers files, and one catalog or index."),
    ],
    catalog: Annotated[
        Path | None, typer.Option(help="The catalog or mcpServers file behind an index.")
    ] = None,
    k: options.K = "5",
    always: Annotated[Patterns, _tools("List it to the host, which then asks about it.")] = None,
    allow: Annotated[Patterns, _tools("Run it without asking the user.")] = None,
    ask: Annotated[Patterns, _tools("Ask the user, whatever its annotations say.")] = None,
    deny: Annotated[Patterns, _tools("Neither find it nor run it.")] = None,
    only: Annotated[Patterns, _tools("Deny all others.")] = None,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Deny all that may write.", rich_help_panel="Rules")
    ] = False,
    timeout: Annotated[
        float | None, typer.Option(min=0.001, max=10**6, help="Seconds for a relayed call.")
    ] = None,
    max_output: Annotated[
        int | None, typer.Option(min=100, help="Characters of a relayed result.")
    ] = None,
    user: run.User = None,
    roles: options.Roles = None,
    encoder: options.Encoder = None,
    store: run.Store = None,
    log: run.Log = None,
    http: Annotated[bool, typer.Option("--http", help="Serve on HTTP, not on stdio.")] = False,
    host: Annotated[
        str | None, typer.Option(help="127.0.0.1. Any other needs SKILL_ROUTER_TOKEN.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="8000. With 0, a free one.")
    ] = None,
) -> None:
    """Stand before MCP servers or a catalog, as one server that lists two tools.

    TOOL is `server__tool`, a tool's own name or a server's, with * as a wildcard.
    """
    gc.disable()  # the SDK's many models are for good, and collecting only delays the handshake
    from skill_router.integrations.gateway import serving
    from skill_router.integrations.gateway.settings import Settings

    gc.freeze()
    gc.enable()
    paths = [path.expanduser() for path in paths]
    for path in filter(None, [*paths, catalog]):
        if not path.exists() and not str(path).startswith("python:"):
            raise SkillRouterError(f"{path}: no such file or folder. Give a host the full path.")
    settings = Settings(
        paths,
        catalog,
        options.count(k),
        always=_split(always),
        allow=_split(allow),
        ask=_split(ask),
        deny=_split(deny),
        only=_split(only),
        read_only=read_only,
        timeout=timeout,
        max_output=max_output,
        user=user or run.login(),
        roles=roles or (),
        encoder=encoder,
        store=store,
        log=log,
    )
    logging.getLogger("skill_router.mcp").setLevel(logging.INFO)
    if http or host is not None or port is not None:
        serving.on_http(settings, host or "127.0.0.1", 8000 if port is None else port)
    else:
        serving.on_stdio(settings)


def _split(patterns: Patterns) -> list[str]:
    return [part.strip() for given in patterns or () for part in given.split(",") if part.strip()]
