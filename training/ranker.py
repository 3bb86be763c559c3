"""Fit the ranker that ships: python -m training.ranker"""

from collections.abc import Collection
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from safetensors.numpy import save_file

from skill_router import encoders
from skill_router.feedback.evaluation import on_every_core
from skill_router.index import Index
from skill_router.ranking import model, rank, signals
from skill_router.ranking.query import Query
from training.lessons import Case, Lesson, lessons

WIDTH = 80  # candidates of a case; the few cases with more lose their weakest
STEPS, BATCH, HIDDEN, MOODS = 3000, 64, 32, 16


class Material(NamedTuple):
    families: np.ndarray
    weights: torch.Tensor  # how often each case is drawn
    signals: torch.Tensor  # case, candidate, signal
    statistics: torch.Tensor
    needed: torch.Tensor  # each candidate's share of the case's recall, or -1 for padding


@cache
def material() -> Material:
    rows = [(lesson, *row) for lesson in lessons() for row in _study(lesson)]
    taught, *arrays = zip(*rows, strict=True)
    weights = torch.tensor([lesson.weight / len(lesson.cases) for lesson in taught])
    families = np.array([lesson.family for lesson in taught])
    return Material(families, weights, *(torch.tensor(np.array(array)) for array in arrays))


def _study(lesson: Lesson) -> list[tuple[np.ndarray, ...]]:
    """The same evidence that a route would gather, for each case."""
    index = Index(lesson.skills, encoders.choose(None))
    allowed, forced = np.ones(len(lesson.skills), bool), {"none": None, "second": index.encoders[1]}

    def study(case: Case) -> tuple[np.ndarray, ...]:
        query = Query.of(case.turns)
        encoder = forced.get(lesson.encoder, rank.reader(index, query))
        rows, x, statistics = signals.gather(index, encoder, query, allowed, 5)
        kept = np.argsort(-x.sum(0))[:WIDTH]
        needed = np.isin(rows[kept], [index.rows[n] for n in case.expected]) / len(case.expected)
        padding = 0, WIDTH - len(kept)
        x = np.pad(x.T[kept], (padding, (0, 0)), "edge").astype(np.float16)
        return x, statistics, np.pad(needed, padding, constant_values=-1).astype(np.float32)

    return list(on_every_core(study, lesson.cases))


def fit(without_family: str = "", without: Collection[str] = ()) -> dict[str, np.ndarray]:
    """Weights for `model.logits`, with one family or some groups of signals left out."""
    families, weights, xs, statistics, needs = material()
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    weights = weights * (needs > 0).any(1) * torch.tensor(families != without_family)
    some = xs[::20].flatten(0, 1).float()
    scale = 2 / (some.square().sum(0) / some.count_nonzero(0).clamp(min=1)).sqrt().clamp(min=0.1)
    for group in without:
        scale[signals.PLACES[group]] = 0
    both = torch.cat([scale, torch.full(statistics.shape[1:], 0.5)])
    w = _start(len(scale), len(both))

    def scaled() -> dict[str, torch.Tensor]:
        """Signals are learned at like sizes, and the sizes are folded into the weights."""
        inputs = {"signal_hidden": scale, "summary_hidden": both, "summary_mood": both}
        sizes = {n: s[:, None] for n, s in inputs.items()} | {"trust": scale, "mood_trust": scale}
        return {name: weight * sizes.get(name, 1) for name, weight in w.items()}

    optimizer = torch.optim.AdamW(w.values(), 1e-2, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, STEPS, pct_start=0.1)
    for batch in torch.multinomial(weights, STEPS * BATCH, True).view(STEPS, BATCH):
        x, needed = xs[batch].float(), needs[batch]
        x[::12, :, signals.PLACES["tokens"]] = 0  # as from an encoder with no token head
        x[::12, :, signals.PLACES["history_tokens"]] = 0
        summary = torch.cat([x.amax(1), statistics[batch]], 1)[:, None]
        _loss(model.logits(scaled(), x, summary)[..., 0], needed).backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    return {name: weight.detach().numpy() for name, weight in scaled().items()}


def _start(inputs: int, summary: int) -> dict[str, torch.Tensor]:
    w = {
        "summary_mood": torch.randn(summary, MOODS) * 0.1,
        "mood": torch.zeros(MOODS),
        "mood_trust": torch.randn(MOODS, inputs) * 0.015,
        "trust": torch.full([inputs], 0.3),
        "signal_hidden": torch.randn(inputs, HIDDEN) * 0.1,
        "summary_hidden": torch.randn(summary, HIDDEN) * 0.1,
        "hidden": torch.zeros(HIDDEN),
        "hidden_logit": torch.randn(HIDDEN, 1) * 0.01,
    }
    return {name: weight.requires_grad_() for name, weight in w.items()}


def _loss(logits: torch.Tensor, needed: torch.Tensor) -> torch.Tensor:
    """Each needed skill must beat the unneeded ones, and the needed ones must share the score."""
    logits, share = logits.masked_fill(needed < 0, -1e4), needed.clamp(min=0)
    wrong = logits.masked_fill(needed > 0, -1e4).logsumexp(1, keepdim=True)
    return (
        share * (torch.nn.functional.softplus(wrong - logits) - logits.log_softmax(1))
    ).sum() / BATCH


if __name__ == "__main__":
    save_file(fit(), model.WEIGHTS)
