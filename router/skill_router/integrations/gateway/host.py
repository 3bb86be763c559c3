"""The host's side of a call: progress, and questions for the user, in either protocol generation.

Before 2026-07-28 a server sends its question as a request. Since then it ends the call with the
question, and the host calls again with the answer. Meanwhile the call itself waits here.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from typing import Any

from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp.shared.message import ServerMessageMetadata
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from skill_router.catalog.servers.callers import CALLER

MAX_WAITING = 1000
WAIT = 3600  # seconds for which a call waits for an answer

Request = ServerRequestContext[Any, Any]


def is_modern(request: Request) -> bool:
    return request.protocol_version in MODERN_PROTOCOL_VERSIONS


class Host:
    def __init__(self, request: Request, conversation: str) -> None:
        self.request, self.conversation = request, conversation
        self.questions: dict[str, tuple[types.InputRequest, asyncio.Future[Any]]] = {}
        self.stirred = asyncio.Event()  # by a question, or by the call's end

    @property
    def options(self) -> dict[str, Any]:
        given: dict[str, Any] = dict(self.request.meta or {})
        wanted = given.pop("progress_token", None) is not None
        meta = {k: v for k, v in given.items() if not k.startswith("io.modelcontextprotocol/")}
        return {"meta": meta or None, "progress_callback": self._progress if wanted else None}

    async def _progress(self, progress: float, total: float | None, message: str | None) -> None:
        await self.request.session.report_progress(progress, total, message)

    async def ask(self, question: types.InputRequest) -> Any:
        request = self.request
        if not _declared(request.session.client_capabilities, question):
            raise MCPError(types.INVALID_REQUEST, f"The host does not support {question.method}.")
        if is_modern(request):
            answer = asyncio.get_running_loop().create_future()
            self.questions[key := secrets.token_hex(4)] = question, answer
            self.stirred.set()
            try:
                return await answer
            finally:
                self.questions.pop(key, None)
        if isinstance(question.params, types.ElicitRequestURLParams):
            question.params.elicitation_id = question.params.elicitation_id or secrets.token_hex()
        related = request.request_id if request.session.can_send_request else None
        metadata = ServerMessageMetadata(related_request_id=related)
        return await request.session.send_request(question, _answer(question), metadata=metadata)

    async def elicit(self, message: str, **fields: Any) -> dict[str, Any] | None:
        """What the user filled in, or None for a refusal."""
        schema = {"type": "object", "properties": fields} | (
            {"required": [*fields]} if fields else {}
        )
        form = types.ElicitRequestFormParams(message=message, requested_schema=schema)
        answer = await self.ask(types.ElicitRequest(params=form))
        accepted = isinstance(answer, types.ElicitResult) and answer.action == "accept"
        return (answer.content or {}) if accepted else None


class Calls:
    """Runs calls. Those that wait are kept under a random state that is good for one retry."""

    def __init__(self) -> None:
        self._waiting: dict[str, tuple[Host, asyncio.Future[Any], Any, asyncio.TimerHandle]] = {}

    async def run(
        self,
        host: Host,
        params: types.CallToolRequestParams,
        work: Callable[[Host], Awaitable[Any]],
    ) -> Any:
        call = params.name, params.arguments
        if (state := params.request_state) is not None:
            if state not in self._waiting or self._waiting[state][2] != call:
                message = "This requestState has expired or is another call's. Call afresh."
                raise MCPError(types.INVALID_PARAMS, message)
            request, (host, task, _, expiry) = host.request, self._waiting.pop(state)
            host.request = request
            expiry.cancel()
            for key, answer in (params.input_responses or {}).items():
                if (asked := host.questions.pop(key, None)) and not asked[1].done():
                    asked[1].set_result(answer)
        else:
            CALLER.set(host)
            if not is_modern(host.request):
                return await work(host)
            task = asyncio.ensure_future(work(host))
            task.add_done_callback(lambda _: host.stirred.set())
        try:
            while not task.done() and not host.questions:
                host.stirred.clear()
                await host.stirred.wait()
        except asyncio.CancelledError:
            task.cancel()
            raise
        if not host.questions:
            return task.result()
        if len(self._waiting) >= MAX_WAITING:
            self._drop(next(iter(self._waiting)))
        state = secrets.token_urlsafe()
        expiry = asyncio.get_running_loop().call_later(WAIT, self._drop, state)
        self._waiting[state] = host, task, call, expiry
        questions = {key: question for key, (question, _) in host.questions.items()}
        return types.InputRequiredResult(input_requests=questions, request_state=state)

    def _drop(self, state: str) -> None:
        host, task, _, expiry = self._waiting.pop(state)
        expiry.cancel()
        task.cancel()
        for _, answer in host.questions.values():
            answer.cancel()


def _declared(able: types.ClientCapabilities | None, question: types.InputRequest) -> bool:
    if not able:
        return False
    if not isinstance(question, types.ElicitRequest):
        return bool(able.roots if isinstance(question, types.ListRootsRequest) else able.sampling)
    if not (modes := able.elicitation):
        return False
    return bool(modes.url if question.params.mode == "url" else modes.form or not modes.url)


def _answer(question: types.InputRequest) -> Any:
    if isinstance(question, types.CreateMessageRequest):
        tools = question.params.tools or question.params.tool_choice
        return types.CreateMessageResultWithTools if tools else types.CreateMessageResult
    return (
        types.ElicitResult if isinstance(question, types.ElicitRequest) else types.ListRootsResult
    )
