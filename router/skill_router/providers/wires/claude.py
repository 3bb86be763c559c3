"""Rules of Claude models that a routed request could break. Each mends a body in place."""

from collections.abc import Iterator, Sequence
from typing import Any

from skill_router.providers.wires.base import Json, generation, parts

APPEND_BETA = "inline-tools-2026-09-15"
BINDING_BETA = "thinking-binding-controls-2026-08-01"
STALE_THINKING = "bound to a different conversation"
THINKING = ("thinking", "redacted_thinking")

_BREAKPOINTS = 4
_LONG_ADDITION = 10  # half of the 20 blocks that a breakpoint looks back; the turn needs the rest


def blocks(messages: Sequence[Json]) -> Iterator[Json]:
    return (block for message in messages for block in parts(message.get("content")))


def loosen_thinking(body: Json) -> bool:
    """Have the API drop thinking whose prefix has changed, where it would refuse the request.

    A process cannot tell whether a history that it did not see was trimmed or searched, so it
    always asks. Thinking that still holds is unaffected.
    """
    model, thinking = body.get("model", ""), body.get("thinking") or {"type": "adaptive"}
    bound = generation(model) >= ((5, 1) if "fable" in model or "mythos" in model else (5, 5))
    if (
        not bound
        or thinking["type"] not in ("adaptive", "enabled")
        or thinking.get("block_binding")
    ):
        return False
    continued = "thinking" in body and "previous_message_id" in (body.get("thread") or {})
    if not continued and not any(
        block.get("type") in THINKING for block in blocks(body["messages"])
    ):
        return False
    body["thinking"] = thinking | {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    return True


def without_thinking(messages: Sequence[Json]) -> list[Json]:
    kept = ([b for b in parts(m["content"]) if b.get("type") not in THINKING] for m in messages)
    return [m | {"content": content} for m, content in zip(messages, kept, strict=True) if content]


def dropped_thinking(reply: Json) -> list[Json]:
    return [t for t in reply.get("input_transformations") or () if t["type"] == "thinking_dropped"]


def unmarked(messages: Sequence[Json]) -> list[Json]:
    """Without cache markers, of which a request takes only four."""

    def bare(block: Json) -> Json:
        return {key: value for key, value in block.items() if key != "cache_control"}

    return [m | {"content": [bare(block) for block in parts(m["content"])]} for m in messages]


def bridge_cache(body: Json) -> None:
    """Put a breakpoint on each side of a long addition, since one alone cannot see across it."""
    messages = body["messages"]
    if len(messages) < 2 or messages[-1].get("role") != "system":
        return
    sides = [parts(message["content"]) for message in messages[-2:]]
    if len(sides[1]) < _LONG_ADDITION or not sides[0]:
        return
    markers = [sides[0][-1].get("cache_control"), sides[1][-1].get("cache_control")]
    markers[1] = markers[1] or body.get("cache_control")
    marked = [body, *body.get("tools", ()), *parts(body.get("system")), *blocks(messages)]
    if (
        markers.count(None) == 1
        and sum(bool(m.get("cache_control")) for m in marked) < _BREAKPOINTS
    ):
        side = markers.index(None)
        *first, last = sides[side]
        content = [*first, last | {"cache_control": markers[1 - side]}]
        messages[side - 2] = messages[side - 2] | {"content": content}


def limit_strict(body: Json) -> None:
    """Send tools as not strict once the request holds as many strict ones as the API takes."""
    roomy = generation(body.get("model", "")) >= (5, 6)
    room = [256, 10**6, 10**6] if roomy else [20, 24, 16]  # tools, optional and union parameters
    added = [b["tool"].get("definition", {}) for b in blocks(body["messages"]) if "tool" in b]
    for tool in (*body.get("tools", ()), *added):
        if tool.get("strict"):
            fields = list(_fields(tool.get("input_schema")))
            needs = 1, sum(optional for optional, _ in fields), sum(union for _, union in fields)
            left = [have - need for have, need in zip(room, needs, strict=True)]
            if min(left) < 0:
                del tool["strict"]
            else:
                room = left


def _fields(node: Any) -> Iterator[tuple[bool, bool]]:
    """For each parameter at any depth, whether it is optional and whether it is a union."""
    if isinstance(node, dict) and node.get("type") == "object":
        for key, value in node.get("properties", {}).items():
            union = "anyOf" in value or isinstance(value.get("type"), list)
            yield key not in node.get("required", ()), union
    for child in node.values() if isinstance(node, dict) else node if type(node) is list else ():
        yield from _fields(child)
