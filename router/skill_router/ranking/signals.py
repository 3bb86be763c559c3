"""Candidates for a query, and the evidence for each."""

from typing import NamedTuple

import numpy as np

from skill_router.encoders import Encoder, Reading
from skill_router.encoders.base import Floats, unit
from skill_router.encoders.cache import TOKEN_SCALE
from skill_router.index import Index
from skill_router.index.vectors import Mask, Rows, Vectors
from skill_router.index.words import terms
from skill_router.ranking.query import MAX_EARLIER, Query, reading

SIGNALS = {
    "dense": ("head", "full"),
    "clauses": ("clause", "clause_lead", "clause_share", "clause_first", "clause_last"),
    "tokens": ("covered", "answered", "token_share", "token_best"),
    "terms": ("bm25", "bm25_relative", "name_terms", "head_terms"),
    "history": (
        "history",
        "history_share",
        "previous",
        "previous_end",
        "previous_user",
        "context",
        "h_covered",
    ),
    "history_terms": ("history_bm25", "history_relative", "history_name"),
    "calls": ("called", "called_last", "called_namespace"),
    "examples": ("example", "examples_mean", "examples"),
    "not_for": ("not_for",),
}
NAMES = [name for group in SIGNALS.values() for name in group]
STATISTICS = ("words", "clauses", "earlier", "catalog", "foreign", "unknown")
DEPTH = 20  # candidates from each of FAISS and BM25 for the last message; other lists give fewer
_AT = {g: slice(NAMES.index(n[0]), NAMES.index(n[-1]) + 1) for g, n in SIGNALS.items()}
_FADE = 0.85 ** np.arange(MAX_EARLIER, dtype=np.float32)[:, None]


class Evidence(NamedTuple):
    rows: Rows
    signals: Floats  # signal, candidate
    statistics: Floats  # of the query
    alike: Floats  # candidate, candidate: the cosine between them
    groups: Rows  # each candidate's namespace


def gather(
    index: Index,
    encoder: Encoder | None,
    query: Query,
    allowed: Mask,
    least: int,
    wanted: list[int],
) -> Evidence:
    """At least `least` allowed candidates where there are so many, the `wanted` ones included."""
    words = terms(query.text)
    lexical = index.terms.match(words)
    depth = max(DEPTH, least)
    called = [row for name in query.called[:8] if (row := index.row(name)) is not None]
    found = [np.array(wanted + called, np.int64), lexical.top(depth, allowed)]
    if query.earlier:
        recalled = index.terms.match(terms(" ".join(turn.text for turn in query.earlier[:3])))
        found.append(recalled.top(DEPTH // 3, allowed))
    if called:
        found.append(np.flatnonzero(index.groups == index.groups[called[0]])[:DEPTH])
    if encoder:
        vectors, now = index.vectors(encoder), reading(encoder, query.text)
        past = [reading(encoder, turn.text) for turn in query.earlier]
        views = np.concatenate([now.vectors, _recollect(now, past)]) if past else now.vectors
        near = vectors.search(views, depth + DEPTH // 2, None if allowed.all() else allowed)
        found += [near[0], near[1:, : DEPTH // 3].ravel(), near[-1, :DEPTH]]
    rows = np.unique(np.concatenate(found))
    rows = rows[allowed[rows] & (rows >= 0)]
    if len(rows) < least:
        rows = np.union1d(rows, np.flatnonzero(allowed)[:least])

    x = np.zeros((len(NAMES), len(rows)), np.float32)
    x[_AT["terms"]] = _lexical(lexical.scores(rows))
    if query.earlier:
        x[_AT["history_terms"]] = _lexical(recalled.scores(rows))[:3]
    groups = index.groups[rows]
    if called:
        same = rows[:, None] == called
        x[_AT["calls"]] = same.any(1), same[:, 0], groups == index.groups[called[0]]
    alike = np.zeros((len(rows), len(rows)), np.float32)
    if encoder:
        alike = _dense(x, vectors, rows, now, views)
        if past:
            _history(x, vectors, rows, past, query, views)
    clauses = len(now.vectors) if encoder else 0
    unknown = sum(word not in index.terms.vocabulary for word in words) / max(len(words), 1)
    counts = np.log1p([len(words), clauses, len(query.earlier), len(allowed)])
    statistics = np.array(
        [*counts, encoder is index.encoders.second is not None, unknown], np.float32
    )
    return Evidence(rows, x, statistics, alike, groups)


def _lexical(scores):
    return np.log1p(scores[0]), scores[0] / (scores[0].max() + 1e-6), scores[1], scores[2]


def _recollect(now: Reading, past: list[Reading]) -> Floats:
    said = np.stack([turn.vectors[0] for turn in past])
    return np.vstack(
        [said, past[0].vectors[-1], unit(now.vectors[0] + (said * _FADE[: len(past)]).sum(0) * 0.7)]
    )


def _share(near: Floats, sharpness: float, floor: float) -> Floats:
    e = np.exp(sharpness * (near - floor))
    return e / (e.sum(-1, keepdims=True) + 1)


def _dense(x, vectors: Vectors, rows, now: Reading, views):
    own = vectors.texts[rows]
    x[_AT["dense"]] = (own @ views[0]).T
    both = unit(own.sum(1))
    near = (now.vectors[1:] if len(now.vectors) > 1 else now.vectors) @ both.T
    x[_AT["clauses"]] = (
        near.max(0),
        (near - near.max(1, keepdims=True)).max(0),
        _share(near, 20, 0.3).max(0),
        near[0],
        near[-1],
    )
    if now.weights.size:
        kept = np.argsort(-now.weights)[:32]
        weights = now.weights[kept] / now.weights[kept].sum()
        pairs = vectors.tokens[rows].astype(np.float32) @ (now.tokens[kept].T / TOKEN_SCALE)
        best = pairs.max(1)
        share = _share(best.T, 15, 0.5)
        x[_AT["tokens"]] = (
            np.vecdot(pairs.max(2), vectors.weights[rows]),
            best @ weights,
            weights @ share,
            (share.T * now.weights[kept]).max(1),
        )
    if len(vectors.examples.vectors):
        x[_AT["examples"]] = vectors.examples.nearest(views[0], rows)
        x[_AT["examples"]][2] = np.log1p(x[_AT["examples"]][2])
    if len(vectors.not_for.vectors):
        x[_AT["not_for"]] = vectors.not_for.nearest(views[0], rows)[0]
    return both @ both.T


def _history(x, vectors, rows, past, query, views):
    both = unit(vectors.texts[rows].sum(1))
    near = views[-len(past) - 2 :] @ both.T
    said = near[:-2]
    user = next((i for i, t in enumerate(query.earlier) if t.role == "user"), 0)
    covered = np.zeros(len(rows))
    if past[0].weights.size:
        tokens = np.concatenate([p.tokens[np.argsort(-p.weights)[:16]] for p in past[:3]])
        pairs = vectors.tokens[rows].astype(np.float32) @ (tokens.T / TOKEN_SCALE)
        covered = np.vecdot(pairs.max(2), vectors.weights[rows])
    fade = _FADE[: len(past)]
    x[_AT["history"]] = (
        (said * fade).max(0),
        (_share(said, 20, 0.4) * fade**2).sum(0),
        said[0],
        near[-2],
        said[user],
        near[-1],
        covered,
    )
