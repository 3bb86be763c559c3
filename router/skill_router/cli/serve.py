"""`serve`: route over HTTP."""

import logging
from typing import Annotated

import typer

from skill_router.cli import options

app = typer.Typer()


@app.command()
def serve(
    path: options.Source,
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs SKILL_ROUTER_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    max_body: Annotated[int, typer.Option(min=1, help="Bytes in a request.")] = 8 << 20,
    max_queue: Annotated[int, typer.Option(min=1, help="Requests that may wait.")] = 256,
    encoder: options.Encoder = None,
) -> None:
    """Route over HTTP, and follow the index or catalog as it changes."""
    from skill_router.index import follow
    from skill_router.index.folder import Folder
    from skill_router.integrations import access, service
    from skill_router.router import Router

    token = access.token_for(host)
    follow.log.setLevel(logging.INFO)
    router = Router.from_path(path, encoder=encoder, follow=not follow.is_code(path))
    router.index.warm(like=None if Folder(path).exists() else router.index)
    access.run(service.service(router, token, max_body, max_queue), host, port)
