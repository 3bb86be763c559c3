import logging

import numpy as np
import pytest

from benchmarks.fake import FakeProvider
from skill_router import Router, SkillRouterError
from skill_router.encoders import cache, choose, hub
from tests.ranking.office import TOOLS


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    (tmp_path / "cache").mkdir()
    for encoder in (choose(hub.ENGLISH).main, choose(None).main):
        encoder.folder()
    (tmp_path / "cache/encoders").symlink_to(cache.folder() / "encoders")
    monkeypatch.setenv("SKILL_ROUTER_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize("encoder", [hub.ENGLISH, f"sentence-transformers:{hub.ENGLISH}"])
def test_an_untuned_model_finds_a_paraphrase(encoder):
    assert Router(TOOLS, encoder=encoder).route("is it going to rain?", 1).names == ["get_weather"]


def test_terms_alone_need_no_model():
    assert Router(TOOLS, encoder="bm25").route("refunding an order", 1).names == ["refund_order"]


@pytest.mark.parametrize("profile", ["openai", "dashscope"])
def test_an_endpoint_embeds_the_catalog_once(monkeypatch, profile):
    with FakeProvider(profile=profile) as fake:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{fake.url}/v1")
        router = Router(TOOLS, encoder="openai:text-embedding-3-small")
        (best,) = router.route("translate this text", 1).matches
        assert best.skill.name == "translate_text"
        assert best.signals["head"] > 0.3
        cache.records(router.index.encoders.main, ["new", *router.index._heads])
        assert fake.requests[-1].body["input"] == ["new"]


def test_a_failing_endpoint_names_its_settings(monkeypatch):
    with FakeProvider(profile="dashscope") as fake:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{fake.url}/v1")
        monkeypatch.setenv("SKILL_ROUTER_EMBED_BATCH", "11")
        with pytest.raises(SkillRouterError, match="OPENAI_BASE_URL"):
            Router(TOOLS, encoder="openai:any")


def test_vectors_are_cached_by_model_and_text():
    tuned, bare, seen = choose(None).main, choose(hub.ENGLISH).main, []

    def records(encoder, texts):
        before, found = encoder.encoded, cache.records(encoder, texts)
        seen.append(encoder.encoded - before)
        return found

    first = records(tuned, ["one", "two", "one"])
    assert np.array_equal(records(tuned, ["two", "three"])[0], first[1])
    assert not np.allclose(records(bare, ["one"])["vector"], first["vector"][0], atol=0.01)
    assert seen == [2, 1, 1]


def test_a_damaged_vector_cache_costs_only_time(caplog):
    expected = Router(TOOLS).route("send an email").matches
    (file,) = (cache.folder() / "vectors").iterdir()
    file.write_bytes(b"not a database" * 100)
    with caplog.at_level(logging.WARNING):
        assert Router(TOOLS).route("send an email").matches == expected
    assert str(file) in caplog.text
