"""`report`'s record as a document."""

from typing import Any

from skill_router.feedback.pages.document import (
    Cell,
    Document,
    Entries,
    Entry,
    Figure,
    Share,
    Table,
    counted,
)
from skill_router.feedback.usage import DEPRECATE_DAYS, RETIRE_DAYS
from skill_router.feedback.wording import listed

_TALLY = "Version", "Calls", "Failed", "p50 ms", "p95 ms"


def document(record: dict[str, Any], subject: str) -> Document:
    rate, days = record["failure_rate"], record["days"]
    recovered = sum(miss["turns"] for miss in record["recovered"])
    figures = [
        Figure("Turns", f"{record['turns']:,}", f"over {counted(days, 'day')}"),
        Figure(
            "Calls",
            f"{record['calls']:,}",
            f"of {len({s['name'] for s in record['skills']}):,} skills",
        ),
        Figure(
            "Failed", "–" if rate is None else f"{rate:.1%}", counted(record["failures"], "call")
        ),
        Figure("Misses", f"{recovered:,}", "recovered by search"),
        Figure("Schema tokens saved", f"{record['tokens_saved']:,}", "before cache discounts"),
    ]
    skills = [[s["name"], *_tally(s), listed(s["errors"])] for s in record["skills"]]
    canaries = [
        row
        for pair in record["canaries"]
        for row in (
            [pair["name"], *_tally(pair["stable"]), "stable"],
            [pair["name"], *_tally(pair["canary"]), f"canary: {pair['verdict']}"],
        )
    ]
    together = [(" + ".join(pair["skills"]), pair["turns"]) for pair in record["together"]]
    idle = [(s["name"], s["days"], _last_call(s), s["advice"]) for s in record["idle"]]
    misses = [
        Entry(m["skill"], m["query"], [f"Not offered, then found: {counted(m['turns'], 'turn')}."])
        for m in record["recovered"]
    ]
    blocks: list[Table | Entries] = [
        Table("Use by skill", ("Skill", *_TALLY, "Errors"), skills),
        Table("Canary beside stable", ("Skill", *_TALLY, "Verdict"), canaries),
        Table("Called together", ("Skills", "Turns"), together),
        Table(
            "Idle skills",
            ("Skill", "Idle days", "Last call", "Advice"),
            idle,
            f"Set `status: deprecated` after {DEPRECATE_DAYS} days, and `status: retired` after "
            f"{RETIRE_DAYS}.",
        ),
        Entries("Misses that search recovered", misses),
    ]
    short = f"The log covers under {DEPRECATE_DAYS} days, so no skill is judged idle."
    if record["from"]:
        subject = f"{subject}, {record['from'][:10]} to {record['to'][:10]}"
    return Document("Usage", subject, figures, blocks, [short] * (days < DEPRECATE_DAYS))


def _last_call(skill: dict[str, Any]) -> str:
    if skill["last_call"]:
        return str(skill["last_call"])[:10]
    return "never" if skill["ever_offered"] else "never offered"


def _tally(tally: dict[str, Any]) -> list[Cell]:
    rate = None if tally["failure_rate"] is None else Share(tally["failure_rate"])
    return [tally["version"], tally["calls"], rate, tally["p50_ms"], tally["p95_ms"]]
