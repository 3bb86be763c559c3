import json
import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from tests.shared import ROOT, SHARED, needs_shared


def run(*arguments):
    command = [sys.executable, "-m", "skill_router", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT)


def test_route_explains_and_counts_tokens():
    lines = run(
        "route", "skills", "how many miles is 5 km", "-k", "2", "--explain"
    ).stdout.splitlines()
    assert len(lines) == 5
    assert "convert.units" in lines[0] and "head=" in lines[1] and "saved" in lines[-1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["nowhere", "x"], "nowhere"), (["skills", " "], "empty"), (["skills", "x", "-k", "0"], "-k")],
)
def test_bad_input_exits_with_2(arguments, cause):
    done = run("route", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr and "Traceback" not in done.stderr


def test_help_and_import_load_no_model_or_sdk():
    code = (
        "import sys, skill_router, skill_router.cli;"
        "print({'numpy', 'faiss', 'onnxruntime', 'openai', 'anthropic', 'mcp'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@needs_shared
@pytest.mark.parametrize(
    ("catalog", "query", "name"),
    [
        ("formats/mcp", "rename notes.txt to old.txt", "move_file"),
        ("formats/mcp", "capture a picture of the current page", "browser_take_screenshot"),
        ("suites/livemcp/tools.jsonl", "what has Coca-Cola paid shareholders?", "get_dividends"),
    ],
)
def test_real_mcp_catalogs(catalog, query, name):
    assert name in json.loads(run("route", SHARED / catalog, query, "--json").stdout)["names"]


def test_output_is_utf8_whatever_the_locale():
    command = [sys.executable, "-m", "skill_router", "route", "skills", "x", "-k", "99"]
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert not subprocess.check_output(command, cwd=ROOT, env=env).decode().isascii()


def test_the_version_is_the_distributions():
    assert run("--version").stdout == f"skill-router {version('skill-router')}\n"
