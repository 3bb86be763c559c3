"""The caller's conversation as the provider knows it: with its searches and its offered skills."""

import json
from collections.abc import Collection, Sequence
from typing import Any

from skill_router.catalog import alias_of
from skill_router.errors import SkillRouterError
from skill_router.providers.history import Exchange, Keys, exchanges
from skill_router.providers.memory import Memory, Record
from skill_router.providers.selection import Selector
from skill_router.providers.settings import Settings
from skill_router.providers.toolbox import Toolbox
from skill_router.providers.wires import Answer, Format, Json, claude
from skill_router.ranking.conversation import Turn, read

ON_SERVER = -1  # the request number of a skill that an earlier, server-held request appended
_RECENT_TURNS, _RECENT_LENGTH = 12, 3000


class Conversation:
    """Taken from the store as far as that knows it, and recomputed from there on."""

    def __init__(self, settings: Settings, wire: Format, body: Json, append: bool) -> None:
        self.wire, self.memory, self._body = wire, Memory(settings.store), body
        self.held = wire.held(body)
        found = self.memory.recall(self.held) if self.held else None
        self.lost = bool(self.held and not found)
        tools = self.memory.get(found.tools) if found and found.tools else body.get("tools")
        self.box = box = Toolbox.of(wire, settings.router, tools)
        routed = box.by_alias or found or (self.held and "thread" in body)
        self.idle = not routed or ("functions" in body and not body.get("tools"))
        self.menu = menu = settings.menu(box.stock)
        roles = list(settings.roles)

        self._given = exchanges(wire, self._items())
        known = -1
        if not self.held and not self.idle:
            self._keys = Keys(wire, self._given, body, [wire.name, append, roles])
            known, found = self._latest()
        self.record = record = found or Record(append, [])
        if not record.search or record.roles != roles:
            record.roles, record.search = roles, menu.search_tool.description
        # A loop may change its tools in the middle of a turn, as in handing over to another agent.
        record.selection.stale |= record.menu not in ("", menu.key)
        record.menu = menu.key
        # A thread's tools are fixed, and one that is not remembered cannot be created again.
        frozen = self.lost and "thread" in body and not append
        self.selector = Selector(
            menu,
            {} if frozen else menu.routed,
            settings.k,
            room=wire.max_tools - len(box.passed) - len(menu.standing) - 1,
            append=record.append,
            budget=None if self.held and record.append else settings.budget,
            selection=record.selection,
        )
        self.history: list[Exchange] = []
        self.turns = [Turn(role, text, tuple(calls)) for role, text, calls in record.recent]
        self._replay(known)

    def _items(self) -> list[Json]:
        """A copy of the caller's history, under the names that the provider knows."""
        given = self._body.get(self.wire.history) or []
        given = [{"role": "user", "content": given}] if isinstance(given, str) else given
        items: list[Json] = json.loads(json.dumps(given, default=_plain))
        try:
            for mention in self.wire.mentions(items):
                if mention["name"] not in self.box.taken:
                    mention["name"] = alias_of(mention["name"])
            self.wire.calls(items)
        except (AttributeError, KeyError, TypeError) as error:
            raise SkillRouterError(
                f"`{self.wire.history}` cannot be read ({error!r}). Give a list of messages such "
                'as {"role": "user", "content": "..."}, and each call whole, as it was received.'
            ) from None
        return items

    def _latest(self) -> tuple[int, Record | None]:
        for at, exchange in reversed(list(enumerate(self._given))):
            if exchange.reply and (record := self.memory.recall(self._keys.of(at, exchange))):
                return at, record
        return -1, None

    def _replay(self, known: int) -> None:
        """Put the searches back, and select for each request after the one that is known."""
        due, selector = self.record.due, self.selector
        for at, (ask, reply) in enumerate(self._given):
            ask, self._latest_start = self.wire.results(due, ask), len(self.history)
            said, due = self.record.hidden.get(str(at), ([Exchange([], reply)], []))
            self.history += [Exchange(ask, said[0].reply), *said[1:]]
            if str(at) in self.record.hidden:
                self.history[-1] = _marked_like(reply, self.history[-1])
            self.turns += (new := _turns(ask))
            if at > known:
                self._mind_compaction(ask)
                selector.ask(self._latest_start, self.turns, new)
                selector.called(self._latest_start, self._called(ask))  # as in a `tool_removal`
            self.turns += _turns(reply)
            if at >= known:
                selector.called(len(self.history) - 1, self._called(reply))
                if str(at) not in self.record.hidden:  # what a later search found must stay
                    self._mind_compaction(reply)
        # What the user has just said, unless this request only brings results.
        self.query = "" if reply else next((t.text for t in new[::-1] if t.role == "user"), "")
        if due:
            self.history.append(Exchange(self.wire.results(due), []))

    def _mind_compaction(self, items: Sequence[Json]) -> None:
        if self.record.append and self.wire.forgets(items):
            self.selector.forget(self._called(items))

    def _called(self, items: Sequence[Json]) -> list[str]:
        named = (self.box.by_alias.get(mention["name"]) for mention in self.wire.mentions(items))
        return [skill.name for skill in named if skill]

    def hear(self, said: list[Json]) -> None:
        """Add a reply. Its calls are noted at once, so that a search beside them evicts none."""
        ask, before = self.history[-1]
        self.history[-1] = Exchange(ask, before + said)
        self.record.selection.note_calls(n for n in self._called(said) if n in self.selector.skills)
        self._mind_compaction(said)

    def keep_by_history(self, shown: list[Json], due: list[Answer]) -> None:
        """Store it under the history that the caller will send next, which ends in `shown`."""
        first, *rest = self.history[self._latest_start :]
        if rest or due:
            self.record.hidden[str(len(self._given) - 1)] = [Exchange([], first.reply), *rest], due
        ask, before = self._given[-1]
        key = self._keys.of(len(self._given) - 1, Exchange(ask, before + shown))
        self.memory.put(key, self.record.dump())

    def keep_by_id(
        self, ids: Sequence[str], shown: list[Json], due: list[Answer], appended: Collection[str]
    ) -> None:
        """Store it for a request that will bring only an id, and what is new."""
        record, selection = self.record, self.record.selection
        if record.append:
            found = [(0, name) for name in selection.at(len(self.history))]
            held = () if self.wire.forgets(shown) else sorted(appended)
            selection.added = [(ON_SERVER, name) for name in held] + found
        else:
            selection.kept, selection.added = selection.names, []
        turns = [*self.turns, *_turns(shown)]
        older = tuple(dict.fromkeys(name for turn in turns[:-_RECENT_TURNS] for name in turn.calls))
        record.recent = [Turn("assistant", "", older)]
        record.recent += [t._replace(text=t.text[:_RECENT_LENGTH]) for t in turns[-_RECENT_TURNS:]]
        record.hidden, record.due = {}, due
        aliases = map(alias_of, (*self.menu.standing, *selection.names))
        record.names |= {
            alias: self.box.names[alias] for alias in aliases if alias in self.box.names
        }
        if "thread" in self._body and not self.held and self._body.get("tools"):
            record.tools = self.box.key
            self.memory.put(record.tools, self.box.source)
        for key in ids:
            self.memory.put(key, record.dump())


def _marked_like(given: list[Json], exchange: Exchange) -> Exchange:
    """The true reply, with the cache marker that the caller has put on the one that it saw."""
    markers = [
        block["cache_control"] for block in claude.blocks(given) if block.get("cache_control")
    ]
    if not markers or not exchange.reply or not isinstance(exchange.reply[-1].get("content"), list):
        return exchange
    *earlier, message = exchange.reply
    *first, last = message["content"]
    content = [*first, last | {"cache_control": markers[-1]}]
    return Exchange(exchange.ask, [*earlier, message | {"content": content}])


def _turns(items: Sequence[Json]) -> list[Turn]:
    """A Responses item may be a bare id, which says nothing."""
    return read([item for item in items if item.get("role") or item.get("type")])


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True)
    return list(value)
