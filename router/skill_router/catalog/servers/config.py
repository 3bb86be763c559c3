"""A host's `mcpServers` file: how to reach each server, and which of its values are secret."""

import hashlib
import os
import platform
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from skill_router.catalog.files import YAML, fault, parse, read_text

MAX_LENGTH = 32 << 20

_KEY = re.compile(r"""\b(?:mcpServers|servers)["']?\s*:""")
_OPENAPI = re.compile(r"""\b(?:openapi|swagger)["']?\s*:\s*["']?\d""")
_STRING = r'("(?:[^"\\\n]|\\.)*+")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])")
_VARIABLE = re.compile(r"\$\{(?:env:)?([^{}]+?)(?::-([^{}]*))?\}")
_SECRET_NAME = re.compile(r"(?i)key|token|secret|pass|pwd|auth|credential|cookie|bearer")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=-]{20,}")
_VALIDATING = ("enum", "const", "pattern", "required", "type", "$ref")
_PATH = re.compile(r"[~.]{0,2}/|[A-Za-z]:[\\/]")


def _named(*names: str, default: Any) -> Any:
    return Field(default, validation_alias=AliasChoices(*names))


class Server(BaseModel):
    """One entry, under the keys that the common hosts use. With a `fault` it cannot be started."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, defer_build=True)

    name: str
    file: Path
    fault: str = ""
    type: str = _named("type", "transport", default="")
    command: str = ""
    args: list[str] = Field([], repr=False)
    env: dict[str, str] = Field({}, repr=False)
    cwd: str | None = None
    url: str = _named("url", "serverUrl", "httpUrl", default="")
    headers: dict[str, str] = Field({}, repr=False)
    only: list[str] | None = _named("includeTools", "enabledTools", "tools", default=None)
    deny: list[str] = _named("excludeTools", "disabledTools", default=[])
    allow: list[str] = _named("autoApprove", "alwaysAllow", default=[])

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
            if named := re.fullmatch(r"([\w-]+)(?:=|:(?!//) ?)(.+)", value):
                found.update(_secrets(*named.groups()))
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
    return data if isinstance(data, dict) and data.keys() & {"mcpServers", "servers"} else None


def read(path: Path) -> list[Server] | None:
    """The servers that are switched on, or None if the path holds something else."""
    if path.suffix.lower() not in (".json", *YAML) or not path.is_file():
        return None
    data = document(read_text(path), path)
    return None if data is None else listed(data, path)


def listed(data: dict[str, Any], path: Path) -> list[Server]:
    entries = data.get("mcpServers", data.get("servers"))
    if not isinstance(entries, dict) or not entries:
        example = '"mcpServers": {"files": {"command": "npx", "args": [...]}}'
        raise fault(path, f"no MCP server is listed. Give each under its name: {example}.")
    return [_server(str(name), entry, path) for name, entry in entries.items() if _on(entry)]


def mark(path: Path) -> str:
    """What tells a gateway over this file from all others."""
    return hashlib.sha256(os.fsencode(f"{platform.node()}:{path.resolve()}")).hexdigest()[:12]


def _on(entry: Any) -> bool:
    flags = entry if isinstance(entry, dict) else {}
    return (
        str(flags.get("disabled")).lower() != "true"
        and str(flags.get("enabled")).lower() != "false"
    )


def _server(name: str, entry: Any, path: Path) -> Server:
    try:
        if not isinstance(entry, dict):
            raise ValueError("its entry must be an object with `command` or `url`")
        if not isinstance(entry.get("env") or {}, dict):
            raise ValueError("`env` must map names to values")
        if entry.get("envFile"):
            raise ValueError("`envFile` is not read. Give its variables under `env`")
        given = _expanded(entry, path.absolute().parent)
        command = given.get("command")
        if isinstance(command, str) and not given.get("args") and not shutil.which(command):
            command, *given["args"] = shlex.split(command, posix=os.name == "posix") or [""]
        if isinstance(command, str):
            given["command"] = os.path.expanduser(command)  # noqa: PTH111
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
