"""One turn of an agent: ask the model, run its calls, check its answer."""

from collections import Counter
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any, Literal

from skill_router.catalog import Wire
from skill_router.errors import SkillRouterError
from skill_router.providers.wires import WIRES, Answer, Call, Format, Json
from skill_router.providers.wires.base import generation, summed
from skill_router.runtime.checks import CHECKS, Evidence
from skill_router.runtime.context import Context
from skill_router.runtime.executor import Executor
from skill_router.runtime.records import logger
from skill_router.runtime.replies import answered, cut_off, distinct, plain
from skill_router.runtime.result import Result, dumps
from skill_router.runtime.session import Session
from skill_router.runtime.transcript import Transcript, text_of

MAX_TOKENS = 8192  # Anthropic wants a number

_RESOURCES = {"chat": "chat.completions", "responses": "responses", "anthropic": "messages"}
_PROMPTS = ("system", "developer")
_STUCK = (
    " This skill has now failed {} times in a row. Change course: use another skill, ask the user, "
    "or say that it cannot be done."
)


@dataclass
class Run:
    """How a turn ended. To go on, pass `messages` and `context` to `run_agent` again."""

    status: Literal["done", "pending", "round_limit", "cut_off", "failed"]
    messages: list[dict[str, Any]]
    context: Context
    text: str = ""
    rounds: int = 0
    results: list[Result] = field(default_factory=list)  # of the model's calls, in order
    corrections: list[str] = field(default_factory=list)  # the checks that sent an answer back
    doubts: list[str] = field(default_factory=list)  # those that `text` still fails
    usage: dict[str, Any] = field(default_factory=dict)  # as the provider reports it, summed
    error: Exception | None = None  # of the request that failed after calls had run

    @property
    def pending(self) -> list[Result]:
        return [result for result in self.results if result.status == "pending"]


def wire_for(client: Any, model: str, api: Wire | None) -> Format:
    if not hasattr(client, "chat"):
        able: list[Wire] = ["anthropic"]
    elif model.startswith("gpt") and generation(model) >= (5, 4):
        able = ["responses", "chat"]  # Chat refuses tools to these models while they reason
    else:
        able = ["chat", "responses"]
    if api and api not in able:
        raise SkillRouterError(f"api is {api!r}. For this client, give one of {able}.")
    return WIRES[api or able[0]]


class Loop:
    def __init__(
        self,
        client: Any,
        executor: Executor,
        wire: Format,
        messages: Any,
        context: Context,
        request: Json,
    ) -> None:
        self.transcript = Transcript(wire, messages)
        self._executor, self._wire, self._context = executor, wire, context
        self._create = attrgetter(f"{_RESOURCES[wire.name]}.create")(client)
        self._failures: Counter[str] = Counter()
        ours = {"user": context.user, "conversation": context.conversation, "log_calls": False}
        self._request = ({"max_tokens": MAX_TOKENS} if wire.name == "anthropic" else {}) | request
        self._request["tools"] = [*(request.get("tools") or ()), *executor.tools(wire.name)]
        self._request["extra_body"] = (request.get("extra_body") or {}) | {"skill_router": ours}

    def turn(self, session: Session, max_rounds: int, max_corrections: int) -> Run:
        wire, items = self._wire, self.transcript.items
        run = Run("round_limit", items, self._context)
        while run.rounds < max_rounds and not session.stopped:
            try:
                reply = plain(session.wait(self._create(**self._request, **{wire.history: items})))
            except Exception as error:
                if session.stopped or not self.transcript.outcomes(self.transcript.turn_start()):
                    raise
                # Raising would lose what was done, and a new try would write again.
                logger.warning("A request failed after calls had run: %s", error)
                return replace(run, status="failed", text="", error=error)
            run.rounds += 1
            run.usage = summed(run.usage, reply.get("usage"))
            said = wire.said(reply)
            calls, run.text, run.doubts = wire.calls(said), text_of(said), []
            if cut_off(reply):
                items += [] if calls else said
                return replace(run, status="cut_off")
            apart = distinct(calls, reply, wire.calls(items))
            items += said
            if calls:
                results = self._executor.run_calls(session, apart, self._context)
                items += wire.results([*map(self._told, calls, results)])
                run.results += results
                if run.pending:
                    return replace(run, status="pending")
            elif reply.get("stop_reason") != "pause_turn":
                faults = self._faults(run.text) if max_corrections else {}
                run.doubts = [*faults]
                fresh = len(run.corrections) < max_corrections and run.rounds < max_rounds
                if not faults or not fresh:
                    return replace(run, status="done")
                check, message = next(iter(faults.items()))
                run.corrections.append(check)
                self.transcript.note(message)
        return run

    def _told(self, call: Call, result: Result) -> Answer:
        count = self._failures[call.name] + 1 if result.status == "error" else 0
        self._failures[call.name] = count
        if count > 1:
            result = replace(result, error=f"{result.error}{_STUCK.format(count)}")
        return answered(call, result)

    def _faults(self, answer: str) -> dict[str, str]:
        transcript, start = self.transcript, self.transcript.turn_start()
        before = transcript.items[: start + 1]
        prompts = [self._request.get(key) for key in ("system", "instructions")]
        prompts += [item.get("content") for item in before if item.get("role") in _PROMPTS]
        seen = Evidence(
            self._executor.router,
            self._context.roles,
            text_of(before[start:]),
            f"{text_of(before)} {dumps(prompts)}",
            transcript.outcomes(),
            transcript.outcomes(start),
        )
        return {check.__name__: fault for check in CHECKS if (fault := check(answer, seen))}
