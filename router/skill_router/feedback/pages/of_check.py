"""`check`'s record as a document."""

from collections import Counter
from typing import Any

from skill_router.feedback.findings import RULES
from skill_router.feedback.pages.document import Document, Entries, Entry, Figure, Table


def document(record: dict[str, Any], subject: str) -> Document:
    found = record["findings"]
    affected = {name for finding in found for name in finding["skills"]}
    figures = [
        Figure("Skills", f"{record['skills']:,}", f"{len(affected):,} with a finding"),
        Figure("Findings", f"{len(found):,}"),
        Figure("Accepted", f"{record['accepted']:,}"),
    ]
    counts = Counter(finding["rule"] for finding in found)
    rules = [(rule, count, RULES[rule]) for rule, count in counts.items()]
    entries = [
        Entry(f["id"], f["message"], [*f["details"], f["remedy"]], f["place"]) for f in found
    ]
    blocks: list[Table | Entries] = [
        Table("By rule", ("Rule", "Findings", "Meaning"), rules),
        Entries("Findings", entries, brief=False),
    ]
    return Document("Check", subject, figures, blocks)
