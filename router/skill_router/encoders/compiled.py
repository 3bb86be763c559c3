"""The default backend: a sentence-transformers model, compiled once and run without torch."""

import hashlib
import json
import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skill_router.encoders import cache, hub
from skill_router.encoders.base import Encoder, Floats, Reading, Span, unit
from skill_router.errors import SkillRouterError

FORMAT = 1  # of the compiled files; a change to the graph or to MAX_TOKENS needs a new one
MAX_TOKENS = 192  # a longer text keeps its start and its end


class _Loaded(NamedTuple):
    session: Any
    tokenizer: Any
    first_token: bool  # whether the model's vector is its first token's, not the mean


class Compiled(Encoder):
    """`model` is a hub name or a folder, and `delta` a file of trained changes to it."""

    def __init__(self, model: str, delta: Path | None = None) -> None:
        self.model, self.delta = model, delta
        self._lock = threading.Lock()
        self._loaded: _Loaded | None = None

    @cached_property
    def key(self) -> str:
        digest = hashlib.sha256(f"{FORMAT} {hub.revision(self.model)}".encode())
        digest.update(self.delta.read_bytes() if self.delta else b"")
        return digest.hexdigest()[:24]

    def folder(self) -> Path:
        """The compiled files: all that this encoder needs to run."""
        folder = cache.folder() / "encoders" / self.key
        if not folder.is_dir():
            from filelock import FileLock

            try:
                folder.parent.mkdir(parents=True, exist_ok=True)
                with FileLock(folder.with_suffix(".lock")):
                    if not folder.is_dir():
                        _compile(self.model, self.delta, folder)
            except OSError as error:
                raise SkillRouterError(
                    f"Could not write the compiled model to {folder} ({error}). "
                    "Set SKILL_ROUTER_CACHE to a writable folder."
                ) from error
        return folder

    def embed(self, texts: Sequence[str]) -> Floats:
        states = (self._run(text)[0][0] for text in texts)
        first = self._load().first_token
        return np.stack([s[0] if first else s.mean(0) for s in states])

    def read(self, text: str, spans: Sequence[Span] = ()) -> Reading:
        """One forward pass serves the text, its spans and its tokens."""
        if self._load().first_token:
            return super().read(text, spans)
        (states, *head), ids, offsets = self._run(text)
        pools = np.ones((1 + len(spans), len(ids)), np.float32)
        if spans:
            ends, bounds = np.array([end for _, end in offsets]), np.array(spans)
            pools[1:] = (ends > bounds[:, :1]) & (ends <= bounds[:, 1:])
        if not head:
            return Reading(self._centred(pools @ states))
        return Reading(unit(pools @ states), head[0], head[1], ids)

    def read_all(self, texts: Sequence[str]) -> Iterator[Reading]:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for start in range(0, len(texts), 256):
                yield from pool.map(self.read, texts[start : start + 256])

    def knows(self, word: str) -> bool:
        return self._load().tokenizer.token_to_id(word) is not None

    def _run(self, text: str) -> tuple[list[Floats], Any, list[Span]]:
        session, tokenizer, _ = self._load()
        encoded = tokenizer.encode(text.encode(errors="replace").decode())  # lone surrogates
        ids, offsets = encoded.ids, encoded.offsets
        if len(ids) > MAX_TOKENS:
            middle = slice(MAX_TOKENS // 2, -MAX_TOKENS // 2)
            del ids[middle], offsets[middle]
        batch = np.array([ids], np.int32)
        return session.run(None, {"ids": batch}), batch[0], offsets

    def _load(self) -> _Loaded:
        if self._loaded is None:
            with self._lock:
                self._loaded = self._loaded or _open(self.folder())
        return self._loaded


def _open(folder: Path) -> _Loaded:
    import onnxruntime

    from skill_router.encoders.tokenizer import load

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # a build runs many texts side by side instead
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_mem_pattern = False  # it plans memory anew for each length of text
    try:
        session = onnxruntime.InferenceSession(
            folder / "model.onnx", options, ["CPUExecutionProvider"]
        )
        tokenizer = load((folder / "tokenizer.json").read_bytes())
        first_token = json.loads((folder / "encoder.json").read_bytes())["first_token"]
    except Exception as error:  # neither library has a common error class
        raise SkillRouterError(
            f"The compiled model in {folder} is damaged ({error}). Delete that folder, or build "
            "the index again if it lies in one."
        ) from error
    return _Loaded(session, tokenizer, first_token)


def _compile(model: str, delta_file: Path | None, folder: Path) -> None:
    """Write beside `folder` and rename, so that a folder that exists is whole."""
    from safetensors.numpy import load_file

    from skill_router.encoders import delta, graph, tokenizer

    def settings(name: str) -> Any:
        return json.loads(hub.fetch(model, name).read_bytes())

    config, pooling = settings("config.json"), settings("1_Pooling/config.json")
    modules = {module["type"].rpartition(".")[2] for module in settings("modules.json")}
    modes = [pooling.get("pooling_mode")] if "pooling_mode" in pooling else []
    modes += [k.split("_")[2] for k, on in pooling.items() if k.startswith("pooling_mode_") and on]
    if (
        (config["model_type"], config.get("hidden_act")) != ("bert", "gelu")
        or config.get("position_embedding_type", "absolute") != "absolute"
        or config["max_position_embeddings"] < MAX_TOKENS
        or modules - {"Transformer", "Pooling", "Normalize"}
        or modes not in (["mean"], ["cls"])
    ):
        raise SkillRouterError(
            f"{model} is not a plain BERT model with mean or CLS pooling, so it cannot be "
            f"compiled. Use the encoder 'sentence-transformers:{model}' instead."
        )
    stored = load_file(hub.fetch(model, "model.safetensors"))
    weights = {k.removeprefix("bert."): v.astype(np.float32, copy=False) for k, v in stored.items()}
    if delta_file:
        weights = delta.merged(weights, delta.read(delta_file))
    files = {
        "model.onnx": graph.bert(config, weights),
        "tokenizer.json": tokenizer.compiled(hub.fetch(model, "tokenizer.json").read_bytes()),
        "encoder.json": json.dumps({"format": FORMAT, "first_token": modes == ["cls"]}).encode(),
    }
    draft = folder.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    for name, content in files.items():
        with (draft / name).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    draft.rename(folder)
