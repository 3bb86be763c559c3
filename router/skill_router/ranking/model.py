"""The fitted model that turns evidence into scores."""

import numpy as np

from skill_router.encoders.base import Floats
from skill_router.ranking.signals import NAMES, Evidence


def scores(evidence: Evidence) -> Floats:
    x = dict(zip(NAMES, evidence.signals, strict=True))
    weak = max(0.1, 0.7 - x["head"].max())
    logits = 7 * (x["head"] + x["full"] + x["clause"]) + 2 * x["bm25"] + 40 * weak * x["history"]
    odds: Floats = np.exp(logits - logits.max())
    return odds / odds.sum()
