"""For the OpenAI Agents SDK. Only its model sees both the tools and the whole conversation."""

import asyncio
import json
from collections.abc import AsyncIterator, Collection, Iterable, Iterator
from contextlib import aclosing
from inspect import signature
from typing import Any

from skill_router.errors import SkillRouterError, needs_extra
from skill_router.integrations.picking import Picker, Said, Tool, permits
from skill_router.providers.search import SEARCH, search_skill
from skill_router.providers.settings import Options
from skill_router.ranking.conversation import read
from skill_router.ranking.options import K
from skill_router.router import Router
from skill_router.state import MemoryStore

with needs_extra("openai-agents"):
    from agents import (
        FunctionTool,
        Model,
        ModelBehaviorError,
        ModelProvider,
        MultiProvider,
        function_tool,
    )

__all__ = ["RoutedModel", "RoutedProvider", "search_skills"]


@function_tool(name_override=SEARCH, description_override=search_skill(()).description)
def search_skills(query: str) -> str:
    """Add this to an agent's tools. A routed model sees the call, and offers what it finds."""
    return "The tools that match best are now among yours."


_held = MemoryStore()  # the turns of responses and conversations that the provider holds
_LIFETIME = 30 * 86_400
_CALL = signature(Model.get_response)
_FORWARDED = {
    name
    for name, member in vars(Model).items()
    if callable(member) and name not in Model.__abstractmethods__ and not name.startswith("__")
}


class RoutedModel(Model):
    """For `Agent(model=...)`: it shows `model` only the function tools that are needed."""

    def __init__(
        self,
        model: Model,
        router: Router | None = None,
        *,
        k: K = "auto",
        roles: Collection[str] = (),
        always: Collection[str] = (),
    ) -> None:
        if not isinstance(model, Model):
            raise SkillRouterError(f"{model!r:.80} is no Model. For a name, use RoutedProvider.")
        self._model, self._options = model, Options(router, k, roles, always)
        vars(self).update({name: getattr(model, name) for name in _FORWARDED})

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_model"), name)

    async def get_response(self, *args: Any, **kwargs: Any) -> Any:
        call, history = await asyncio.to_thread(self._routed, args, kwargs)
        response = await self._model.get_response(**call)
        self._note(call, history, response.response_id, response.output)
        return response

    async def stream_response(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        call, history = await asyncio.to_thread(self._routed, args, kwargs)
        stream: Any = self._model.stream_response(**call)
        async with aclosing(stream) as events:
            async for event in events:
                if event.type == "response.output_item.done":
                    self._check([event.item])
                elif event.type in ("response.completed", "response.incomplete"):
                    self._note(call, history, event.response.id, event.response.output)
                yield event

    def _routed(self, args: Any, kwargs: Any) -> tuple[dict[str, Any], list[Said]]:
        call = dict(_CALL.bind_partial(self, *args).arguments, **kwargs)
        del call["self"]
        earlier = _held.get(call.get("conversation_id") or call.get("previous_response_id") or "")
        history = [*map(Said._make, json.loads(earlier or "[]")), *_said(call["input"])]
        options, tools = self._options, call["tools"]
        own = {tool.name: tool for tool in tools if _is_routed(tool)}
        others = [tool for tool in tools if not _is_routed(tool) and permits(options, tool.name)]
        described = [Tool(t.name, t.description, t.params_json_schema.copy) for t in own.values()]
        forced = [str(call["model_settings"].tool_choice)]
        picker = Picker(options, described)
        names = picker.pick(history, len(others) + len(call["handoffs"]), forced)
        return call | {"tools": [*others, *(own[name] for name in names)]}, history

    def _note(self, call: dict[str, Any], history: Any, response: str | None, output: Any) -> None:
        """A later request may bring only what is new, and the id of this one."""
        self._check(output)
        if key := call.get("conversation_id") or response:
            _held.put(key, json.dumps([*history, *_said(output)]), _LIFETIME)

    def _check(self, output: Iterable[Any]) -> None:
        """The runner would run any tool of the agent, shown or not."""
        for item in output:
            if item.type == "function_call" and not permits(self._options, item.name):
                raise ModelBehaviorError(f"Tool {item.name} is not available to this user.")


class RoutedProvider(ModelProvider):
    """For `RunConfig(model_provider=...)`: it routes every agent whose model is a name."""

    def __init__(
        self,
        router: Router | None = None,
        *,
        provider: ModelProvider | None = None,
        k: K = "auto",
        roles: Collection[str] = (),
        always: Collection[str] = (),
    ) -> None:
        self._provider = provider or MultiProvider()
        self._options = Options(router, k, roles, always)

    def get_model(self, model_name: str | None) -> Model:
        return RoutedModel(self._provider.get_model(model_name), **vars(self._options))

    async def aclose(self) -> None:
        await self._provider.aclose()


def _is_routed(tool: Any) -> bool:
    """A tool that is deferred, or in a namespace, belongs to the provider's own search."""
    return (
        isinstance(tool, FunctionTool)
        and not tool.defer_loading
        and tool.name != SEARCH
        and tool.qualified_name == tool.name
    )


def _said(items: Any) -> Iterator[Said]:
    for item in [items] if isinstance(items, str) else items:
        fields = item if isinstance(item, dict) else getattr(item, "__dict__", {})
        query = fields.get("arguments") if fields.get("name") == SEARCH else None
        for turn in read(item if isinstance(item, str) else [item]):
            yield Said(turn.role, turn.text, [(name, query) for name in turn.calls])
