"""`eval`'s record as a document."""

from collections.abc import Iterator
from typing import Any

from skill_router.feedback.pages.document import (
    Cell,
    Curve,
    Document,
    Entries,
    Entry,
    Figure,
    Point,
    Share,
    Table,
    counted,
)
from skill_router.feedback.wording import listed

Json = dict[str, Any]
_MODEL = {
    "missed": ("Missed triggers", "cases in which an expected skill was not called"),
    "false": ("False triggers", "cases in which another skill was called"),
    "arguments": ("Right arguments", "expected values, in the calls that were made"),
    "whole_calls": ("Right calls", "cases with the expected skills and arguments, and no other"),
    "execution": ("Execution", "calls that ran without an error"),
    "answer": ("Right answers", "answers that hold the expected text"),
}
_LABELS = {
    "log": "labelled by the calls in a log, which leaves out what no model found",
    "model": "model-labelled; a model's wording may be easier than your users'",
}


def document(record: Json, subject: str) -> Document:
    blocks: list[Table | Curve | Entries] = []
    if against := record.get("baseline"):
        blocks.append(Entries("Worse than the baseline", list(_worse(against)), brief=False))
    if record["scored"]:
        blocks.append(_curve(record))
    if model := record.get("model"):
        rows = [(a, _share(model[k]), _range(model, k), b) for k, (a, b) in _MODEL.items()]
        columns = "Measure", "Share", "95% interval", "Of"
        failures = [_entry(case, "model", case["problems"]) for case in model["failures"]]
        blocks += [Table(f"With {model['name']}", columns, rows), Entries("Its faults", failures)]
    tiers = [
        (name or "(none)", tier["cases"], _share(tier["recall"]), _range(tier, "recall"))
        for name, tier in record["tiers"].items()
    ]
    skills = [
        (s["name"], s["cases"], s["missed"], Share(s["recall"]), listed(s["confused_with"]))
        for s in record["skills"]
        if s["missed"] or s["confused_with"]
    ]
    blocks += [
        Table("Tiers", ("Tier", "Cases", "Recall", "95% interval"), tiers),
        Table(
            "Worst skills",
            ("Skill", "Cases", "Missed", "Recall", "Confused with"),
            skills,
            "A skill is confused with the first unneeded one that ranks ahead of it.",
        ),
        Entries("Misses", [_miss(miss) for miss in record["misses"]]),
    ]
    subject = f"{subject}, {counted(record['cases'], 'case')}"
    return Document("Evaluation", subject, list(_figures(record)), blocks, list(_notes(record)))


def _figures(record: Json) -> Iterator[Figure]:
    for key, label in (
        ("recall", f"Recall@{record['k']}"),
        ("complete", "All expected offered"),
        ("forbidden", "Forbidden offered"),
    ):
        if record[key] is not None:
            yield Figure(label, f"{record[key]:.1%}", f"95% interval {_range(record, key)}")
    if against := record.get("baseline"):
        before, after = against["recall"]
        note = f"{len(against['worse']):,} worse, {against['better']:,} better"
        yield Figure("Against the baseline", f"{after - before:+.1%}", note)
    if record["best_k"]:
        reached = next(p["recall"] for p in record["curve"] if p["k"] == record["best_k"])
        yield Figure("K to choose", str(record["best_k"]), f"recall {reached:.1%}")
    time = record["latency_ms"]
    yield Figure("Latency", f"{time['p50']:.1f} ms", f"median; p95 {time['p95']:.1f} ms")
    saved = record["tokens_saved"] / max(record["catalog_tokens"], 1)
    sent = f"about {record['tokens']:,} of {record['catalog_tokens']:,} sent"
    yield Figure("Schema tokens saved", f"{saved:.0%}", sent)


def _notes(record: Json) -> Iterator[str]:
    if record["from_examples"]:
        yield "The cases are the skills' own examples, each left out of the index when scored."
    for source, count in record["labelled_by"].items():
        if meaning := _LABELS.get(source.partition(":")[0]):
            yield f"{counted(count, 'case')}: {meaning}."
    if count := record["also_examples"]:
        yield f"{counted(count, 'case')}: also among the catalog's examples, which flatters recall."
    if count := record["cases"] - record["scored"]:
        yield f"{counted(count, 'case')}: no skill is expected, so recall leaves them out."
    if (against := record.get("baseline")) and (count := record["cases"] - against["cases"]):
        yield f"{counted(count, 'case')}: not in the baseline, so not compared."
    if (model := record.get("model")) and model["not_run"]:
        yield f"{counted(model['not_run'], 'call')}: not run, as the skill writes or has no code."
    if model and model["errors"]:
        yield f"{counted(model['errors'], 'case')}: the model's request failed, so not counted."


def _curve(record: Json) -> Curve:
    curve = record["curve"]
    points = [Point(p["k"], p["recall"], *p["recall_interval"]) for p in curve]
    rows: list[list[Cell]] = [
        [p["k"], Share(p["recall"]), _range(p, "recall"), Share(p["complete"]), p["tokens"]]
        for p in curve
    ]
    columns = "K", "Recall", "95% interval", "All offered", "Tokens"
    note = "The filled point is the smallest K within one point of the best recall."
    return Curve(points, record["best_k"], Table("Recall by K", columns, rows, note))


def _worse(against: Json) -> Iterator[Entry]:
    for case in against["worse"]:
        lines = [f"{name} is no longer offered." for name in case["lost"]]
        lines += [f"{name} is forbidden, and is now offered." for name in case["intruded"]]
        yield _entry(case, listed(case["lost"] + case["intruded"]), lines)


def _miss(miss: Json) -> Entry:
    marks = dict.fromkeys(miss["missed"], "missed") | dict.fromkeys(miss["forbidden"], "forbidden")
    rows: list[list[Cell]] = [
        [
            place["rank"],
            place["name"] + (f" ({marks[place['name']]})" if place["name"] in marks else ""),
            Share(place["score"]),
            listed(place["words"]),
            " · ".join(f"{name}\u00a0{value:.2f}" for name, value in place["signals"].items()),
        ]
        for place in miss["ranking"]
    ]
    table = Table("The ranking", ("Rank", "Skill", "Score", "Shared words", "Signals"), rows)
    earlier = [f"After “{text[:200]}”" for text in miss["earlier"][-2:]]
    return _entry(miss, listed(list(marks)), earlier + miss["reasons"])._replace(table=table)


def _entry(case: Json, tag: str, lines: list[str]) -> Entry:
    place = f"{case['place']} ({case['id']})" if case["id"] else case["place"]
    return Entry(tag, case["query"], lines, place)


def _share(value: float | None) -> Share | None:
    return None if value is None else Share(value)


def _range(record: Json, key: str) -> str:
    interval = record[f"{key}_interval"]
    return f"{interval[0] * 100:.1f}–{interval[1]:.1%}" if interval else ""
