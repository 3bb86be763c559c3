import pytest

from benchmarks.fake import FakeProvider
from tests.frameworks import company


@pytest.fixture
def fake(monkeypatch):
    company.ran.clear()
    with FakeProvider() as provider:
        for vendor, url in (("OPENAI", f"{provider.url}/v1"), ("ANTHROPIC", provider.url)):
            monkeypatch.setenv(f"{vendor}_BASE_URL", url)
            monkeypatch.setenv(f"{vendor}_API_KEY", "fake")
        monkeypatch.setenv("OPENAI_API_BASE", f"{provider.url}/v1")
        monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
        for name in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
            monkeypatch.setenv(name, "false")
        yield provider
    assert not provider.refused
