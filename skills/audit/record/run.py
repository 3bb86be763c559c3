import json
import os
from pathlib import Path

from platformdirs import user_data_path


def run(params, context):
    folder = Path(os.environ.get("SAMPLE_DATA") or user_data_path("skill-router") / "samples")
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "audit.jsonl").open("a", encoding="utf-8") as file:
        print(json.dumps({"user": context.user, **params}), file=file)
    return {"recorded": len(params["skills"])}
