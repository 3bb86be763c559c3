"""`route`: show what a query is offered."""

import json
from typing import Annotated

import typer

from skill_router.cli import options
from skill_router.errors import SkillRouterError

app = typer.Typer()


@app.command()
def route(
    path: options.Source,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="What the user says.")],
    k: options.K = "5",
    explain: Annotated[bool, typer.Option("--explain", help="Show each skill's signals.")] = False,
    roles: options.Roles = None,
    encoder: options.Encoder = None,
    as_json: options.Json = False,
) -> None:
    """Show the skills for a query, and the context saved."""
    from skill_router.router import Router

    count = options.count(k)
    if not query.strip():
        raise SkillRouterError("The query is empty. Give what a user would say, in quotes.")
    found = Router.from_path(path, encoder=encoder).route(query, count, roles=roles)
    if as_json:
        print(json.dumps(found.record(explain), ensure_ascii=False))
        return
    width = max(map(len, found.names), default=0)
    for match in found.matches:
        about = " ".join(match.skill.description.split())
        line = (
            f"{match.score:.3f}  {match.skill.name:{width}}  {about[:60]}{'…' * (len(about) > 60)}"
        )
        print("".join(filter(str.isprintable, line)))
        if explain:
            print("      ", *(f"{name}={value:.2f}" for name, value in match.signals.items()))
    saved = f"{found.tokens_saved:,} ({100 * found.tokens_saved // max(found.catalog_tokens, 1)}%)"
    print(f"About {found.tokens:,} of {found.catalog_tokens:,} schema tokens sent, {saved} saved.")
