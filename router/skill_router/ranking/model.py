"""The small fitted network that turns evidence into scores. `training/ranker.py` fits it."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from skill_router.encoders.base import Floats
from skill_router.ranking.signals import Evidence

WEIGHTS = Path(__file__).with_name("ranker.safetensors")


def scores(evidence: Evidence) -> Floats:
    """Each candidate's share of the turn's need."""
    x = evidence.signals
    found = logits(fitted(), x.T, np.concatenate([x.max(1), evidence.statistics])[None])[:, 0]
    odds: Floats = np.exp(found - found.max())
    odds /= odds.sum()
    return odds


def logits(w: Mapping[str, Any], signals: Any, summary: Any) -> Any:
    """A weighted sum whose weights follow the query, and a hidden layer for what that misses.

    `summary` is each signal's best value and the query's statistics. Arrays or tensors will do.
    """
    mood = _positive(summary @ w["summary_mood"] + w["mood"])
    trust = mood @ w["mood_trust"] + w["trust"]
    hidden = _positive(signals @ w["signal_hidden"] + (summary @ w["summary_hidden"] + w["hidden"]))
    return signals @ trust.mT + hidden @ w["hidden_logit"]


def _positive(x: Any) -> Any:
    return x * (x > 0)


@cache
def fitted() -> Mapping[str, Floats]:
    from safetensors.numpy import load_file

    return load_file(WEIGHTS)
