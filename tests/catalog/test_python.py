import sys
from datetime import date
from functools import partial
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from skill_router import CatalogError, runtime, skill
from skill_router.catalog import collect, load


class Guest(BaseModel):
    name: str


def book(
    day: date,
    guest: Guest,
    size: Literal["small", "large"] = "small",
    hours: Annotated[int, Field(gt=0, description="How long.")] = 1,
    context: "Context" = None,  # noqa: F821
):
    """Book a room.

    Args:
        day: When.
    """
    return day.year, guest.name, size, hours, context


def test_a_function_gives_its_schema_and_gets_its_own_types():
    (made,) = collect([book])
    properties = made.parameters["properties"]
    assert (made.name, made.description) == ("book", "Book a room.")
    assert list(properties) == ["day", "guest", "size", "hours"]
    assert properties["day"] == {"type": "string", "format": "date", "description": "When."}
    assert properties["hours"]["description"] == "How long."
    assert made.parameters["required"] == ["day", "guest"]
    arguments = {"day": "2030-01-02", "guest": {"name": "Li"}}
    assert made.run(arguments, "ctx") == (2030, "Li", "small", 1, "ctx")


def test_awkward_signatures():
    def odd(schema, /, _id: int, context: str, tenant, **more):
        return schema, _id, context, tenant, more

    (made,) = collect([partial(odd, tenant="t")])
    assert list(made.parameters["properties"]) == ["schema", "_id", "context"]
    arguments = {"schema": 1, "_id": 2, "context": "c", "x": 3, "tenant": "other"}
    assert made.run(arguments, None) == (1, 2, "c", "t", {"x": 3})


def test_the_decorator_sets_fields_and_leaves_the_function_callable():
    @skill("sales.query", roles=["sales"], timeout=3)
    def query(region: str):
        return region

    (made,) = collect([query])
    assert (made.name, made.namespace, made.roles) == ("sales.query", "sales", ("sales",))
    assert query("east") == "east"


@pytest.mark.parametrize("fields", [{"role": "x"}, {"colour": "red"}, {"mode": "off"}])
def test_a_bad_keyword_is_refused(fields):
    with pytest.raises(CatalogError, match=r"test_python\.py:\d+"):
        collect([skill(**fields)(lambda: None)])


class ByKeyword:
    name, description, roles = "echo", "Echo.", ("admin",)
    parameters = {"properties": {"text": {"type": "string"}}}  # noqa: RUF012

    def execute(self, text):
        return text


class ByDict(ByKeyword):
    def execute(self, params, context):
        return params["text"]


@pytest.mark.parametrize("target", [ByKeyword, ByDict, ByDict()])
def test_classes_and_instances(target):
    (made,) = collect([target])
    assert (made.name, made.roles, made.run({"text": "hi"}, None)) == ("echo", ("admin",), "hi")


def test_what_cannot_be_a_skill_is_reported():
    class Misspelt(ByKeyword):
        require_permission = True

    def opaque(thing: ByKeyword): ...

    with pytest.raises(CatalogError) as caught:
        collect([Misspelt, opaque, 7])
    assert len(caught.value.faults) == 3


def test_named_modules_and_packages_are_scanned(write, monkeypatch, faults, tmp_path):
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    plain = write("plain_kit.py", "from os.path import join\ndef one(): ...\ndef _two(): ...")
    write("marked_kit/__init__.py", "def helper(): ...")
    write("marked_kit/deep.py", "from skill_router import skill\n@skill\ndef three(): ...")
    assert [made.name for made in load(plain, "python:marked_kit")] == ["one", "three"]
    assert "importing it failed" in faults(write("broken_kit.py", "raise SystemExit(1)"))[0]


@pytest.mark.parametrize(
    ("hint", "shown"),
    [
        (Annotated[str, Field(description="Context for the search")], True),
        (Literal["Context", "Title"], True),
        ("Annotated[str, 'Context for the search']", True),
        (runtime.Context, False),
        (runtime.Context | None, False),
        (Annotated[runtime.Context, "the call"], False),
        ("Optional['skill_router.Context']", False),
    ],
)
def test_only_the_type_context_hides_a_parameter(hint, shown):
    def search(about): ...

    search.__annotations__["about"] = hint
    assert ("about" in collect([search])[0].parameters["properties"]) == shown
