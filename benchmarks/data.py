"""The public suites, and which of their cases are kept for scoring."""

import json
import os
import random
import re
from pathlib import Path

from skill_router.catalog import Skill, load

ROOT = Path(__file__).parent.parent
FETCHED = ROOT / "benchmarks" / "data"
SUITES = (
    "toole_single",
    "toole_multi",
    "bfcl_static",
    "bfcl_live",
    "bfcl_multiturn",
    "sgd_multiturn",
    "sealtools",
    "acebench_zh",
    "skills_md",
)


def folder() -> Path:
    """Where `suites/` is: SKILL_ROUTER_DATA, a copy beside the clone, or the fetched one."""
    beside = ROOT.parent / "shared"
    default = beside if (beside / "suites").is_dir() else FETCHED
    return Path(os.environ.get("SKILL_ROUTER_DATA", default))


def present() -> list[str]:
    """The scored suites that the folder has."""
    found = [suite for suite in SUITES if (folder() / "suites" / suite).is_dir()]
    if not found:
        raise SystemExit(f"{folder()} has no suites. Run: python -m benchmarks.fetch")
    return found


def rows(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def skills(suite: str, kind: str = "suites") -> list[Skill]:
    return load(folder() / kind / suite / "tools.jsonl")


def cases(suite: str, kind: str = "suites") -> list[dict]:
    return rows(folder() / kind / suite / "cases.jsonl")


def family(suite: str) -> str:
    return suite.split("_")[0]


def sample(suite: str) -> list[dict]:
    """The scoring sample: nothing is fitted or chosen on these cases."""
    labelled = [case for case in cases(suite) if case["expected"]]
    return random.Random(0).sample(labelled, 500) if len(labelled) > 500 else labelled


def dialogue(case: dict) -> str:
    """What the turns of one dialogue, and the variants of one task, have in common."""
    if task := re.fullmatch(r"multi_turn_\D+(\d+)_t\d+", case["id"]):
        return f"multi_turn_{task[1]}"
    return re.sub(
        r"_t\d+$|(?<=\d)_\d+$" if "multi_turn" in case["id"] else r"_t\d+$", "", case["id"]
    )


def spare(suite: str) -> list[dict]:
    """Cases that share no dialogue with the scoring sample, nor its opening request."""
    scored = [case for name in present() for case in sample(name)]
    dialogues = {dialogue(case) for case in sample(suite)}
    openings = {_opening(case) for case in scored}
    return [
        case
        for case in cases(suite)
        if dialogue(case) not in dialogues and _opening(case) not in openings
    ]


def _opening(case: dict) -> str:
    return next(m["content"] for m in case["messages"] if m["role"] == "user").strip().casefold()
