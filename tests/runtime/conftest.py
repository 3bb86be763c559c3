import pytest

from skill_router import Executor, Router


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.setattr("skill_router.runtime.executor.default_store", lambda: tmp_path / "s.db")
    monkeypatch.setenv("SAMPLE_DATA", str(tmp_path / "samples"))


@pytest.fixture
def make():
    return lambda *tools, **options: Executor(Router(tools, encoder="bm25"), **options)


@pytest.fixture
def opened(tmp_path):
    """An executor over a catalog folder, after writing some files into it."""

    def opened(files, folder="skills", **options):
        for name, text in files.items():
            (path := tmp_path / folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return Executor(Router.from_path(tmp_path / folder, encoder="bm25"), **options)

    return opened
