import re
import shlex
import shutil

from tests.index.depot import run
from tests.shared import ROOT


def test_the_deploy_page_runs(tmp_path, monkeypatch, capsys):
    page = (ROOT / "docs" / "deploy.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "skills", "skills")
    (tmp_path / "cases.jsonl").write_text('{"query": "5 km in miles", "expected": "convert.units"}')
    commands = re.findall(r"^(?:- run: )?skill-router (.*)", page, re.MULTILINE)
    assert [run(*shlex.split(command))[0] for command in commands] == [0] * 4
    (code,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(code, {})
    assert capsys.readouterr().out == code.rpartition("# ")[2]
