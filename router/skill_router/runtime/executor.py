"""The front door for running skills."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from skill_router.catalog import Wire
from skill_router.errors import SkillRouterError
from skill_router.runtime import built_in, versions, workers
from skill_router.runtime.call import Call, only_waits, refused
from skill_router.runtime.context import Context
from skill_router.runtime.desk import Catalog, Desk, default_store
from skill_router.runtime.pending import Wait
from skill_router.runtime.result import Refusal, Result, failure
from skill_router.runtime.session import Session, in_session
from skill_router.state import CallLog, Store, StoreError, open_store

if TYPE_CHECKING:
    from skill_router.providers import wires
    from skill_router.router import Router

Trigger = Callable[[Sequence["wires.Call"], Context], Mapping[str, Any] | None]

_NOBODY = Context()


class Executor:
    """Runs a router's skills under their rules. A call returns a `Result`, and never raises.

    `catalog` holds the code for a router that was opened from an index. `store` is a SQLite path, a
    Redis URL or a `Store`. `scope` names the catalog in that store, in place of its path. Each of
    `triggers` may return arguments, to have its skill run before the calls of a model's reply.
    Threads may share an executor, and each method that runs a skill has an async twin.
    """

    def __init__(
        self,
        router: "Router",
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
        return self._call(Session(), name, arguments, context or _NOBODY)

    def answer(self, reply: Any, context: Context | None = None) -> list[dict[str, Any]]:
        """Run the tool calls of a provider's reply. Returns the messages that answer them."""
        return self._answer(Session(), reply, context or _NOBODY)

    def confirm(self, token: str | None, context: Context | None = None) -> Result:
        """Run a pending call to which its user has agreed."""
        return self._take_up(Session(), token, "confirmation", None, context or _NOBODY)

    def resume(self, token: str | None, answer: Any, context: Context | None = None) -> Result:
        """Run a paused skill again, with `context.state` and `context.answer` set."""
        return self._take_up(Session(), token, "resumption", answer, context or _NOBODY)

    def decline(self, token: str | None, context: Context | None = None) -> Result:
        """Drop a pending call. Returns the result that tells the model so."""
        return self._take_up(Session(), token, None, None, context or _NOBODY)

    async def acall(
        self, name: str, arguments: Any = None, context: Context | None = None
    ) -> Result:
        context = context or _NOBODY
        if isinstance(name, str) and only_waits(self.router.find(name), context):
            return await Call(self._desk, name, arguments, context, Session()).relay()
        return await in_session(self._call, name, arguments, context)

    async def aanswer(self, reply: Any, context: Context | None = None) -> list[dict[str, Any]]:
        return await in_session(self._answer, reply, context or _NOBODY)

    async def aconfirm(self, token: str | None, context: Context | None = None) -> Result:
        return await in_session(self._take_up, token, "confirmation", None, context or _NOBODY)

    async def aresume(
        self, token: str | None, answer: Any, context: Context | None = None
    ) -> Result:
        return await in_session(self._take_up, token, "resumption", answer, context or _NOBODY)

    def pending(self, context: Context | None = None) -> list[Result]:
        """The calls that wait in this user's conversation, oldest first."""
        return self._desk.waiting.listed(context or _NOBODY)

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
        self, session: Session, calls: Sequence["wires.Call"], context: Context
    ) -> list[Result]:
        """The results of a model's calls, in their order."""
        from skill_router.runtime.replies import batches

        def run(name: str, given: Any, call_id: str, host: bool = False) -> Result:
            return self._call(session, name, given, replace(context, call_id=call_id, host=host))

        def held_back(call: "wires.Call") -> Result:
            own = replace(context, call_id=call.id)
            result = failure("trigger", "Not run: a check by the host failed.")
            return Call(self._desk, call.name, call.arguments, own, session).run(result)

        for name, trigger in self._triggers.items() if calls else ():
            given = trigger(calls, context)
            ids = "+".join(call.id for call in calls)
            if given is not None and not run(name, given, ids and f"before {ids}", host=True).ok:
                return [held_back(call) for call in calls]
        results = []
        for batch in batches(calls, self.router.find):
            running = [workers.spawn(run, call.name, call.arguments, call.id) for call in batch]
            results += [future.result() for future in running]
        return results

    def _call(self, session: Session, name: str, arguments: Any, context: Context) -> Result:
        return Call(self._desk, name, arguments, context, session).run()

    def _answer(self, session: Session, reply: Any, context: Context) -> list[dict[str, Any]]:
        from skill_router.runtime.replies import answered, distinct, read

        wire, calls = read(reply)
        results = self.run_calls(session, distinct(calls, reply), context)
        return wire.results([answered(c.id, r) for c, r in zip(calls, results, strict=True)])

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
