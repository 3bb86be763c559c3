"""A tool retriever for the agents of LlamaIndex."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from skill_router.errors import SkillRouterError, needs_extra
from skill_router.integrations.picking import Picker, Said, Tool
from skill_router.providers.search import SEARCH, findings
from skill_router.providers.settings import Options
from skill_router.ranking.conversation import read
from skill_router.ranking.options import K
from skill_router.router import Router

with needs_extra("llama-index"):
    from llama_index.core.base.llms.types import ChatMessage, ToolCallBlock
    from llama_index.core.objects import ObjectRetriever
    from llama_index.core.schema import QueryType
    from llama_index.core.tools import BaseTool, FunctionTool
    from workflows import Context
    from workflows.errors import WorkflowRuntimeError

__all__ = ["SkillRetriever"]

_OWN_TOOLS = 16  # room for those that the agent has beside the retrieved ones


class SkillRetriever(ObjectRetriever[BaseTool]):
    """For `FunctionAgent(tool_retriever=...)`. Inside a run it also reads the agent's memory."""

    def __init__(
        self,
        tools: Iterable[BaseTool | Callable[..., Any]],
        router: Router | None = None,
        *,
        k: K = "auto",
        roles: Collection[str] = (),
        always: Collection[str] = (),
        search: bool = True,
    ) -> None:
        self._options = Options(router, k, roles, always)
        self._tools: dict[str, BaseTool] = {}
        for given in tools:
            tool = given if isinstance(given, BaseTool) else FunctionTool.from_defaults(given)
            if self._tools.setdefault(name := tool.metadata.get_name(), tool) is not tool:
                raise SkillRouterError(f"Two tools are named {name!r}. Rename one.")
        self._described = [
            Tool(name, tool.metadata.description, tool.metadata.get_parameters_dict)
            for name, tool in self._tools.items()
        ]
        self._fixed: list[BaseTool] = []
        if search and SEARCH not in self._tools and (menu := self._picker().menu).routed:

            def search_skills(query: str) -> str:
                return findings(self._picker().search(query))

            about = menu.search_tool.description
            self._fixed = [FunctionTool.from_defaults(search_skills, SEARCH, about)]

    def _picker(self) -> Picker:
        """A new one each time, since the router may have been reloaded."""
        return Picker(self._options, self._described)

    def retrieve(self, str_or_query_bundle: QueryType) -> list[BaseTool]:
        return self._retrieve(str(str_or_query_bundle), [])

    async def aretrieve(self, str_or_query_bundle: QueryType) -> list[BaseTool]:
        history = []
        with suppress(WorkflowRuntimeError):  # outside a run
            store = Context.get_step_context().store
            if memory := await store.get("memory", default=None):
                history = [*await memory.aget_all(), *await store.get("scratchpad", default=[])]
        return await asyncio.to_thread(self._retrieve, str(str_or_query_bundle), history)

    def _retrieve(self, query: str, history: Sequence[ChatMessage]) -> list[BaseTool]:
        said = list(_said(history)) or [Said("user", query)]
        # To run a tool, an agent asks again with the tool's name.
        names = self._picker().pick(said, _OWN_TOOLS, forced=[query])
        return [*self._fixed, *(self._tools[name] for name in names)]


def _said(history: Iterable[ChatMessage]) -> Iterator[Said]:
    for message in history:
        if (role := message.role.value) in ("user", "assistant"):
            blocks = [block for block in message.blocks if isinstance(block, ToolCallBlock)]
            calls = [(block.tool_name, block.tool_kwargs) for block in blocks]
            older = read({"role": role, "tool_calls": message.additional_kwargs.get("tool_calls")})
            named = [(name, None) for turn in older for name in turn.calls]
            yield Said(role, message.content or "", calls or named)
