"""What deploying costs, and what it survives."""

import json
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path

COMMAND = [sys.executable, "-m", "skill_router"]


def write(path: Path, tools: Iterable[dict]) -> Path:
    path.write_text("".join(json.dumps(tool) + "\n" for tool in tools))
    return path


def build(catalog: Path, index: Path, *options: str, env: dict | None = None) -> tuple[float, dict]:
    """The seconds that the whole command takes, and its report."""
    began = time.perf_counter()
    command = [*COMMAND, "build", catalog, "--out", index, "--json", *options]
    report = json.loads(subprocess.check_output(command, env=env))
    return time.perf_counter() - began, report
