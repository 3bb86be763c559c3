import json

import pytest
from jsonschema import Draft202012Validator

from skill_router.catalog import load, openapi


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def api(body, schemas=None, **operation):
    post = {"requestBody": {"content": {"application/json": {"schema": body}}}, **operation}
    shared = [{"name": "id", "in": "path", "schema": {"type": "string"}}]
    return {
        "openapi": "3.0.3",
        "paths": {"/nodes/{id}": {"parameters": shared, "post": post}},
        "components": {"schemas": schemas or {}},
    }


def test_an_operation_with_a_cyclic_body(write):
    node = {
        "type": "object",
        "required": ["serial", "label"],
        "properties": {
            "serial": {"type": "integer", "readOnly": True},
            "label": {"type": "string", "nullable": True},
            "children": {"type": "array", "items": ref("Node")},
        },
    }
    query = {"name": "id", "in": "query", "schema": {"type": "integer"}}
    rules = {"x-skill": {"roles": ["admin"]}}
    (skill,) = load(write("a.json", api(ref("Node"), {"Node": node}, parameters=[query], **rules)))
    assert (skill.name, skill.side_effect, skill.roles) == ("post_nodes_id", True, ("admin",))
    assert skill.parameters["required"] == ["id", "label"]
    assert skill.parameters["properties"] == {
        "id": {"type": "string"},
        "query_id": {"type": "integer"},
        "label": {"type": ["string", "null"]},
        "children": {"type": "array", "items": {"type": "object"}},
    }


@pytest.mark.parametrize(
    "body", [{"type": "array"}, {"oneOf": [{"type": "object"}]}, {"properties": {"id": {}}}]
)
def test_a_body_that_cannot_be_spread_is_one_argument(write, body):
    assert list(load(write("a.json", api(body)))[0].parameters["properties"]) == ["id", "body"]


def test_a_document_that_grows_past_the_limit_is_refused(write, faults, monkeypatch):
    monkeypatch.setattr(openapi, "MAX_WRITTEN", 1 << 20)
    document = api(ref("long"), {"long": {"description": "x" * 100_000}})
    document["paths"] = {f"/{n}": document["paths"]["/nodes/{id}"] for n in range(100)}
    (fault,) = faults(write("a.json", document))
    assert "over 1 MB" in fault


def test_references_that_multiply_are_cut_without_refusing_valid_arguments(write):
    schemas = {
        f"s{n}": {"properties": {k: ref(f"s{n + 1}") for k in "abcdefgh"}} for n in range(30)
    }
    (skill,) = load(write("a.json", api(ref("s0"), schemas | {"s30": {}})))
    assert "$ref" not in json.dumps(skill.parameters) and skill.tokens < 5000
    assert Draft202012Validator(skill.parameters).is_valid(
        {"id": "1", "a": {"b": {"c": {"d": {}}}}}
    )


@pytest.mark.parametrize(
    "body", [ref("Missing"), {"$ref": "https://a.example/other.yaml#/A"}, ref("Self")]
)
def test_a_reference_that_leads_nowhere_is_reported(write, faults, body):
    (fault,) = faults(write("a.json", api(body, {"Self": ref("Self")}, operationId="add")))
    assert fault.startswith("a.json:") and "/nodes/{id}: $ref" in fault


def test_swagger_2(write):
    parameters = [
        {"name": "tags", "in": "query", "type": "array", "items": {"type": "string"}},
        {"name": "key", "in": "header", "type": "string"},
        {"name": "pet", "in": "body", "schema": {"$ref": "#/definitions/Pet"}},
    ]
    document = {
        "swagger": "2.0",
        "info": {"title": "Pet shop"},
        "host": "pets.example",
        "basePath": "/v2",
        "security": [{"key": []}],
        "securityDefinitions": {"key": {"type": "apiKey", "in": "header", "name": "key"}},
        "paths": {"/pets": {"put": {"operationId": "pets.put", "parameters": parameters}}},
        "definitions": {"Pet": {"allOf": [{"properties": {"name": {"type": "string"}}}]}},
    }
    (skill,) = load(write("a.json", document))
    assert list(skill.parameters["properties"]) == ["tags", "name"]
    assert (skill.run.server, skill.run.slots["tags"].separator) == ("https://pets.example/v2", ",")
    assert skill.run.security[0][0].variable == "SKILL_ROUTER_PET_SHOP_KEY"


def test_a_document_in_several_files_loads_as_its_bundle_does(write, tmp_path):
    node = {"properties": {"label": {"$ref": "#/Label"}, "next": {"$ref": "node.json#/Node"}}}
    node["properties"]["size"] = {"$ref": "../api.json#/components/schemas/Size"}
    write("my parts/node.json", {"Node": node, "Label": {"type": "string"}})
    document = api({"$ref": "../my%20parts/node.json#/Node"}, {"Size": {"type": "integer"}})
    item = document["paths"]["/nodes/{id}"]
    write("paths/post.json", item["post"] | {"responses": {"200": {"$ref": "absent.json"}}})
    write("paths/node.json", item | {"post": {"$ref": "./post.json"}})
    path = write("api.json", document | {"paths": {"/nodes/{id}": {"$ref": "paths/node.json"}}})
    for (skill,) in load(path), load(tmp_path):
        assert skill.parameters["properties"] == {
            "id": {"type": "string"},
            "label": {"type": "string"},
            "next": {},
            "size": {"type": "integer"},
        }


def test_a_reference_stays_within_the_catalog(write, faults, tmp_path):
    write("common.json", {"type": "string"})
    path = write("shop/api.json", api({"$ref": "../common.json"}))
    assert "leads outside" in faults(path)[0]
    assert load(tmp_path)[0].parameters["properties"]["body"] == {"type": "string"}
    (fault,) = faults(write("b.json", api({"$ref": "absent.json"})))
    assert fault.startswith("b.json: $ref 'absent.json' names no file")


def test_two_servers_never_get_one_credential(write, faults, tmp_path):
    def written(name, server):
        common = {"info": {"title": "FastAPI"}, "security": [{"key": []}]}
        write(f"{name}.json", api({}, operationId=name) | common | {"servers": [{"url": server}]})

    written("a", "https://a.example/v1")
    written("b", "https://a.example/v2")
    assert len(load(tmp_path)) == 2
    written("b", "https://b.example")
    assert faults()[0].startswith("b.json: it has the title of a.json")
