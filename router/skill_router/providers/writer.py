"""From a conversation to the body of a request."""

import logging
from copy import deepcopy

from skill_router.catalog import alias_of
from skill_router.providers.conversation import ON_SERVER, Conversation
from skill_router.providers.history import INSTRUCTING, digest
from skill_router.providers.wires import Json, claude

log = logging.getLogger("skill_router")


class Writer:
    """Writes each request of one call. It never changes an object of the caller's."""

    def __init__(self, conversation: Conversation, body: Json, k: int) -> None:
        self._talk, self._wire = conversation, conversation.wire
        self.body = body
        if upstream := conversation.record.upstream:
            self.body = self._wire.after(body, upstream)
        self._sent = 0  # exchanges of this call that the server already holds
        self._listed: list[str] = []  # skills that this call needs in `tools` itself
        self._hint: list[Json] = []
        self.appended: list[str] = []
        if body.get("tool_choice") and not conversation.idle:
            self._honour(deepcopy(body["tool_choice"]), k)

    def _honour(self, choice: str | Json, k: int) -> None:
        """Offer what `tool_choice` names, unless the user may not see it."""
        talk, wire, last = self._talk, self._wire, len(self._talk.history) - 1
        selector, selection = talk.selector, talk.selector.selection
        entries = wire.chosen(choice) if isinstance(choice, dict) else []
        forced = []
        for entry in list(entries):
            named = wire.named(entry)
            skill = talk.box.by_alias.get(alias_of(named.get("name") or ""))
            if skill and skill.name in talk.menu.skills:
                named["name"] = skill.alias
                forced.append(skill.name)
            elif skill:
                log.warning("tool_choice names %r, which this user may not see", skill.name)
                entries.remove(entry)
                choice = choice if entries else wire.no_choice
        required = (choice.get("type") if isinstance(choice, dict) else choice) in (
            "required",
            "any",
        )
        if required and not (selection.names or talk.menu.standing):
            selector.offer(last, talk.menu.route(talk.turns, k).names or list(selector.skills)[:k])
        selector.offer(last, forced)
        if forced and talk.record.append and not wire.forces_appended(self.body.get("model", "")):
            if set(forced).isdisjoint(selection.at(ON_SERVER)):
                self._listed = forced
            else:  # it can be neither named, nor moved into `tools`
                log.warning("This model cannot be forced to call %s, so it is told to", forced)
                text = f"Call no tool but: {', '.join(map(alias_of, forced))}."
                choice = choice.get("mode", "required") if isinstance(choice, dict) else choice
                self._hint = [{"role": "developer", "content": text}]
        self.body = self.body | {"tool_choice": choice}

    def follow(self, reply: Json) -> None:
        """Go on from a reply that the caller does not get."""
        if self.body.get("thread") or self.body.get("conversation"):
            self.body = self._wire.after(self.body, reply["id"])
            self._sent = len(self._talk.history) - 1

    def offered(self) -> list[str]:
        talk = self._talk
        names = dict.fromkeys([*talk.menu.standing, *talk.selector.selection.names])
        return [name for name in names if name in talk.menu.skills]

    def write(self) -> tuple[Json, list[str]]:
        """The next body to send, and the betas that it needs."""
        talk, wire, body = self._talk, self._wire, dict(self.body)
        written = self._history()
        body[wire.history] = [item for items in written[self._sent :] for item in items]
        body[wire.history] += [] if self._sent else self._hint
        betas = []
        if not talk.idle or body.get("tools"):
            self._list_tools(body)
        if not talk.idle:
            if body.get("thread"):
                self._mind_thread(body, [item for items in written for item in items])
            appended = [alias_of(name) for name in self.appended]
            betas = wire.finish(body, appended if talk.record.append else None)
        given = self.body.get(wire.history)
        if not body[wire.history] or body[wire.history] == [{"role": "user", "content": given}]:
            del body[wire.history]
            body |= {} if given is None else {wire.history: given}
        return body, betas

    def _history(self) -> list[list[Json]]:
        """Each exchange, with the skills that were appended there."""
        talk, selection = self._talk, self._talk.selector.selection
        self.appended, written = selection.at(ON_SERVER), []
        for at, (ask, reply) in enumerate(talk.history):
            if talk.record.append and any(item.get("role") not in INSTRUCTING for item in ask):
                arrived = (name for name in selection.at(at) if name in talk.selector.skills)
                if new := [name for name in arrived if name not in self._listed]:
                    ask = self._wire.appended(ask, self._definitions(new))
                    self.appended += new
            written.append(ask + reply)
        return written

    def _definitions(self, names: list[str]) -> list[Json]:
        return [self._talk.box.definition(self._talk.menu.skills[name]) for name in names]

    def _list_tools(self, body: Json) -> None:
        """What never changes comes first: the caller's other tools, the search, pinned skills."""
        talk, box = self._talk, self._talk.box
        tools = [dict(tool) for tool in box.passed]
        if talk.selector.skills and self._wire.can_search(body):
            search = talk.menu.search_tool.tool(self._wire.name)
            self._wire.named(search).update(name=box.search, description=talk.record.search)
            tools.append(search)
        tools += self._definitions([name for name in self.offered() if name not in self.appended])
        if box.marker and (cacheable := [t for t in tools if not t.get("defer_loading")]):
            cacheable[-1]["cache_control"] = box.marker
        body["tools"] = tools
        if not tools:
            orphans = () if talk.held else ("tool_choice", "parallel_tool_calls")
            for key in ("tools", *orphans):
                body.pop(key, None)

    def _mind_thread(self, body: Json, messages: list[Json]) -> None:
        """A thread's tools are fixed. Where none can be appended, new ones need a new thread."""
        record, tools = self._talk.record, digest(body.get("tools"))
        self._messages = [*(record.thread or {}).get("messages", ()), *messages]
        if body["thread"]["type"] == "create":
            if not record.append:
                record.thread = {"tools": tools, "system": body.get("system"), "messages": []}
        elif record.thread and record.thread["tools"] != tools:
            record.thread["tools"] = tools
            body |= {"thread": {"type": "create"}, "messages": list(self._messages)}
            body |= {"system": system} if (system := record.thread["system"]) else {}
        else:
            body.pop("tools", None)

    def close(self, said: list[Json]) -> None:
        """Note the last reply, for the day that the thread is created again."""
        if thread := self._talk.record.thread:
            thread["messages"] = claude.unmarked([*self._messages, *said])
