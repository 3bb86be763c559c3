"""A capability for Pydantic AI, on its own tool search, which knows each provider's cache."""

import asyncio
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from skill_router.errors import needs_extra
from skill_router.integrations.picking import Picker, Roles, Said, Tool, by_context, permits
from skill_router.providers.wires.chat import MAX_TOOLS
from skill_router.ranking.options import K
from skill_router.router import Router

with needs_extra("pydantic-ai"):
    from pydantic_ai import RunContext, ToolDefinition, messages
    from pydantic_ai.capabilities import ToolSearch
    from pydantic_ai.models import Model, ModelRequestContext

__all__ = ["SkillRouting"]


class SkillRouting(ToolSearch[Any]):
    """Defers the agent's tools, and reveals those that the conversation needs.

    `roles` may be a function of the run's `deps`.
    """

    def __init__(
        self,
        router: Router | None = None,
        *,
        k: K = "auto",
        roles: Roles = (),
        always: Collection[str] = (),
    ) -> None:
        self._router, self._options = router, by_context(router, k, roles, always)
        super().__init__(strategy=self._search, tools=self._is_routed)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_native_tools(self) -> list[Any]:
        """Under OpenAI's own search, every hidden tool's name and description would be billed."""
        return []

    async def prepare_tools(
        self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]
    ) -> list[ToolDefinition]:
        options = self._options(ctx.deps)
        return [tool for tool in tool_defs if permits(options, tool.name)]

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        request = await super().before_model_request(ctx, request_context)
        given = request.model_request_parameters
        tools = _described(tool for tool in given.function_tools if tool.with_native)
        others = sum(not tool.defer_loading for tool in given.function_tools)
        others += len(given.output_tools)
        picker = await asyncio.to_thread(Picker, self._options(ctx.deps), tools)
        choice = (request.model_settings or {}).get("tool_choice")
        choice = getattr(choice, "function_tools", choice)
        forced = choice if isinstance(choice, list) else []
        wanted = await asyncio.to_thread(picker.pick, _said(request.messages), others, forced)
        shown = given.revealed_tool_names & {tool.name for tool in tools}
        added = [name for name in wanted if name not in shown]
        removed = shown - {*wanted} if len(shown) + len(added) + others > MAX_TOOLS else set()
        if added or removed:
            # In the history, so that later requests repeat this one up to here.
            change = messages.ToolAvailabilityDeltaPart(
                tools_added=added, tools_removed=sorted(removed)
            )
            record = messages.ModelRequest([change], run_id=ctx.run_id)
            request.messages = [*request.messages, record]
            ctx.messages.append(record)
        revealed = given.revealed_tool_names.union(added) - removed
        # The record alone does not take a revealed tool out of a plain `tools` list. And a model
        # would rewrite the schema of every hidden tool, even where it then sends none of them.
        hidden = {tool.name for tool in tools} - revealed
        left_out = hidden if _sends_no_hidden(request.model) else removed
        kept = [tool for tool in given.function_tools if tool.name not in left_out]
        request.model_request_parameters = replace(
            given, revealed_tool_names=revealed, function_tools=kept
        )
        return request

    def _is_routed(self, ctx: RunContext[Any], tool: ToolDefinition) -> bool:
        return not self._router or self._router.find(tool.name) is not None

    async def _search(
        self, ctx: RunContext[Any], queries: Sequence[str], tools: Sequence[ToolDefinition]
    ) -> list[str]:
        """The best of each query first."""
        picker = await asyncio.to_thread(Picker, self._options(ctx.deps), _described(tools))
        found = [await asyncio.to_thread(picker.search, query) for query in queries]
        ranked = sorted((rank, name) for names in found for rank, name in enumerate(names))
        return list(dict.fromkeys(name for _, name in ranked))


def _sends_no_hidden(model: Model) -> bool:
    with suppress(NotImplementedError):  # a FallbackModel has no profile of its own
        return model.tool_deferral_mode != "standalone"
    return False


def _described(tools: Iterable[ToolDefinition]) -> list[Tool]:
    return [Tool(t.name, t.description or "", t.parameters_json_schema.copy) for t in tools]


def _said(history: Iterable[messages.ModelMessage]) -> Iterator[Said]:
    for message in history:
        if isinstance(message, messages.ModelResponse):
            calls = [(call.tool_name, None) for call in message.tool_calls]
            yield Said("assistant", message.text or "", calls)
        for part in message.parts:
            if isinstance(part, messages.UserPromptPart):
                items = [part.content] if isinstance(part.content, str) else part.content
                texts = (i.content if isinstance(i, messages.TextContent) else i for i in items)
                yield Said("user", "\n".join(text for text in texts if isinstance(text, str)))
