"""Anthropic Messages."""

from collections.abc import Collection, Iterator, Sequence
from typing import ClassVar

from skill_router.providers.wires import claude
from skill_router.providers.wires.base import (
    Answer,
    Call,
    Events,
    Format,
    Json,
    Relay,
    View,
    generation,
    parsed,
    parts,
    summed,
)


def _call(block: Json) -> Json | None:
    return block if block.get("type") == "tool_use" and not block.get("toolset_name") else None


def _ended(message: Json, blocks: list[Json]) -> Json:
    """A turn whose only calls were hidden did not stop for them."""
    waits = message.get("stop_reason") == "tool_use"
    idle = waits and not any(block["type"] == "tool_use" for block in blocks)
    return message | {"stop_reason": "end_turn"} if idle else message


class MessagesRelay(Relay):
    def begin(self, spent: Json | None) -> None:
        super().begin(spent)
        self._blocks: dict[int, Json] = {}
        self._indexes: dict[int, int] = {}
        self._inputs: dict[int, str] = {}
        if not self.continuing:
            self._shown: list[Json] = []

    def feed(self, event: Json) -> Events:
        kind = event.get("type")
        if kind == "message_start":
            self.reply = message = dict(event["message"])
            started = message | {"usage": summed(self.spent, message.get("usage"))}
            self.id = self.id or message.get("id")
            return Events([] if self.continuing else [event | {"message": started}])
        if kind == "message_delta":
            counts = {k: v for k, v in (event.get("usage") or {}).items() if v is not None}
            usage = (self.reply.get("usage") or {}) | counts
            self.reply |= event["delta"] | {"usage": usage, "content": [*self._blocks.values()]}
            event = event | {"delta": _ended(event["delta"], self._shown)}
            event |= {"usage": summed(self.spent, usage)} if self.spent else {}
        if kind in ("message_delta", "message_stop"):
            self.ended, self.over = True, kind == "message_stop"
            return Events(last=[event])
        if "index" not in event:
            return Events([event])
        index = event["index"]
        if kind == "content_block_start":
            block = event["content_block"]
            self._blocks[index] = dict(block)
            if not self.view.hides(_call(block)):
                self._indexes[index] = len(self._shown)
                self._shown.append(block)
                self.spoke |= block["type"] not in claude.THINKING
                event = event | {
                    "content_block": self.view.renamed(block) if _call(block) else block
                }
        elif kind == "content_block_delta":
            self._extend(index, event["delta"])
        elif self._inputs.get(index):
            value = parsed(self._inputs[index])
            self._blocks[index]["input"] = value if isinstance(value, dict) else {}
        return Events([event | {"index": self._indexes[index]}] if index in self._indexes else [])

    def _extend(self, index: int, delta: Json) -> None:
        block = self._blocks[index]
        self.spoke |= bool(delta.get("thinking"))
        for key, value in delta.items():
            if key == "partial_json":
                self._inputs[index] = self._inputs.get(index, "") + value
            elif key == "citation":
                block["citations"] = [*(block.get("citations") or ()), value]
            elif key != "type":
                block[key] = block.get(key, "") + value if key in ("text", "thinking") else value


class Messages(Format):
    name = "anthropic"
    no_choice: ClassVar[Json] = {"type": "none"}
    relay = MessagesRelay

    def said(self, reply: Json) -> list[Json]:
        blocks = [
            {key: value for key, value in block.items() if value is not None}
            for block in reply.get("content") or ()
            if block.get("text") != ""  # which the API may return, but does not take
        ]
        return [{"role": "assistant", "content": blocks}] if blocks else []

    def calls(self, items: Sequence[Json]) -> list[Call]:
        blocks = filter(_call, claude.blocks(items))
        return [Call(block["id"], block["name"], block.get("input")) for block in blocks]

    def results(self, answers: Sequence[Answer], before: Sequence[Json] = ()) -> list[Json]:
        blocks: list[Json] = [
            {"type": "tool_result", "tool_use_id": answer.call_id, "content": answer.text}
            | ({"is_error": True} if answer.error else {})
            for answer in answers
        ]
        if blocks and before and before[0].get("role") == "user":
            return [before[0] | {"content": blocks + parts(before[0]["content"])}, *before[1:]]
        return [{"role": "user", "content": blocks}, *before] if blocks else list(before)

    def mentions(self, items: Sequence[Json]) -> Iterator[Json]:
        for block in claude.blocks(items):
            if _call(block):
                yield block
            elif block.get("tool", {}).get("type") == "tool_reference":  # the caller's own changes
                yield block["tool"]

    def shown(self, reply: Json, view: View) -> Json:
        blocks = [
            view.renamed(block) if _call(block) else block
            for block in reply.get("content") or ()
            if not view.hides(_call(block))
        ]
        return _ended(reply, blocks) | {"content": blocks}

    def is_final(self, reply: Json) -> bool:
        return reply.get("stop_reason") == "end_turn"

    def function(self, tool: Json) -> Json | None:
        return tool if "input_schema" in tool and not tool.get("defer_loading") else None

    def chosen(self, choice: Json) -> list[Json]:
        return [choice]

    def appends(self, host: str, model: str) -> bool:
        first = (5, 5) if "sonnet" in model or "haiku" in model else (4, 8)
        return host == "api.anthropic.com" and generation(model) >= first

    def appended(self, ask: list[Json], tools: list[Json]) -> list[Json]:
        blocks = [
            {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": tool}}
            for tool in tools
        ]
        if ask[-1].get("role") == "system":  # only one may stand between two turns
            return [*ask[:-1], ask[-1] | {"content": blocks + parts(ask[-1]["content"])}]
        return [*ask, {"role": "system", "content": blocks}]

    def forgets(self, items: Sequence[Json]) -> bool:
        """A summary without content is ignored, and one with `tool_changes` carries them on."""
        summaries = (block for block in claude.blocks(items) if block.get("type") == "compaction")
        return any(block.get("content") and not block.get("tool_changes") for block in summaries)

    def held(self, body: Json) -> str | None:
        return (body.get("thread") or {}).get("previous_message_id")

    def holds(self, body: Json, reply_id: str | None) -> list[str]:
        return [reply_id] if reply_id and body.get("thread") else []

    def after(self, body: Json, reply_id: str) -> Json:
        thread = {"type": "continue", "previous_message_id": reply_id}
        return {key: value for key, value in body.items() if key != "system"} | {"thread": thread}

    def finish(self, body: Json, appended: Collection[str] | None) -> list[str]:
        claude.limit_strict(body)
        claude.bridge_cache(body)
        betas = [] if appended is None else [claude.APPEND_BETA]
        return [*betas, claude.BINDING_BETA] if claude.loosen_thinking(body) else betas
