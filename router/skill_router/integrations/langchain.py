"""Middleware for the agents of LangChain, which are LangGraph graphs."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from functools import partial
from typing import Any

from skill_router.errors import needs_extra
from skill_router.integrations.picking import Picker, Roles, Said, Tool, by_context, permits
from skill_router.providers.search import SEARCH, findings, search_skill
from skill_router.providers.settings import Options
from skill_router.providers.stock import K
from skill_router.router import Router

with needs_extra("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ToolCallRequest
    from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_messages
    from langchain_core.tools import BaseTool, StructuredTool
    from langchain_core.utils.function_calling import convert_to_openai_tool

__all__ = ["SkillRouterMiddleware"]


class SkillRouterMiddleware(AgentMiddleware[Any, Any, Any]):
    """Shows the model only the tools that the conversation needs.

    `roles` may be a function of the run's `context`.
    """

    def __init__(
        self,
        router: Router | None = None,
        *,
        k: K = "auto",
        roles: Roles = (),
        always: Collection[str] = (),
        search: bool = True,
    ) -> None:
        self._options = by_context(router, k, roles, always)
        # `wrap_tool_call` answers the search, since that sees the agent's other tools.
        skill = search_skill(())
        self._search = StructuredTool(
            name=SEARCH, description=skill.description, args_schema=skill.parameters
        )
        self.tools = [self._search] if search else []

    def select(self, tools: Sequence[Any], messages: Any, context: Any = None) -> list[Any]:
        """The tools to bind, for a node of a graph of your own. Dicts always pass through."""
        messages = convert_to_messages([messages] if isinstance(messages, str) else messages)
        return self._select(tools, messages, self._options(context))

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
        options, forced = self._options(request.runtime.context), request.tool_choice
        if isinstance(forced, dict):
            forced = forced.get("function", forced).get("name")
        tools = self._select(request.tools, request.messages, options, forced)
        return request.override(tools=tools)

    def _select(
        self, tools: Sequence[Any], messages: Sequence[Any], options: Options, forced: Any = None
    ) -> list[Any]:
        own, picker = self._picker(tools, options)
        others = [tool for tool in tools if isinstance(tool, dict)]
        if picker.menu.routed and any(tool is self._search for tool in tools):
            about = picker.menu.search_tool.description
            others.append(self._search.model_copy(update={"description": about}))
        names = picker.pick(_said(messages), len(others) + 1)
        if forced in own and forced not in names and permits(options, forced):
            names.append(forced)
        return [*others, *(own[name] for name in names)]

    def _picker(self, tools: Sequence[Any], options: Options) -> tuple[dict[str, Any], Picker]:
        routed = [t for t in tools if not isinstance(t, dict) and t is not self._search]
        described = [*map(_described, routed)]
        own = {about.name: tool for about, tool in zip(described, routed, strict=True)}
        return own, Picker(options, described)

    def _answer(self, request: ToolCallRequest) -> ToolMessage | None:
        call, options = request.tool_call, self._options(request.runtime.context)
        reply = partial(ToolMessage, tool_call_id=call["id"], name=call["name"])
        if not permits(options, call["name"]):
            return reply(f"No tool named {call['name']!r} is available.", status="error")
        if request.tool is self._search:
            _, picker = self._picker(request.runtime.tools, options)
            return reply(findings(picker.search(str(call["args"].get("query", "")))))
        return None


def _described(tool: Any) -> Tool:
    """A tool, or a function or class, which `bind_tools` takes too."""
    named = isinstance(tool, BaseTool)
    name, about = (tool.name, tool.description) if named else (tool.__name__, tool.__doc__ or "")
    return Tool(name, about, lambda: convert_to_openai_tool(tool)["function"].get("parameters", {}))


def _said(messages: Sequence[Any]) -> Iterator[Said]:
    for message in messages:
        if isinstance(message, HumanMessage):
            yield Said("user", str(message.text))
        elif isinstance(message, AIMessage):
            calls = [(call["name"], call["args"]) for call in message.tool_calls]
            yield Said("assistant", str(message.text), calls)
