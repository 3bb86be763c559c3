"""One turn of an agent: ask the model, run its calls, check its answer."""

from collections import Counter
from dataclasses import replace
from operator import attrgetter
from typing import Any

from skill_router.catalog import Wire
from skill_router.errors import SkillRouterError
from skill_router.providers.wires import WIRES, Call, Format, Json
from skill_router.providers.wires.base import generation, summed
from skill_router.runtime.agent import Run
from skill_router.runtime.checks import CHECKS, Evidence
from skill_router.runtime.context import Context
from skill_router.runtime.executor import Executor
from skill_router.runtime.replies import answered, plain
from skill_router.runtime.result import Result, dumps
from skill_router.runtime.session import Session
from skill_router.runtime.transcript import Transcript, text_of

MAX_TOKENS = 8192  # Anthropic wants a number

_RESOURCES = {"chat": "chat.completions", "responses": "responses", "anthropic": "messages"}
_PROMPTS = ("system", "developer")
_CUT_OFF = {
    "length",
    "content_filter",
    "incomplete",
    "failed",
    "cancelled",
    "max_tokens",
    "refusal",
}
_CUT_OFF |= {"model_context_window_exceeded", "schema_enforcement_failed"}
_STUCK = (
    " This skill has now failed {} times in a row. Change course: use another skill, ask the user, "
    "or say that it cannot be done."
)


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
            reply = plain(session.wait(self._create(**self._request, **{wire.history: items})))
            run.rounds += 1
            run.usage = summed(run.usage, reply.get("usage"))
            said = wire.said(reply)
            calls, run.text, run.doubts = wire.calls(said), text_of(said), []
            if (ending := _ending(reply)) in _CUT_OFF:
                items += [] if calls else said  # arguments that were cut short must not run
                return replace(run, status="cut_off")
            calls_before = Counter(call.id for call in wire.calls(items))
            items += said
            if calls:
                run.results += self._answer(session, calls, calls_before)
                if run.pending:
                    return replace(run, status="pending")
            elif ending != "pause_turn":
                faults = self._faults(run.text) if max_corrections else {}
                run.doubts = [*faults]
                fresh = len(run.corrections) < max_corrections and run.rounds < max_rounds
                if not faults or not fresh:
                    return replace(run, status="done")
                check, message = next(iter(faults.items()))
                run.corrections.append(check)
                self.transcript.note(message)
        return run

    def _answer(self, session: Session, calls: list[Call], before: Counter[str]) -> list[Result]:
        # Some servers use the same ids in every reply, which would make a new write a repeat.
        apart = [c._replace(id=f"{c.id}#{before[c.id]}") if before[c.id] else c for c in calls]
        results = self._executor.run_calls(session, apart, self._context)
        answers = []
        for call, result in zip(calls, results, strict=True):
            count = self._failures[call.name] + 1 if result.status == "error" else 0
            self._failures[call.name] = count
            told = replace(result, error=f"{result.error}{_STUCK.format(count)}")
            answers.append(answered(call.id, told if count > 1 else result))
        self.transcript.items += self._wire.results(answers)
        return results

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


def _ending(reply: Json) -> Any:
    choice: Json = next(iter(reply.get("choices") or ()), {})
    return choice.get("finish_reason") or reply.get("stop_reason") or reply.get("status")
