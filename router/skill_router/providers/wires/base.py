"""What the wire formats have in common."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from skill_router.catalog import Wire

Json = dict[str, Any]


class Call(NamedTuple):
    id: str
    name: str
    arguments: Any  # parsed, or the model's text where that is not JSON


class Answer(NamedTuple):
    call_id: str
    text: str
    error: bool = False


class Events(NamedTuple):
    now: Sequence[Json] = ()
    last: Sequence[Json] = ()  # due only if no other stream follows


@dataclass(frozen=True)
class View:
    """How the caller sees a reply: under its own names, and without the calls answered for it."""

    names: Mapping[str, str] = field(default_factory=dict)
    hidden: Collection[str] = ()

    def hides(self, named: Json | None) -> bool:
        return named is not None and named.get("name") in self.hidden

    def renamed(self, named: Json) -> Json:
        own = self.names.get(named.get("name", ""))
        return named | {"name": own} if own else named


class Relay(ABC):
    """Turns the streams of a call's successive requests into one stream for the caller."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.spoke = False  # whether anything so far is worth showing; until then it can be dropped
        self.begin(None)

    def begin(self, spent: Json | None) -> None:
        """Start on a stream, given the usage of those before it."""
        self.spent, self.continuing = spent, self.spoke
        self.reply: Json = {}
        self.ended = False  # whether the reply is whole
        self.over = False  # whether the stream's last event has come, where that is JSON
        if not self.continuing:
            self.id: str | None = None  # the one that the caller sees

    @abstractmethod
    def feed(self, event: Json) -> Events:
        """Add an event to `reply`, and return what the caller gets for it."""


class Format(ABC):
    name: ClassVar[Wire]
    history: ClassVar[str] = "messages"
    max_tools: ClassVar[int] = 10_000
    no_choice: ClassVar[str | Json] = "none"
    relay: ClassVar[type[Relay]]

    # Calls and results

    @abstractmethod
    def said(self, reply: Json) -> list[Json]:
        """A reply as items of the history."""

    @abstractmethod
    def calls(self, items: Sequence[Json]) -> list[Call]:
        """The function calls among some items."""

    @abstractmethod
    def results(self, answers: Sequence[Answer], before: Sequence[Json] = ()) -> list[Json]:
        """Items that answer calls, followed by `before`, which may answer others."""

    @abstractmethod
    def mentions(self, items: Sequence[Json]) -> Iterator[Json]:
        """Each object among the items whose `name` is that of a function."""

    @abstractmethod
    def shown(self, reply: Json, view: View) -> Json:
        """A reply as the caller sees it."""

    @abstractmethod
    def is_final(self, reply: Json) -> bool:
        """Whether a reply is whole, and waits for nothing from the caller."""

    def by_model(self, item: Json) -> bool:
        return item.get("role") == "assistant"

    # Tools

    @abstractmethod
    def function(self, tool: Json) -> Json | None:
        """The part of a definition that holds its name, unless the provider manages the tool."""

    @abstractmethod
    def chosen(self, choice: Json) -> list[Json]:
        """The tools that a `tool_choice` object lists: its own list, where it has one."""

    def named(self, entry: Json) -> Json:
        """The part of a tool, or of an entry of `chosen`, that may hold a name."""
        return entry

    # Appending, for the formats that can

    def appends(self, host: str, model: str) -> bool:
        """Whether this endpoint and model are known to take tools in mid-conversation."""
        return False

    def forces_appended(self, model: str) -> bool:
        return True

    def appended(self, ask: list[Json], tools: list[Json]) -> list[Json]:
        """The caller's side of an exchange, followed by new tools."""
        raise NotImplementedError

    def forgets(self, items: Sequence[Json]) -> bool:
        """Whether the server drops appended tools at these items."""
        return False

    # Conversations that the server holds

    def held(self, body: Json) -> str | None:
        """The id under which the server holds the earlier conversation."""
        return None

    def holds(self, body: Json, reply_id: str | None) -> list[str]:
        """The ids under which it will hold this request and its reply."""
        return []

    def after(self, body: Json, reply_id: str) -> Json:
        """A request that goes on from another reply."""
        return body

    # The rest of a request

    def can_search(self, body: Json) -> bool:
        """Whether a reply to this request can be continued before the caller sees it."""
        return True

    def finish(self, body: Json, appended: Collection[str] | None) -> list[str]:
        """Meet the vendor's rules for a routed request, in place. Returns the betas it needs."""
        return []


def parsed(arguments: Any) -> Any:
    try:
        return json.loads(arguments or "{}") if isinstance(arguments, str | None) else arguments
    except ValueError:
        return arguments


def parts(content: Any) -> list[Json]:
    """Content as a list of blocks."""
    listed = content if isinstance(content, list) else [content] if content else []
    return [part if isinstance(part, dict) else {"type": "text", "text": part} for part in listed]


def summed(earlier: Any, later: Any) -> Any:
    """Two usage reports as one."""
    if isinstance(earlier, dict) and isinstance(later, dict):
        return {key: summed(earlier.get(key), later.get(key)) for key in later | earlier}
    if all(type(value) in (int, float, list) for value in (earlier, later)):
        return earlier + later
    return earlier if later is None else later


def generation(model: str) -> tuple[int, int]:
    """(5, 6) for `gpt-5.6-sol` or `claude-opus-5-6`, and (0, 0) for other families."""
    found = re.search(r"(?:gpt|claude-[a-z]+)-(\d+)(?:[.-](\d\d?)(?!\d))?", model)
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)
