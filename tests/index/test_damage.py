import json
import shlex

import pytest

from skill_router import SkillRouterError
from skill_router.index import files
from tests.index.depot import answers, run


def flipped(data):
    return bytes([*data[:9], data[9] ^ 1, *data[10:]])


HARMS = {
    "cut": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "emptied": lambda path: path.write_bytes(b""),
    "flipped": lambda path: path.write_bytes(flipped(path.read_bytes())),
    "deleted": lambda path: path.unlink(),
}


def refusal(depot):
    with pytest.raises(SkillRouterError) as caught:
        depot.open()
    return str(caught.value)


@pytest.mark.parametrize("harm", HARMS)
def test_any_damaged_file_is_named_with_a_command_that_mends_it(dense, harm):
    dense.build()
    expected = answers(dense.fresh())
    names = [p.name for p in dense.index.rglob("*.*") if p.name != ".lock"]
    assert len(names) == 9
    for name in names:
        places = [dense.live(), dense.index, *dense.folder.encoders.iterdir()]
        path = next(place / name for place in places if (place / name).exists())
        HARMS[harm](path)
        message = refusal(dense)
        assert str(path) in message
        assert run("info", dense.index)[0] == 1
        assert run(*shlex.split(message.partition("Rebuild it with: skill-router")[2]))[0] == 0
        assert answers(dense.open()) == expected


@pytest.mark.parametrize("cheap", [files.CHEAP, 0])
def test_a_file_of_an_older_build_is_refused_however_large(dense, monkeypatch, cheap):
    monkeypatch.setattr(files, "CHEAP", cheap)
    dense.build(a_tool="Open the door.")
    older = dense.live()
    dense.build(z_tool="Shut the door.")
    assert (older / "vectors-0.bin").stat().st_size == (
        dense.live() / "vectors-0.bin"
    ).stat().st_size
    for path in list(dense.live().iterdir()):
        own = path.read_bytes()
        path.write_bytes((older / path.name).read_bytes())
        assert str(path) in (message := refusal(dense)) and "skill-router build" in message
        path.write_bytes(own)


def test_large_files_are_hashed_by_verify_and_a_model_before_it_runs(dense, monkeypatch):
    monkeypatch.setattr(files, "CHEAP", 0)
    dense.build()
    HARMS["flipped"](model := next(dense.index.rglob("model.onnx")))
    assert run("info", dense.index)[0] == 0
    code, output = run("info", dense.index, "--verify")
    assert code == 1 and str(model) in output
    with pytest.raises(SkillRouterError, match=r"model\.onnx does not match"):
        dense.open().route("a query that nothing has encoded")


def test_verify_covers_the_versions_kept_for_a_rollback(depot):
    depot.build()
    older = depot.live() / "terms.bin"
    depot.build(new="Something new.")
    HARMS["flipped"](older)
    assert run("info", depot.index)[0] == 0
    for command, expected in (("info", "--verify"), 1), (("rollback",), 2):
        code, output = run(*command, depot.index)
        assert code == expected and str(older) in output
    assert "new" in depot.open().skills


@pytest.mark.parametrize("pointer", ["[]", "{}", '{"format": 1, "live": "../x"}', "[" * 99999])
def test_a_pointer_of_another_shape_is_refused(depot, pointer):
    depot.build()
    (depot.index / "skill-index.json").write_text(pointer)
    assert "names no version" in refusal(depot)
    assert run("rollback", depot.index, "--to", 1)[0] == 0
    assert depot.open().skills


def test_a_later_format_is_neither_read_nor_overwritten(depot):
    depot.build()
    (pointer := depot.index / "skill-index.json").write_text('{"format": 99}')
    assert "Upgrade" in refusal(depot)
    assert depot.run_build()[0] == run("rollback", depot.index, "--to", 1)[0] == 2
    assert json.loads(pointer.read_text()) == {"format": 99}


@pytest.mark.parametrize("name", ["vectors-0.bin", "terms.bin", "skills.bin"])
def test_no_damaged_array_is_used_however_large(dense, monkeypatch, name):
    monkeypatch.setattr(files, "CHEAP", 0)
    dense.build()
    HARMS["flipped"](path := dense.live() / name)
    assert str(path) in refusal(dense)


@pytest.mark.parametrize("cheap", [files.CHEAP, 0])
def test_an_open_router_outlives_its_files_being_overwritten(dense, monkeypatch, cheap):
    monkeypatch.setattr(files, "CHEAP", cheap)
    dense.build()
    router, expected = dense.open(), answers(dense.fresh())
    for path in dense.live().iterdir():
        path.write_bytes(b"")
    assert answers(router) == expected
