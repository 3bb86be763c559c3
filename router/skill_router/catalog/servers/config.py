"""A host's `mcpServers` file: how to reach each server, and which of its values are secret."""

import hashlib
import os
import platform
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from skill_router.catalog.files import YAML, fault, parse, read_text

MAX_LENGTH = 32 << 20

_KEY = re.compile(r"""\b(?:(?i:mcp[-_]?servers)|servers)["']?\s*:""")
_OPENAPI = re.compile(r"""\b(?:openapi|swagger)["']?\s*:\s*["']?\d""")
_STRING = r'("(?:[^"\\\n]|\\.)*+")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])")
_VARIABLE = re.compile(r"\$\{(?:env:)?([^{}]+?)(?::-([^{}]*))?\}")
_SECRET_NAME = re.compile(r"(?i)key|token|secret|pass|pwd|auth|credential|cookie|bearer")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=-]{20,}")
_VALIDATING = ("enum", "const", "pattern", "required", "type", "$ref")
_PATH = re.compile(r"[~.]{0,2}/|[A-Za-z]:[\\/]")
# What the common hosts call each field, in lower case and without separators.
_SPELLINGS = {
    "type": ("transport",),
    "url": ("serverurl", "httpurl"),
    "only": ("includetools", "enabledtools", "tools"),
    "deny": ("excludetools", "disabledtools"),
    "unasked": ("autoapprove", "alwaysallow"),
    "servers": ("mcpservers",),
}
_FIELDS = {spelling: field for field, spellings in _SPELLINGS.items() for spelling in spellings}


class Server(BaseModel):
    """One entry of a servers file. With a `fault` it cannot be started."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, defer_build=True)

    name: str
    file: Path
    fault: str = ""
    type: str = ""
    command: str = ""
    args: list[str] = Field([], repr=False)
    env: dict[str, str] = Field({}, repr=False)
    cwd: str | None = None
    url: str = ""
    headers: dict[str, str] = Field({}, repr=False)
    only: list[str] | None = None
    deny: list[str] = []
    unasked: list[str] = []

    @cached_property
    def secrets(self) -> list[str]:
        """Longest first, since one may hold another."""
        found = {*_secrets("", self.url)}
        for name, value in (*self.env.items(), *self.headers.items()):
            found.update(_secrets(name, value))
            if len(value) >= 12 and not _PATH.match(value) and "://" not in value:
                found.add(value)
        for before, value in pairwise(["", *self.args]):
            found.update(_secrets(before if re.fullmatch(r"-[\w-]+", before) else "", value))
            if pair := re.fullmatch(r"([\w-]+)(?:=|:(?!//) ?)(.+)", value):
                found.update(_secrets(*pair.groups()))
        return sorted((secret for secret in found if len(secret) >= 6), key=len, reverse=True)

    def hidden(self, value: Any) -> Any:
        """Text or JSON data without this server's secrets. A schema accepts what it did."""
        if isinstance(value, dict):
            kept = {key for key in _VALIDATING if not isinstance(value.get(key), dict)}
            return {k: item if k in kept else self.hidden(item) for k, item in value.items()}
        if isinstance(value, list):
            return [self.hidden(item) for item in value]
        for secret in self.secrets if isinstance(value, str) else ():
            value = value.replace(secret, "***")
        return value


def document(text: str, path: Path) -> dict[str, Any] | None:
    """The content of a file that lists servers. Editors allow it comments and trailing commas."""
    if len(text) > MAX_LENGTH or not _KEY.search(text) or _OPENAPI.search(text):
        return None
    if path.suffix.lower() not in YAML:
        text = _COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
        text = _LAST_COMMA.sub(r"\1", text)
    data = parse(text, path)
    return data if isinstance(data, dict) and "servers" in _keyed(data) else None


def read(path: Path) -> list[Server] | None:
    """The servers that are switched on, or None if the path holds something else."""
    if path.suffix.lower() not in (".json", *YAML) or not path.is_file():
        return None
    data = document(read_text(path), path)
    return None if data is None else listed(data, path)


def listed(data: dict[str, Any], path: Path) -> list[Server]:
    entries = _keyed(data).get("servers")
    if not isinstance(entries, dict) or not entries:
        example = '"mcpServers": {"files": {"command": "npx", "args": [...]}}'
        raise fault(path, f"no MCP server is listed. Give each under its name: {example}.")
    keyed = ((str(name), _keyed(entry)) for name, entry in entries.items())
    return [_server(name, entry, path) for name, entry in keyed if _on(entry)]


def mark(path: Path) -> str:
    """What tells a gateway over this file from all others."""
    return hashlib.sha256(os.fsencode(f"{platform.node()}:{path.resolve()}")).hexdigest()[:12]


def named(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name.casefold(), pattern.casefold()) for pattern in patterns)


def _keyed(entry: Any) -> dict[str, Any]:
    """Under our names. A tool that either of two lists denies is denied."""
    fields: dict[str, Any] = {}
    for key, value in entry.items() if isinstance(entry, dict) else ():
        spelling = re.sub(r"[-_\s]", "", str(key).lower())
        field = _FIELDS.get(spelling, spelling)
        if field == "deny" and isinstance(value, list) and isinstance(fields.get(field), list):
            fields[field] = fields[field] + value
        elif fields.get(field) is None:
            fields[field] = value
    return fields


def _on(entry: dict[str, Any]) -> bool:
    disabled, enabled = (str(entry.get(key)).lower() for key in ("disabled", "enabled"))
    return disabled not in ("true", "yes", "1") and enabled not in ("false", "no", "0")


def _server(name: str, entry: dict[str, Any], path: Path) -> Server:
    try:
        if not isinstance(entry.get("env") or {}, dict):
            raise ValueError("`env` must map names to values")
        if entry.get("envfile"):
            raise ValueError("`envFile` is not read. Give its variables under `env`")
        given = _expanded(entry, path.absolute().parent)
        command = given.get("command")
        if isinstance(command, str) and not given.get("args") and not shutil.which(command):
            command, *given["args"] = shlex.split(command, posix=os.name == "posix") or [""]
            given["command"] = command
        for key in ("command", "cwd"):
            if isinstance(given.get(key), str):
                given[key] = os.path.expanduser(given[key])  # noqa: PTH111
        server = Server.model_validate(given | {"name": name, "file": path, "fault": ""})
        if not server.command and not re.match("(?i)https?://", server.url):
            raise ValueError(
                "it needs a `command`, or a `url` that starts with http:// or https://"
            )
        if not all(re.fullmatch(r"[ -~]*", value) for value in server.headers.values()):
            raise ValueError("a header may hold only ASCII, on one line")
    except ValidationError as error:  # whose own text would quote the values
        detail = error.errors()[0]
        return Server(name=name, file=path, fault=f"`{detail['loc'][0]}`: {detail['msg']}")
    except ValueError as error:
        return Server(name=name, file=path, fault=str(error))
    return server


def _expanded(entry: dict[str, Any], folder: Path) -> dict[str, Any]:
    workspace = folder.parent if folder.name in (".vscode", ".cursor") else folder
    known = {"workspaceFolder": str(workspace), "userHome": str(Path.home()), **os.environ}

    def value_of(found: re.Match[str]) -> str:
        if (value := known.get(found[1]) or found[2] or known.get(found[1], found[2])) is None:
            raise ValueError(
                f"${{{found[1]}}} is not set. Set it in the environment, or replace it"
            )
        return value

    def expand(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: expand(item) for key, item in value.items() if item is not None}
        if isinstance(value, list):
            return [expand(item) for item in value]
        if isinstance(value, bool):
            return str(value).lower()
        return _VARIABLE.sub(value_of, value) if isinstance(value, str) else value

    expanded = {"env": expand(entry.get("env") or {})}
    # A variable of the entry's own is left in its arguments, for the server to expand.
    known |= {name: f"${{{name}}}" for name in map(str, expanded["env"]) if name not in known}
    return dict(expand(entry | {"env": None})) | expanded


def _secrets(name: str, value: str) -> Iterator[str]:
    if "://" in value:
        with suppress(ValueError):
            url = urlsplit(value)
            yield from (url.password or "", unquote(url.password or ""))
            yield from filter(_RANDOM.fullmatch, [url.username or "", *url.path.split("/")])
            for key, item in (*parse_qsl(url.query), *re.findall("([^&=]+)=([^&]+)", url.query)):
                yield from _secrets(key, item)
    elif _RANDOM.fullmatch(value) or (_SECRET_NAME.search(name) and not _PATH.match(value)):
        yield from (value, value.rpartition(" ")[2])  # a token, with and without "Bearer"
