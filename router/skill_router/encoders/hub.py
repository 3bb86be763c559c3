"""Where a model's files are: in a folder, in the hub's cache, or on the hub."""

import hashlib
from pathlib import Path

from skill_router.errors import SkillRouterError

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PINNED = {
    ENGLISH: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    MULTILINGUAL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}


def revision(model: str) -> str:
    """What tells this model's weights from any others. A pinned model needs no look-up."""
    if model in PINNED:
        return PINNED[model]
    if not Path(model).is_dir():
        return fetch(model, "config.json").parent.name
    digest = hashlib.sha256()
    for path in sorted(Path(model).rglob("*")):
        if path.suffix in (".json", ".safetensors", ".bin"):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def fetch(model: str, name: str) -> Path:
    """One file of a model. It is downloaded, with a progress bar, only if it is not cached."""
    if Path(model).is_dir():
        if (path := Path(model, name)).is_file():
            return path
        raise SkillRouterError(f"{model} has no {name}. Give a saved sentence-transformers model.")

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(model, name, revision=PINNED.get(model))
        if isinstance(cached, str):
            return Path(cached)
        return Path(hf_hub_download(model, name, revision=PINNED.get(model)))
    except Exception as error:  # the hub's own errors, and those of its HTTP client
        raise SkillRouterError(
            f"Could not get {name} of the model {model!r} ({type(error).__name__}: {error}). "
            "Check the name and the network, give a local folder as the encoder, or open an "
            "index that was built elsewhere."
        ) from error
