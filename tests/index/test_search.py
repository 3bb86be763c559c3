"""The searches that keep a large catalog fast, against plain references."""

import math
import random
from collections import Counter

import numpy as np
import pytest

from skill_router import Skill
from skill_router.encoders.base import unit
from skill_router.index import nearest, terms, texts
from skill_router.index.words import terms as words_of


@pytest.mark.parametrize("width", [384, 130])
@pytest.mark.parametrize("share", [1, 0.5, 0.01, 0.0005])
def test_the_fast_scan_finds_what_a_brute_force_product_does(width, share):
    dice = np.random.default_rng(0)
    topics = dice.standard_normal((40, width), np.float32)
    mixed = dice.standard_normal((6050, 40), np.float32) ** 3 @ topics
    queries, points = np.split(unit(mixed + dice.standard_normal(mixed.shape, np.float32)), [50])
    stored = nearest.Compact(nearest.compact(points))
    index = nearest.Nearest(stored.__getitem__, 6000, nearest.sketch(stored.__getitem__, 6000))
    allowed = dice.permutation(6000) < share * 6000
    wanted = min(allowed.sum(), 20)
    found = index.search(queries, 20, allowed)
    assert allowed[found[:, :wanted]].all() and (found[:, wanted:] == -1).all()
    exact = np.argsort(np.where(allowed, -queries @ points.T, 2))[:, :wanted]
    assert np.mean([np.isin(a, b).mean() for a, b in zip(exact, found, strict=True)]) > 0.97


@pytest.mark.parametrize(("postings", "share"), [(2000, 1), (100, 1), (100, 0.05)])
def test_bm25_agrees_with_its_formula(monkeypatch, postings, share):
    monkeypatch.setattr(terms, "POSTINGS", postings)
    dice, vocabulary = random.Random(0), [f"w{at}" for at in range(300)]

    def text(length):
        return " ".join(dice.choices(vocabulary, [1 / at for at in range(1, 301)], k=length))

    skills = [Skill(name=f"s{at}", description=text(dice.randint(3, 30))) for at in range(1000)]
    built = terms.Terms.build(skills, texts.heads(skills))
    counts = [Counter(words_of(f"{s.name} {s.name} {texts.everything(s)}")) for s in skills]
    spread, mean = Counter(w for c in counts for w in c), np.mean([c.total() for c in counts])
    allowed, hits = np.array([dice.random() < share for _ in skills]), []
    for query in (set(text(4).split()) for _ in range(20)):
        idf = {w: math.log(1 + (1000.5 - spread[w]) / (spread[w] + 0.5)) for w in query}
        exact = np.array(
            [
                sum(idf[w] * c[w] / (c[w] + 1.2 * (0.25 + 0.75 * c.total() / mean)) for w in query)
                for c in counts
            ]
        )
        matched = built.match(query)
        assert np.allclose(matched.scores(np.arange(1000))[0], exact)
        top = matched.top(10, allowed)
        assert allowed[top].all()
        hits += list(exact[top] >= np.sort(exact * allowed)[-10] - 1e-6)
    assert np.mean(hits) >= (1 if postings > 1000 else 0.9)
