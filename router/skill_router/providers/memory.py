"""What a later request needs to know, and cannot read from the caller's history."""

import json
import logging
from dataclasses import dataclass, field
from secrets import token_hex
from typing import Any

from skill_router.providers.history import Exchange
from skill_router.providers.selection import Selection
from skill_router.providers.wires import Answer, Json
from skill_router.state import Store

log = logging.getLogger("skill_router")

_PREFIX = "wrap:1:"  # with the version of the format
_LIFETIME = 30 * 86_400  # as long as OpenAI stores a response


@dataclass
class Record:
    """A conversation as it stood after one reply."""

    append: bool
    roles: list[str]
    id: str = field(default_factory=lambda: token_hex(8))  # for the call log
    search: str = ""  # the search tool's description, which must outlive a change of catalog
    menu: str = ""  # the key of the skills that it was selected from
    selection: Selection = field(default_factory=Selection)
    # For an exchange with a search in it: what was really said, and the answers still due.
    hidden: dict[str, tuple[list[Exchange], list[Answer]]] = field(default_factory=dict)

    # Only where the server holds the conversation.
    upstream: str | None = None  # the id of the last reply, where a stream showed an earlier one
    due: list[Answer] = field(default_factory=list)
    recent: list[Any] = field(default_factory=list)  # the turns to route by
    names: dict[str, str] = field(default_factory=dict)  # the caller's, by alias
    tools: str | None = None  # the key of the `tools` that a thread was created with
    thread: Json | None = None  # a request that would create the thread again

    def dump(self) -> str:
        return json.dumps(vars(self), default=vars)

    @classmethod
    def parse(cls, text: str) -> "Record":
        record = cls(**(fields := json.loads(text)))
        record.selection = Selection(**fields["selection"])
        record.due = [Answer(*answer) for answer in record.due]
        record.hidden = {
            at: ([Exchange(*exchange) for exchange in said], [Answer(*answer) for answer in due])
            for at, (said, due) in record.hidden.items()
        }
        return record


class Memory:
    """A store whose failure costs cache hits, and never a request. One serves one call."""

    def __init__(self, store: Store) -> None:
        self._store: Store | None = store

    def get(self, key: str) -> str | None:
        return self._attempt("get", key)  # type: ignore[no-any-return]

    def put(self, key: str, value: str) -> None:
        self._attempt("put", key, value, _LIFETIME)

    def recall(self, key: str) -> Record | None:
        return Record.parse(text) if (text := self.get(key)) else None

    def _attempt(self, method: str, key: str, *rest: Any) -> Any:
        if self._store is None:
            return None
        try:
            return getattr(self._store, method)(_PREFIX + key, *rest)
        except Exception as error:
            log.warning("The store failed, so this request goes on without it: %r", error)
            self._store = None
            return None
