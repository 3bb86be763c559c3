"""One call of the caller's: the requests that go out for it. Nothing here touches the network."""

import logging
import re
from collections import ChainMap
from time import perf_counter
from typing import Any, Literal

from skill_router.catalog.schema import passwords
from skill_router.providers.conversation import Conversation
from skill_router.providers.history import Exchange, text_of
from skill_router.providers.memory import Memory, Record
from skill_router.providers.search import FOUND, findings
from skill_router.providers.settings import Settings
from skill_router.providers.toolbox import Toolbox
from skill_router.providers.wires import Answer, Call, Format, Json, claude, responses
from skill_router.providers.wires.base import View, summed
from skill_router.providers.writer import Writer
from skill_router.router import Match, Route
from skill_router.state.masking import without

log = logging.getLogger("skill_router")

MAX_SEARCHES = 3  # rounds of them in one call
_UNANSWERED = re.compile(r"No tool output found|without `tool_result`")
_UNASKED = "No tool call found"
_CALL_ID = re.compile(r"\b(?:call|toolu)_[\w-]+")


class Plan:
    """Send `request()` until `advance(reply)` is false, then `remember`."""

    def __init__(self, settings: Settings, wire: Format, body: Json, host: str) -> None:
        start, append = perf_counter(), settings.append
        if append is None or wire.name == "chat":
            append = wire.appends(host, body.get("model") or "")
        self.wire, self._k, self._settings = wire, settings.k, settings
        self._talk = talk = Conversation(settings, wire, body, append)
        self._writer = Writer(talk, body, FOUND if self._k == "auto" else self._k or 1)
        self.idle = talk.idle  # there is nothing to route, so replies need no change
        # Besides searches, the wrapper answers calls to skills that this user may not see.
        box, earlier = talk.box, talk.record.names
        gone = {alias for alias in earlier if alias not in box.names and alias not in box.taken}
        self.view = View(ChainMap(box.names, earlier), {box.search, *gone, *talk.menu.forbidden})
        self.may_search = wire.can_search(body)
        self.spent: Json | None = None  # the usage of replies that the caller does not get
        self.rounds = 0
        self._lead = ""  # their text, where a stream has shown it
        self._thinks = True
        self._ms = round((perf_counter() - start) * 1000, 1)

    def request(self) -> tuple[Json, list[str]]:
        body, betas = self._writer.write()
        if self.rounds > MAX_SEARCHES:
            body["tool_choice"] = self.wire.no_choice
        if not self._thinks:
            body["messages"] = claude.without_thinking(body["messages"])
        return body, betas

    def report(self) -> Route:
        """Log what the next request offers, and return it."""
        talk, route = self._talk, self._route()
        log.info("Offering %s, which saves about %d tokens", route.names, route.tokens_saved)
        if talk.query and not self.rounds:
            fields = {"tokens": route.tokens, "tokens_saved": route.tokens_saved, "ms": self._ms}
            version = self._settings.router and self._settings.router.version
            self._note("route", query=talk.query, offered=route.names, catalog=version, **fields)
        return route

    def _note(self, event: Literal["route", "search", "call"], **fields: Any) -> None:
        settings = self._settings
        if settings.log and (event != "call" or settings.log_calls):
            conversation = settings.conversation or self._talk.record.id
            settings.log.write(event, user=settings.user, conversation=conversation, **fields)

    def _route(self) -> Route:
        """Everything on offer, this turn's best first."""
        talk, offered = self._talk, self._writer.offered()
        asked = max((at for at, turn in enumerate(talk.turns) if turn.role == "user"), default=-1)
        ranked = talk.selector.ranked(talk.turns[: asked + 1]) if talk.selector.skills else ()
        matches = {match.skill.name: match for match in ranked if match.skill.name in offered}
        matches |= {name: Match(talk.menu.skills[name]) for name in offered if name not in matches}
        return Route(tuple(matches.values()), talk.menu.tokens)

    def mend(self, refusal: str) -> bool:
        """After a 400 that lost state may have caused, change the request. True to send it."""
        talk, thinking = self._talk, self._writer.body.get("thinking") or {}
        if claude.STALE_THINKING in refusal and self._thinks and not self.idle:
            log.warning("Earlier thinking is bound to other tools, and is left out")
            self._thinks = False
            return not thinking.get("block_binding")
        ask, reply = talk.history[0]
        if not talk.lost or self.idle or self.rounds:
            return False
        named = dict.fromkeys(_CALL_ID.findall(refusal))
        if _UNANSWERED.search(refusal):  # a search, made beside the caller's own calls
            lost = "The result was lost. Call the tool again if you still need it."
            answers = [Answer(call, lost, error=True) for call in named if call not in str(ask)]
            mended = self.wire.results(answers, ask)
        elif _UNASKED in refusal:  # a call, made after a search in a stream that kept its first id
            mended = responses.with_calls(ask, named)
        else:
            return False
        log.warning("The store has lost this conversation, and with it part of a search")
        talk.history[0] = Exchange(mended, reply)
        return mended != ask

    def advance(self, reply: Json, streamed: bool = False) -> bool:
        """Take in a reply. True if it only searched, so that another request must follow."""
        wire, history = self.wire, self._talk.history
        self._reply, said = reply, wire.said(reply)
        if dropped := [change.get("path") for change in claude.dropped_thinking(reply)]:
            log.warning("Thinking was dropped, since what came before it has changed: %s", dropped)
        self._talk.hear(said)
        self._due = []
        for call in wire.calls(said):
            if call.name in self.view.hidden:
                self._due.append(self._answer(call))
            elif skill := self._talk.box.by_alias.get(call.name):
                given = without(call.arguments, [*passwords(skill.parameters, call.arguments)])
                self._note("call", skill=skill.name, arguments=given, call_id=call.id)
        if not (self._due and self.may_search) or self.rounds > MAX_SEARCHES:
            return False
        if not wire.is_final(wire.shown(reply, self.view)):
            return False  # the answers go out with the caller's own
        history.append(Exchange(wire.results(self._due), []))
        self.spent = summed(self.spent, reply.get("usage"))
        self._lead += text_of(said) if streamed else ""
        self.rounds += 1
        self._writer.follow(reply)
        return True

    def _answer(self, call: Call) -> Answer:
        talk = self._talk
        if call.name != talk.box.search:
            return Answer(call.id, "This tool is not available.", error=True)
        if self.rounds >= MAX_SEARCHES:
            return Answer(call.id, "No more searches are possible now.", error=True)
        query = call.arguments.get("query") if isinstance(call.arguments, dict) else call.arguments
        if not isinstance(query, str) or not query.strip():
            return Answer(call.id, "Give `query`: the task to do, in a few words.", error=True)
        skills = talk.menu.search(query) if talk.selector.skills else []
        found = [skill.name for skill in skills]
        talk.selector.offer(len(talk.history), found)
        self._note("search", query=query, found=found)
        log.info("The model searched, and found %s", found)
        last = "\nThat was the last search for now." if self.rounds == MAX_SEARCHES - 1 else ""
        return Answer(call.id, findings({skill.alias: skill for skill in skills}) + last)

    def remember(self, shown_id: str | None) -> None:
        """Store the conversation under whatever the caller's next request may know it by."""
        wire, talk, reply = self.wire, self._talk, self._reply
        shown = wire.said(wire.shown(reply, View(hidden=self.view.hidden)))
        shown = [{"role": "assistant", "content": self._lead}, *shown]
        if not talk.held:
            talk.keep_by_history(shown, self._due)
        if ids := wire.holds(self._writer.body, shown_id):
            talk.record.upstream = None if reply.get("id") == shown_id else reply.get("id")
            self._writer.close(wire.said(reply))
            talk.keep_by_id(ids, shown, self._due, self._writer.appended)


class Stored:
    """In a plan's place, for a reply that is fetched again: it is only shown as the first time."""

    may_search, spent = False, None

    def __init__(self, settings: Settings, wire: Format, reply_id: str) -> None:
        record = Memory(settings.store).recall(reply_id) or Record(False, [])
        box = Toolbox.of(wire, settings.router, None)
        self.wire, self.upstream = wire, record.upstream or reply_id
        self.view = View(ChainMap(record.names, box.names), [box.search] if record.search else [])

    def advance(self, reply: Json, streamed: bool = False) -> bool:
        return False

    def remember(self, shown_id: str | None) -> None:
        pass
