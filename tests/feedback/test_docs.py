import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from skill_router import Router
from skill_router.feedback import cases
from tests.feedback.shop import lines, turn

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text("utf-8")
    found = re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    assert found
    return found


def shell(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=os.environ | {"PATH": path}, capture_output=True
    )


def test_the_walk_from_a_folder_to_a_gate(tmp_path):
    shutil.copytree(ROOT / "skills", tmp_path / "skills")
    steps = blocks("evaluate.md", "sh")
    ended = shell("".join(steps), tmp_path)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    (tmp_path / "skills/time/now/meta.yaml").write_text("status: retired")
    ended = shell(steps[-1], tmp_path)
    assert ended.returncode == 1 and b"time.now is no longer offered" in ended.stdout


def test_the_other_examples(cli):
    shutil.copytree(ROOT / "skills", "skills")
    exec(*blocks("evaluate.md", "python"), {})
    Path("cases.yaml").write_text(*blocks("cases.md", "yaml"))
    assert len(cases.read("cases.yaml", Router.from_path("skills", encoder="bm25").skills)) == 3
    lines("calls.jsonl", turn("the current hour in Lima", "time.now"))
    for page in ("usage.md", "check.md", "learning.md"):
        for command in blocks(page, "sh"):
            assert cli(command.removeprefix("skill-router")).code == 0
    assert Path("skills/learned.yaml").exists() and Path("skills/accepted.yaml").exists()
    assert len(Router.from_path("skills").skills) == len(Router.from_path(ROOT / "skills").skills)
