import json
import os
from pathlib import Path

from platformdirs import user_data_path


def run(params, context):
    folder = Path(os.environ.get("SAMPLE_DATA") or user_data_path("skill-router") / "samples")
    path = folder / "notes.jsonl"
    notes = map(json.loads, path.read_text(encoding="utf-8").splitlines() if path.exists() else [])
    own = [note["text"] for note in notes if note["user"] == context.user]
    return [text for text in own if params.get("word", "").casefold() in text.casefold()]
