"""The front door for running skills."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from skill_router.catalog import Wire
from skill_router.errors import SkillRouterError, wrong
from skill_router.providers import wires
from skill_router.router import Router
from skill_router.runtime import built_in, replies, versions, workers
from skill_router.runtime.call import Call, only_waits, refused
from skill_router.runtime.context import Context
from skill_router.runtime.desk import Catalog, Desk, default_store
from skill_router.runtime.pending import Wait
from skill_router.runtime.result import Refusal, Result, failure
from skill_router.runtime.session import Session, in_session
from skill_router.state import CallLog, Store, StoreError, open_store

Trigger = Callable[[Sequence[wires.Call], Context], Mapping[str, Any] | None]


class Executor:
    """Runs a router's skills under their rules. A call returns a `Result`, and never raises.

    `catalog` holds the code for a router that was opened from an index. `store` is a SQLite path, a
    Redis URL or a `Store`. `scope` names the catalog in that store, in place of its path. Each of
    `triggers` may return arguments, to have its skill run before the calls of a model's reply.
    Threads may share an executor, and each method that runs a skill has an async twin.
    """

    def __init__(
        self,
        router: Router,
        *,
        catalog: Catalog | None = None,
        store: Store | str | os.PathLike[str] | None = None,
        log: CallLog | str | os.PathLike[str] | None = None,
        scope: str = "",
        triggers: Mapping[str, Trigger] | None = None,
    ) -> None:
        if not hasattr(router, "find"):
            raise SkillRouterError(
                "Give Executor a Router: Router(tools) or Router.from_path(path)."
            )
        self.router = router
        self.store = open_store(default_store() if store is None else store)
        self.log = log if isinstance(log, CallLog | None) else CallLog(log)
        self._desk = desk = Desk(router, catalog, self.store, self.log, scope)
        desk.built_in = {skill.name: skill for skill in built_in.skills(desk)}
        self._triggers = dict(triggers or {})
        if unknown := [name for name in self._triggers if not router.find(name)]:
            raise SkillRouterError(
                f"`triggers` names {unknown[0]!r}, which is no skill. Correct it."
            )

    def call(self, name: str, arguments: Any = None, context: Context | None = None) -> Result:
        """Run a skill, by name or alias, with arguments as an object or as JSON text."""
        return self._call(Session(), name, arguments, context_of(context))

    def answer(self, reply: Any, context: Context | None = None) -> list[dict[str, Any]]:
        """Run the tool calls of a provider's reply. Returns the messages that answer them."""
        return self._answer(Session(), reply, context_of(context))

    def confirm(self, token: str | None, context: Context | None = None) -> Result:
        """Run a pending call to which its user has agreed."""
        return self._take_up(Session(), token, "confirmation", None, context_of(context))

    def resume(self, token: str | None, answer: Any, context: Context | None = None) -> Result:
        """Run a paused skill again, with `context.state` and `context.answer` set."""
        return self._take_up(Session(), token, "resumption", answer, context_of(context))

    def decline(self, token: str | None, context: Context | None = None) -> Result:
        """Drop a pending call. Returns the result that tells the model so."""
        return self._take_up(Session(), token, None, None, context_of(context))

    async def acall(
        self, name: str, arguments: Any = None, context: Context | None = None
    ) -> Result:
        context = context_of(context)
        if isinstance(name, str) and only_waits(self.router.find(name), context):
            return await Call(self._desk, name, arguments, context, Session()).relay()
        return await in_session(self._call, name, arguments, context)

    async def aanswer(self, reply: Any, context: Context | None = None) -> list[dict[str, Any]]:
        return await in_session(self._answer, reply, context_of(context))

    async def aconfirm(self, token: str | None, context: Context | None = None) -> Result:
        return await in_session(self._take_up, token, "confirmation", None, context_of(context))

    async def aresume(
        self, token: str | None, answer: Any, context: Context | None = None
    ) -> Result:
        return await in_session(self._take_up, token, "resumption", answer, context_of(context))

    def pending(self, context: Context) -> list[Result]:
        """The calls that wait in this user's conversation, oldest first."""
        return self._desk.waiting.listed(context_of(context))

    def rollout(self, name: str, shares: Mapping[str, float] | None) -> None:
        """Give versions a share of users, in every process on this store. None undoes it."""
        if not (offered := self.router.find(name)):
            raise SkillRouterError(f"No skill is named {name!r}. Check its spelling.")
        skill = self._desk.local(offered) or offered
        versions.roll(skill, shares, self.store, self._desk.scope_of(skill))

    def tools(self, wire: Wire = "chat") -> list[dict[str, Any]]:
        """The built-in skills, to offer beside the routed ones."""
        wanted = [built_in.READ_RESULT]
        if any(skill.folder and not skill.run for skill in self._desk.skills):
            wanted.append(built_in.READ_FILE)
        return [
            self._desk.built_in[name].tool(wire) for name in wanted if not self.router.find(name)
        ]

    def run_calls(
        self, session: Session, calls: Sequence[wires.Call], context: Context
    ) -> list[Result]:
        """The results of a model's calls, in their order."""

        def run(name: str, given: Any, call_id: str, host: bool = False) -> Result:
            return self._call(session, name, given, replace(context, call_id=call_id, host=host))

        for name, trigger in self._triggers.items() if calls else ():
            given = trigger(calls, context)
            ids = "+".join(call.id for call in calls)
            if given is not None and not run(name, given, ids and f"before {ids}", host=True).ok:
                return self._held_back(calls, context, "trigger", "a check by the host failed")
        results = []
        for batch in replies.batches(calls, self.router.find):
            running = [workers.spawn(run, call.name, call.arguments, call.id) for call in batch]
            results += [future.result() for future in running]
        return results

    def _call(self, session: Session, name: str, arguments: Any, context: Context) -> Result:
        return Call(self._desk, name, arguments, context, session).run()

    def _answer(self, session: Session, reply: Any, context: Context) -> list[dict[str, Any]]:
        wire, calls = replies.read(body := replies.plain(reply))
        if replies.cut_off(body):
            results = self._held_back(calls, context, "cut_off", "your reply was cut off")
        else:
            results = self.run_calls(session, replies.distinct(calls, body), context)
        return wire.results([*map(replies.answered, calls, results)])

    def _held_back(
        self, calls: Sequence[wires.Call], context: Context, code: str, cause: str
    ) -> list[Result]:
        made = (
            Call(self._desk, c.name, c.arguments, replace(context, call_id=c.id), Session())
            for c in calls
        )
        return [call.run(failure(code, f"Not run: {cause}.")) for call in made]

    def _take_up(
        self, session: Session, token: str | None, wait: Wait | None, answer: Any, context: Context
    ) -> Result:
        try:
            taken = self._desk.waiting.take(token, wait, context) | {"answer": answer}
        except (Refusal, StoreError) as error:
            return Call(self._desk, "", None, context, session).run(refused(error))
        own = replace(context, **{key: taken[key] for key in ("conversation", "call_id", "host")})
        call = Call(self._desk, taken["skill"], taken["arguments"], own, session)
        call.taken, call.confirmed = taken, taken["digests"]
        declined = failure("declined", "The user declined this call. Do not repeat it unasked.")
        return call.run(None if wait else declined)


def context_of(given: Context | None) -> Context:
    if not isinstance(given, Context | None):
        raise wrong("context", given, "Context(user=..., roles=...)")
    return given or Context()
