"""`eval`: measure routing, and a model behind it, on a catalog's own cases."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skill_router.cli import options, reporting
from skill_router.errors import SkillRouterError

if TYPE_CHECKING:
    from skill_router.feedback.cases import Case
    from skill_router.feedback.examples import Round
    from skill_router.router import Router

app = typer.Typer()


@app.command("eval")
def evaluate(
    path: options.Source,
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="[CASES]", help="JSON Lines, YAML or CSV. By default, the skills' examples."
        ),
    ] = None,
    k: options.K = "5",
    roles: options.Roles = None,
    min_recall: Annotated[
        float | None, typer.Option(min=0, max=1, help="Fail below this recall.")
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Compare with a saved run.")
    ] = None,
    max_drop: Annotated[
        float, typer.Option(min=0, max=1, help="Fail this far below the baseline's recall.")
    ] = 0.01,
    save_baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save this run, if it passes.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="Also measure the calls and answers of this chat model.")
    ] = None,
    draft: Annotated[
        int, typer.Option(min=0, metavar="N", help="Have --model write N cases a skill to CASES.")
    ] = 0,
    allow_writes: Annotated[
        bool, typer.Option("--allow-writes", help="Let --model run skills that write.")
    ] = False,
    catalog: Annotated[
        Path | None, typer.Option(help="The skills' code, where PATH is an index.")
    ] = None,
    encoder: options.Encoder = None,
    html: reporting.Html = None,
    as_json: options.Json = False,
) -> None:
    """Measure recall and latency on your own catalog."""
    from skill_router.catalog import load
    from skill_router.feedback import baseline as baselines
    from skill_router.feedback import examples, survey
    from skill_router.feedback.pages import of_eval
    from skill_router.router import Router

    count = options.count(k)
    reporting.keep_apart([html, save_baseline], [path, file, catalog])
    reporting.keep_apart([html], [baseline])
    if draft and not (model and file):
        raise SkillRouterError("--draft needs --model, and a new CASES file to write.")
    saved = baselines.Baseline.read(baseline, count) if baseline else None
    router = Router.from_path(path, encoder=encoder)
    if draft and model and file:
        _draft(router, file, model, draft)
    cases = _cases(router, file, roles)
    if min_recall is not None and not any(case.expected for case in cases):
        raise SkillRouterError(
            f"{file}: no case expects a skill, so --min-recall cannot be judged."
        )

    def rounds() -> Iterable["Round"]:
        return [(router, cases)] if file else examples.left_out(router, cases)

    with reporting.progress("Routing", len(cases)) as tick:
        run = survey.run(rounds(), count, tick)
    record = run.record() | {
        "from_examples": not file,
        "also_examples": examples.leaked(router.skills, cases) if file else 0,
    }
    if saved and baseline:
        record["baseline"] = saved.compare(run, baseline)
    record["failures"] = failures = baselines.failures(record, min_recall, max_drop)
    if save_baseline and not failures:
        baselines.write(save_baseline, run)
    if model and not draft:
        from skill_router.feedback import trial

        code = load(catalog) if catalog else router.skills.values()
        with reporting.progress(f"Asking {model}", len(cases)) as tick:
            record["model"] = trial.run(rounds(), model, count, code, allow_writes, tick)
    reporting.present(record, of_eval.document(record, str(path)), as_json, html)
    if failures:
        print(*failures, sep="\n", file=sys.stderr)
        raise typer.Exit(1)


def _cases(router: "Router", file: Path | None, roles: list[str] | None) -> list["Case"]:
    """`roles` are for the cases that give none."""
    from skill_router.feedback import cases, examples

    found = cases.read(file, router.skills) if file else examples.as_cases(router.skills)
    if not found:
        raise SkillRouterError(
            "No skill has `examples`, so there is nothing to score. Name a file of cases, or "
            "draft one: eval PATH cases.jsonl --draft 3 --model NAME"
        )
    given = {"roles": tuple(roles or ())}
    return [case.model_copy(update=given) if roles and not case.roles else case for case in found]


def _draft(router: "Router", file: Path, model: str, count: int) -> None:
    from skill_router.feedback import cases, drafting

    cases.suffix_of(file)
    if file.exists():
        raise SkillRouterError(f"{file} exists. Name a new file, or leave out --draft to score it.")
    with reporting.progress("Drafting", len(router.skills)) as tick:
        drafted = drafting.draft(router.skills.values(), model, count, tick)
    cases.write(file, drafted)
    print(f"Wrote {len(drafted):,} model-labelled cases to {file}.", file=sys.stderr)
