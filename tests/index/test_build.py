import json
import os
import random
import shutil
import subprocess
import sys

import pytest

from benchmarks.fake import FakeProvider
from skill_router import Router, SkillRouterError
from skill_router.index import nearest
from tests.index.depot import TOOLS, Depot, answers, run, tools


def contents(version):
    return {path.name: path.read_bytes() for path in version.glob("*.bin")}


def test_an_edit_a_deletion_and_another_encoder_each_equal_a_fresh_build(dense, tiny, tmp_path):
    edited = TOOLS | {"send_email": "Translate a text."}
    fewer = {name: edited[name] for name in ("send_email", "get_weather")}
    steps = (TOOLS, tiny[0]), (edited, tiny[0]), (fewer, tiny[0]), (fewer, tiny[1])
    seen = []
    for step, (described, dense.encoder) in enumerate(steps):
        dense.write(tools(described))
        assert dense.build()["published"]
        shutil.rmtree(tmp_path / "cache")
        clean = Depot(tmp_path / str(step), dense.encoder)
        clean.write(tools(described))
        clean.build()
        assert contents(dense.live()) == contents(clean.live())
        assert answers(dense.open()) == answers(dense.fresh()) not in seen
        seen.append(answers(dense.open()))


def test_random_edits_equal_a_fresh_build_across_index_types(dense, tmp_path, monkeypatch):
    monkeypatch.setattr(nearest, "EXACT", 12)
    dice, kinds = random.Random(0), set()
    texts = [f"{verb} the {noun}" for verb in ("get", "send", "drop") for noun in ("mail", "map")]
    for step, size in enumerate([3, 4, 12, 13, 12, 3, 14]):
        catalog = [
            {"name": f"tool_{at}", "description": dice.choice(texts[:2])}
            | {kind: dice.sample(texts, dice.randrange(3)) for kind in ("examples", "not_for")}
            for at in range(size)
        ]
        clean = Depot(tmp_path / str(step), dense.encoder)
        for depot in dense, clean:
            depot.write(catalog)
            depot.build()
        assert contents(dense.live()) == contents(clean.live())
        assert answers(dense.open()) == answers(dense.fresh())
        kinds.add(
            "codes" in dense.folder.manifest(dense.live().name).files["vectors-0.bin"]["arrays"]
        )
    assert kinds == {True, False}


def test_only_what_changed_is_encoded_even_without_a_cache(dense, tmp_path):
    assert dense.build()["texts_encoded"] == 3
    shutil.rmtree(tmp_path / "cache")
    report = dense.build(send_email="Send a letter.")
    assert (report["texts_encoded"], report["changed"], report["added"]) == (1, ["send_email"], [])
    assert not (tmp_path / "cache" / "encoders").exists()
    assert len(list(dense.folder.encoders.iterdir())) == 1


def test_an_unchanged_catalog_publishes_nothing(depot):
    depot.build()
    depot.write(tools()[::-1])
    assert (depot.build()["published"], depot.numbers()) == (False, [1])


@pytest.mark.parametrize(
    "text", ["", "[]", '[{"name": "cut', '[{"name": "a", "status": "retired"}]']
)
def test_an_empty_or_unreadable_catalog_replaces_nothing(depot, text):
    depot.build()
    depot.catalog.write_text(text)
    assert depot.run_build()[0] == 2
    assert set(depot.open().skills) == set(TOOLS)


def test_every_field_and_rule_survives(depot):
    rules = {"send_email": {"roles": ["staff"]}, "get_weather": {"mode": "system"}}
    depot.write(tools(TOOLS | {"help": "帮助"}, help={"always": True}, **rules))
    depot.build()
    opened, fresh = depot.open(), depot.fresh()
    assert opened.version == fresh.version
    assert [s.digest for s in opened.skills.values()] == [s.digest for s in fresh.skills.values()]
    assert opened.find(fresh.skills["orders.refund"].alias).name == "orders.refund"
    assert set(opened.route("send an email").names) == {"help", "orders.refund"}
    assert answers(opened, roles=["staff"]) == answers(fresh, roles=["staff"])


def test_an_index_may_lie_inside_its_catalog(depot):
    for published in True, False:
        output = run("build", depot.root, "--out", depot.index, "--encoder", "bm25", "--json")[1]
        assert json.loads(output)["published"] is published


def test_another_encoder_can_be_tried_on_the_stored_skills(dense, tiny):
    dense.build()
    for dense.encoder in *tiny, "bm25":
        assert answers(dense.open(encoder=dense.encoder)) == answers(dense.fresh())


def test_an_endpoint_is_named_and_must_be_the_same(tmp_path, monkeypatch):
    monkeypatch.setenv("SKILL_ROUTER_CACHE", str(tmp_path / "cache"))
    depot = Depot(tmp_path, "openai:words")
    with FakeProvider() as fake:
        monkeypatch.setenv("OPENAI_BASE_URL", fake.url + "/v1")
        depot.build()
        assert answers(depot.open()) == answers(depot.fresh())
        monkeypatch.setenv("OPENAI_BASE_URL", fake.url + "/v2")
        with pytest.raises(SkillRouterError, match=r"OPENAI_BASE_URL.*skill-router build"):
            depot.open()


def test_a_copy_routes_in_any_language_with_no_cache_or_network(tmp_path):
    depot, home = Depot(tmp_path, None), tmp_path / "home"
    depot.build()
    copy = shutil.move(depot.index, tmp_path / "只读 copy")
    for path in [copy, *copy.rglob("*")]:
        path.chmod(0o555)
    before = {path: path.stat().st_mtime_ns for path in copy.rglob("*")}
    code = (
        "import sys; from skill_router import Router; router = Router.from_path(sys.argv[1]);"
        "print(router.route('is it raining', 1).names, router.index.encoders.second._loaded);"
        "print(router.route('我要退款', 1).names);"
        "print({'huggingface_hub', 'openai', 'yaml', 'rich', 'onnx'} & set(sys.modules))"
    )
    empty = dict.fromkeys(["HOME", "HF_HOME", "SKILL_ROUTER_CACHE"], str(home))
    env = os.environ | empty | {"HF_HUB_OFFLINE": "1"}
    output = subprocess.check_output([sys.executable, "-c", code, copy], env=env, text=True)
    assert output.splitlines() == ["['get_weather'] None", "['orders.refund']", "set()"]
    assert not list(home.rglob("*.sqlite"))
    assert before == {path: path.stat().st_mtime_ns for path in copy.rglob("*")}


def test_english_only_is_small_and_refuses_a_chinese_catalog(tmp_path):
    depot = Depot(tmp_path, None)
    depot.build("--english-only")
    assert sum(path.stat().st_size for path in depot.index.rglob("*")) < 30e6
    assert depot.open().route("is it raining", 1).names == ["get_weather"]
    depot.write(tools({"weather": "查询城市的天气", "refund": "为订单退款"}))
    code, output = depot.run_build("--english-only")
    assert code == 2 and "not in English" in output


def test_a_long_build_shows_progress_on_stderr(dense):
    dense.write(tools({f"t{at}": f"do {at}" for at in range(600)}))
    command = "build", dense.catalog, "--out", dense.index, "--encoder", dense.encoder
    done = subprocess.run([sys.executable, "-m", "skill_router", *command], capture_output=True)
    assert done.stdout.startswith(b"Published version 1")
    assert done.stderr.count(b"of 600 texts") == 10


def test_a_path_that_cannot_be_written_is_named(depot):
    depot.index.write_text("mine")
    code, output = depot.run_build()
    assert (code, depot.index.read_text()) == (2, "mine") and str(depot.index) in output
    with pytest.raises(SkillRouterError):
        Router.from_path(depot.index)


def test_an_index_is_not_built_over_its_own_catalog(depot):
    code, output = run("build", depot.root, "--out", depot.root, "--encoder", "bm25")
    assert code == 2 and "another folder" in output
    assert [*depot.root.iterdir()] == [depot.catalog]


def test_an_index_inside_its_catalog_is_not_read_as_skills(depot):
    depot.build()
    (depot.live() / "half-written.json").write_text("{")
    assert set(Router.from_path(depot.root, encoder="bm25").skills) == set(depot.open().skills)
