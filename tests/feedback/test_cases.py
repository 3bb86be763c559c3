import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skill_router import Router, SkillRouterError
from skill_router.feedback import cases
from tests.feedback.shop import TOOLS

SKILLS = Router(TOOLS, encoder="bm25").skills
WANTED = [("refund, please", ("orders.refund", "orders.track")), ("谢谢", ())]
CSV = 'query,expected\n"refund, please","orders.refund, orders.track"\n谢谢,\n'
FILES = [
    ("a.csv", CSV),
    ("a.CSV", "\ufeff" + CSV.replace("\n", "\r\n")),
    ("a.csv", "My cases,\n,\n" + CSV.replace("谢", ",\n\n谢", 1) + ",\n"),
    ("a.csv", 'sep=;\n Query ;Notes;EXPECTED\nrefund, please;x;"orders.refund;orders.track"\n谢谢'),
    ("a.csv", 'expected,query\n"orders.refund\norders.track","refund, please"\n,谢谢\n'),
    ("a.csv", CSV.replace("orders.refund, orders.track", "['orders.refund', 'orders.track']")),
    ("a.csv", CSV.replace("orders.refund", "Orders.Refund")),
    ("a.tsv", 'query\texpected\nrefund, please\t["orders.refund", "orders.track"]\n谢谢\t[]\n'),
    (
        "a.yaml",
        "- query: refund, please\n  expected: [orders.refund, orders.track]\n"
        "- {query: 谢谢, expected: }\n",
    ),
    (
        "a.jsonl",
        '\ufeff{"messages": [{"role": "user", "content": "refund, please"}], "note": 1, '
        f'"expected": ["{SKILLS["orders.refund"].alias}", "orders.track", "orders.refund"]}}\r\n\n'
        '{"query": "谢谢", "expected": []}',
    ),
]


def read(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    return cases.read(tmp_path / name, SKILLS)


@pytest.mark.parametrize(("name", "text"), FILES)
def test_a_file_gives_the_same_cases_however_it_was_saved(tmp_path, name, text):
    assert [(c.query, c.expected) for c in read(tmp_path, name, text)] == WANTED


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", 'query,expected\n"a\nb",timer\nhi,wether', r"a.csv:4: .*Did you mean 'weather'"),
        ("a.csv", "query,expected,Forbidden skills\nhi,timer,music", "Did you mean 'forbidden'"),
        ("a.csv", "query,expected\nhi,timer,music", "a.csv:2: the row has more cells"),
        ("a.csv", "query,expected,\nhi,timer,music", "a.csv:2: the row has more cells"),
        ("a.csv", 'query,expected\n"hi,timer\nyo,music', "a.csv:2: invalid CSV"),
        ("a.csv", "query,expected,expected\nhi,timer,music", "two columns are named"),
        ("a.csv", "hi,timer", "no row names the columns"),
        ("a.csv", "query,expected\n,timer", "a.csv:2: a case needs either"),
        ("a.csv", "query,expected,arguments\nhi,timer,{oops", "a.csv:2: `arguments`"),
        ("a.csv", "query,expected\n", "no case in it"),
        ("a.jsonl", '{"query": "hi"}', "a.jsonl:1: `expected` is missing"),
        ("a.jsonl", '{"query": "hi", "expected": [], "forbiden": []}', "Did you mean 'forbidden'"),
        ("a.jsonl", '{"query": " ", "expected": []}', "nobody says anything"),
        ("a.jsonl", '{"messages": [1], "expected": []}', "a.jsonl:1: Cannot route"),
        ("a.jsonl", '{"query": "a", "expected": "timer", "forbidden": "timer"}', "both expected"),
        ("a.jsonl", '{"query": "a", "expected": "timer,music", "arguments": {"a": 1}}', "whose"),
        ("a.yaml", "- just text", "case 1: this is not a case"),
        ("a.xlsx", "", "unknown kind of case file"),
    ],
)
def test_a_fault_names_its_place_and_remedy(tmp_path, name, text, message):
    with pytest.raises(SkillRouterError, match=message):
        read(tmp_path, name, text)


def test_all_faults_are_listed_at_once(tmp_path):
    with pytest.raises(SkillRouterError, match=r"(?s):1: invalid JSON.*:2: 'x' is not a skill"):
        read(tmp_path, "a.jsonl", '{\n{"query": "a", "expected": "x"}')


def test_another_letter_case_is_refused_where_two_skills_fit():
    skills = Router([{"name": "Go"}, {"name": "go"}], encoder="bm25").skills
    assert cases.parse([{"query": "a", "expected": "Go, go"}], skills)[0].expected == ("Go", "go")
    with pytest.raises(SkillRouterError, match="Did you mean"):
        cases.parse([{"query": "a", "expected": "GO"}], skills)


def test_arguments_of_a_single_skill_need_no_name():
    row = {"query": "a", "expected": "timer"}
    short, long = cases.parse([row | {"arguments": a} for a in ({"n": 5}, {"timer": {"n": 5}})])
    assert short.arguments == long.arguments == {"timer": {"n": 5}}


TEXT = st.text("=+-@'\",;|[{ \n\tab天", min_size=1, max_size=8).map(str.strip).filter(bool)


@settings(max_examples=40)
@given(TEXT, st.sampled_from(["csv", "tsv", "jsonl", "json", "yaml"]))
def test_written_cases_read_back_and_hold_no_formula(tmp_path_factory, text, kind):
    path = tmp_path_factory.mktemp("cases") / f"a.{kind}"
    talk = [{"role": "user", "content": text}]
    full = {"id": text, "forbidden": ["music"], "arguments": {"n": text}, "answer": ["a", "b"]}
    written = cases.parse(
        [{"query": text, "expected": []}, {"messages": talk, "expected": ["timer"], **full}]
    )
    cases.write(path, written)
    assert [c.model_dump() for c in cases.read(path)] == [c.model_dump() for c in written]
    if kind == "csv":
        with path.open(encoding="utf-8-sig", newline="") as file:
            assert not any(cell[:1] in tuple("=+-@") for row in csv.reader(file) for cell in row)
