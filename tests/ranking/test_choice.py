"""What is offered, of what is ranked."""

import random
from concurrent.futures import ThreadPoolExecutor

import bm25s
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skill_router import Router, SkillRouterError
from skill_router.encoders.base import unit
from skill_router.index import texts
from skill_router.index.words import terms
from skill_router.ranking import choice
from skill_router.ranking.conversation import Turn
from tests.ranking.office import DESCRIPTIONS, TOOLS, chat

QUERIES = ["send the report to Ann", "is it cold outside", "money back please", "zzz", "订酒店"]


def changed(**fields):
    return Router([tool | fields.get(tool["name"], {}) for tool in TOOLS])


@pytest.fixture(scope="module")
def router():
    return Router(TOOLS)


@pytest.mark.parametrize("encoder", [None, "bm25"])
@settings(max_examples=40)
@given(st.randoms(use_true_random=False), st.integers(0, 40), st.text(min_size=1).map("x{}".format))
def test_k_permitted_skills_come_back_and_no_other(encoder, rng, k, noise):
    rules = [{}, {"roles": ["a"]}, {"roles": ["b"]}, {"mode": "system"}, {"status": "retired"}]
    given_rules = {name: rng.choice(rules) for name in DESCRIPTIONS}
    router = Router([tool | given_rules[tool["name"]] for tool in TOOLS], encoder=encoder)
    roles = rng.choice([[], ["a"]])
    permitted = {name for name, rule in given_rules.items() if rule in ({}, {"roles": roles})}
    named = rng.sample(sorted(DESCRIPTIONS), 3)
    turns = [Turn("assistant", "", tuple(named)), Turn("user", f"{' '.join(named)} {noise}")]
    names = router.route(turns, k, roles=roles, always=named[:1]).names
    assert set(names) <= permitted
    assert len(names) == len(set(names)) == min(k + (named[0] in permitted), len(permitted))


def test_always_skills_come_on_top_of_k():
    router = changed(search_web={"always": True})
    names = router.route("will it rain", 1, always=["cat"]).names
    assert names[0] == "get_weather" and set(names[1:]) == {"search_web", "cat"}
    assert router.route("", 3).names == router.route("thanks", "auto").names == ["search_web"]
    assert router.route("search the web for llamas", 2).names[0] == "search_web"


def test_bad_arguments_name_the_remedy(router):
    with pytest.raises(SkillRouterError, match="Did you mean 'search_web'"):
        router.route("x", always=["search_wbe"])
    for k in (-1, 2.5, "5", True):
        with pytest.raises(SkillRouterError, match="whole number"):
            router.route("x", k)


def test_examples_draw_a_query_and_not_for_repels_it(router):
    query = "the blue whale job is stuck again"
    assert "read_logs" not in router.route(query, 1).names
    taught = changed(read_logs={"examples": ["blue whale is stuck", "why did blue whale hang?"]})
    assert taught.route(query, 1).names == ["read_logs"]

    query = "book a room for tonight"
    assert router.route(query, 1).names == ["book_room"]
    warned = changed(book_room={"not_for": ["book a room for the night", "a hotel room"]})
    assert warned.route(query, 1).names == ["find_hotel"]


def test_a_body_counts():
    body = "## Steps\nUse this for the quarterly kiln inspection: check the thermocouples."
    assert changed(create_ticket={"body": body}).route("kiln inspection", 1).names == [
        "create_ticket"
    ]


def test_an_unmet_prerequisite_is_offered_beside_its_skill():
    router = changed(
        refund_order={"requires": ["verified"]},
        play_music={"provides": ["verified"], "requires": ["known"]},
        cat={"provides": ["known"]},
    )
    assert router.route("refund order 7", 3).names == ["refund_order", "play_music", "cat"]
    later = [Turn("assistant", "", ("play_music",)), Turn("user", "refund order 7")]
    assert "cat" not in router.route(later, 3).names


def exchange(wire, call, text, flagged=False):
    if wire == "chat":
        calls = [{"id": call, "type": "function", "function": {"name": "cat", "arguments": "{}"}}]
        result = {"role": "tool", "tool_call_id": call, "name": "cat", "content": text}
        return [{"role": "assistant", "content": None, "tool_calls": calls}, result]
    if wire == "responses":
        asked = {"type": "function_call", "id": "fc", "call_id": call, "name": "cat"}
        return [asked, {"type": "function_call_output", "call_id": call, "output": text}]
    parts = [{"type": "text", "text": text}]
    result = {"type": "tool_result", "tool_use_id": call, "content": parts, "is_error": flagged}
    asked = {"type": "tool_use", "id": call, "name": "cat", "input": {}}
    return [{"role": "assistant", "content": [asked]}, {"role": "user", "content": [result]}]


@pytest.mark.parametrize(
    ("wire", "text", "flagged"),
    [
        ("chat", '{"status":"error","error":"Wrong password."}', False),
        ("responses", "Error: wrong password", False),
        ("anthropic", '{"error": "wrong password"}', False),
        ("anthropic", "Wrong password.", True),
    ],
)
def test_a_prerequisite_is_met_only_by_a_call_that_did_not_fail(wire, text, flagged):
    router = changed(refund_order={"requires": ["known"]}, cat={"provides": ["known"]})
    failed, worked = exchange(wire, "1", text, flagged), exchange(wire, "2", "no error found")
    asked = [{"role": "user", "content": "refund order 7"}]
    assert router.route(failed + asked, 2).names == ["refund_order", "cat"]
    assert router.route(asked + worked, 2).names == ["refund_order", "cat"]  # all through a turn
    assert "cat" not in router.route(failed + worked + asked, 2).names


@pytest.mark.parametrize("seed", range(3))
def test_ties_break_by_name_in_any_order_of_loading(seed):
    twins = [{"name": f"x{'_' * n}y", "description": "Send an email."} for n in range(1, 50)]
    expected = [Router(TOOLS + twins).route(query, 8).matches for query in QUERIES]
    shuffled = Router(random.Random(seed).sample(TOOLS + twins, len(TOOLS + twins)))
    assert [shuffled.route(query, 8).names for query in QUERIES] == [
        [match.skill.name for match in matches] for matches in expected
    ]


def test_threads_share_a_router(router):
    queries = [f"{query} {n}" for n in range(20) for query in QUERIES]
    shared = Router(TOOLS)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(shared.route, queries)) == list(map(router.route, queries))


def test_faiss_agrees_with_a_brute_force_product(router):
    encoder = router.index.encoders.main
    vectors, queries = router.index.vectors(encoder), unit(encoder.embed(QUERIES))
    allowed = np.arange(len(TOOLS)) % 3 > 0
    exact = np.where(allowed, queries @ unit(vectors.texts.sum(1)).T, -1)
    assert np.array_equal(vectors.search(queries, 10, allowed), np.argsort(-exact)[:, :10])


def test_bm25_agrees_with_an_independent_one(router):
    skills, reference = router.index.skills, bm25s.BM25(k1=1.2)
    documents = [terms(f"{s.name} {s.name} {texts.everything(s)}") for s in skills]
    reference.index(documents, show_progress=False)
    words = terms("search for a meeting room or hotel")
    ours = router.index.terms.match(words).scores(np.arange(len(skills)))[0]
    assert np.allclose(ours, reference.get_scores(words), atol=1e-5)


def test_auto_offers_more_for_more_parts_within_its_budget(router):
    one = router.route("translate this text into German", "auto").names
    many = router.route("Book a flight and a hotel, call a taxi, then email Jo.", "auto").names
    assert len(one) <= 3 < len(many)
    schema = {"type": "object", "properties": {"x": {"type": "string", "description": "y" * 9000}}}
    heavy = Router([tool | {"parameters": schema} for tool in TOOLS])
    assert 0 < heavy.route("hmm, something", "auto").tokens <= choice.BUDGET


@pytest.mark.parametrize(
    ("texts", "offers"),
    [
        (["Hello!"], False),
        (["hey there, how are you today?"], False),
        (["你好呀"], False),
        (["hi", "Hello! How can I help?", "thanks, bye"], False),
        (["Refund order 7", "Refunded.", "Great, thank you so much!"], False),
        (["Refund order 7", "Done. Anything else?", "no thanks"], False),
        (["订个会议室", "已经订好了。", "好的，谢谢你"], False),
        (["Refund order 7", "Shall I refund all of it?", "ok thanks"], True),
        (["Refund order 7", "Please confirm the amount of $20.", "thanks"], True),
        (["hi, refund order 7"], True),
        (["谢谢，再订个酒店"], True),
        (["translate 'thank you'"], True),
    ],
)
def test_auto_offers_nothing_to_small_talk(router, texts, offers):
    assert bool(router.route(chat(*texts), "auto").names) == offers


def test_a_greeting_that_is_an_example_is_a_request():
    router = changed(dim_lights={"examples": ["good night"]})
    assert router.route("Good night!", "auto").names[0] == "dim_lights"
