"""The encoders of a stored index. A compiled one is copied in, so that it needs no network."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

from skill_router.encoders import Encoder
from skill_router.encoders.compiled import Compiled
from skill_router.encoders.endpoint import Endpoint
from skill_router.encoders.library import Library
from skill_router.errors import SkillRouterError
from skill_router.index import files
from skill_router.index.files import Damaged
from skill_router.index.folder import Folder, Model

_BACKENDS = {"openai": Endpoint, "sentence-transformers": Library}
_in_use: WeakValueDictionary[Path, "Bundled"] = WeakValueDictionary()  # so a reload loads no model


class Bundled(Compiled):
    """Runs from the index's own copy."""

    def __init__(self, index: Folder, model: Model) -> None:
        super().__init__(model["name"])
        self.key, self.index, self.entry = model["key"], index, model

    def folder(self) -> Path:
        """Large files, which opening the index only measured, are hashed before they are run."""
        home = self.index.encoders / str(self.entry["folder"])
        with self.index.reading():
            for name, entry in self.entry["files"].items():
                if entry["size"] > files.CHEAP:
                    files.check(home / name, entry, verify=True)
        return home


def encoder(index: Folder, model: Model) -> Encoder:
    if model["folder"]:
        index = Folder(index.path.absolute())
        return _in_use.setdefault(index.encoders / model["folder"], Bundled(index, model))
    backend, _, name = model["name"].partition(":")
    if (found := _BACKENDS[backend](name)).key != model["key"]:
        raise SkillRouterError(
            f"{index.path} was built with another {model['name']} than this machine has: its "
            f"revision or OPENAI_BASE_URL differs. Restore that, or run: {index.command()}"
        )
    return found


def check(index: Folder, model: Model, verify: bool) -> None:
    for name, entry in model["files"].items():
        files.check(index.encoders / str(model["folder"]) / name, entry, verify)


def store(index: Folder, encoder: Encoder) -> Model:
    """Copy in what is not there already, or is damaged."""
    if isinstance(encoder, Bundled):
        return encoder.entry
    if not isinstance(encoder, Compiled):
        assert isinstance(encoder, Endpoint | Library)
        backend = next(name for name, kind in _BACKENDS.items() if isinstance(encoder, kind))
        name = f"{backend}:{encoder.model}"
        return {"key": encoder.key, "name": name, "folder": None, "files": {}}
    source = encoder.folder()
    entries = {path.name: files.describe(path) for path in sorted(source.iterdir())}
    home = index.encoders / hashlib.sha256(json.dumps(entries).encode()).hexdigest()[:24]
    home.mkdir(parents=True, exist_ok=True)
    for name, entry in entries.items():
        with suppress(Damaged, FileNotFoundError):
            files.check(home / name, entry, verify=True)
            continue
        files.write(home / name, [(source / name).read_bytes()])
    files.sync(index.encoders)
    name = Path(encoder.model).name if Path(encoder.model).is_dir() else encoder.model
    return {"key": encoder.key, "name": name, "folder": home.name, "files": entries}
