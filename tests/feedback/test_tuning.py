import itertools
from pathlib import Path

from skill_router.encoders import cache
from skill_router.feedback import cases, tuning
from tests.feedback.shop import lines

# In-house words that no model knows.
JARGON = {"weather": "zorb", "music": "flim", "timer": "quax", "translate": "blint"}
ASKS = ("run the", "I need a", "do my", "another", "quick, a")
ENDS = ("now", "please", "again", "today")
ROWS = [
    {"query": f"{ask} {word} {end}", "expected": [name]}
    for (name, word), ask, end in itertools.product(JARGON.items(), ASKS, ENDS)
]


def test_turns_of_one_dialogue_stay_on_one_side():
    follow = {"role": "user", "content": "yes"}
    longer = [
        {"messages": [{"role": "user", "content": r["query"].upper()}, follow], "expected": ["a"]}
        for r in ROWS
    ]
    for side in tuning.split(cases.parse(ROWS + longer + ROWS)):
        assert len(side) == 2 * sum(case.query == "yes" for case in side) > 0


def test_too_few_cases_are_refused(cli):
    ended = cli("tune tools.jsonl cases.jsonl")
    assert ended.code == 2 and "There are 4" in ended.err


def test_a_delta_is_kept_only_if_held_out_recall_rises(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("SKILL_ROUTER_CACHE", str(tmp_path / "cache"))
    lines("cases.jsonl", ROWS)
    tuned = cli("tune tools.jsonl cases.jsonl -k 1 --steps 10 --json").json
    assert tuned["kept"] and tuned["after"] > tuned["before"] + 0.2
    assert cli("route tools.jsonl zorb -k 1 --encoder encoder --json").json["names"] == ["weather"]
    kept = Path("encoder/english.safetensors").read_bytes()
    cached = set(cache.folder().glob("*/*"))
    again = cli("tune tools.jsonl cases.jsonl -k 8 --steps 11")
    assert again.code == 1 and "nothing was written" in again.out
    assert set(cache.folder().glob("*/*")) == cached
    assert Path("encoder/english.safetensors").read_bytes() == kept
