"""An index as files, and back. Opening parses no skill, and derives nothing."""

import json
import logging
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import fields
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from skill_router.catalog import Skill
from skill_router.encoders import Encoders
from skill_router.index import bundle, files
from skill_router.index.files import Arrays, Damaged
from skill_router.index.folder import MANIFEST, Folder
from skill_router.index.index import Index
from skill_router.index.terms import Terms
from skill_router.index.vectors import Vectors

# Names the way in which terms, vectors and facts are derived from skills; a test says when it
# must change. An index with another recipe still opens: all that is derived again.
RECIPE = "47391581dc4e"
_FACTS = (
    "not_english",
    "groups",
    "tokens",
    "audiences",
    "always",
    "providers",
    "spellings",
    "aliases",
)
_PARSED = 10_000  # skills that stay in memory

log = logging.getLogger("skill_router")


def parts(index: Index) -> Iterator[tuple[str, Arrays]]:
    """Each file of a version. The layout of `skills.bin` is the one that every release reads."""
    rows = [skill.model_dump_json(exclude_defaults=True).encode() for skill in index.skills]
    starts = np.cumsum([0, *map(len, rows)])
    yield "skills.bin", {"json": np.frombuffer(b"".join(rows), np.uint8), "starts": starts}
    yield "facts.bin", _packed({name: getattr(index, name) for name in _FACTS})
    yield "terms.bin", _packed({f.name: getattr(index.terms, f.name) for f in fields(Terms)})
    for at, encoder in enumerate(filter(None, index.encoders)):
        yield f"vectors-{at}.bin", index.vectors(encoder).arrays


class Stored(Index):
    """One version of an index folder. It is not pruned while this object lives."""

    def __init__(self, folder: Folder, name: str, verify: bool = False) -> None:
        self.folder, self.name = folder, name
        self._home = home = (folder.versions / name).absolute()
        weakref.finalize(self, files.hold(home / MANIFEST).close)
        self.manifest = manifest = folder.manifest(name)
        self._files = {}
        for file, entry in manifest.files.items():
            if file.startswith("vectors") and entry["size"] > files.CHEAP:  # read at first need
                files.check(home / file, entry, verify)
            else:
                self._files[file] = files.read_arrays(home / file, entry)
        for model in manifest.encoders:
            bundle.check(folder, model, verify)
        self.version, self.digests = manifest.version, manifest.digests
        self.skills = _Skills(self._files["skills.bin"])
        self.rows = dict(zip(manifest.digests, range(len(self.skills)), strict=True))
        self._start()
        if manifest.recipe == RECIPE:
            vars(self).update(_unpacked(self._files["facts.bin"]))
            self.terms = Terms(**_unpacked(self._files["terms.bin"]))

    @cached_property
    def encoders(self) -> Encoders:  # type: ignore[override]
        found = [bundle.encoder(self.folder, model) for model in self.manifest.encoders]
        return Encoders(*found) if found else Encoders(None)

    def known(self, key: str) -> Vectors | None:
        keys = [model["key"] for model in self.manifest.encoders]
        if key not in keys or self.manifest.recipe != RECIPE:
            return None
        if (file := f"vectors-{keys.index(key)}.bin") not in self._files:
            with self.folder.reading():
                self._files[file] = files.read_arrays(self._home / file, self.manifest.files[file])
        return Vectors(self._files[file])


def open_live(folder: Folder, verify: bool = False) -> Stored:
    """The published version. With `verify`, even the largest files are hashed."""
    with folder.reading():
        while True:
            name = folder.live()
            try:
                return Stored(folder, name, verify)
            except (Damaged, OSError):
                if folder.live() == name:  # else it was replaced and pruned meanwhile
                    raise


def load(folder: Folder, encoders: Encoders | None = None, verify: bool = False) -> Index:
    """The published version, for its own encoders or the given ones."""
    index = open_live(folder, verify)
    if index.manifest.recipe != RECIPE:
        log.warning(
            "%s was built by another release, so its skills are indexed again at each start. "
            "To start fast, run: %s",
            folder.path,
            folder.command(),
        )
    if encoders:
        index.encoders = own(index, encoders)
    return index


def own(index: Stored, encoders: Encoders) -> Encoders:
    """The same encoders, but running from the index's copies where it has any."""
    models = {model["key"]: model for model in index.manifest.encoders if model["folder"]}
    copies = {key: bundle.encoder(index.folder, model) for key, model in models.items()}
    return Encoders(*(encoder and copies.get(encoder.key, encoder) for encoder in encoders))


class _Skills(Sequence[Skill]):
    """Each is parsed when it is first asked for."""

    def __init__(self, arrays: Arrays) -> None:
        text, starts = arrays["json"], arrays["starts"]
        self._rows = range(len(starts) - 1)
        self._parse = lru_cache(_PARSED)(
            lambda row: Skill.model_validate_json(text[starts[row] : starts[row + 1]].tobytes())
        )

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, row: Any) -> Any:
        rows = self._rows[row]
        return self._parse(rows) if isinstance(rows, int) else [*map(self._parse, rows)]


def _packed(values: dict[str, Any]) -> Arrays:
    """Arrays as they are, and all other values as one more, of JSON."""
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    rest = json.dumps({name: value for name, value in values.items() if name not in arrays})
    return arrays | {"json": np.frombuffer(rest.encode(), np.uint8)}


def _unpacked(arrays: Arrays) -> dict[str, Any]:
    plain: dict[str, Any] = json.loads(arrays["json"].tobytes())
    return plain | {name: array for name, array in arrays.items() if name != "json"}
