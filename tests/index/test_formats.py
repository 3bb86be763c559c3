"""An index that any release has stored opens in this one.

A new `FORMAT` gets its fixture from `python -m tests.index.test_formats`. Never replace one.
"""

import hashlib
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest

from skill_router import Router, Skill, encoders
from skill_router.encoders import cache
from skill_router.index import Index, nearest, publish, stored, texts, words
from skill_router.index.folder import FORMAT, Folder, Origin
from tests.index.depot import answers, run

FIXTURES = Path(__file__).parent / "formats"
SCHEMA = {
    "type": "object",
    "properties": {
        "orderId": {"type": "string", "description": "The order's number"},
        "lines": {"type": "array", "items": {"properties": {"why": {"enum": ["late", "broken"]}}}},
    },
}
SKILLS = [
    Skill(
        name="orders.refund",
        description="Refund an order.\nIt isn't undone: ask first!",
        parameters=SCHEMA,
        body="# Refunds\n" + "Check the receipt, then the policy. " * 200,
        namespace="shop",
        examples=["I want my money back", "退款"],
        not_for=["what is the refund policy"],
        roles=["staff"],
        requires=["signed_in"],
        requires_permission=True,
        side_effect=True,
        depends_on=["signIn"],
        allowed_tools=["signIn"],
        timeout=5,
        max_output_len=100,
        cache_ttl=60,
        lock_key="{orderId}",
        isolation="process",
        success_condition="ok",
        live_data=True,
        read_only=False,
        destructive=True,
        relayed=True,
        version="1",
        owner="billing",
        fingerprint="abc",
        versions=[Skill(name="orders.refund", version="2", status="canary", share=0.1)],
    ),
    Skill(name="signIn", description="Sign in over OAuth2.", provides=["signed_in"], strict=True),
    Skill(name="查天气", description="查询城市的天气预报。"),
    Skill(name="meteo", description="Donne la météo pour une ville et les alertes."),
    Skill(name="help", description="Explain what can be done.", always=True),
    Skill(name="audit", description="Record each call.", mode="system"),
    Skill(name="fax", description="Send a fax.", status="retired"),
    *(Skill(name=f"files__{v}", description=f"Part of the file API. {v} files.") for v in "abcd"),
]


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    monkeypatch.setenv("SKILL_ROUTER_CACHE", str(tmp_path / "cache"))

    def unpack(number):
        shutil.unpack_archive(FIXTURES / f"{number}.zip", tmp_path / "index")
        return tmp_path / "index"

    return unpack


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_stored_index_opens_with_its_skills_rules_and_encoders(unpack, number):
    router = Router.from_path(index := unpack(number))
    assert dict(router.skills) == {skill.name: skill for skill in SKILLS}
    for query, name in ("I want my money back", "orders.refund"), ("天气预报", "查天气"):
        found = {m.skill.name: m for m in router.route(query, 20, roles=["staff"]).matches}
        assert found[name].signals["head"] and not {"audit", "fax"} & found.keys()
    assert "orders.refund" not in router.route("refund an order", 20).names
    assert json.loads(run("info", index, "--verify", "--json")[1])["faults"] == []


def test_what_another_release_derived_is_derived_again(dense, monkeypatch, caplog):
    with monkeypatch.context() as other:
        other.setattr(stored, "RECIPE", "other")
        other.setattr(texts, "heads", lambda skills: ["read in another way"] * len(skills))
        dense.build()
    assert answers(dense.open()) == answers(dense.fresh())
    assert "skill-router build" in caplog.text and run("info", dense.index)[0] == 1
    assert dense.build()["published"] and run("info", dense.index)[0] == 0


def test_the_recipe_names_how_this_release_derives(unpack, monkeypatch):
    """Else an index of the release before would be read with this one's terms and texts."""
    limits = [cache.FORMAT, cache.TOKENS, cache.TOKEN_SCALE]
    digest = hashlib.sha256(repr([limits, sorted(words.FUNCTION_WORDS)]).encode())
    monkeypatch.setattr(nearest, "EXACT", 1)
    index = Index(SKILLS, Router.from_path(unpack(1)).index.encoders)
    for file, arrays in stored.parts(index):
        for name, array in arrays.items() if file != "skills.bin" else ():
            digest.update(f"{name} {array.dtype} {array.shape}".encode())
            if not file.startswith("vectors") or name == "keys":  # the rest varies by processor
                digest.update((array.round(3) if array.dtype.kind == "f" else array).tobytes())
    recipe = digest.hexdigest()[:12]
    assert recipe == stored.RECIPE, f'Set RECIPE = "{recipe}" in index/stored.py'


if __name__ == "__main__":
    from skill_router.encoders import delta
    from tests.encoders.tiny import tiny_model

    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        model, folder, pair = tiny_model(root / "tiny"), Folder(root / "index"), []
        for seed in 0, 1:
            head = np.random.default_rng(seed).standard_normal((32, 17), np.float32) / 8
            delta.write({"tokens": head}, root / str(seed))
            pair.append(encoders.compiled.Compiled(str(model), root / str(seed)))
        with publish.writing(folder):
            candidate = publish.propose(folder, SKILLS, encoders.Encoders(*pair))
            publish.publish(folder, candidate, Origin(["./../skills"], "./../tiny"))
        assert not (FIXTURES / f"{FORMAT}.zip").exists()
        shutil.make_archive(str(FIXTURES / str(FORMAT)), "zip", folder.path)
