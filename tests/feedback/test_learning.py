from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skill_router import CatalogError, Executor, Router
from skill_router.catalog import learned
from skill_router.feedback import learning
from tests.feedback.shop import changed, event, lines, tool, turn

FILE = Path("tools.learned.yaml")
JARGON = "open a zorblax ticket for the bluebird rollout"


def learn(cli, records, options=""):
    lines("log.jsonl", records)
    return cli(f"learn tools.jsonl log.jsonl --json {options}").json["added"]


def test_a_learned_miss_is_offered_after_the_next_build(cli):
    similar = "route index zorblax-ticket-for-bluebird -k 1 --json"
    cli("build tools.jsonl --english-only")
    assert cli(similar).json["names"] != ["translate"]
    assert learn(cli, turn(JARGON, "translate", offered=[])) == {"translate": [JARGON]}
    cli("build tools.jsonl --english-only")
    assert cli(similar).json["names"] == ["translate"]
    assert "is an index" in cli("learn index log.jsonl").err


def test_learning_leaves_a_deployed_skill_runnable(cli):
    Path("skills/echo").mkdir(parents=True)
    Path("skills/echo/SKILL.md").write_text("Say hello.")
    Path("skills/echo/run.py").write_text("def run(params, context):\n    return 'hello'")
    cli("build skills --encoder bm25")
    lines("log.jsonl", turn(JARGON, "echo"))
    assert "skills/learned.yaml" in cli("learn skills log.jsonl").out
    assert Router.from_path("skills").skills["echo"].examples == (JARGON,)
    assert Executor(Router.from_path("index"), catalog="skills", store="memory").call("echo").ok


@pytest.mark.parametrize(
    "records",
    [
        turn(JARGON, "music", status="error"),
        turn(JARGON, "music", status="pending"),
        turn(JARGON, "music", parent="timer"),
        turn(JARGON, "gone"),
        turn(JARGON, "music", "timer", "weather", "translate"),
        turn("yes please", "music"),
        turn("好的", "music"),
        turn("my password is *** for the radio", "music"),
        turn("play this " * 50, "music"),
        [
            event("route", conversation=None, query=JARGON, offered=["timer"]),
            event("call", conversation=None, skill="music", status="success"),
        ],
        turn("translate something", offered=["translate"], conversation="c")
        + turn("the meeting room has rain and music", "translate", conversation="c"),
    ],
)
def test_what_says_nothing_about_a_skill_is_not_learned(cli, records):
    assert learn(cli, records) == {} and not FILE.exists()


def test_a_prerequisite_does_not_learn_the_request(cli):
    login = tool("login", "Sign in.", provides=["user"])
    lines("tools.jsonl", [*changed("music", requires=["user"]), login])
    assert learn(cli, turn(JARGON, "login", "music")) == {"music": [JARGON]}


def test_addresses_and_numbers_are_replaced(cli):
    said = (
        "mail ann.lee@corp.io the song, call +1 (415) 555-0101, 手机13800138000 http://a.io/b?k=1"
    )
    assert learn(cli, turn(said, "music"))["music"] == [
        "mail name@example.com the song, call +0000000000, 手机0000000000 http://a.io/b"
    ]


def test_a_review_outlasts_the_next_run(cli):
    records = turn("play some jazz", "music") + turn("play loud rock", "music")
    learn(cli, records + turn("Play some jazz!", "music"))
    reviewed = [line for line in FILE.read_text().splitlines() if "jazz" not in line]
    FILE.write_text("\n".join(reviewed).replace("loud", "soft"))
    assert learn(cli, records + turn("play old blues", "music")) == {"music": ["play old blues"]}
    assert learned.read(FILE)["examples"] == {"music": ["play soft rock", "play old blues"]}


def test_a_popular_skill_is_capped_and_its_misses_come_first(cli):
    records = [r for n in range(60) for r in turn(f"play track{n} loudly", "music")]
    added = learn(cli, records + turn(JARGON, "music", offered=[]))["music"]
    assert len(added) == learning.MOST and added[0] == JARGON
    assert learn(cli, records + turn("queue a polka", "music", offered=[])) == {
        "music": ["queue a polka"]
    }


def test_cases_can_be_kept_out(cli):
    assert learn(cli, turn("Refund order 5521.", "orders.refund"), "--except cases.jsonl") == {}


@pytest.mark.parametrize("text", ["format: 2", "- a", "format: 1\nexamples: {music: [{a: b}]}"])
def test_a_spoiled_file_is_reported(cli, text):
    FILE.write_text(text)
    with pytest.raises(CatalogError, match=FILE.name):
        Router.from_path("tools.jsonl")


@settings(max_examples=50)
@given(st.text(min_size=1, max_size=20), st.text(max_size=30))
def test_any_text_reads_back_as_written(tmp_path_factory, name, text):
    lessons = learning.Lessons(tmp_path_factory.mktemp("learned") / "learned.yaml")
    lessons.add(name, text)
    lessons.save()
    again = learning.Lessons(lessons.path)
    assert again.examples == {name: [text]} and again.knows(name, text)


def test_a_reviewers_comments_outlive_the_next_run(tmp_path):
    path = tmp_path / "learned.yaml"
    path.write_text('# Read in May\nformat: 1\nexamples:\n  a:\n  - "order #7" # a real one\n')
    for text in "it's #1", "third":
        lessons = learning.Lessons(path)
        lessons.add("a", text)
        lessons.save()
    comments = [line for line in path.read_text().splitlines() if line.startswith("#")]
    assert comments[3:] == ["# Read in May", "# a real one"]
    assert learned.read(path)["examples"] == {"a": ["order #7", "it's #1", "third"]}
