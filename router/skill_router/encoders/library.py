"""The sentence-transformers library as a backend: any architecture, and GPUs."""

import hashlib
import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from skill_router.encoders import hub
from skill_router.encoders.base import Encoder, Floats
from skill_router.errors import needs_extra


class Library(Encoder):
    def __init__(self, model: str) -> None:
        self.model = model
        self._lock = threading.Lock()  # its tokenizer is not safe to share

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(f"library {hub.revision(self.model)}".encode()).hexdigest()[:24]

    def embed(self, texts: Sequence[str]) -> Floats:
        with self._lock:
            vectors = self._transformer.encode(list(texts), show_progress_bar=False)
        return np.asarray(vectors, np.float32)

    @cached_property
    def _transformer(self) -> Any:
        with needs_extra("sentence-transformers"):
            from sentence_transformers import SentenceTransformer

        return SentenceTransformer(self.model, revision=hub.revision(self.model))
