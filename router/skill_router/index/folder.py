"""An index folder: its versions, their manifests, and the one file that says which is live.

skill-index.json                   the live version's name
versions/<number>-<hash>/          manifest.json, whose hash that is, and the files that it lists
encoders/<hash>/                   a compiled model, shared by the versions that use it
"""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, TypedDict

from skill_router.catalog.folders import POINTER
from skill_router.errors import SkillRouterError
from skill_router.index import files
from skill_router.index.files import Damaged, Entry

FORMAT = 1
MANIFEST = "manifest.json"
_VERSION = re.compile(r"(\d+)-([0-9a-f]{12})")


@dataclass(frozen=True)
class Origin:
    """What `build` was given. Paths are relative to the index, so that both can move together."""

    catalogs: list[str] = field(default_factory=list)
    encoder: str | None = None
    english_only: bool = False


class Model(TypedDict):
    """An encoder: a compiled one has a folder and files here, any other is found by its name."""

    key: str
    name: str
    folder: str | None
    files: dict[str, Entry]


@dataclass(frozen=True)
class Manifest:
    format: int
    recipe: str  # how everything but the skills was derived from them
    built: str
    previous: str | None  # the version that this one replaced
    origin: Origin
    encoders: list[Model]
    files: dict[str, Entry]
    version: str  # of the catalog
    digests: dict[str, str]  # each skill's content hash, in the order of the rows

    def dumps(self) -> bytes:
        return json.dumps(vars(self) | {"origin": vars(self.origin)}).encode()

    @classmethod
    def loads(cls, text: bytes) -> Self:
        data = json.loads(text)
        return cls(**data | {"origin": Origin(**data["origin"])})


class Folder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.versions, self.encoders = self.path / "versions", self.path / "encoders"

    def exists(self) -> bool:
        """Whether this is an index, whole or not."""
        return os.path.lexists(self.path / POINTER) or bool(self.names())

    def live(self) -> str:
        path = self.path / POINTER
        try:
            pointer = json.loads(path.read_bytes())
            if pointer["format"] > FORMAT:
                raise SkillRouterError(
                    f"{self.path} was built by a later release, in format {pointer['format']}. "
                    "Upgrade skill-router, or build into another folder."
                )
            if _VERSION.fullmatch(pointer["live"]):
                return str(pointer["live"])
        except (ValueError, LookupError, TypeError, RecursionError):
            pass
        raise Damaged(f"{path} names no version")

    def switch(self, name: str) -> None:
        """The one step that publishes."""
        files.write(self.path / POINTER, [json.dumps({"format": FORMAT, "live": name}).encode()])

    def names(self) -> list[str]:
        """The versions on the disk, oldest first."""
        found = (path.name for path in self.versions.glob("*"))
        return sorted(filter(_VERSION.fullmatch, found), key=number)

    def manifest(self, name: str) -> Manifest:
        path = self.versions / name / MANIFEST
        if name != name_of(number(name), text := path.read_bytes()):
            raise Damaged(f"{path} does not match its checksum")
        return Manifest.loads(text)

    def manifests(self) -> Iterator[tuple[str, Manifest | None]]:
        """Each version, newest first, with its manifest if that can be read."""
        for name in reversed(self.names()):
            try:
                yield name, self.manifest(name)
            except (Damaged, OSError):
                yield name, None

    def recorded(self, source: str | Path) -> str:
        """For an `Origin`: a path as seen from here, and any other name as it is."""
        if not (path := Path(source).expanduser()).exists():
            return str(source)
        with suppress(ValueError):  # another drive
            return f"./{Path(os.path.relpath(path, self.path.resolve())).as_posix()}"
        return str(path.absolute())

    def located(self, source: str) -> str:
        """The reverse of `recorded`, as seen from the working directory."""
        if not source.startswith("./"):
            return source
        path = Path(os.path.normpath(self.path.resolve() / source))
        return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)

    def command(self, catalogs: Sequence[Path] = ()) -> str:
        """The command that builds this index again."""
        origin = next((m.origin for _, m in self.manifests() if m), Origin())
        words = [*map(str, catalogs)] or [*map(self.located, origin.catalogs)] or ["CATALOG"]
        words += ["--encoder", self.located(origin.encoder)] if origin.encoder else []
        words += ["--english-only"] * origin.english_only
        return shlex.join(["skill-router", "build", *words, "--out", str(self.path)])

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn a damaged or missing file into an error that says how to mend the index."""
        try:
            yield
        except PermissionError as error:
            raise SkillRouterError(
                f"{error.filename}: {error.strerror}. Let this user read {self.path}."
            ) from error
        except (Damaged, OSError) as error:
            cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else error
            raise SkillRouterError(
                f"The index cannot be used: {cause}. Rebuild it with: {self.command()}"
            ) from error


def number(name: str) -> int:
    return int(name.partition("-")[0])


def name_of(number: int, manifest: bytes) -> str:
    return f"{number}-{hashlib.sha256(manifest).hexdigest()[:12]}"
