import json
import shlex
import sys
from typing import NamedTuple

import pytest

from skill_router.cli import main
from tests.feedback.shop import CASES, TOOLS, lines


class Ended(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs the command in a folder that holds `tools.jsonl` and `cases.jsonl`."""
    monkeypatch.chdir(tmp_path)
    lines("tools.jsonl", TOOLS)
    lines("cases.jsonl", CASES)

    def run(command):
        monkeypatch.setattr(sys, "argv", ["skill-router", *shlex.split(command)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Ended(ended.value.code or 0, *capsys.readouterr())

    return run
