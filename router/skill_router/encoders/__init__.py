"""Text to vectors, by a compiled model, the sentence-transformers library or an endpoint."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from skill_router.encoders import hub
from skill_router.encoders.base import Encoder, Reading
from skill_router.encoders.compiled import Compiled
from skill_router.encoders.endpoint import Endpoint
from skill_router.encoders.library import Library

__all__ = ["DELTAS", "Encoder", "Encoders", "Reading", "choose"]

DELTAS = Path(__file__).parent / "deltas"
_DEFAULTS = {"english.safetensors": hub.ENGLISH, "multilingual.safetensors": hub.MULTILINGUAL}


class Encoders(NamedTuple):
    """`main` reads every text, unless there is a `second` for those that are not English."""

    main: Encoder | None
    second: Encoder | None = None


def choose(spec: str | Path | None) -> Encoders:
    """The encoders that a user's `encoder=` names; docs/routing.md lists the forms."""
    name = str(spec or DELTAS)
    backend, _, model = name.partition(":")
    if name == "bm25":
        return Encoders(None)
    if backend == "openai":
        return Encoders(Endpoint(model))
    if backend == "sentence-transformers":
        return Encoders(Library(model))
    own = {file: Path(name, file) for file in _DEFAULTS if Path(name, file).is_file()}
    if not own:
        return Encoders(_shared(Compiled(name)))
    return Encoders(*(_shared(Compiled(m, own.get(f, DELTAS / f))) for f, m in _DEFAULTS.items()))


@lru_cache(8)
def _shared(encoder: Encoder) -> Encoder:
    """The first of equal encoders, so that routers share one loaded model."""
    return encoder
