"""An OpenAPI operation as a request. Credentials go to its server, and nowhere else."""

import json
import os
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import quote, urlencode, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener
from uuid import uuid4

from skill_router.catalog.openapi import Operation, Slot
from skill_router.runtime.job import STOPPED
from skill_router.runtime.result import Refusal, dumps
from skill_router.state.masking import without

MAX_BYTES = 32 << 20

_IN_COOKIE = "=+/:"

Pairs = list[tuple[str, str]]


class _SameOrigin(HTTPRedirectHandler):
    def redirect_request(self, req: Request, *rest: Any) -> Request | None:
        status, url, method = rest[1], rest[-1], req.get_method()
        if urlsplit(url)[:2] != urlsplit(req.full_url)[:2]:
            return None
        if status in (301, 307, 308):  # not yet carried out, so a GET would only seem to succeed
            return Request(url, req.data, req.headers, method=method)
        return super().redirect_request(req, *rest)


_opener = build_opener(_SameOrigin)


def request(operation: Operation, timeout: float | None, params: dict[str, Any], _: Any) -> Any:
    places: dict[str, Pairs] = {"path": [], "query": [], "header": [], "cookie": []}
    slots = [(operation.slots[k], value) for k, value in params.items() if k in operation.slots]
    for slot, value in slots:
        if slot.place in places:
            places[slot.place] += _pairs(slot, value)
    secrets = _authorise(operation, places)
    headers = {"Accept": "application/json, */*;q=0.5", "User-Agent": "skill-router"}
    headers |= dict(places["header"])
    if places["cookie"]:
        headers["Cookie"] = "; ".join(f"{k}={quote(v, _IN_COOKIE)}" for k, v in places["cookie"])
    body = _body(operation, slots, headers)
    sent = Request(_url(operation, places), body, headers, method=operation.method.upper())
    try:
        status, data = _send(sent, timeout)
    except URLError as error:
        cause = f"The server cannot be reached: {error.reason}."
        raise Refusal("failed", without(cause, secrets)) from None
    except (OSError, HTTPException) as error:
        raise Refusal(STOPPED, f"The server did not answer ({type(error).__name__}).") from None
    except ValueError:  # its text would quote the header
        raise Refusal("arguments", "A header's value holds a character that it cannot.") from None
    data = without(data, secrets)  # servers echo what they were sent, above all in errors
    if status < 300:
        return data
    names = " or ".join(" and ".join(c.variable for c in way) for way in operation.security if way)
    hint = f" Credentials are read from {names}." if status in (401, 403) and names else ""
    code = STOPPED if status in (502, 504) else "failed"  # from a proxy, which may have sent it on
    raise Refusal(code, f"The server answered {status}.{hint} {dumps(data)[:1000]}")


def _authorise(operation: Operation, places: dict[str, Pairs]) -> list[str]:
    """Add the first set of credentials that the environment has. Returns each form of them."""
    ways = (way for way in operation.security if way and all(_secret(c.variable) for c in way))
    secrets = []
    for credential in next(ways, ()):
        raw = _secret(credential.variable)
        value = b64encode(raw.encode()).decode() if credential.scheme == "Basic" else raw
        places[credential.place].append((credential.name, f"{credential.scheme} {value}".strip()))
        secrets += [raw, value, quote(raw, ""), quote(raw, _IN_COOKIE)]
    return secrets


def _secret(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def _url(operation: Operation, places: dict[str, Pairs]) -> str:
    server = os.environ.get(operation.server_variable) or operation.server
    if not server.startswith(("http://", "https://")):
        wanted = f"its address, such as https://example.com{urlsplit(operation.server).path}"
        cause = f"The server is not known. Set {operation.server_variable} to {wanted}."
        raise Refusal("failed", cause)
    path = quote(operation.path, "/{}:@?=&%,;$()'")
    for name, value in places["path"]:
        if value in ("", ".", ".."):
            raise Refusal("arguments", f"{name}: {value!r} cannot stand in a path.")
        path = path.replace(f"{{{quote(name)}}}", quote(value, ","))
    query = urlencode(places["query"], quote_via=quote)
    return server.rstrip("/") + path + (query and ("&" if "?" in path else "?") + query)


def _pairs(slot: Slot, value: Any) -> Iterator[tuple[str, str]]:
    if value is None:
        return
    if slot.deep and isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = dict(enumerate(value))
    if slot.json:
        yield slot.name, dumps(value)
    elif isinstance(value, dict) and (slot.deep or slot.place == "query"):
        for key, part in value.items():
            name = f"{slot.name}[{key}]" if slot.deep else key
            yield from _pairs(Slot("field", name, deep=slot.deep), part)
    elif isinstance(value, list) and slot.separator is None:
        yield from ((slot.name, _text(item)) for item in value)
    elif isinstance(value, list):
        yield slot.name, str(slot.separator).join(map(_text, value))
    else:
        yield slot.name, _text(value)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else dumps(value)


def _body(
    operation: Operation, slots: list[tuple[Slot, Any]], headers: dict[str, str]
) -> bytes | None:
    if not (media := operation.media):
        return None
    fields = {slot.name: value for slot, value in slots if slot.place == "field"}
    value = next((value for slot, value in slots if slot.place == "body"), fields)
    headers["Content-Type"] = media = "application/json" if "*" in media else media
    if "form" not in media or not isinstance(value, dict):
        return (dumps(value) if "json" in media else _text(value)).encode()
    deep = "multipart" not in media
    pairs = [p for k, v in value.items() for p in _pairs(Slot("field", k, deep=deep), v)]
    if deep:
        return urlencode(pairs).encode()
    boundary = uuid4().hex
    headers["Content-Type"] = f"{media}; boundary={boundary}"
    head = f'--{boundary}\r\nContent-Disposition: form-data; name="{{}}"\r\n\r\n{{}}\r\n'
    parts = (head.format(quote(name, "[]"), text) for name, text in pairs)
    return f"{''.join(parts)}--{boundary}--\r\n".encode()


def _send(sent: Request, timeout: float | None) -> tuple[int, Any]:
    try:
        response = _opener.open(sent, timeout=timeout)
    except HTTPError as error:
        response = error
    with response:
        content = response.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise Refusal(STOPPED, f"The server's answer is over {MAX_BYTES >> 20} MB.")
    if response.length:  # bytes that were announced, and never came
        raise Refusal(STOPPED, "The server's answer broke off.")
    try:
        text = content.decode(response.headers.get_content_charset("utf-8"))
    except (UnicodeError, LookupError):
        return response.status, {"type": response.headers.get_content_type(), "bytes": len(content)}
    text = text.removeprefix("\ufeff")
    # A plain text such as 1.10 or 12e345 is no number.
    if "json" in response.headers.get_content_type() or text.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return response.status, json.loads(text)
    return response.status, text
