"""An OpenAI-compatible embeddings endpoint as a backend."""

import hashlib
import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from skill_router.encoders.base import Encoder, Floats
from skill_router.errors import SkillRouterError

if TYPE_CHECKING:
    from openai import OpenAI


class Endpoint(Encoder):
    """The address and key are the SDK's own: OPENAI_BASE_URL and OPENAI_API_KEY."""

    def __init__(self, model: str) -> None:
        self.model = model
        self._url = os.environ.get("OPENAI_BASE_URL") or None

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(f"endpoint {self._url} {self.model}".encode()).hexdigest()[:24]

    def embed(self, texts: Sequence[str]) -> Floats:
        # OpenAI takes 300,000 tokens a request, and some compatible servers only ten texts.
        size = int(os.environ.get("SKILL_ROUTER_EMBED_BATCH") or (10 if self._url else 64))
        return np.concatenate([self._ask(texts[i : i + size]) for i in range(0, len(texts), size)])

    def _ask(self, texts: Sequence[str]) -> Floats:
        from openai import OpenAIError

        try:
            reply = self._client.embeddings.create(
                model=self.model,
                input=[text.strip()[:3000] or "." for text in texts],  # an empty input is refused
                encoding_format="float",  # not every server has the SDK's default, base64
            )
        except OpenAIError as error:
            raise SkillRouterError(
                f"The embeddings endpoint failed for the model {self.model!r}: {error} "
                "Check the model's name, OPENAI_BASE_URL and OPENAI_API_KEY."
            ) from error
        return np.array([e.embedding for e in sorted(reply.data, key=lambda e: e.index)], "float32")

    @cached_property
    def _client(self) -> "OpenAI":
        from openai import OpenAI

        key = os.environ.get("OPENAI_API_KEY") or ("unused" if self._url else None)
        return OpenAI(base_url=self._url, api_key=key, timeout=30)
