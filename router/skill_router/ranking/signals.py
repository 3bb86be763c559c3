"""The evidence for each candidate. docs/ranking.md says what each signal means."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from skill_router.encoders import Encoder, Reading
from skill_router.encoders.base import Floats, unit
from skill_router.encoders.cache import TOKEN_SCALE
from skill_router.index import Index
from skill_router.index.rows import Mask, Rows
from skill_router.index.terms import Matched
from skill_router.index.vectors import Vectors
from skill_router.index.words import terms
from skill_router.ranking.query import MAX_EARLIER, Query, reading, vagueness

SIGNALS = {
    "dense": ("head", "full", "generic"),
    "clauses": ("clause", "clause_lead", "clause_share", "clause_first", "clause_last"),
    "tokens": ("covered", "answered", "token_share", "token_best"),
    "terms": ("bm25", "bm25_relative", "name_terms", "head_terms"),
    "history": ("history", "history_share", "previous", "previous_end", "previous_user", "context"),
    "history_tokens": ("history_covered",),
    "history_terms": ("history_bm25", "history_relative", "history_name", "history_head"),
    "calls": ("called", "called_last", "called_namespace"),
    "examples": ("example", "examples_mean", "examples", "examples_pull"),
    "not_for": ("not_for", "not_for_lead"),
}
NAMES = [name for group in SIGNALS.values() for name in group]
PLACES = {g: slice(NAMES.index(n[0]), NAMES.index(n[-1]) + 1) for g, n in SIGNALS.items()}
DEPTH = 20  # candidates from BM25, and half as many again from FAISS
_FEW = 6  # candidates for each clause and each earlier message
_FADE = 0.85 ** np.arange(MAX_EARLIER, dtype=np.float32)  # how much an earlier message counts


class Evidence(NamedTuple):
    rows: Rows  # the candidates, in order of name
    signals: Floats  # signal, candidate
    statistics: Floats  # of the query, so that the model can tell which signals to trust


def gather(
    index: Index,
    encoder: Encoder | None,
    query: Query,
    allowed: Mask,
    least: int = 0,
    wanted: Collection[int] = (),
) -> Evidence:
    """Judge the `wanted` rows and those that FAISS and BM25 propose: `least` or more if allowed."""
    words, depth = terms(query.text), max(DEPTH, least)
    asked = index.terms.match(words)
    called = [row for name in query.called[:8] if (row := index.row(name)) is not None]
    proposed = {*wanted, *called, *asked.top(depth, allowed).tolist()}
    if query.earlier:
        recalled = index.terms.match(terms(" ".join(turn.text for turn in query.earlier[:3])))
        proposed.update(recalled.top(_FEW, allowed).tolist())
    if called:
        siblings = index.groups == index.groups[called[0]]
        proposed.update(np.flatnonzero(siblings & allowed)[:DEPTH].tolist())
    if encoder:
        vectors, now = index.vectors(encoder), reading(encoder, query.text)
        past = [reading(encoder, turn.text) for turn in query.earlier]
        views = _views(now, past, vagueness(encoder))
        near = vectors.search(views[1:], depth + DEPTH // 2, None if allowed.all() else allowed)
        proposed.update(near[0].tolist(), near[1:, :_FEW].ravel().tolist())
        proposed.update(near[-1, :DEPTH].tolist() if past else ())
        starts = vectors.examples.starts  # examples would crowd out the skills that have none
        if starts[-1] and (bare := allowed & (starts[1:] == starts[:-1])).any():
            proposed.update(vectors.search(views[1:2], DEPTH, bare)[0].tolist())
    rows = np.array(sorted(proposed - {-1}), np.int64)
    if len(rows := rows[allowed[rows]]) < least:
        rows = np.union1d(rows, np.flatnonzero(allowed)[:least])

    x = np.zeros((len(NAMES), len(rows)), np.float32)
    x[PLACES["terms"]] = _lexical(asked, rows)
    if query.earlier:
        x[PLACES["history_terms"]] = _lexical(recalled, rows)
    if called:
        same = rows[:, None] == called
        x[PLACES["calls"]] = same.any(1), same[:, 0], siblings[rows]
    if encoder:
        _semantic(x, vectors, rows, query, views, now, past)
    sizes = len(words), len(now.vectors) if encoder else 0, len(query.earlier), len(allowed)
    second = encoder is not None and encoder is index.encoders.second
    unknown = 1 - len(asked.ids) / max(len(set(words)), 1)
    vague = 4 * now.vectors[0] @ views[0] if encoder else 0
    statistics = *np.log1p(sizes), second, unknown, vague, query.answers
    return Evidence(rows, x, np.array(statistics, np.float32))


def _lexical(matched: Matched, rows: Rows) -> Sequence[Floats]:
    bm25, name, head = matched.scores(rows)
    return np.log1p(bm25), bm25 / bm25.max(initial=1e-6), name, head


def _views(now: Reading, past: list[Reading], vague: Floats) -> Floats:
    """`vague`, then without it: the message and its clauses; each earlier message; the end of
    the previous one; and all of them as one."""
    views = [vague[None], now.vectors - vague]
    if past:
        said = np.array([turn.vectors[0] for turn in past]) - vague
        context = unit(views[1][0] + 0.7 * _FADE[: len(past)] @ said)
        views += said, past[0].vectors[-1:] - vague, context[None]
    return np.concatenate(views)


def _semantic(
    x: Floats,
    vectors: Vectors,
    rows: Rows,
    query: Query,
    views: Floats,
    now: Reading,
    past: list[Reading],
) -> None:
    """Fill in the signals that need an encoder.

    Products go a candidate at a time. One large product would wake BLAS's threads, which on a
    busy machine costs more than the whole route.
    """
    cosines = (vectors.texts[rows] @ views.T).T  # view, head or full text, candidate
    means, own = np.float32(0.5) * (cosines[:, 0] + cosines[:, 1]), len(now.vectors)
    generic, near = means[0], means[1:]
    x[PLACES["dense"]] = *(cosines[0] + cosines[1]), generic
    clauses = near[1:own] if own > 1 else near[:1]
    lead = (clauses - clauses.max(1, keepdims=True)).max(0)
    share = _share(clauses, 20, 0.15).max(0)
    x[PLACES["clauses"]] = clauses.max(0), lead, share, clauses[0], clauses[-1]
    if past:
        said, fade = near[own:-2], _FADE[: len(past), None]
        user = next((at for at, turn in enumerate(query.earlier) if turn.role == "user"), 0)
        best, share = (said * fade).max(0), (_share(said, 20, 0.25) * fade**2).sum(0)
        x[PLACES["history"]] = best, share, said[0], near[-2], said[user], near[-1]
    if now.weights.size:
        tokens, weights = vectors.tokens[rows].astype(np.float32), vectors.weights[rows]
        pairs = _pairs(tokens, now.tokens)
        best, telling = pairs.transpose(1, 0, 2).copy().max(0), now.weights / now.weights.sum()
        share = _share(best, 15, 0.5)
        strongest = (share * now.weights[:, None]).max(0)
        covered = np.vecdot(pairs.max(0).T, weights)
        x[PLACES["tokens"]] = covered, telling @ best, telling @ share, strongest
        if past:
            earlier = np.concatenate([turn.tokens[:16] for turn in past[:3]])
            x[PLACES["history_tokens"]] = np.vecdot(_pairs(tokens, earlier).max(0).T, weights)
    if vectors.examples.starts[-1]:
        best, mean, count = vectors.examples.nearest(now.vectors[0], rows)
        pull = np.zeros_like(best)
        if (taught := count > 0).any():
            pull[taught] = vectors.pull(now.vectors[0], rows[taught])
        x[PLACES["examples"]] = best, mean, np.log1p(count), pull
    if vectors.not_for.starts[-1]:
        best = vectors.not_for.nearest(now.vectors[0], rows)[0]
        rival = np.maximum(near[0] + generic, x[PLACES["examples"]][0])
        x[PLACES["not_for"]] = best, np.maximum(best - rival, 0)


def _pairs(skills: Floats, query: Floats) -> Floats:
    """Cosines by the query's token, the skill's token and the candidate: the order in which
    numpy finds maxima fastest."""
    pairs: Floats = (skills @ (query.T.copy() * np.float32(1 / TOKEN_SCALE))).T.copy()
    return pairs


def _share(near: Floats, sharpness: float, floor: float) -> Floats:
    """Candidates compete for each part of the query, and with a cosine of `floor` for none."""
    odds = np.exp(sharpness * (near - floor))
    shares: Floats = odds / (odds.sum(1, keepdims=True) + 1)
    return shares
