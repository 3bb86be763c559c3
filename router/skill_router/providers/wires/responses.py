"""OpenAI Responses."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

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
    summed,
)

_OUTPUTS = ("reasoning", "compaction", "item_reference", "mcp_list_tools", "mcp_approval_request")
_ENDS = ("response.completed", "response.incomplete", "response.failed")


def _call(item: Json) -> Json | None:
    """The item, if it calls a plain function. An appended function is its own namespace."""
    plain = item.get("type") == "function_call" and item.get("namespace") in (None, item["name"])
    return item if plain else None


def _item(item: Json, view: View) -> Json:
    if _call(item) and item["name"] in view.names:
        return {key: value for key, value in view.renamed(item).items() if key != "namespace"}
    return item


def _shown(reply: Json, view: View) -> Json:
    changes: Json = {}
    if reply.get("output"):
        changes["output"] = [_item(i, view) for i in reply["output"] if not view.hides(_call(i))]
    if reply.get("tools"):
        changes["tools"] = [view.renamed(t) for t in reply["tools"] if not view.hides(t)]
    if isinstance(reply.get("tool_choice"), dict):
        changes["tool_choice"] = view.renamed(reply["tool_choice"])
    return reply | changes


class ResponsesRelay(Relay):
    def begin(self, spent: Json | None) -> None:
        super().begin(spent)
        self._hidden: list[int] = []
        self._done: list[Json] = []
        if not self.continuing:
            self._number: int | None = None
            self._output: list[Json] = []
        self._earlier = list(self._output)

    def feed(self, event: Json) -> Events:
        kind, event = event.get("type", ""), dict(event)
        if isinstance(response := event.get("response"), dict):
            self.id = self.id or response.get("id")
            if kind not in _ENDS:
                event["response"] = _shown(response, self.view)
                return Events([] if self.continuing else [self._numbered(event)])
            self.reply = response | {"output": response.get("output") or self._done}
            shown = _shown(self.reply, self.view)
            self._output = [*self._earlier, *shown["output"]]
            usage = summed(self.spent, response.get("usage"))
            event["response"] = shown | {"id": self.id, "output": self._output, "usage": usage}
            self.ended = self.over = True
            return Events(last=[self._numbered(event, last=True)])
        if (index := event.get("output_index")) is not None:
            item = event.get("item") or {}
            if kind == "response.output_item.done":
                self._done.append(item)
            if index not in self._hidden and self.view.hides(_call(item)):
                self._hidden.append(index)
            if index in self._hidden:
                return Events()
            event["output_index"] += len(self._earlier) - sum(i < index for i in self._hidden)
            if item:
                event["item"] = _item(item, self.view)
            self.spoke |= item.get("type") != "reasoning"
        return Events([self._numbered(self.view.renamed(event))])

    def _numbered(self, event: Json, last: bool = False) -> Json:
        if (own := event.get("sequence_number")) is None:
            return event
        number = own if self._number is None else self._number
        self._number = number + (not last)
        return event | {"sequence_number": number}


class Responses(Format):
    name = "responses"
    history = "input"
    relay = ResponsesRelay

    def said(self, reply: Json) -> list[Json]:
        return [{k: v for k, v in i.items() if v is not None} for i in reply.get("output") or ()]

    def calls(self, items: Sequence[Json]) -> list[Call]:
        return [Call(i["call_id"], i["name"], parsed(i["arguments"])) for i in self.mentions(items)]

    def results(self, answers: Sequence[Answer], before: Sequence[Json] = ()) -> list[Json]:
        kind = "function_call_output"
        return [*({"type": kind, "call_id": a.call_id, "output": a.text} for a in answers), *before]

    def mentions(self, items: Sequence[Json]) -> Iterator[Json]:
        return filter(_call, items)

    def shown(self, reply: Json, view: View) -> Json:
        return _shown(reply, view)

    def is_final(self, reply: Json) -> bool:
        calls = Counter(item["call_id"] for item in reply["output"] if item.get("call_id"))
        asks = any(item["type"] == "mcp_approval_request" for item in reply["output"])
        return reply.get("status") in ("completed", None) and not asks and 1 not in calls.values()

    def by_model(self, item: Json) -> bool:
        kind = item.get("type") or ""
        return super().by_model(item) or kind.endswith("_call") or kind in _OUTPUTS

    def function(self, tool: Json) -> Json | None:
        return tool if tool.get("type") == "function" and not tool.get("defer_loading") else None

    def chosen(self, choice: Json) -> list[Json]:
        return choice.get("tools", [choice])  # type: ignore[no-any-return]

    def appends(self, host: str, model: str) -> bool:
        return f".{host}".endswith(".api.openai.com")

    def forces_appended(self, model: str) -> bool:
        return generation(model) >= (5, 6)

    def appended(self, ask: list[Json], tools: list[Json]) -> list[Json]:
        return [*ask, {"type": "additional_tools", "role": "developer", "tools": tools}]

    def forgets(self, items: Sequence[Json]) -> bool:
        return any(item.get("type") == "compaction" for item in items)

    def held(self, body: Json) -> str | None:
        held = body.get("previous_response_id") or body.get("conversation")
        return held.get("id") if isinstance(held, dict) else held

    def holds(self, body: Json, reply_id: str | None) -> list[str]:
        stored = None if body.get("store") is False else reply_id
        return list(filter(None, [stored, body.get("conversation") and self.held(body)]))

    def after(self, body: Json, reply_id: str) -> Json:
        return body if body.get("conversation") else body | {"previous_response_id": reply_id}

    def can_search(self, body: Json) -> bool:
        return not body.get("background")

    def finish(self, body: Json, appended: Collection[str] | None) -> list[str]:
        items = body.get("input") or []
        if body.get("store") is False and any(map(_unstored, items)):
            # The server cannot find such reasoning, nor the items whose ids depend on it.
            items = [
                {k: v for k, v in item.items() if k != "id"} if _call(item) else item
                for item in items
                if not _unstored(item)
            ]
        body["input"] = [
            item | {"namespace": item["name"]}
            if _call(item) and item["name"] in (appended or ())
            else item
            for item in items
        ]
        return []


def with_calls(items: list[Json], call_ids: Collection[str]) -> list[Json]:
    """Items led by a stand-in for each of these calls, which the server does not have."""
    missing = [i for i in call_ids if all(item["call_id"] != i for item in filter(_call, items))]
    call = {"type": "function_call", "name": "earlier_tool", "arguments": "{}"}
    return [*(call | {"call_id": call_id} for call_id in missing), *items]


def _unstored(item: Json) -> bool:
    kept = item.get("encrypted_content") or item.get("content")
    return item.get("type") == "reasoning" and not kept
