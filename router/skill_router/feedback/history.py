"""Call logs, read back as what each user asked and what was done about it."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from heapq import merge
from pathlib import Path
from typing import Any

from pydantic import AwareDatetime, BaseModel, ConfigDict, FiniteFloat, ValidationError

from skill_router.errors import SkillRouterError
from skill_router.state import calllog

logger = logging.getLogger("skill_router")


class Event(BaseModel):
    """A record of the log; state/calllog.py describes the fields."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    time: AwareDatetime
    event: str
    user: str | None = None
    conversation: str | None = None
    query: str = ""
    offered: tuple[str, ...] = ()
    found: tuple[str, ...] = ()
    catalog: str = ""
    tokens_saved: int = 0
    skill: str = ""
    version: str = ""
    status: str = ""  # none where only the model's call was seen, and not its outcome
    code: str = ""
    ms: FiniteFloat | None = None
    cached: bool = False
    replayed: bool = False
    parent: Any = None
    call_id: str = ""

    @property
    def open(self) -> bool:
        """Whether a later record with its `call_id` may tell how this call ended."""
        return bool(self.call_id) and self.status in ("", "pending")


@dataclass(slots=True)
class Turn:
    """One message. Behind the gateway, which sees no messages, it is one search."""

    query: str
    offered: tuple[str, ...]
    routed: bool = True
    earlier: "Turn | None" = field(default=None, repr=False)
    found: tuple[str, ...] = ()
    called: dict[str, str] = field(default_factory=dict)  # each skill's best status

    @property
    def used(self) -> list[str]:
        """The skills that succeeded, or whose outcome the log did not see."""
        return [name for name, status in self.called.items() if status in ("success", "")]

    @property
    def recovered(self) -> list[str]:
        """The skills that routing missed and a search supplied."""
        return [name for name in self.used if name in self.found and name not in self.offered]


def events(paths: Iterable[Path]) -> Iterator[Event]:
    """The records of all the logs, in order of time."""
    logs = (_events(path) for path in {path.resolve(): path for path in paths}.values())
    return merge(*logs, key=lambda event: event.time)


class Turns(list[Turn]):
    """Ties each search and call to the latest message of its user and conversation."""

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self._latest: dict[tuple[str | None, str | None], Turn] = {}
        self._open: dict[tuple[str, str], Turn] = {}
        for event in events:
            self.take(event)

    def take(self, event: Event) -> None:
        key = event.user, event.conversation
        opener = self._open.pop((event.skill, event.call_id), None) if event.status else None
        turn = opener or self._latest.get(key)
        new = None
        if event.event == "route":
            if not turn or turn.query != event.query:  # a tool's result is routed again
                new = Turn(event.query, event.offered, True, turn if event.conversation else None)
        elif event.event == "search":
            if turn and turn.routed:
                turn.found = tuple(dict.fromkeys(turn.found + event.found))
            else:
                new = Turn(event.query, event.found, False)
        elif turn and event.skill and not event.parent:
            # With no conversation, a skill that was never shown is somebody else's call.
            ours = opener or event.conversation or event.skill in (*turn.offered, *turn.found)
            known = turn.called.get(event.skill)
            if ours and known != "success":
                turn.called[event.skill] = event.status or known or ""
                if event.open:
                    self._open[event.skill, event.call_id] = turn
        if new:
            self._latest[key] = new
            self.append(new)


def _events(path: Path) -> Iterator[Event]:
    record, invalid = None, Counter[object]()
    for record in calllog.read(path):
        try:
            yield Event.model_validate(record)
        except ValidationError as error:
            invalid[error.errors()[0]["loc"][0]] += 1
    for name, count in invalid.items():
        logger.warning("%s: records with an invalid `%s` were skipped: %d", path, name, count)
    if not record and path.stat().st_size:
        remedy = "Name a log from `log=`, uncompressed and in UTF-8."
        raise SkillRouterError(f"{path}: no line of it is a record of a call log. {remedy}")
