"""A write runs once for each call id, and says so when nobody knows whether it did."""

from dataclasses import asdict
from typing import Any

from skill_router.runtime.records import Record
from skill_router.runtime.result import Refusal, Result, unknown_outcome

_STARTED = "started"


class Write:
    """Use it under its `lease`, which keeps out a repeat while the first still runs."""

    def __init__(self, record: Record) -> None:
        self._record, self.lease = record, f"lease:{record.key}"

    def earlier(self, resuming: bool) -> Result | None:
        held: Any = self._record.get()
        if held == _STARTED:
            return unknown_outcome("This call was started before, and did not report back.")
        if held is None or (resuming and held["status"] == "pending"):
            return None
        return Result(
            held["status"], held["data"], held["error"], held["meta"] | {"replayed": True}
        )

    def begin(self) -> None:
        if not self._record.replace(_STARTED):
            raise Refusal("busy", "Another process has taken over this call.")

    def end(self, result: Result) -> None:
        self._record.put_if_able(asdict(result))
