"""A server on the official SDK that uses all that a tool call can carry.

python rich_server.py modern|legacy|http|http-legacy|sse [PORT]
"""

import sys

import anyio
from mcp import MCPError, types
from mcp.server import NotificationOptions, Server
from mcp.server.runner import serve_loop
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

FORM = {"type": "object", "properties": {"city": {"type": "string"}}}
EVERY = {
    "content": [
        {"type": "text", "text": "你好", "annotations": {"audience": ["user"], "priority": 0.5}},
        {"type": "image", "data": "aGk=", "mimeType": "image/png"},
        {"type": "audio", "data": "aGk=", "mimeType": "audio/wav"},
        {"type": "resource_link", "uri": "file:///a", "name": "a"},
        {"type": "resource", "resource": {"uri": "file:///b", "blob": "aGk="}},
    ],
    "structuredContent": {"empty": None, "big": 2**62, "list": [1.5, {}]},
    "_meta": {"example.com/trace": "t1"},
}
names = ["every", "fails", "refuses", "counts", "waits", "cancelled", "asks", "large", "grows"]
names += ["echo", "nothing", "number"]
cancelled, bus = anyio.Event(), InMemorySubscriptionBus()


def text(value, **more):
    return {"content": [{"type": "text", "text": str(value)}], **more}


async def listed(request, params):
    hints = types.ToolAnnotations(read_only_hint=True)
    tools = [types.Tool(name=n, input_schema={"type": "object"}, annotations=hints) for n in names]
    return types.ListToolsResult(tools=tools)


async def ask(request, params, modern):
    """Two questions, one after the other."""
    who = params.arguments["who"]
    if not modern:
        answers = [
            await request.session.elicit(f"{who}{n}", FORM, request.request_id) for n in "12"
        ]
        return text([answer.content or answer.action for answer in answers])
    answers = [*(params.input_responses or {}).values()]
    said = (params.request_state or "") + "".join(f"{a.content or a.action!r}, " for a in answers)
    if said.count(", ") == 2:
        return text(f"[{said[:-2]}]")
    form = types.ElicitRequestFormParams(message=f"{who}{len(answers) + 1}", requested_schema=FORM)
    question = types.ElicitRequest(params=form)
    return types.InputRequiredResult(input_requests={"q": question}, request_state=said)


async def called(request, params):
    modern = request.protocol_version >= "2026"
    match params.name:
        case "every":
            result = EVERY
        case "fails":
            result = text("No such order", isError=True)
        case "refuses":
            raise MCPError(-32011, "Over quota", {"retry": 3})
        case "counts":
            for step in range(3):
                await request.session.report_progress(step, 3, f"step {step}")
            result = text("counted")
        case "waits":
            try:
                await request.session.report_progress(0)
                await anyio.sleep_forever()
            finally:
                cancelled.set()
        case "cancelled":
            result = text(await cancelled.wait())
        case "asks":
            result = await ask(request, params, modern)
        case "large":
            result = text("x" * 3_000_000)
        case "grows":
            names.append("translate_poem")
            await bus.publish(ToolsListChanged())
            await request.session.send_tool_list_changed()
            result = text("grown")
        case "number":
            result = {"content": [], "structuredContent": 7} if modern else text(7)
        case "nothing":
            result = {"content": []}
        case _:
            headers = request.request and request.request.headers.get("x-api-key")
            seen = [params.arguments, request.meta and request.meta.get("example.com/id"), headers]
            result = text(request.protocol_version, structuredContent={"seen": seen})
    return types.CallToolResult.model_validate(result) if isinstance(result, dict) else result


server = Server(
    "rich", on_list_tools=listed, on_call_tool=called, on_subscriptions_listen=ListenHandler(bus)
)
options = server.create_initialization_options(NotificationOptions(tools_changed=True))


async def on_stdio(kind):
    async with stdio_server() as (read, write):
        if kind == "legacy":
            await serve_loop(server, read, write, lifespan_state=None, init_options=options)
        else:
            await server.run(read, write, options)


def on_http(kind, port="0"):
    from mcp.server.sse import SseServerTransport

    from skill_router.integrations import access

    events = SseServerTransport("/messages")

    async def old(scope, receive, send):
        if scope.get("method") == "POST":
            await events.handle_post_message(scope, receive, send)
        elif scope["type"] == "http":
            async with events.connect_sse(scope, receive, send) as (read, write):
                await serve_loop(server, read, write, lifespan_state=None, init_options=options)

    async def undiscoverable(request, call_next):
        if request.method == "server/discover":
            raise MCPError(types.METHOD_NOT_FOUND, "Method not found")
        return await call_next(request)

    server.middleware += [undiscoverable] if kind == "http-legacy" else []
    app, path = (old, "/sse") if kind == "sse" else (server.streamable_http_app(), "/mcp")
    access.run(app, "127.0.0.1", int(port), path)


if sys.argv[1] in ("modern", "legacy"):
    anyio.run(on_stdio, sys.argv[1])
else:
    on_http(*sys.argv[1:])
