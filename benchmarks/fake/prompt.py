"""A request as the model sees it, whichever format it came in."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]
_MARKERS = ("cache_control", "prompt_cache_breakpoint")


class Refusal(Exception):
    """An error that the vendor would answer with."""

    def __init__(self, message: str, status: int = 400, code: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code = status, code


def require(condition: object, message: str, status: int = 400, code: str | None = None) -> None:
    if not condition:
        raise Refusal(message, status, code)


@dataclass(frozen=True)
class Call:
    """A scripted tool call. Text arguments go out as typed; `blind` may name a hidden tool."""

    name: str
    arguments: Json | str = field(default_factory=dict)
    blind: bool = False

    @property
    def text(self) -> str:
        return self.arguments if isinstance(self.arguments, str) else dump(self.arguments)


def call(name: str, /, **arguments: Any) -> Call:
    return Call(name, arguments)


@dataclass(frozen=True)
class Segment:
    """A position in the prompt: what it renders as, and the lifetime of a breakpoint there."""

    text: str
    tokens: int
    schema: bool
    ttl: str | None


@dataclass
class Prompt:
    model: str
    segments: list[Segment] = field(default_factory=list)
    visible: dict[str, Json] = field(default_factory=dict)
    choice: str | list[str] = "auto"  # or the only names that may be called
    results: dict[str, Any] = field(default_factory=dict)

    def add(self, role: str, part: Json, *, schema: bool = False) -> None:
        marker = next((part[key] for key in _MARKERS if part.get(key) is not None), None)
        text = dump({k: v for k, v in sorted(part.items()) if k not in _MARKERS and v is not None})
        ttl = None if marker is None else marker.get("ttl", "5m")
        self.segments.append(Segment(role + text, tokens(text), schema, ttl))

    def add_content(self, role: str, content: str | list[Json] | None) -> None:
        for part in blocks(content):
            plain = {"type": "text", "annotations": None, "logprobs": None}
            self.add(role, part | plain if "text" in part else part)

    @property
    def tokens(self) -> int:
        return sum(segment.tokens for segment in self.segments)


def blocks(content: str | list[Json] | None) -> list[Json]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content or []


def dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def digest(value: Any) -> str:
    return hashlib.sha256(dump(value).encode()).hexdigest()[:32]


def tokens(text: str) -> int:
    """Four bytes a token: neither vendor's tokenizer can be had offline."""
    return -(-len(text.encode()) // 4)


def pieces(text: str) -> list[str]:
    """Text as a stream delivers it."""
    return [text[start : start + 7] for start in range(0, len(text), 7)]


def version(model: str) -> tuple[int, int]:
    """(5, 6) for `gpt-5.6-sol` and `claude-opus-5-6-20261101`; (0, 0) for other families."""
    found = re.search(r"(?:gpt|claude-[a-z]+)-(\d+)(?:[.-](\d)(?!\d))?", model)
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)
