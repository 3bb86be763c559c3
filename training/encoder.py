"""Train the deltas that ship with the two default encoders.

python -m training.encoder english|multilingual [--steps N] [--out FILE]
"""

import argparse
import hashlib
import random
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path
from sentence_transformers import SentenceTransformer
from tqdm import tqdm

from benchmarks import data
from skill_router.encoders import delta, hub
from skill_router.feedback.training import Source, half_precision, train

TEACHER = "sentence-transformers/all-mpnet-base-v2"
ENGLISH = (
    *("tldr_en", "nl2bash", "nestools", "toollinkos", "callnavi", "glaive_en", "workbench"),
    *("clinc150", "hwu64", "banking77", "home_assistant_en"),
)
CHINESE = ("tldr_zh", "glaive_zh", "home_assistant_zh", "crosswoz")
KEPT = 0.8  # of the trained change: going part of the way does better on unseen catalogs
SHIPPED = data.ROOT / "router/skill_router/encoders/deltas"


def source(name: str) -> Source:
    rng = random.Random(0)
    skills = data.skills(name, "training")
    row = {skill.name: i for i, skill in enumerate(skills)}
    pairs = [
        (" ".join(m["content"] for m in c["messages"][::-1][:3]), [row[n] for n in c["expected"]])
        for c in data.cases(name, "training")
    ]
    if name.startswith("tldr"):  # no source has bodies, so some captions become one
        rng.shuffle(pairs)
        spent, pairs = pairs[: len(pairs) // 4], pairs[len(pairs) // 4 :]
        for caption, (at, *_) in spent:
            skills[at] = skills[at].model_copy(update={"body": f"{skills[at].body}\n- {caption}"})
    short = [pair for pair in pairs if len(pair[0]) < 120]
    for _ in range(len(short) // 10):  # two requests in one message
        (first, one), (second, other) = rng.sample(short, 2)
        pairs.append((f"{first} {second}", one + other))
    return Source(skills, pairs)


def across(asked: str, known: str) -> Source:
    """One source's queries over the same skills as another language describes them."""
    twin = {skill.name: skill for skill in data.skills(known, "training")}
    own = source(asked)
    return Source([twin.get(skill.name, skill) for skill in own.skills], own.pairs)


def teach(texts: list[str]) -> np.ndarray:
    """The teacher's vectors, kept on disk: they cost as much as a third of the training."""
    key = hashlib.sha256(repr((TEACHER, texts)).encode()).hexdigest()
    path = user_cache_path("skill-router-training", ensure_exists=True) / f"{key}.npy"
    if not path.exists():
        model = SentenceTransformer(TEACHER)
        model.max_seq_length = 96
        with half_precision(model.device.type):
            np.save(path, model.encode(texts, normalize_embeddings=True).astype(np.float32))
    return np.load(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("encoder", choices=["english", "multilingual"])
    parser.add_argument("--steps", type=int)
    parser.add_argument("--out", type=Path)
    args = parser.parse_args()
    english = args.encoder == "english"
    steps = args.steps or (900 if english else 450)
    names = ENGLISH if english else (*CHINESE, "glaive_zh", "nestools", "toollinkos", "clinc150")
    sources = [source(name) for name in names]
    if not english:
        sources.append(across("tldr_zh", "tldr_en"))
    with tqdm(total=steps, mininterval=20) as bar:
        trained = train(
            hub.ENGLISH if english else hub.MULTILINGUAL,
            sources,
            steps,
            rank=32 if english else 16,
            teacher=teach if english else None,
            on_step=lambda loss: (bar.set_postfix(loss=loss, refresh=False), bar.update()),
        )
    trained |= {name: KEPT * weight for name, weight in trained.items() if name.endswith(".a")}
    delta.write(trained, args.out or SHIPPED / f"{args.encoder}.safetensors")


if __name__ == "__main__":
    main()
