import json
import re

import pytest
import yaml
from jsonschema import Draft202012Validator

from skill_router.catalog import Skill, load
from tests.shared import SHARED, needs_shared

pytestmark = needs_shared
FORMATS = SHARED / "formats"


def test_agent_skills_have_their_name_and_whole_description():
    paths = sorted(FORMATS.glob("agent-skills/*/SKILL.md"))
    skills = load(FORMATS / "agent-skills")
    assert len(skills) == len(paths) == 40
    for path, skill in zip(paths, skills, strict=True):
        text = path.read_text(encoding="utf-8")
        if not text.startswith("---"):
            assert skill.name == path.parent.name and skill.description
            continue
        assert skill.name == re.search(r"(?m)^name: *['\"]?([\w-]+)", text)[1]
        entry = re.search(r"(?ms)^description:(.*?)^\S", text)[1]
        try:
            expected = yaml.safe_load(f"d:{entry}")["d"]
        except yaml.YAMLError:
            expected = entry
        assert skill.description == expected.strip()


def test_copies_as_editors_save_them_load_the_same(write):
    for path in [
        *FORMATS.glob("agent-skills/*/*"),
        *FORMATS.glob("mcp/*"),
        *FORMATS.glob("*/pet*"),
    ]:
        text = "\ufeff\r\n\r\n" + path.read_text(encoding="utf-8").replace("\n", "\r\n") + "\r\n"
        copy = write(f"{path.parent.name}/{path.name.swapcase()}", text)
        assert [s.digest for s in load(copy)] == [s.digest for s in load(path)], path


@pytest.mark.parametrize("name", ["filesystem", "notion", "playwright"])
def test_mcp_replies(name):
    tools = json.loads((path := FORMATS / f"mcp/{name}.json").read_bytes())["result"]["tools"]
    assert [(s.name, s.description) for s in load(path)] == [
        (tool["name"], tool["description"]) for tool in tools
    ]


@pytest.mark.parametrize(("name", "count"), [("petstore", 19), ("openai", 288)])
def test_openapi_documents(name, count):
    skills = load(FORMATS / f"openapi/{name}.yaml")
    assert len(skills) == count
    for skill in skills:
        assert '"$ref"' not in json.dumps(skill.parameters)
        if skill.tokens < 1500:
            Draft202012Validator.check_schema(skill.parameters)


def test_every_public_catalog_loads_and_survives_storage():
    for path in SHARED.glob("*/*/tools.jsonl"):
        skills = load(path)
        assert len(skills) == len(path.read_bytes().splitlines())
        for skill in skills[::10]:
            stored = skill.model_dump_json(exclude_defaults=True)
            assert Skill.model_validate_json(stored).digest == skill.digest
