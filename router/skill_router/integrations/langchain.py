"""Middleware for the agents of LangChain, which are LangGraph graphs."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from skill_router.errors import needs_extra
from skill_router.integrations.picking import Picker, Roles, Said, Tool, by_context, permits
from skill_router.providers.search import SEARCH, findings, search_skill
from skill_router.providers.settings import Options
from skill_router.providers.wires import WIRES, Format
from skill_router.ranking.options import K
from skill_router.router import Router

with needs_extra("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ToolCallRequest
    from langchain_core.messages import (
        AIMessage,
        HumanMessage,
        SystemMessage,
        ToolMessage,
        convert_to_messages,
    )
    from langchain_core.tools import BaseTool, StructuredTool
    from langchain_core.utils.function_calling import convert_to_openai_tool

__all__ = ["SkillRouterMiddleware"]


class SkillRouterMiddleware(AgentMiddleware[Any, Any, Any]):
    """Shows the model only the tools that the conversation needs.

    `roles` may be a function of the run's `context`. `append` says whether to add tools in
    mid-conversation, where the model's profile allows it: by default, on the vendor's own endpoint.
    """

    def __init__(
        self,
        router: Router | None = None,
        *,
        k: K = "auto",
        roles: Roles = (),
        always: Collection[str] = (),
        search: bool = True,
        append: bool | None = None,
    ) -> None:
        self._options, self._append = by_context(router, k, roles, always), append
        # `wrap_tool_call` answers the search, since that sees the agent's other tools.
        skill = search_skill(())
        self._search = StructuredTool(
            name=SEARCH, description=skill.description, args_schema=skill.parameters
        )
        self.tools = [self._search] if search else []

    def select(self, tools: Sequence[Any], messages: Any, context: Any = None) -> list[Any]:
        """The tools to bind, for a node of a graph of your own. Dicts are not routed."""
        messages = convert_to_messages([messages] if isinstance(messages, str) else messages)
        own, others, picker = self._sorted(tools, self._options(context))
        return [*others, *(own[name] for name in picker.pick(map(_said, messages), len(others)))]

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[Any], Any]) -> Any:
        return handler(self._routed(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[Any], Awaitable[Any]]
    ) -> Any:
        return await handler(await asyncio.to_thread(self._routed, request))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[Any], Any]) -> Any:
        return self._answer(request) or handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[Any], Awaitable[Any]]
    ) -> Any:
        return await asyncio.to_thread(self._answer, request) or await handler(request)

    def _routed(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        own, others, picker = self._sorted(request.tools, self._options(request.runtime.context))
        choice, messages = request.tool_choice, list(request.messages)
        forced = [_name(choice) if isinstance(choice, dict) else str(choice)]
        said = [*map(_said, messages)]
        # Without any tool in `tools`, a first addition would miss the cache.
        if others and (wire := self._appending(request.model)):
            names, added = picker.append(said, forced)
            for at in sorted(added, reverse=True):
                if at and isinstance(messages[at - 1], HumanMessage | ToolMessage):
                    messages.insert(at, _addition(wire, [own[name] for name in added[at]]))
                else:
                    names += added[at]
        else:
            names = picker.pick(said, len(others), forced)
        return request.override(tools=[*others, *(own[name] for name in names)], messages=messages)

    def _appending(self, model: Any) -> Format | None:
        profile = getattr(model, "profile", None) or {}
        if self._append is False or not profile.get("mid_conversation_tools"):
            return None
        if url := getattr(model, "anthropic_api_url", None):
            wire, name = WIRES["anthropic"], model.model
        elif url := getattr(getattr(model, "root_client", None), "base_url", None):
            wire, name = WIRES["responses"], model.model_name
        else:
            return None
        return wire if self._append or wire.appends(urlsplit(str(url)).netloc, name) else None

    def _sorted(
        self, tools: Sequence[Any], options: Options
    ) -> tuple[dict[str, Any], list[Any], Picker]:
        """The tools to route by name, those that always go out, and a picker for the former."""
        others: list[Any] = [t for t in tools if isinstance(t, dict) and permits(options, _name(t))]
        routed = [t for t in tools if not isinstance(t, dict) and t is not self._search]
        described = [*map(_described, routed)]
        picker = Picker(options, described)
        if picker.menu.routed and any(tool is self._search for tool in tools):
            about = picker.menu.search_tool.description
            others.append(self._search.model_copy(update={"description": about}))
        return {d.name: tool for d, tool in zip(described, routed, strict=True)}, others, picker

    def _answer(self, request: ToolCallRequest) -> ToolMessage | None:
        call, options = request.tool_call, self._options(request.runtime.context)
        reply = partial(ToolMessage, tool_call_id=call["id"], name=call["name"])
        if not permits(options, call["name"]):
            return reply(f"No tool named {call['name']!r} is available.", status="error")
        if request.tool is self._search:
            *_, picker = self._sorted(request.runtime.tools, options)
            return reply(findings(picker.search(str(call["args"].get("query", "")))))
        return None


def _name(entry: dict[str, Any]) -> str:
    """Of a definition or a choice, in any provider's shape."""
    return str(entry.get("function", entry).get("name"))


def _described(tool: Any) -> Tool:
    """A tool, or a function or class, which `bind_tools` takes too."""
    named = isinstance(tool, BaseTool)
    name, about = (tool.name, tool.description) if named else (tool.__name__, tool.__doc__ or "")
    return Tool(name, about, lambda: convert_to_openai_tool(tool)["function"].get("parameters", {}))


def _addition(wire: Format, tools: Sequence[Any]) -> SystemMessage:
    if wire.name == "anthropic":
        from langchain_anthropic import convert_to_anthropic_tool

        [*_, message] = wire.appended([{}], [dict(convert_to_anthropic_tool(t)) for t in tools])
        return SystemMessage(message["content"])
    functions = [{"type": "function", **convert_to_openai_tool(t)["function"]} for t in tools]
    return SystemMessage([*wire.appended([], functions)])


def _said(message: Any) -> Said:
    if isinstance(message, AIMessage):
        calls = [(call["name"], call["args"]) for call in message.tool_calls]
        return Said("assistant", str(message.text), calls)
    return Said("user", str(message.text) if isinstance(message, HumanMessage) else "")
