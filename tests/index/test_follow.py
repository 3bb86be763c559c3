import subprocess
import sys
import threading

import pytest

from skill_router import Router, SkillRouterError
from skill_router.index import follow
from tests.index.depot import TOOLS, eventually, run, tools
from tests.shared import ROOT


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(follow, "INTERVAL", 0.01)


def test_a_router_follows_builds_and_rollbacks_with_the_model_it_has(dense):
    dense.build()
    router, pinned = dense.open(follow=True), dense.open()
    encoder = router.index.encoders.main
    dense.build(translate="Translate a text.")
    eventually(lambda: "translate" in router.route("translate this").names)
    assert router.index.encoders.main is encoder and "translate" not in pinned.skills
    run("rollback", dense.index)
    eventually(lambda: router.version == pinned.version)


def test_a_half_copied_version_waits_until_it_is_whole(depot):
    depot.build()
    router = depot.open()
    assert not router.reload()
    depot.build(new="Something new.")
    whole = (path := depot.live() / "terms.bin").read_bytes()
    path.write_bytes(whole[:100])
    with pytest.raises(SkillRouterError, match=r"terms\.bin"):
        router.reload()
    assert "terms.bin" in router.stale and router.route("weather", 1).names == ["get_weather"]
    path.write_bytes(whole)
    assert router.reload() and not router.stale and "new" in router.skills


def test_a_catalog_folder_is_followed_through_a_bad_edit(depot, caplog):
    router = Router.from_path(depot.root, encoder="bm25", follow=True)
    depot.catalog.write_text('[{"name": ')
    eventually(lambda: caplog.messages)
    assert "my tools.json" in router.stale and set(router.skills) == set(TOOLS)
    depot.write(tools()[:1])
    (depot.root / "greet").mkdir()
    (depot.root / "greet" / "SKILL.md").write_text("Say hello.")
    eventually(lambda: set(router.skills) == {"get_weather", "greet"})
    assert not router.stale


def test_a_relative_path_is_followed_from_another_working_directory(depot, monkeypatch):
    depot.build()
    monkeypatch.chdir(depot.root)
    router = Router.from_path(depot.index.name)
    monkeypatch.chdir(depot.root.parent)
    depot.build(new="Something new.")
    assert router.reload()


def test_the_thread_ends_with_its_router(depot):
    depot.build()
    before = set(threading.enumerate())
    router = depot.open(follow=True)
    (thread,) = set(threading.enumerate()) - before
    del router
    eventually(lambda: not thread.is_alive())


@pytest.mark.skipif(sys.platform == "win32", reason="forks")
def test_a_forked_worker_goes_on_following(depot):
    code = """
import os, sys
from tests.index.depot import Router, eventually
router = Router.from_path(sys.argv[1], follow=True)
if not os.fork():
    print("forked", flush=True)
    eventually(lambda: "new" in router.skills)
    print("followed")
"""
    depot.build()
    command = [sys.executable, "-c", code, depot.index]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT) as process:
        assert process.stdout.readline() == "forked\n"
        depot.build(new="Something new.")
        assert process.stdout.readline() == "followed\n"


def test_python_cannot_be_followed(tmp_path):
    (path := tmp_path / "followed_tools.py").write_text('def ping():\n    """Ping."""\n')
    with pytest.raises(SkillRouterError, match="Build an index"):
        Router.from_path(path, encoder="bm25", follow=True)
