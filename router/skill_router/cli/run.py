"""`call` and `chat`: run one skill, or an agent over the catalog."""

import getpass
import json
import os
import sys
from codecs import BOM_UTF8
from collections.abc import Iterable
from contextlib import redirect_stdout, suppress
from dataclasses import asdict
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from skill_router.cli import options
from skill_router.errors import SkillRouterError, needs_extra

if TYPE_CHECKING:
    from skill_router.runtime import Context, Executor, Result

app = typer.Typer()

Catalog = Annotated[Path | None, typer.Option(help="The catalog that holds an index's code.")]
User = Annotated[str | None, typer.Option(help="On whose behalf. By default, your login name.")]
Store = Annotated[str | None, typer.Option(help="A SQLite file or a Redis URL, for state.")]
Log = Annotated[Path | None, typer.Option(help="A file to which to append the call log.")]

_BAD_INPUT = ("unknown", "arguments", "no_code", "stale")


@app.command()
def call(
    path: options.Source,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The skill's name or alias.")],
    arguments: Annotated[str, typer.Argument(metavar="[JSON]", help="Or - to read them.")] = "{}",
    catalog: Catalog = None,
    user: User = None,
    roles: options.Roles = None,
    conversation: Annotated[str, typer.Option(help="Whose state `requires` reads.")] = "shell",
    call_id: Annotated[str | None, typer.Option(help="A write runs once for each id.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Confirm without asking.")] = False,
    host: Annotated[bool, typer.Option("--host", help="Reach system skills too.")] = False,
    store: Store = None,
    log: Log = None,
    _json: Annotated[bool, typer.Option("--json", help="The output is JSON in any case.")] = False,
) -> None:
    """Run one skill, and print its result as JSON. Exits 1 if it fails or is left pending."""
    from skill_router.runtime import Context

    context = Context(user or login(), roles or (), conversation, call_id, host)
    with redirect_stdout(sys.stderr):  # a skill may print
        executor = _executor(path, catalog, "bm25", store, log)
        given = sys.stdin.buffer.read().removeprefix(BOM_UTF8) if arguments == "-" else arguments
        result = executor.call(name, given, context)
        if yes and result.meta.get("wait") == "confirmation":
            result = executor.confirm(result.token, context)
        if sys.stdin.isatty():
            result = _settled(executor, result, context)
    print(json.dumps(asdict(result), ensure_ascii=False, indent=2))
    if not result.ok:
        typer.echo(_printable(_cause(executor, name, result)), err=True)
    raise typer.Exit(0 if result.ok else 2 if result.meta.get("code") in _BAD_INPUT else 1)


@app.command()
def chat(
    path: options.Source,
    model: Annotated[str, typer.Option(envvar="SKILL_ROUTER_MODEL", help="The model to ask.")],
    api: Annotated[
        Literal["chat", "responses", "anthropic"] | None,
        typer.Option(help="By default, as the model's name suggests."),
    ] = None,
    base_url: Annotated[str | None, typer.Option(help="Another server with that API.")] = None,
    system: Annotated[str | None, typer.Option(help="A system prompt.")] = None,
    k: options.K = "auto",
    catalog: Catalog = None,
    user: User = None,
    roles: options.Roles = None,
    encoder: options.Encoder = None,
    store: Store = None,
    log: Log = None,
) -> None:
    """Talk to an agent that has the catalog's skills, one message a line.

    The key is read from OPENAI_API_KEY or ANTHROPIC_API_KEY.
    """
    from skill_router.runtime import Context, Run, run_agent

    claude = api == "anthropic" or (not api and model.startswith("claude"))
    client, provider_error = _client(claude, base_url)
    settings: dict[str, Any] = {"model": model, "api": api, "k": options.count(k)}
    settings |= {"system": system} if system and claude else {}
    messages = [{"role": "system", "content": system}] if system and not claude else []
    executor = _executor(path, catalog, encoder, store, log)
    context = Context(user or login(), roles or ())
    while (line := _asked("> ")) is not None:
        if not line:
            continue
        messages.append({"role": "user", "content": line})
        results: list[Result] = []
        while True:
            try:
                run = run_agent(
                    client, executor, messages, context=context, results=results, **settings
                )
            except provider_error as error:
                run = Run("failed", messages, context, error=error)
            messages, context = run.messages, run.context
            _show(result for result in run.results if result.status != "pending")
            _show(results := [_settled(executor, result, context) for result in run.pending])
            if not results:
                break
        if run.error:
            cause = f"The request to {client.base_url} failed: {run.error}"
            if not sys.stdin.isatty():
                raise SkillRouterError(cause)
            typer.echo(_printable(cause), err=True)  # the conversation can go on
            continue
        print(_printable(run.text), flush=True)
        if run.status != "done" or run.doubts:
            doubts = ", ".join(run.doubts) or run.status
            typer.echo(f"[unverified or unfinished: {doubts}]", err=True)


def login() -> str:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return getpass.getuser()
    return "user"


def _show(results: Iterable["Result"]) -> None:
    for result in results:
        typer.echo(_printable(f"[{result.meta.get('skill')}: {result.status}]"), err=True)


def _cause(executor: "Executor", name: str, result: "Result") -> str:
    """Why a call did not succeed, for a person: a model is told less."""
    skill = executor.router.find(name)
    match result.meta.get("code") or result.meta.get("wait"):
        case "unknown" if not skill:
            close = " or ".join(get_close_matches(name, executor.router.skills))
            remedy = f"Did you mean {close}?" if close else "Find it with `skill-router route`."
            return f"No skill is named {name!r}. {remedy}"
        case "forbidden" if skill and skill.status == "retired":
            return f"{name} is retired."
        case "forbidden" if skill and not skill.visible(()):
            needs = [" or ".join(f"--role {role}" for role in skill.roles)]
            needs += ["--host"] * (skill.mode == "system")
            return f"{name} needs {', and '.join(filter(None, needs))}."
        case "confirmation":
            return "The call needs your confirmation. Repeat it with --yes."
        case "resumption":
            return "The skill has paused for an answer. Run it in a terminal to give one."
    return str(result.error)


def _executor(
    path: Path, catalog: Path | None, encoder: str | None, store: str | None, log: Path | None
) -> "Executor":
    from skill_router.index.folder import Folder
    from skill_router.router import Router
    from skill_router.runtime import Executor

    if (indexed := Folder(path).exists()) and not catalog:
        raise SkillRouterError(f"{path} is an index, which holds no code. Add --catalog.")
    router = Router.from_path(path, encoder=None if indexed and encoder == "bm25" else encoder)
    return Executor(router, catalog=catalog, store=store, log=log)


def _client(claude: bool, base_url: str | None) -> tuple[Any, type[Exception]]:
    variable = "ANTHROPIC_API_KEY" if claude else "OPENAI_API_KEY"
    if not (key := os.environ.get(variable)) and not base_url:
        raise SkillRouterError(
            f"Set {variable}, or give the --base-url of a server that needs none."
        )
    if claude:
        with needs_extra("anthropic"):
            import anthropic
        return anthropic.Anthropic(api_key=key or "none", base_url=base_url), anthropic.APIError
    import openai

    return openai.OpenAI(api_key=key or "none", base_url=base_url), openai.APIError


def _settled(executor: "Executor", result: "Result", context: "Context") -> "Result":
    """Ask the user for whatever a call waits for. Only a clear yes confirms."""
    while result.status == "pending":
        meta = result.meta
        if meta["wait"] == "confirmation":
            call = f"{meta['skill']} {json.dumps(meta['arguments'], ensure_ascii=False)}"
            others = [name for name in result.data["confirm"] if name != meta["skill"]]
            answer = _asked(f"Run {call}{''.join(f', and {name}' for name in others)}? [y/N] ")
            agreed = (answer or "").lower() in ("y", "yes", "是")
            result = (executor.confirm if agreed else executor.decline)(result.token, context)
        elif (answer := _asked(f"{result.data['message']} ")) is None:
            result = executor.decline(result.token, context)
        else:
            result = executor.resume(result.token, answer, context)
    return result


def _asked(prompt: str) -> str | None:
    """The user's next line, or None at the end of the input."""
    typer.echo(_printable(prompt), err=True, nl=False)
    return line.strip() if (line := sys.stdin.readline()) else None


def _printable(text: str) -> str:
    """A model's text cannot move the cursor or redraw a prompt."""
    return "".join(c if c.isprintable() or c in "\n\t\u3000" else " " for c in text)
