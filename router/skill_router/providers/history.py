"""A conversation as the series of requests that made it, and keys by which to know it again."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from skill_router.providers.wires import Format, Json
from skill_router.providers.wires.base import parts

INSTRUCTING = ("system", "developer")
_MARKERS = ("cache_control", "prompt_cache_breakpoint")
_canonical = json.JSONEncoder(sort_keys=True).encode


class Exchange(NamedTuple):
    """What the caller added for one request, and what the model said to it."""

    ask: list[Json]
    reply: list[Json]


def exchanges(wire: Format, items: Sequence[Json]) -> list[Exchange]:
    found = [Exchange([], [])]
    for item in items:
        if wire.by_model(item):
            found[-1].reply.append(item)
        elif found[-1].reply:
            found.append(Exchange([item], []))
        else:
            found[-1].ask.append(item)
    return found


def text_of(items: Sequence[Json]) -> str:
    spoken = (item for item in items if item.get("role") == "assistant")
    return "".join(part.get("text") or "" for item in spoken for part in parts(item.get("content")))


class Keys:
    """Hashes by which a conversation is known again, one for the end of each exchange.

    They leave out what callers routinely change in a history: cache markers, thinking, the content
    of results, and text beside calls. Call ids are unique. A reply without them may be the same
    for two users, so its key also covers the instructions.
    """

    def __init__(self, wire: Format, history: Sequence[Exchange], body: Json, seed: Any) -> None:
        instructing = [item for item in history[0].ask if item.get("role") in INSTRUCTING]
        instructing += [{"content": body.get(key)} for key in ("system", "instructions")]
        self._wire, self._instructions = wire, digest([_gist(item) for item in instructing])
        self._chain = [digest(seed)]
        for exchange in history:
            self._chain.append(self._link(self._chain[-1], exchange))

    def of(self, at: int, exchange: Exchange) -> str:
        """The key of the history whose last exchange, at this place, is the given one."""
        unique = self._wire.calls(exchange.reply)
        return self._link(self._chain[at], exchange) + ("" if unique else self._instructions)

    def _link(self, earlier: str, exchange: Exchange) -> str:
        asked = [_gist(item) for item in exchange.ask if item.get("role") not in INSTRUCTING]
        said = self._wire.calls(exchange.reply) or "".join(text_of(exchange.reply).split())
        return digest([earlier, asked, said])


def digest(value: Any) -> str:
    return hashlib.sha256(_canonical(value).encode()).hexdigest()[:32]


def _gist(item: Json) -> Any:
    return (
        item.get("tool_call_id")
        or item.get("call_id")
        or [
            part.get("text")
            or part.get("tool_use_id")
            or {key: value for key, value in part.items() if key not in _MARKERS}
            for part in parts(item.get("content"))
        ]
    )
