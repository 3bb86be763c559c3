"""A gateway on stdio, or on streamable HTTP."""

import asyncio
import os
import signal
import sys
from typing import Any

from skill_router.errors import SkillRouterError, needs_extra
from skill_router.integrations.gateway.settings import Settings

with needs_extra("mcp"):
    from mcp.server import NotificationOptions
    from mcp.server.transport_security import TransportSecuritySettings

    from skill_router.catalog.servers.upstream import innermost
    from skill_router.integrations.gateway.server import Gateway
    from skill_router.integrations.gateway.stdio import Stdio

MAX_BODY = 64 << 20


def on_stdio(settings: Settings) -> None:
    """Serve until the input ends, or a signal comes."""
    stdio = Stdio()
    gateway = Gateway(settings)
    try:
        asyncio.run(_serve(gateway, stdio))
    except* SkillRouterError as group:
        raise innermost(group) from None
    _leave(gateway)


def on_http(settings: Settings, host: str, port: int) -> None:
    from skill_router.integrations import access

    token = access.token_for(host)
    gateway = Gateway(settings, shared=True)
    gateway.tools = gateway.open()
    app = gateway.server.streamable_http_app(
        max_request_body_size=MAX_BODY,
        # The guard does this, for any address.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    access.run(access.Guard(app, token), host, port, path="/mcp")
    _leave(gateway)


async def _serve(gateway: Gateway, stdio: Stdio) -> None:
    for name in ("SIGINT", "SIGTERM", "SIGHUP") if sys.platform != "win32" else ():
        asyncio.get_running_loop().add_signal_handler(getattr(signal, name), stdio.end)
    options = gateway.server.create_initialization_options(NotificationOptions(tools_changed=True))
    streams: Any = stdio
    await gateway.server.run(streams, streams, options)


def _leave(gateway: Gateway) -> None:
    """Python cannot wind down around a thread that is inside the model's native code."""
    if gateway.tools and not gateway.tools.shelf.building.acquire(blocking=False):
        sys.stdout.flush()
        os._exit(0)
