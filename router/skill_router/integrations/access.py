"""Who may reach an HTTP server of ours: this machine's own programs, or holders of a token."""

import hmac
import ipaddress
import os
import re
import socket
import sys
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import urlsplit

from skill_router.errors import SkillRouterError, needs_extra

with needs_extra("serve"):
    import uvicorn
    from starlette.responses import JSONResponse
    from starlette.types import ASGIApp, Receive, Scope, Send

TOKEN = "SKILL_ROUTER_TOKEN"  # not an option, which every user could read in the process list


def token_for(host: str) -> str | None:
    """The token in the environment. Only a loopback address may go without one."""
    token = os.environ.get(TOKEN, "").strip()
    if not token and not _loopback(host):
        raise SkillRouterError(
            f"Other machines can reach the address {host!r}. Set {TOKEN} to a secret that "
            "clients send as a bearer token, or serve on 127.0.0.1."
        )
    if not re.fullmatch("[!-~]*", token):
        raise SkillRouterError(f"{TOKEN} cannot go in a header. Use ASCII without spaces.")
    return token or None


class Guard:
    """Asks for the token, except at `open_paths`. Without one, it refuses what a web page sends:
    any page can make a browser call loopback, or point its own name there."""

    def __init__(self, app: ASGIApp, token: str | None, open_paths: Collection[str] = ()) -> None:
        self._app, self._token, self._open = app, token, open_paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        guarded = scope["type"] != "lifespan" and scope["path"] not in self._open
        refused = self._refusal(dict(scope["headers"])) if guarded else None
        await (refused or self._app)(scope, receive, send)

    def _refusal(self, headers: dict[bytes, bytes]) -> JSONResponse | None:
        if self._token:
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() == b"bearer" and hmac.compare_digest(
                given.strip(), self._token.encode()
            ):
                return None
            message = f"Send the server's {TOKEN} in the header `Authorization: Bearer ...`."
            return JSONResponse({"error": message}, 401, {"WWW-Authenticate": "Bearer"})
        host, origin = (headers.get(name, b"").decode("latin-1") for name in (b"host", b"origin"))
        with suppress(ValueError):
            urls = f"//{host}", *filter(None, [origin])
            if all(_loopback(urlsplit(url).hostname or "") for url in urls):
                return None
        return JSONResponse({"error": f"Call this server as localhost, or set its {TOKEN}."}, 403)


def run(app: ASGIApp, host: str, port: int, path: str = "") -> None:
    """Serve until a signal. The address goes to stderr, since port 0 leaves it to the system."""
    host = host.strip("[]")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise SkillRouterError(
            f"Cannot listen on {host} port {port}: {error.strerror}. Give another --host or --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    shown = f"[{host}]" if ":" in host else host
    print(f"Serving on http://{shown}:{listener.getsockname()[1]}{path}", file=sys.stderr)
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        ws="none",
        timeout_keep_alive=75,  # longer than a load balancer's, which would else reuse a closed one
        timeout_graceful_shutdown=20,
    )
    with listener, suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def _loopback(host: str) -> bool:
    with suppress(ValueError):
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    return False
