"""The way of one call, through every guard. Sync and async callers both take it."""

import asyncio
import inspect
import time
from collections.abc import Collection, Hashable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

from skill_router.catalog import Skill
from skill_router.runtime import arguments, built_in, guards, launch, reporting, workers
from skill_router.runtime.context import Context
from skill_router.runtime.desk import Desk
from skill_router.runtime.job import Job, cancelled, raised
from skill_router.runtime.leases import Lease
from skill_router.runtime.pending import Wait
from skill_router.runtime.records import Record, digest, logger
from skill_router.runtime.result import Refusal, Result, dumps, failure, returned, unknown_outcome
from skill_router.runtime.session import Session
from skill_router.runtime.writes import Write
from skill_router.state import StoreError

MAX_DEPTH = 8

_ASKED = "Not run yet. The user must confirm this call first."


def refused(error: Exception) -> Result:
    if not isinstance(error, StoreError):
        return raised(error)
    logger.warning("%s", error)
    return failure("store", "Not run: the store that guards this call cannot be used.")


def only_waits(skill: Skill | None, context: Context) -> bool:
    """Whether another server does the work, under no rule that needs the store."""
    if not skill or not skill.relayed or not inspect.iscoroutinefunction(skill.run):
        return False
    ordered = skill.requires or skill.provides or skill.depends_on or skill.lock_key
    kept = skill.cache_ttl or skill.max_output_len or (skill.writes and context.call_id)
    return not (ordered or kept or skill.requires_permission or skill.versions)


@dataclass(eq=False)
class Call:
    desk: Desk
    name: str
    given: Any  # the arguments
    context: Context
    session: Session
    parent: "Call | None" = None
    taken: dict[str, Any] | None = None  # the waiting call that this one takes up
    confirmed: Collection[str] = ()  # the digests of the skills that the user has agreed to
    results: dict[str, Any] | None = None  # of its dependencies, where they have already run

    skill: Skill = field(init=False)
    inner: Session = field(default_factory=Session)  # its code, and the calls that it makes
    wrote: bool = False
    locks: dict[str, Lease] = field(default_factory=dict)
    made: dict[str, int] = field(default_factory=dict)  # how often it has made each nested call

    def run(self, decided: Result | None = None) -> Result:
        """Make the call, or with a result already `decided` only report it."""
        started = time.perf_counter()
        if self.session.loop and not workers.in_a_loop():  # or this very call would be blocking it
            self.inner.loop = self.session.loop
        self.session.running.add(self.inner)
        self.inner.stopped |= self.session.stopped
        with reporting.span() as span:
            try:
                result = decided or self._admitted()
            except Exception as error:
                result = refused(error)
            self.session.running.discard(self.inner)
            return self._reported(result, span, started)

    async def relay(self) -> Result:
        """The same for a call that `only_waits`, on the caller's loop and without a thread."""
        started, limit = time.perf_counter(), asyncio.timeout(None)
        with reporting.span() as span:
            try:
                skill = self._checked()
                async with asyncio.timeout(skill.timeout) as limit:
                    value = await skill.run(self.given, self.context)
                result = guards.judged(skill, returned(value))
            except asyncio.CancelledError:
                self._reported(guards.judged(self.skill, cancelled()), span, started)
                raise
            except Exception as error:
                result = self._late(self.skill.timeout) if limit.expired() else refused(error)
            return self._reported(result, span, started)

    def _reported(self, result: Result, span: Any, started: float) -> Result:
        skill: Skill | None = getattr(self, "skill", None)
        result.meta.update(
            skill=skill.name if skill else str(self.name)[:200],
            version=skill.version if skill else "",
            call_id=self.context.call_id,
            size=0 if result.data is None else len(dumps(result.data)),
            truncated=False,
        )
        if skill and not self.parent:  # other skills get the whole
            result = built_in.trimmed(self.desk, skill, result, self.context)
        result.meta["ms"] = round((time.perf_counter() - started) * 1000, 3)
        if span:
            reporting.to_span(span, result)
        if log := self.desk.log:
            parent = self.parent and self.parent.skill.name
            reporting.to_log(log, skill, self.given, self.context, result, parent)
        return result

    def _checked(self) -> Skill:
        self.skill = skill = self.desk.find(self.name, self.context)
        if self.parent and self.results is None:
            guards.check_allowed(self.parent.skill, skill)
        self.given = arguments.parsed(self.given)
        arguments.check(skill, self.given)
        return skill

    def _admitted(self) -> Result:
        desk, context, skill = self.desk, self.context, self._checked()
        alone = self.results is not None or not skill.depends_on
        graph = [skill] if alone else guards.graph(desk, skill, context)
        if self.taken and self.taken["digests"][-1] != skill.digest:
            raise Refusal("stale", f"{skill.alias} has changed since this call was made.")
        guards.check_order(desk, graph, context)
        result = self._cached(graph) if skill.cache_ttl else self._guarded(graph)
        if result.status == "success" and result.data is not False:
            for state in skill.provides:
                desk.state(state, context).put_if_able(True)
        return result

    def _cached(self, graph: list[Skill]) -> Result:
        if not self.context.user or self.taken or any(skill.writes for skill in graph):
            return self._guarded(graph)
        record = self.desk.cached(self.skill, self.given, self.context)
        if hit := record.get_if_able():
            return Result(hit[0], hit[1], meta={"cached": True})
        result = self._guarded(graph)
        if result.ok and not self.wrote:
            record.put_if_able([result.status, result.data])
        return result

    def _guarded(self, graph: list[Skill]) -> Result:
        skill, context, write = self.skill, self.context, None
        with ExitStack() as held:
            if skill.writes and context.call_id:
                write = Write(self.desk.write(skill, self.given, context))
                if not self._hold(write.lease, held):
                    return unknown_outcome("This call was made before, and is still running.")
                if earlier := write.earlier(resuming=self.taken is not None):
                    return earlier
            asking = [s for s in graph if s.requires_permission and s.digest not in self.confirmed]
            if asking:
                data = {"message": _ASKED, "confirm": [s.name for s in asking]}
                return self._park("confirmation", data, [s.digest for s in graph])
            results = self._dependencies(graph[:-1]) if self.results is None else self.results
            if skill.lock_key:
                name = guards.lock_name(skill, self.given, context)
                if not self._hold(Record(self.desk.store, "lock", name).key, held):
                    raise Refusal("busy", "Not run: another call holds its lock. Try again later.")
            job = self._job(results)
            if write:
                write.begin()
            job.start()
            return self._awaited(job, write, held.pop_all())

    def _job(self, results: dict[str, Any]) -> Job:
        skill, taken = self.skill, self.taken or {}
        if self.inner.stopped:
            raise Refusal("stopped", "Not run: the call was cancelled.")
        for call in self._lineage() if skill.writes else ():
            call.wrote = True
        context = self.context._inside(
            folder=skill.folder,
            results=results,
            state=taken.get("state"),
            answer=taken.get("answer"),
            _caller=self._child,
        )
        return launch.prepare(skill, self.given, context, self._loop)

    def _awaited(self, job: Job, write: Write | None, held: ExitStack) -> Result:
        ended, timeout = None, launch.timeout_of(self.skill)
        self.inner.running.add(job)
        try:
            if self.inner.stopped:
                job.stop()
            ended = job.wait(timeout)
        finally:
            if not ended:  # its locks are released, and its result recorded, when it really ends
                self.inner.stop()
                workers.spawn(self._settled, job, write, held)
        if ended:
            return self._settled(job, write, held)
        workers.abandon_if_stuck(self._home)
        return self._late(timeout)

    def _late(self, timeout: float | None) -> Result:
        late = f"The call timed out after {timeout:g} s."
        return unknown_outcome(late) if self.skill.writes else failure("timeout", late)

    def _settled(self, job: Job, write: Write | None, held: ExitStack) -> Result:
        with held:
            result = guards.judged(
                self.skill, job.wait(None) or unknown_outcome("It gave no result.")
            )
            if result.status == "pending" and not result.token:
                digests = [*self.confirmed, self.skill.digest]
                try:
                    result = self._park(
                        "resumption", result.data, digests, result.meta.get("state")
                    )
                except StoreError:
                    result = unknown_outcome("The skill paused, and its state could not be kept.")
            if write:
                write.end(result)
            return result

    def _hold(self, key: str, held: ExitStack) -> bool:
        lease = self.locks.get(key)
        if not lease or not lease.share():
            lease = self.locks[key] = Lease(self.desk.store, key)
            if not lease.acquire(self.skill.timeout or launch.TIMEOUT, lambda: self.inner.stopped):
                return False
        held.callback(lease.release)
        return True

    def _dependencies(self, skills: list[Skill]) -> dict[str, Any]:
        """Each gets those of the call's arguments that it has parameters for."""
        results: dict[str, Any] = {}
        for skill in skills:
            given = {k: v for k, v in self.given.items() if k in skill.parameters["properties"]}
            result = self._child(skill.name, given, results=dict(results), confirmed=self.confirmed)
            if not result.ok:
                cause = result.error or "It paused, which a dependency may not."
                raise Refusal("dependency", f"Its dependency {skill.alias} failed. {cause}")
            results[skill.name] = result.data
        return results

    def _child(self, name: str, given: Any, **inherited: Any) -> Result:
        """A call made for this one, with an id that is the same when this one is repeated."""
        if self.inner.stopped or len(self._lineage()) > MAX_DEPTH:
            return failure("depth", f"Not run: its caller has ended, or is {MAX_DEPTH} calls deep.")
        context, mark = self.context, digest(name, dumps(given))[:12]
        self.made[mark] = self.made.get(mark, 0) + 1
        if context.call_id:
            context = replace(context, call_id=f"{context.call_id}/{mark}.{self.made[mark]}")
        locks = dict(self.locks)
        return Call(
            self.desk, name, given, context, self.inner, self, locks=locks, **inherited
        ).run()

    def _loop(self) -> asyncio.AbstractEventLoop:
        return self.inner.loop or workers.loop_for(self._home)

    @property
    def _home(self) -> Hashable:
        """Skills that may share connections share a loop, but never with one that calls them."""
        return self.skill.folder or self.skill.catalog, len(self._lineage())

    def _park(self, wait: Wait, data: Any, digests: list[str], state: Any = None) -> Result:
        call = {"skill": self.skill.name, "arguments": self.given, "digests": digests}
        call |= {"state": state, "host": self.context.host}
        return self.desk.waiting.park(wait, data, call, self.context)

    def _lineage(self) -> list["Call"]:
        return [self, *self.parent._lineage()] if self.parent else [self]
