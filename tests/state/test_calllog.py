import json
import subprocess
import sys

import pytest

from skill_router import SkillRouterError
from skill_router.state import CallLog
from skill_router.state.calllog import read


@pytest.fixture
def path(tmp_path):
    return tmp_path / "calls.jsonl"


def test_several_processes_tear_no_line(path):
    code = (
        "import sys; from skill_router.state import CallLog; log = CallLog(sys.argv[1])\n"
        "for n in range(100): log.write('call', n=n, arguments=['中 ' * 1500] * 3)"
    )
    writers = [subprocess.Popen([sys.executable, "-c", code, path]) for _ in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    records = [json.loads(line) for line in path.read_bytes().splitlines()]
    assert sorted(record["n"] for record in records) == sorted([*range(100)] * 3)


def test_only_the_owner_can_read_it_even_after_rotation(path):
    path.touch(0o644)
    log = CallLog(path)
    assert path.stat().st_mode & 0o777 == 0o600
    path.rename(path.with_suffix(".old"))
    log.write("search", query="x")
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "fields",
    [
        {"arguments": {"password": "hunter2"}, "error": "'hunter2' is too short"},
        {"arguments": {"user": [{"apiKey": "hunter2"}], "headers": {"X-Auth-Token": "hunter2"}}},
        {"arguments": '{"client_secret": "a hunter2", '},
        {"query": "my password is hunter2"},
        {"query": "我的密码是hunter2，帮我登录"},
        {"query": "请用sk-hunter2hunter2hunter2调用"},
        {"error": "Authorization: Bearer hunter2"},
        {"error": "GET /x?api_key=hunter2&page=1"},
        {"error": "redis://app:hunter2@db/0 is down"},
        {"query": "use hunter2-from-env please"},
    ],
)
def test_secrets_are_masked(path, fields, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hunter2-from-env")
    CallLog(path).write("call", **fields)
    assert "hunter2" not in path.read_text()
    assert "***" in path.read_text()


def test_ordinary_text_is_kept(path):
    fields = {"query": "reset my password", "arguments": {"max_tokens": 5, "shipping": "air"}}
    CallLog(path).write("call", user=None, tokens=7, **fields)
    (record,) = read(path)
    assert record == {"v": 1, "time": record["time"], "event": "call", "tokens": 7, **fields}


def test_a_torn_line_loses_nothing_else(path):
    log = CallLog(path)
    for query in "甲乙":
        log.write("search", query=query)
    path.write_bytes(path.read_bytes()[:-4])
    assert [record["query"] for record in read(path)] == ["甲"]
    log.write("search", query="丙")
    assert [record["query"] for record in read(path)] == ["甲", "丙"]


def test_torn_lines_give_one_warning(path, caplog):
    CallLog(path).write("search", query="a")
    path.write_bytes(path.read_bytes() + b"\n" + b'{"v":1,"ti\n' * 1000 + path.read_bytes())
    assert len([*read(path)]) == 2
    assert caplog.messages == [f"{path}: torn records were skipped: 1000, the first on line 3"]


@pytest.mark.parametrize(
    ("text", "cause"), [('{"v": 2, "event": "call"}', "format 2"), ("{}", "not a call log")]
)
def test_another_format_is_refused(path, text, cause):
    path.write_text(text)
    with pytest.raises(SkillRouterError, match=f"calls.jsonl:1: .*{cause}"):
        list(read(path))


def test_a_bad_path_fails_at_once_but_a_later_fault_only_warns(path, caplog):
    with pytest.raises(SkillRouterError, match="cannot be written"):
        CallLog(path.parent)
    log = CallLog(path)
    path.unlink()
    path.mkdir()
    log.write("search", query="x")
    assert "not written" in caplog.text
