"""The envelope that every call returns."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic_core import from_json, to_json

MAX_ERROR = 2000

_NO_DATA = "This call failed and returned no data. Do not guess what it would have returned."


@dataclass(frozen=True)
class Result:
    """`data` is plain JSON. `meta` is for the host; `text()` is what a model should get."""

    status: Literal["success", "empty", "error", "pending"]
    data: Any = None
    error: str | None = None
    meta: dict[str, Any] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        return self.status in ("success", "empty")

    @property
    def token(self) -> str | None:
        """What the host gives to `confirm`, `decline` or `resume`, for a pending call."""
        return self.meta.get("token")

    def text(self) -> str:
        if self.status == "error":
            return dumps({"status": "error", "error": self.error, "note": _NO_DATA})
        note = {"truncated": self.meta["summary"]} if "summary" in self.meta else {}
        return dumps({"status": self.status, "data": self.data, **note})


class Refusal(Exception):
    """Ends a call with an error. `code` is for the host, and the message for the model."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.result = failure(code, message)


def failure(code: str, message: str, data: Any = None) -> Result:
    return Result("error", data, message[:MAX_ERROR], {"code": code})


def unknown_outcome(cause: str) -> Result:
    return failure(
        "outcome_unknown",
        f"{cause} The outcome is unknown: it may have taken effect. Check before trying again.",
    )


def returned(value: Any) -> Result:
    """What a skill returned, as plain data that shares nothing with the skill's own objects."""
    if isinstance(value, Result):
        plain = from_json(dumps([value.data, value.meta]))
        return Result(value.status, plain[0], value.error, plain[1])
    data = from_json(dumps(value))
    return Result("empty" if data in (None, "", [], {}) else "success", data)


def dumps(value: Any) -> str:
    return to_json(value, inf_nan_mode="null", bytes_mode="base64", fallback=_other).decode()


def _other(value: Any) -> Any:
    if hasattr(value, "itertuples"):  # a pandas table, whose `str` leaves rows out
        return value.to_dict("split")
    return value.tolist() if hasattr(value, "tolist") else str(value)
