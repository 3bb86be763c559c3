"""The call log: one line of JSON for each thing asked, searched for and called.

Every record has `v`, `time` (UTC) and `event`, and `user` and `conversation` where known.

- `route`: `query`, `offered` (names), `catalog` (its version), `tokens`, `tokens_saved`, `ms`
- `search`: `query`, `found` (names)
- `call`: `skill`, `arguments`, `call_id`; and from an executor, which sees the outcome, `version`,
  `status`, `code`, `error`, `ms`, `tokens`, `cached`, `replayed`, `parent`
"""

import json
import logging
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from skill_router.errors import SkillRouterError
from skill_router.state import masking

VERSION = 1

_START = b'{"v":'
_FREE_TEXT = ("query", "arguments", "error")

logger = logging.getLogger("skill_router")


class CallLog:
    """Each record is one append, so any number of threads and processes may share a file."""

    def __init__(self, path: str | os.PathLike[str], secrets: Iterable[str] = ()) -> None:
        self.path = Path(path).expanduser().absolute()
        self._secrets = {*masking.from_environment(), *secrets}
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._append(b"")
            if stat.S_ISREG(mode := self.path.stat().st_mode) and mode & 0o077:
                self.path.chmod(0o600)
        except OSError as error:
            raise SkillRouterError(
                f"The log {path} cannot be written: {error.strerror}. Name a file that you own."
            ) from error

    def write(self, event: Literal["route", "search", "call"], **fields: Any) -> None:
        """Append a record, less the fields that are None. A failure here never fails a call."""
        time = datetime.now(UTC).isoformat(timespec="milliseconds")
        record = {"v": VERSION, "time": time, "event": event}
        try:
            quoted = masking.secrets_in(fields.get("arguments"))
            known = sorted({*self._secrets, *quoted}, key=len, reverse=True)
            for key, value in fields.items():
                if value is not None:
                    record[key] = masking.masked(value, known) if key in _FREE_TEXT else value
            line = json.dumps(record, ensure_ascii=False, separators=(",", ":"), default=str)
            self._append(line.encode(errors="replace") + b"\n")
        except (OSError, RecursionError) as error:
            logger.warning("A record was not written to %s: %s", self.path, error)

    def _append(self, data: bytes) -> None:
        # Opened for each record, so that the file can be rotated at any moment.
        descriptor = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            os.write(descriptor, data)
        finally:
            os.close(descriptor)


def read(path: str | os.PathLike[str]) -> Iterator[dict[str, Any]]:
    """The records of a log. Those that a crash tore are skipped, with one warning for all."""
    torn = first = 0
    try:
        with Path(path).open("rb") as file:
            for number, line in enumerate(file, 1):
                if not line.strip():
                    continue
                record, whole = _record(line, f"{path}:{number}")
                if not whole:
                    torn, first = torn + 1, first or number
                if record:
                    yield record
    except OSError as error:
        raise SkillRouterError(f"{path}: {error.strerror}. Check the log's path.") from error
    if torn:
        logger.warning("%s: torn records were skipped: %d, the first on line %d", path, torn, first)


def _record(line: bytes, place: str) -> tuple[dict[str, Any] | None, bool]:
    """The line's record, and whether that is all of it."""
    start = 0
    for _ in range(8):  # the next writer's record may follow a torn one on the same line
        with suppress(ValueError, RecursionError):
            record = json.loads(line[start:])
            if isinstance(record, dict) and record.keys() >= {"v", "event"}:
                if record["v"] != VERSION:
                    cause = f"the log has format {record['v']!r}, and this release reads {VERSION}"
                    raise SkillRouterError(f"{place}: {cause}. Upgrade skill-router.")
                return record, not start
            if not start:
                raise SkillRouterError(f"{place}: this is not a call log. Name one from `log=`.")
        if (start := line.find(_START, start + 1)) < 0:
            break
    return None, False
