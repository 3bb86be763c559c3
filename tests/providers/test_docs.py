import re

from tests.shared import ROOT


def test_the_examples_run(fake, monkeypatch, capsys):
    for vendor, url in (("OPENAI", f"{fake.url}/v1"), ("ANTHROPIC", fake.url)):
        monkeypatch.setenv(f"{vendor}_BASE_URL", url)
        monkeypatch.setenv(f"{vendor}_API_KEY", "fake")
    page, names = (ROOT / "docs/wrap.md").read_text(encoding="utf-8"), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert len(fake.requests) == 3
    assert all("get_weather" in request.visible for request in fake.requests)
    assert len(fake.requests[-1].visible) == 4
    assert capsys.readouterr().out.startswith("Route(names=['get_weather'")
    assert "get_weather" in names["system"]
