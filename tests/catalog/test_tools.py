import copy
import json
import re
import subprocess
import sys
from contextlib import suppress

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from skill_router import CatalogError, Skill
from skill_router.catalog import alias_of, collect, files, load

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
HEAD = {"name": "weather", "description": "天气\u2028now"}
SHAPES = [
    {"type": "function", "function": {**HEAD, "parameters": SCHEMA}},
    {"type": "function", **HEAD, "parameters": SCHEMA, "strict": None, "defer_loading": True},
    {**HEAD, "input_schema": SCHEMA, "cache_control": {"type": "ephemeral"}, "input_examples": []},
    {**HEAD, "inputSchema": SCHEMA, "title": "W", "outputSchema": {}, "_meta": {}, "icons": []},
    {"tools": [{**HEAD, "parameters": SCHEMA}]},
    {"jsonrpc": "2.0", "id": 1, "result": {"tools": [{**HEAD, "inputSchema": SCHEMA}]}},
]


@pytest.mark.parametrize("tool", SHAPES)
def test_every_shape_in_every_kind_of_file_gives_the_same_skill(write, tool):
    before, line = copy.deepcopy(tool), json.dumps(tool, ensure_ascii=False)
    paths = [write("a/T.JSON", [tool]), write("b/t.jsonl", f"\ufeff\r\n{line}\r\n \r\n")]
    paths += [write("c/t.yml", yaml.safe_dump([tool], sort_keys=False)), paths[0].parent]
    skills = [*collect([tool]), *(skill for path in paths for skill in load(path))]
    assert [s.digest for s in skills] == [Skill(**HEAD, parameters=SCHEMA).digest] * 5
    assert tool == before


@pytest.mark.parametrize("wire", ["chat", "responses", "anthropic"])
def test_a_definition_survives_a_round_trip(wire):
    skill = Skill(**HEAD, parameters=SCHEMA, strict=True)
    assert collect([skill.tool(wire)])[0].digest == skill.digest


def test_rules_and_hints_are_kept_wherever_they_stand():
    hinted = {"name": "c", "annotations": {"readOnlyHint": True}}
    a, b, c = collect(
        [
            {"function": {"name": "a"}, "roles": "x"},
            {"roles": "x", "tools": [{"name": "b"}]},
            hinted,
        ]
    )
    assert (a.roles, b.roles, c.read_only, c.destructive) == (("x",), ("x",), True, None)


@pytest.mark.parametrize(
    "tool",
    [{"name": "a", "role": "x"}, {"name": "a", "roles": None}, {"type": "web_search"}, {}, 7],
)
def test_a_bad_tool_is_reported_with_its_line(write, faults, tool):
    write("t.jsonl", f'{json.dumps(SHAPES[0])}\n\n{json.dumps(tool)}\n{{"name": \n')
    assert sorted(fault.split(": ")[0] for fault in faults()) == ["t.jsonl:3", "t.jsonl:4"]


def test_a_fault_in_a_list_has_its_line(write, faults):
    write("t.yaml", "- name: a\n  description: A\n- name: b\n  description: B\n  timeout: soon\n")
    assert faults()[0].startswith("t.yaml:3: skill 'b': timeout")


def test_a_scan_passes_over_other_data_and_starts_no_server(write, tmp_path):
    write("tools.json", [SHAPES[0]])
    write("package.json", {"name": "app", "description": "An app", "scripts": {}})
    write("cases.jsonl", '{"query": "rain?", "expected": ["weather"]}')
    write("mcp.json", {"mcpServers": {"s": {"command": "touch", "args": [f"{tmp_path}/ran"]}}})
    assert [skill.name for skill in load(tmp_path)] == ["weather"]
    assert not (tmp_path / "ran").exists()


def test_yaml_keeps_words_and_dates_as_text_and_merges(write):
    text = "- &a {name: a, parameters: {properties: {on: {enum: [no, 2024-01-01, 010, 1.5]}}}}\n"
    a, b = load(write("t.yaml", text + "- {<<: *a, name: b}"))
    assert a.parameters == b.parameters
    assert a.parameters["properties"] == {"on": {"enum": ["no", "2024-01-01", "010", 1.5]}}


LAUGHS = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.yaml", LAUGHS, "aliases"),
        ("t.yaml", "&a [*a]", "aliases"),
        ("t.yaml", "[" * 150, "100 levels"),
        ("t.yaml", "[" * 100_000, "invalid YAML"),
        ("t.json", "[" * 100_000, "recursion limit"),
        ("t.yaml", "- name: a\n  roles: [x]\n  roles: []", "stand once"),
        ("t.yaml", "- !!bool perhaps", "invalid YAML"),
        ("t.yaml", "- !!python/name:os.getcwd", "invalid YAML"),
        ("t.json", '{"name": "a", "parameters":' + '{"items":' * 60 + "{}" + "}" * 61, "48 levels"),
        ("t.json", "[]".encode("utf-16"), "UTF-8"),
    ],
    ids=range(10),
)
def test_limits(write, faults, name, text, cause):
    assert cause in faults(write(name, text))[0]


@pytest.mark.parametrize(
    ("name", "text", "remedy"),
    [
        ("t.json", '```json\n[{"name": "a"}]\n```', "Remove the Markdown fence"),
        ("t.yaml", "```yaml\n- name: a\n```", "Remove the Markdown fence"),
        ("t.json", '[\n  // ours\n  {"name": "a"}]', "Remove the comment"),
        ("t.json", '{"name": "a"}\n{"name": "b"}', "name the file .jsonl"),
        ("t.jsonl", '[\n  {\n    "name": "a"\n  }\n]', "Name the file .json."),
        ("t.yaml", "- name: a\n  description:\xa0Go\n  owner: b", "no-break spaces"),
        ("t.jsonl", '{"query": "a"}\n{"query": "b"}', "it is no catalog"),
    ],
)
def test_a_common_slip_gets_one_fault_with_its_remedy(write, faults, name, text, remedy):
    (fault,) = faults(write(name, text))
    assert remedy in fault


def test_a_file_of_bad_lines_is_given_up_on(write, faults):
    assert len(faults(write("t.jsonl", "x\n" * 10_000))) == files.MAX_BAD_LINES + 1


def test_an_oversized_file_is_not_read(write, faults):
    with (path := write("t.yaml", "")).open("w") as file:
        file.truncate(files.MAX_OTHER_BYTES + 1)
    assert "32 MB" in faults(path)[0]


@settings(derandomize=True, deadline=None)
@given(st.sets(st.text("a._/中 ", min_size=1) | st.text("ab", min_size=64, max_size=70)))
def test_aliases_are_portable_and_distinct(names):
    aliases = {alias_of(name) for name in names}
    assert len(aliases) == len(names)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", alias) for alias in aliases)


def test_a_name_that_is_anothers_alias_is_refused():
    with pytest.raises(CatalogError, match="also the alias"):
        collect([{"name": "a.b"}, {"name": alias_of("a.b")}])


A, B = ({"properties": {k: {"type": "integer"}}, "required": [k]} for k in "ab")


@pytest.mark.parametrize(
    "schema",
    [
        {"anyOf": [A, B]},
        {"oneOf": [A, B], "properties": {"c": {"type": "array"}}},
        {"allOf": [A, B]},
        {"allOf": [A, B], "additionalProperties": False},
        {"not": A, "if": B, "then": {"required": ["c"]}},
        {"$ref": "#/$defs/a", "$defs": {"a": A}},
    ],
)
def test_a_repair_keeps_the_meaning(schema):
    repaired = Skill(name="s", parameters=schema).parameters
    assert repaired["type"] == "object"
    assert repaired.keys().isdisjoint({"anyOf", "oneOf", "allOf", "not", "$ref"})
    for value in [
        {},
        {"a": 1},
        {"a": "x"},
        {"b": 1},
        {"a": 1, "b": 2},
        {"a": "x", "b": 2, "c": []},
    ]:
        assert len({Draft202012Validator(s).is_valid(value) for s in (schema, repaired)}) == 1


@pytest.mark.parametrize(
    ("written", "repaired"),
    [
        ({"type": "list"}, {"type": "array", "items": {}}),
        ({"type": "STRING", "nullable": True}, {"type": ["string", "null"]}),
        ({"minimum": 0, "exclusiveMinimum": True}, {"exclusiveMinimum": 0}),
        ("float", {"type": "number"}),
    ],
)
def test_other_dialects_become_json_schema(written, repaired):
    assert Skill(name="s", parameters={"x": written}).parameters["properties"] == {"x": repaired}


@pytest.mark.parametrize(
    "part", [{"type": "text"}, {"$ref": "#/nope"}, {"$ref": "other.json"}, {"format": []}, 3]
)
def test_a_schema_past_repair_is_reported(part):
    with pytest.raises(CatalogError, match="skill 's': parameters"):
        collect([{"name": "s", "parameters": {"properties": {"x": part}}}])


WORDS = st.sampled_from(
    [
        *("type", "properties", "items", "required", "anyOf", "allOf", "$ref", "enum", "nullable"),
        *("additionalProperties", "minimum", "exclusiveMinimum", "object", "array", "#", "not"),
    ]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.dictionaries(WORDS, JSON, max_size=3))
def test_any_schema_gives_a_valid_stable_one_or_a_fault(schema):
    with suppress(CatalogError):
        (skill,) = collect([{"name": "s", "parameters": schema}])
        Draft202012Validator.check_schema(skill.parameters)
        assert Skill.model_validate_json(skill.model_dump_json()).digest == skill.digest


def test_importing_is_light():
    heavy = {"yaml", "jsonschema", "docstring_parser", "skill_router.runtime"}
    code = f"import sys, skill_router.catalog; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("wrap", [lambda r: r, lambda r: {"anyOf": [A, r]}, lambda r: {"not": r}])
def test_a_reference_may_come_round_only_through_a_part_of_the_value(wrap):
    def loaded(b):
        definitions = {"a": {"$ref": "#/$defs/b"}, "b": b}
        schema = {"properties": {"x": {"$ref": "#/$defs/a"}}, "$defs": definitions}
        return collect([{"name": "s", "parameters": schema}])

    back = wrap({"$ref": "#/$defs/a"})
    assert loaded({"items": back}) and loaded({"properties": {"next": back}})
    with pytest.raises(CatalogError, match="leads back to itself"):
        loaded(back)
