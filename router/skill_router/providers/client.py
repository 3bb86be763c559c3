"""`wrap`: one hook in a copy of an SDK client."""

import inspect
import logging
import re
from collections.abc import Callable, Collection
from functools import wraps
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from skill_router.catalog import Wire
from skill_router.errors import SkillRouterError
from skill_router.state import CallLog, Store, open_store

if TYPE_CHECKING:
    from skill_router.providers.settings import Settings
    from skill_router.router import Route, Router

Client = TypeVar("Client")

# The requests that carry tools or a history, and whether the model replies to them.
_ENDPOINTS: dict[str, tuple[Wire, bool]] = {
    "/chat/completions": ("chat", True),
    "/responses": ("responses", True),
    "/responses/input_tokens": ("responses", False),
    "/responses/compact": ("responses", False),
    "/v1/messages": ("anthropic", True),
    "/v1/messages/count_tokens": ("anthropic", False),
}
_STORED = re.compile(r"/responses/([\w-]+)(?:/cancel)?")


def wrap(
    client: Client,
    router: "Router | None" = None,
    *,
    k: int | Literal["auto"] = "auto",
    roles: Collection[str] = (),
    always: Collection[str] = (),
    on_route: "Callable[[Route], Any] | None" = None,
    append: bool | None = None,
    budget: int = 20_000,
    store: Store | str | PathLike[str] = "memory",
    log: CallLog | str | PathLike[str] | None = None,
) -> Client:
    """A copy of an OpenAI or Anthropic client whose requests carry only the tools they need.

    With no `router` it routes each request's own `tools`. With one it offers that catalog, and
    the request's other tools pass through. One request can set `k`, `roles` and `always` with
    `extra_body={"skill_router": {"roles": ["sales"]}}`.

    Args:
        k: The most skills that a turn adds, or "auto" for as many as are likely to be needed.
        roles: The user's roles. Skills that need another one are never offered or found.
        always: Skills to offer on every turn.
        on_route: Called before each request with a `Route` of everything that it offers.
        append: Whether to add tools in mid-conversation, which keeps the prompt cache. By
            default, where the vendor's own endpoint and the model are known to support it.
        budget: Tokens of schemas that a conversation may gather before it starts afresh.
        store: Holds what cannot be recomputed from a history. Replicas may share one: give
            a `redis://` URL or the path of a SQLite file.
        log: A file in which to record what was asked, offered, searched for and called.
    """
    from skill_router.providers.settings import Settings

    if not all(hasattr(type(client), name) for name in ("request", "copy", "base_url")):
        raise SkillRouterError(
            f"Cannot wrap {client!r:.80}. Give a client of the openai or anthropic package, "
            "such as OpenAI() or AsyncAnthropic()."
        )
    log = log if log is None or isinstance(log, CallLog) else CallLog(log)
    settings = Settings(
        router,
        k,
        roles,
        always,
        append=append,
        budget=budget,
        store=open_store(store),
        on_route=on_route,
        log=log,
    )
    if _patched(client):
        logging.getLogger("skill_router").warning(
            "This client's `create` was patched, and the wrapped copy does not inherit that. "
            "Apply the patch to what `wrap` returns."
        )
    if any(kind.__name__.endswith("AnthropicBedrock") for kind in type(client).__mro__):
        client = _speaking_sse(client)
    return _hooked(client, settings)  # type: ignore[no-any-return]


def _hooked(original: Any, settings: "Settings", **options: Any) -> Any:
    """Every method of both SDKs ends in `client.request`, so that is the one thing to replace."""
    from skill_router.providers.dispatch import Dispatch
    from skill_router.providers.transport import Async, Blocking, finished
    from skill_router.providers.wires import WIRES

    client = type(original).copy(original, **options)
    plain = type(client).request
    asynchronous = inspect.iscoroutinefunction(inspect.unwrap(plain))
    steps = Async() if asynchronous else Blocking()

    def request(cast_to: Any, options: Any, **how: Any) -> Any:
        path, method = options.url.partition("?")[0], options.method.lower()
        call = Dispatch(client, steps, cast_to, options, **how)
        if path in _ENDPOINTS and method == "post":
            wire, replies = _ENDPOINTS[path]
            running = call.run(settings, WIRES[wire], replies)
        elif (stored := _STORED.fullmatch(path)) and (method == "get" or "/cancel" in path):
            running = call.retrieve(settings, WIRES["responses"], stored[1])
        else:
            return type(client).request(client, cast_to, options, **how)
        return running if asynchronous else finished(running)

    client.request = request
    if hasattr(type(client), "responses") and not settings.router:
        for resource in client.chat.completions, client.responses:
            resource.create = _unwalked(resource)
    client.copy = client.with_options = lambda **options: _hooked(client, settings, **options)
    return client


def _unwalked(resource: Any) -> Any:
    """OpenAI's `create` walks each tool, for longer than routing takes, but not `extra_body`."""
    from skill_router.providers.wires.chat import MAX_TOOLS

    def create(**fields: Any) -> Any:
        if isinstance(fields.get("tools"), list) and len(fields["tools"]) > MAX_TOOLS:
            fields["extra_body"] = {
                "tools": fields.pop("tools"),
                **(fields.get("extra_body") or {}),
            }
        return type(resource).create(resource, **fields)

    async def awaited(**fields: Any) -> Any:
        return await create(**fields)

    return wraps(resource.create)(
        awaited if inspect.iscoroutinefunction(resource.create) else create
    )


def _patched(client: Any) -> bool:
    """As libraries for tracing do it. A resource that was never used is not among `vars`."""
    used = vars(client)
    chat = getattr(used.get("chat"), "completions", None)
    resources = filter(None, (chat, used.get("responses"), used.get("messages")))
    return "request" not in used and any("create" in vars(resource) for resource in resources)


def _speaking_sse(bedrock: Any) -> Any:
    """A Bedrock client turns AWS's frames into server-sent events only if it has middleware."""

    async def forward(request: Any, call_next: Any) -> Any:
        return await call_next(request)

    plain = not inspect.iscoroutinefunction(inspect.unwrap(type(bedrock).request))
    return bedrock.with_middleware((lambda request, send: send(request)) if plain else forward)
