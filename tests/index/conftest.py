import pytest

from tests.index.depot import Depot


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Two models of the same dimension."""
    from tests.encoders.tiny import tiny_model

    return [str(tiny_model(tmp_path_factory.mktemp("model"), seed=seed)) for seed in (0, 1)]


@pytest.fixture
def depot(tmp_path):
    return Depot(tmp_path)


@pytest.fixture
def dense(tmp_path, tiny, monkeypatch):
    monkeypatch.setenv("SKILL_ROUTER_CACHE", str(tmp_path / "cache"))
    return Depot(tmp_path, tiny[0])
