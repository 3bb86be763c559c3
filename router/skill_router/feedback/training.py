"""Train an encoder's delta on queries and the skills that they need."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skill_router.catalog import Skill
from skill_router.encoders import hub
from skill_router.encoders.delta import Delta
from skill_router.errors import needs_extra
from skill_router.index import texts

with needs_extra("sentence-transformers"):
    import torch
    from sentence_transformers import SentenceTransformer
    from torch.nn.functional import normalize, pad
    from torch.nn.utils import parametrize

BATCH = 32
SHARPNESS = 20.0  # turns cosines into logits
TOKEN_WIDTH = 96
Embed = Callable[[list[str]], Any]
Pair = tuple[str, list[int]]  # a query, and the rows of the skills that it needs


@dataclass
class Source:
    """One catalog and its queries. A batch keeps to one, so that its wrong skills are plausible."""

    skills: Sequence[Skill]
    pairs: Sequence[Pair]
    heads: list[str] = field(init=False)

    def __post_init__(self) -> None:
        self.heads = texts.heads(self.skills)


def train(
    model: str,
    sources: Sequence[Source],
    steps: int,
    *,
    start: Delta | None = None,
    rank: int = 32,
    rate: float = 1e-3,
    teacher: Embed | None = None,
    on_step: Callable[[float], None] = lambda loss: None,
) -> Delta:
    """Train from `start`, or from the bare model. A `teacher` softens the labels."""
    rng = random.Random(0)
    torch.manual_seed(0)
    student = Student(model, rank)
    student.begin(start, [s for source in sources for s in source.heads[:200]])
    guide = teacher or student.embed
    guides = [(guide([query for query, _ in s.pairs]), guide(s.heads)) for s in sources]
    shares = [(min(len(s.skills), 1000) * min(len(s.pairs), 3000)) ** 0.4 for s in sources]
    optimizer = torch.optim.AdamW(student.weights.values(), rate)
    warming = max(0.1, 2 / steps)  # the scheduler needs two steps of it
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, steps, pct_start=warming)
    for at in rng.choices(range(len(sources)), shares, k=steps):
        loss = _loss(student, sources[at], *guides[at], 0.5 if teacher else 0.0, rng)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(student.weights.values(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        on_step(loss.item())
    return {name: weight.detach().cpu().numpy() for name, weight in student.weights.items()}


def _loss(
    student: "Student", source: Source, asked: Any, known: Any, trust: float, rng: random.Random
) -> Any:
    """Contrast a batch of queries with their skills and with the wrong ones nearest to them."""
    picked = rng.sample(range(len(source.pairs)), min(BATCH, len(source.pairs)))
    queries = [source.pairs[i][0] for i in picked]
    needs = [set(source.pairs[i][1]) for i in picked]
    guess = asked[picked] @ known.T
    rows = {row for need in needs for row in rng.sample(sorted(need), min(2, len(need)))}
    near = sorted(set(np.argsort(-guess)[:, :8].ravel().tolist()) - rows)
    columns = sorted(rows) + rng.sample(near, min(len(near), 12 + -(len(rows) + 12) % 16))
    shown = [
        texts.full(source.skills[r]) if rng.random() < 0.3 else source.heads[r] for r in columns
    ]
    right = torch.tensor([[r in need for r in columns] for need in needs], device=student.device)
    soft = (SHARPNESS * torch.tensor(guess[:, columns], device=student.device)).softmax(1)
    loss = 0
    for logits in student.compare(queries, shown):
        # Each needed skill competes with the unneeded ones only.
        wrong = logits.masked_fill(right, -1e4).logsumexp(1, keepdim=True)
        hard = (torch.nn.functional.softplus(wrong - logits) * right).sum(1) / right.sum(1)
        loss += ((1 - trust) * hard - trust * (soft * logits.log_softmax(1)).sum(1)).mean()
    return loss


class Student:
    """A frozen model with a trainable delta."""

    def __init__(self, model: str, rank: int) -> None:
        plain = {"attn_implementation": "eager"}  # the fused kernel's gradient is slow on a CPU
        self.model = SentenceTransformer(model, revision=hub.PINNED.get(model), model_kwargs=plain)
        self.model.requires_grad_(False).eval()
        self.device = self.model.device
        self.rank = rank
        self.weights: dict[str, Any] = {}

    def begin(self, start: Delta | None, sample: list[str]) -> None:
        layers = {
            name: layer
            for name, layer in self.model[0].auto_model.named_modules()
            if isinstance(layer, torch.nn.Linear) and "pooler" not in name
        }
        if start is None:  # no change to the weights, and tokens along their principal axes
            with torch.no_grad():
                states, mask = self._states(sample[:: len(sample) // 500 + 1])
            axes = torch.linalg.svd(states[mask], full_matrices=False).Vh[:TOKEN_WIDTH]
            start = {"tokens": pad(axes.T, (0, 1))}
            for name, layer in layers.items():
                rows, columns = layer.weight.shape
                start[f"{name}.a"] = torch.zeros(rows, self.rank)
                start[f"{name}.b"] = torch.randn(self.rank, columns) / columns**0.5
        for name, weight in start.items():
            self.weights[name] = torch.as_tensor(weight).to(self.device, copy=True).requires_grad_()
        for name, layer in layers.items():
            change = torch.nn.Module()
            a, b = self.weights[f"{name}.a"], self.weights[f"{name}.b"]
            change.forward = lambda weight, a=a, b=b: weight + a @ b
            parametrize.register_parametrization(layer, "weight", change)

    def embed(self, batch: list[str]) -> Any:
        with parametrize.cached(), half_precision(self.device.type):
            return self.model.encode(batch, normalize_embeddings=True).astype(np.float32)

    def compare(self, queries: list[str], skills: list[str]) -> tuple[Any, Any]:
        """Logits from whole texts, and from each token's best match on the other side."""
        with parametrize.cached():
            (q, q_tokens, q_weight), (s, s_tokens, s_weight) = map(self._read, (queries, skills))
        near = torch.einsum("qid,sjd->qsij", q_tokens, s_tokens)
        covered = (near.max(2).values * s_weight).sum(2)
        answered = (near.max(3).values * q_weight[:, None]).sum(2)
        return SHARPNESS * q @ s.T, SHARPNESS * (covered + answered) / 2

    def _read(self, batch: list[str]) -> tuple[Any, Any, Any]:
        states, mask = self._states(batch)
        mapped = states @ self.weights["tokens"]
        weight, kept = (mapped[..., -1].sigmoid() * mask).topk(min(32, mask.shape[1]))
        tokens = mapped[..., :-1].take_along_dim(kept[..., None], 1)
        return (
            normalize(states.sum(1), dim=-1),
            normalize(tokens, dim=-1),
            weight / weight.sum(1, keepdim=True),
        )

    def _states(self, batch: list[str]) -> tuple[Any, Any]:
        """Token states, zero at padding. Texts of like length run together, to pad little."""
        tokens = self.model.tokenizer(
            batch, padding="max_length", truncation=True, max_length=96, return_tensors="pt"
        ).to(self.device)
        ids, mask = tokens["input_ids"], tokens["attention_mask"]
        width = _rounded(int(mask.sum(1).max()))
        ids, mask = ids[:, :width], mask[:, :width]
        order, parts = mask.sum(1).argsort(), []
        with half_precision(self.device.type):
            for rows in order.split(16):
                width = _rounded(int(mask[rows].sum(1).max()))
                out = self.model[0].auto_model(ids[rows, :width], mask[rows, :width])[0].float()
                parts.append(pad(out, (0, 0, 0, ids.shape[1] - out.shape[1])))
        return torch.cat(parts)[order.argsort()] * mask[..., None], mask.bool()


def _rounded(size: int) -> int:
    """Each new shape compiles new kernels, which costs more than a little padding."""
    return size + -size % 8


def half_precision(device: str) -> Any:
    """bfloat16 is several times faster where the hardware has it, and far slower elsewhere."""
    native = device == "cuda" or torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device, torch.bfloat16, enabled=native and device != "mps")
