"""Put cases to a model through the router, and judge what it calls and answers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple
from uuid import uuid4

from skill_router.catalog import Skill
from skill_router.feedback import model
from skill_router.feedback.cases import Case
from skill_router.feedback.evaluation import Estimate
from skill_router.feedback.examples import Round
from skill_router.feedback.survey import figure
from skill_router.providers import wrap
from skill_router.providers.wires import WIRES, Answer
from skill_router.ranking import conversation
from skill_router.ranking.options import K
from skill_router.router import Router
from skill_router.runtime import Context, Executor

MAX_STEPS = 8
_NOT_RUN = "This is a test, so the call was not run. Go on as if it had succeeded."


class Called(NamedTuple):
    name: str
    arguments: Any
    ran: bool
    error: str | None


@dataclass
class Run:
    """What the model did with one case."""

    case: Case
    calls: list[Called] = field(default_factory=list)
    extra: list[str] = field(default_factory=list)  # skills that it had no reason to call
    answer: str = ""

    @property
    def uncalled(self) -> list[str]:
        return [n for n in self.case.expected if all(call.name != n for call in self.calls)]

    @property
    def arguments(self) -> list[tuple[str, Any, Any]]:
        """Each expected argument, its value and the one given, in the call that fits best."""
        found: list[tuple[str, Any, Any]] = []
        for name, wanted in self.case.arguments.items():
            given = (c.arguments for c in self.calls if c.name == name)
            tries = [
                [(f"{name}({key})", value, _at(call, key)) for key, value in wanted.items()]
                for call in given
            ]
            found += max(tries, key=lambda t: sum(fits(*pair[1:]) for pair in t), default=[])
        return found

    @property
    def unsaid(self) -> list[str] | None:
        """None where the answer cannot be judged: nothing is asked of it, or a call was not run."""
        if not self.case.answer or not all(call.ran for call in self.calls):
            return None
        return [text for text in self.case.answer if _plain(text) not in _plain(self.answer)]

    def problems(self) -> Iterator[str]:
        yield from (f"It did not call {name}." for name in self.uncalled)
        yield from (f"It called {name}, which was not expected." for name in self.extra)
        for name, wanted, given in self.arguments:
            if not fits(wanted, given):
                yield f"{name} was {given!r:.100}, not {wanted!r:.100}."
        yield from (f"{c.name} failed: {c.error:.200}" for c in self.calls if c.error)
        yield from (f"The answer lacks “{text}”." for text in self.unsaid or ())


def run(
    rounds: Iterable[Round],
    name: str,
    k: K,
    code: Iterable[Skill],
    allow_writes: bool = False,
    tick: Callable[[], None] = lambda: None,
) -> dict[str, Any]:
    """The figures, as JSON data. `code` is the catalog as loaded from its source."""
    runs: list[Run] = []
    errors = []
    skills = list(code) if allow_writes else [_harmless(skill) for skill in code]
    client = model.client()
    for router, cases in rounds:
        executor = Executor(router, catalog=skills, store="memory")
        ask = partial(wrap(client, router, k=k).chat.completions.create, model=name)
        for case, done, error in model.each(partial(_converse, ask, executor), cases):
            runs += [done] if done else []
            errors += [] if done else [_entry(case, [f"The request failed: {error}"])]
            tick()
    failed = [_entry(r.case, problems) for r in runs if (problems := list(r.problems()))]
    return {"name": name, **_figures(runs), "errors": len(errors), "failures": errors + failed}


def fits(wanted: Any, given: Any) -> bool:
    """Text fits in any case and spacing, and an object may have further keys."""
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(fits(v, given.get(k)) for k, v in wanted.items())
    if isinstance(wanted, list):
        return (
            isinstance(given, list) and len(given) == len(wanted) and all(map(fits, wanted, given))
        )
    if isinstance(wanted, str) and isinstance(given, str):
        return _plain(wanted) == _plain(given)
    return bool(wanted == given) and isinstance(wanted, bool) == isinstance(given, bool)


def _figures(runs: Sequence[Run]) -> dict[str, Any]:
    needing = [r for r in runs if r.case.expected]
    calls = [call for r in runs for call in r.calls]
    right = [[fits(*pair[1:]) for pair in r.arguments] for r in needing]
    values: dict[str, Iterable[bool]] = {
        "missed": (bool(r.uncalled) for r in needing),
        "false": (bool(r.extra) for r in runs),
        "arguments": (fit for own in right for fit in own),
        "whole_calls": (
            all(own) and not (r.uncalled or r.extra) for r, own in zip(needing, right, strict=True)
        ),
        "execution": (not call.error for call in calls if call.ran or call.error),
        "answer": (not r.unsaid for r in runs if r.unsaid is not None),
    }
    figures = {k: v for n, own in values.items() for k, v in figure(n, Estimate.of(own)).items()}
    return {"cases": len(runs), **figures, "not_run": sum(not call.ran for call in calls)}


def _converse(ask: Callable[..., Any], executor: Executor, case: Case) -> Run:
    wire, done, messages = WIRES["chat"], Run(case), _messages(case)
    context = Context("eval", case.roles, uuid4().hex)
    options = {"skill_router": {"roles": list(case.roles), "conversation": context.conversation}}
    for _ in range(MAX_STEPS):
        reply = model.checked(ask(messages=messages, extra_body=options))
        said = wire.said(reply.to_dict())
        if not (calls := wire.calls(said)):
            done.answer = reply.choices[0].message.content or ""
            break
        answers = []
        for call in calls:
            result = executor.call(call.name, call.arguments, context)
            if result.status == "pending" and "confirm" in result.data:
                result = executor.confirm(result.token, context)
            ran = result.meta.get("code") != "no_code" and _NOT_RUN not in result.text()
            name = result.meta.get("skill", call.name)
            done.calls.append(Called(name, call.arguments, ran, result.error if ran else None))
            answers.append(Answer(call.id, result.text() if ran else _NOT_RUN))
        messages = [*messages, *said, *wire.results(answers)]
    done.extra = _unneeded(executor.router, case, [call.name for call in done.calls])
    return done


def _unneeded(router: Router, case: Case, called: list[str]) -> list[str]:
    """A skill that provides what an expected one requires is no false trigger."""
    required = {state for name in case.expected for state in router.skills[name].requires}
    known = ((name, router.find(name)) for name in dict.fromkeys(called))
    steps = [n for n, s in known if s and required & set(s.provides) and n not in case.forbidden]
    return [name for name in dict.fromkeys(called) if name not in (*case.expected, *steps)]


def _harmless(skill: Skill) -> Skill:
    """Its code is replaced, so it cannot run as a dependency or from another skill either."""
    stand_in = {"run": _not_run, "isolation": "thread"} if skill.writes else {}
    return skill.model_copy(update={"versions": tuple(map(_harmless, skill.versions)), **stand_in})


def _not_run(params: Any, context: Any) -> str:
    return _NOT_RUN


def _messages(case: Case) -> list[Any]:
    """Chat messages go as they are; of the other formats, only what was said."""
    given = case.messages
    if isinstance(given, list) and all(
        isinstance(m, dict) and "role" in m and isinstance(m.get("content"), str | None)
        for m in given
    ):
        return list(given)
    return [{"role": t.role, "content": t.text} for t in conversation.read(given) if t.text]


def _entry(case: Case, problems: list[str]) -> dict[str, Any]:
    return {"id": case.id, "place": case.place, "query": case.query, "problems": problems}


def _at(arguments: Any, key: str) -> Any:
    return arguments.get(key) if isinstance(arguments, dict) else None


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
