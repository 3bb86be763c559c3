"""The examples of the README and of the routing page run, and the command help is current."""

import re
import shlex
import subprocess
import sys

import pytest

from benchmarks.fake import FakeProvider
from tests.shared import ROOT


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/routing.md"])
def test_the_python_examples_run(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    with FakeProvider() as fake:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{fake.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "fake")
        tools = [{"type": "function", "function": {"name": f"tool_{n}"}} for n in range(200)]
        names = {"tools": tools, "messages": [{"role": "user", "content": "run tool_7"}]}
        exec("\n".join(blocks(page, "python")), names)
    assert "convert.units" in names["route"].names
    assert all("tool_7" in r.visible and len(r.visible) < 50 for r in fake.requests)


def test_the_first_command_prints_what_the_readme_shows():
    arguments = shlex.split(blocks("README.md", "sh")[0].split("skill-router ")[-1])
    command = [sys.executable, "-m", "skill_router", *arguments]
    printed = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    shown = blocks("README.md", "text")[0].splitlines()
    assert len(printed) == len(shown)
    assert printed[0].split()[1] == shown[0].split()[1]


def test_the_command_reference_is_current():
    generate = ["-m", "typer", "skill_router.cli", "utils", "docs", "--name", "skill-router"]
    made = subprocess.check_output([sys.executable, *generate], text=True)
    remedy = f"Run: python {' '.join(generate)} > docs/commands.md"
    assert made.strip() == (ROOT / "docs/commands.md").read_text("utf-8").strip(), remedy


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
        ):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
                assert anchor in slugs, f"{page.name}: {target}#{anchor}"
