import json
import shutil

import pytest

from tests.index.depot import TOOLS, answers, run, tools


def test_rollback_retraces_what_was_live(depot):
    depot.build()
    assert run("rollback", depot.index)[0] == 2
    depot.build(bad="A mistake.")
    assert run("rollback", depot.index)[0] == 0
    depot.build(good="A fix.")
    assert json.loads(run("rollback", depot.index, "--json")[1])["version"] == 1
    assert set(depot.open().skills) == set(TOOLS)
    assert run("rollback", depot.index, "--to", 3)[0] == 0
    assert "good" in depot.open().skills
    assert run("rollback", depot.index, "--to", 9)[0] == 2


def test_rollback_leaves_a_live_version_that_is_damaged(depot):
    depot.build()
    depot.build(new="Something new.")
    (depot.live() / "manifest.json").unlink()
    assert run("rollback", depot.index)[0] == 0
    assert set(depot.open().skills) == set(TOOLS)


def test_pruning_spares_a_reader_its_encoder_and_other_files(dense, tiny):
    dense.build()
    expected, reader = answers(dense.fresh()), dense.open()
    (mine := dense.folder.versions / "notes").mkdir()
    dense.encoder = tiny[1]
    for step in range(3):
        dense.build("--keep", 2, new=f"Step {step}.")
    assert dense.numbers() == [1, 3, 4]
    assert len(list(dense.folder.encoders.iterdir())) == 2
    assert answers(reader) == expected
    del reader
    dense.build("--keep", 2)
    assert dense.numbers() == [3, 4] and mine.exists()
    assert len(list(dense.folder.encoders.iterdir())) == 1


def test_pruning_keeps_the_version_that_a_rollback_needs(depot):
    for step in range(3):
        depot.build(new=f"Step {step}.")
    run("rollback", depot.index, "--to", 1)
    depot.build("--keep", 2, new="The fix.")
    assert depot.numbers() == [1, 4]


def test_info_tells_ci_that_the_catalog_has_moved_on(depot, tmp_path):
    depot.build()
    assert run("info", depot.index, "--verify")[0] == 0
    depot.write(tools({"get_weather": "Rain?", "new": "New.", "send_email": TOOLS["send_email"]}))
    index = shutil.move(depot.root, tmp_path / "another checkout") / depot.index.name
    code, output = run("info", index, "--json")
    changes = {"added": ["new"], "changed": ["get_weather"], "removed": ["orders.refund"]}
    assert (code, json.loads(output)["changes"]) == (1, changes)
    code, output = run("info", index)
    assert code == 1 and "removed orders.refund" in output and "skill-router build" in output


def test_info_without_its_catalog_says_so(depot):
    depot.build()
    depot.catalog.unlink()
    code, output = run("info", depot.index)
    assert code == 0 and "Not compared" in output
    assert run("info", depot.index, "--catalog", depot.catalog)[0] == 2


def test_info_runs_no_code_that_only_the_index_names(depot):
    depot.catalog = depot.root / "deployed_tools.py"
    depot.catalog.write_text('def ping():\n    """Ping."""\n')
    depot.build()
    assert "Not compared" in run("info", depot.index)[1]
    assert "none changed" in run("info", depot.index, "--catalog", depot.catalog)[1]


@pytest.mark.parametrize("command", ["info", "rollback"])
def test_what_is_no_index_is_refused_and_not_made(depot, command):
    code, output = run(command, depot.index)
    assert code == 2 and "skill-router build" in output and not depot.index.exists()
