import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer

from skill_router.encoders import hub, tokenizer

WORDS = [
    "weather ",
    "查询",
    "天气",
    "，",
    "météo",
    " ",
    "\n",
    "ﬁ",
    "ＡＢ",
    "สวัสดี",
    "안녕",
    "𒀀",
    "42",
]


@pytest.fixture(scope="module")
def both():
    path = hub.fetch(hub.MULTILINGUAL, "tokenizer.json")
    reference = Tokenizer.from_file(str(path))
    reference.no_truncation()
    return tokenizer.load(tokenizer.compiled(path.read_bytes())), reference


@settings(max_examples=500)
@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=5), max_size=30).map("".join))
@example("请帮我查询一下明天北京的天气，然后把结果发给王经理。" * 20)
def test_unigram_gives_the_librarys_ids_and_offsets(both, text):
    ours, theirs = (each.encode(text) for each in both)
    assert (ours.ids, ours.offsets) == (theirs.ids, theirs.offsets)


def test_it_knows_the_same_words(both):
    assert isinstance(both[0], tokenizer.Unigram)
    for word in "天气", "▁weather", "no such piece":
        assert both[0].token_to_id(word) == both[1].token_to_id(word)
