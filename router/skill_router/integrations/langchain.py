"""Middleware for the agents of LangChain, which are LangGraph graphs."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from functools import partial
from typing import Any

from skill_router.errors import needs_extra
from skill_router.integrations.picking import Picker, Said, Tool
from skill_router.providers.search import SEARCH
from skill_router.providers.selection import K
from skill_router.router import Router

with needs_extra("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ToolCallRequest
    from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage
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
        roles: Collection[str] | Callable[[Any], Collection[str]] = (),
        always: Collection[str] = (),
        search: bool = False,
    ) -> None:
        self._picker = Picker(router, k, roles, always)
        self._search = search
        self.tools = []
        if search:
            skill = self._picker.search_tool()
            # `wrap_tool_call` answers it, since that sees the agent's other tools.
            self.tools = [
                StructuredTool(
                    name=SEARCH, description=skill.description, args_schema=skill.parameters
                )
            ]

    def select(
        self, tools: Sequence[Any], messages: Sequence[AnyMessage], context: Any = None
    ) -> list[Any]:
        """The tools to bind, for a node of a graph of your own. Dicts always pass through."""
        return self._select(tools, messages, self._picker.within(context))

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
        picker, forced = self._picker.within(request.runtime.context), request.tool_choice
        if isinstance(forced, dict):
            forced = forced.get("function", forced).get("name")
        return request.override(tools=self._select(request.tools, request.messages, picker, forced))

    def _select(
        self, tools: Sequence[Any], messages: Sequence[Any], picker: Picker, forced: Any = None
    ) -> list[Any]:
        own = self._own(tools)
        others = [t for t in tools if not isinstance(t, BaseTool) or t.name not in own]
        names = picker.pick(_described(own), _said(messages), len(others) + 1)
        if forced in own and forced not in names and picker.permits(forced):
            names.append(forced)
        return [*others, *(own[name] for name in names)]

    def _own(self, tools: Sequence[Any]) -> dict[str, BaseTool]:
        named = {tool.name: tool for tool in tools if isinstance(tool, BaseTool)}
        return {name: tool for name, tool in named.items() if not (self._search and name == SEARCH)}

    def _answer(self, request: ToolCallRequest) -> ToolMessage | None:
        call, picker = request.tool_call, self._picker.within(request.runtime.context)
        reply = partial(ToolMessage, tool_call_id=call["id"], name=call["name"])
        if not picker.permits(call["name"]):
            return reply(f"No tool named {call['name']!r} is available.", status="error")
        if self._search and call["name"] == SEARCH:
            tools = _described(self._own(request.runtime.tools))
            return reply(picker.findings(tools, str(call["args"].get("query", ""))))
        return None


def _described(tools: dict[str, BaseTool]) -> list[Tool]:
    return [Tool(name, tool.description, partial(_schema, tool)) for name, tool in tools.items()]


def _schema(tool: BaseTool) -> Any:
    return convert_to_openai_tool(tool)["function"].get("parameters", {})


def _said(messages: Sequence[Any]) -> Iterator[Said]:
    for message in messages:
        if isinstance(message, HumanMessage):
            yield Said("user", str(message.text))
        elif isinstance(message, AIMessage):
            calls = [(call["name"], call["args"]) for call in message.tool_calls]
            yield Said("assistant", str(message.text), calls)
