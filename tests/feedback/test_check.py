from pathlib import Path

import pytest

from skill_router import Skill
from skill_router.feedback.lint import lint
from tests.feedback.shop import TOOLS, changed, lines, tool

GOOD = "Forecast rain, wind and temperature in a city."
TEXT = {"type": "string", "description": "A city."}
CLOSED = {"required": ["a"], "additionalProperties": False}


def ids(cli, options=""):
    return [
        finding["id"] for finding in cli(f"check tools.jsonl --json {options}").json["findings"]
    ]


def takes(node=TEXT, name="a", **root):
    return {"parameters": {"type": "object", "properties": {name: node}, **root}}


def test_a_sound_catalog_passes(cli):
    assert cli("check tools.jsonl --html page.html").code == 0


@pytest.mark.parametrize(
    ("fields", "found"),
    [
        ({"description": " "}, "description:x"),
        ({"description": "A helper tool for various data tasks."}, "vague:x"),
        ({"description": "TODO"}, "vague:x"),
        ({"description": "用于处理相关数据的工具"}, "vague:x"),
        ({"description": "查询某个城市的天气预报"}, None),
        ({"description": "Weather.", "examples": ["will it rain"]}, None),
        ({"description": "Our house style of release notes.", "body": "1. ..."}, "vague:x"),
        ({"description": "House style. Use when writing release notes.", "body": "1."}, None),
        ({"description": "", "mode": "system"}, None),
        (takes({"type": "string"}), "parameter:x"),
        (takes({"enum": ["c", "f"]}), None),
        (takes({"$ref": "#/$defs/c"}, **{"$defs": {"c": TEXT}}), None),
        (takes({"type": "string"}) | {"description": f"{GOOD}\nArgs:\n  a (str): city"}, None),
        (takes(TEXT | {"type": "array"}), "schema:x:items"),
        (takes(oneOf=[{"required": ["a"]}]), "schema:x:root"),
        (takes(name="filter[city]"), "schema:x:key"),
        (takes(required=["b"]), "schema:x:required"),
        (takes({"enum": []}), "schema:x:enum"),
        (takes() | {"strict": True}, "schema:x:strict"),
        (takes(TEXT | {"maxLength": 9}, **CLOSED) | {"strict": True}, "schema:x:bounds"),
        (takes(**CLOSED) | {"strict": True}, None),
    ],
)
def test_one_skills_faults(fields, found):
    skill = Skill(**{"name": "x", "description": GOOD} | fields)
    assert [finding.id for finding in lint(skill)] == [found] * bool(found)


def test_owners_and_namespaces_are_checked_when_asked_for(cli):
    lines("tools.jsonl", [TOOLS[0], TOOLS[2] | {"owner": "ops"}])
    assert ids(cli) == []
    assert ids(cli, "--require owner --require namespace") == [
        "owner:orders.refund",
        "namespace:weather",
    ]


def test_paraphrases_overlap_and_siblings_do_not(cli):
    verbs = {"create": "Create a", "delete": "Delete a", "get": "Get one", "update": "Update a"}
    siblings = [
        tool(f"{verb}_{noun}", f"{said} {noun} in the team's workspace.")
        for verb, said in verbs.items()
        for noun in ("page", "comment")
    ]
    twins = [
        tool("locate_package", "Find the current position of a package that was sent."),
        tool("个税计算", "根据月薪计算应缴的个人所得税。"),
        tool("工资扣税", "按每月工资算出要交多少个税。"),
    ]
    lines("tools.jsonl", TOOLS + siblings + twins)
    assert set(ids(cli)) == {"overlap:locate_package+orders.track", "overlap:个税计算+工资扣税"}


@pytest.mark.parametrize("encoder", ["", "--encoder bm25"])
def test_a_copied_description_always_overlaps(cli, encoder):
    lines("tools.jsonl", [*TOOLS, tool("purge_cache", GOOD.upper())])
    assert ids(cli, encoder) == ["overlap:purge_cache+weather"]


def test_an_overlap_shows_the_words_shared_and_lacked(cli):
    twin = tool("town_weather", "Forecast rain, wind and temperature in a town.")
    lines("tools.jsonl", [*TOOLS, twin])
    ended = cli("check tools.jsonl")
    assert ended.code == 1
    assert "tools.jsonl:9: [overlap:town_weather+weather]" in ended.out
    assert (
        "Both say: weather, forecast, rain, wind, temperature." in ended.out
        and "tools.jsonl:3" in ended.out
    )
    assert "Only weather says: city." in ended.out


def test_a_new_skill_that_takes_queries_is_named(cli):
    lines("old.jsonl", TOOLS)
    lines("tools.jsonl", [*TOOLS, tool("oslo_rain", "Whether there will be rain in Oslo.")])
    watching = "--cases cases.jsonl --encoder bm25"
    assert "takes:oslo_rain+weather" in ids(cli, f"{watching} --against old.jsonl")
    assert ids(cli, f"{watching} --against tools.jsonl") == ids(cli, watching) == []


def test_examples_show_a_greedy_skill_with_no_earlier_catalog(cli):
    tools = changed("music", examples=["put on jazz records", "I want some reggae vibes"])
    lines("tools.jsonl", [*tools, tool("shop", "Sells jazz records and reggae vibes posters.")])
    assert ids(cli, "--encoder bm25") == ["takes:music+shop"]


def test_an_accepted_finding_stays_quiet_and_a_new_one_does_not(cli):
    lines("tools.jsonl", changed("timer", description=""))
    assert "no finding or rule" in cli("check tools.jsonl --accept description:tmer").err
    assert cli("check tools.jsonl --accept description:timer --reason legacy").code == 0
    assert "description:timer: legacy" in Path("tools.accepted.yaml").read_text()
    lines("tools.jsonl", [tool("a", "Stuff."), *changed("timer", description=""), tool("b", "")])
    assert ids(cli) == ["description:b", "vague:a"]
    assert ids(cli, "--accept vague") == ["description:b"]
    assert cli("check tools.jsonl --accept all --json").json["accepted"] == 3
    assert "legacy" in Path("tools.accepted.yaml").read_text()


def test_a_schema_that_cannot_load_is_a_finding_and_a_wrong_path_is_not(cli):
    lines("tools.jsonl", changed("timer", parameters={"type": "array"}))
    ended = cli("check tools.jsonl --accept unreadable")
    assert ended.code == 1 and "tools.jsonl:8: [unreadable]" in ended.out
    assert cli("check gone.jsonl").code == 2
