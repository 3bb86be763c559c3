"""The query is the conversation."""

import pytest
from anthropic.types import TextBlock, ToolUseBlock
from openai.types.chat import ChatCompletionMessage

from skill_router import Router, SkillRouterError
from skill_router.ranking.conversation import Turn, read
from skill_router.ranking.query import MAX_CHARACTERS, Query, reading
from tests.ranking.office import CHINESE, TOOLS, chat, tools

FOLLOW_UPS = [
    ("refund_order", "Refund order 5521", "Full amount?", "yep"),
    ("get_weather", "Will I need an umbrella tomorrow?", "Where are you?", "Lyon"),
    ("book_flight", "I have to fly to Rome", "There is one at 9 and one at 14.", "the later one"),
    ("reset_password", "I'm locked out of my account", "What is your user name?", "jlee42"),
    ("stock_price", "How are Apple shares doing?", "They are at $190.", "and Nvidia?"),
    ("top_up_phone", "帮我充点话费", "充多少？", "一百"),
    ("buy_train_ticket", "我想坐高铁去南京", "哪天出发？", "后天吧"),
]
NEW_TOPICS = [
    ("book_room", "now reserve a meeting room for Friday"),
    ("play_music", "put on some jazz"),
    ("submit_expense", "I also need to claim back yesterday's lunch"),
    ("issue_invoice", "再帮我开一张发票"),
]
CALL = {"id": "c1", "type": "function", "function": {"name": "refund_order", "arguments": "{}"}}
WIRES = {
    "chat": [
        {"role": "system", "content": "You translate text."},
        {"role": "user", "content": [{"type": "text", "text": "Refund it"}, {"type": "image_url"}]},
        ChatCompletionMessage(role="assistant", content="On it.", tool_calls=[CALL]),
        {"role": "tool", "tool_call_id": "c1", "content": "weather weather"},
    ],
    "responses": [
        {"role": "developer", "content": "You translate text."},
        {
            "type": "message",
            "role": "user",
            "content": [{"type": "input_text", "text": "Refund it"}],
        },
        {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "hm"}]},
        {"role": "assistant", "content": [{"type": "output_text", "text": "On it."}]},
        {"type": "function_call", "call_id": "c1", "name": "refund_order", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c1", "output": "weather weather"},
        {"id": "msg_1"},
    ],
    "anthropic": [
        {"role": "user", "content": "Refund it"},
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "hm", "signature": "s"},
                TextBlock(type="text", text="On it."),
                ToolUseBlock(type="tool_use", id="c1", name="refund_order", input={}),
            ],
        },
        {"role": "user", "content": [{"type": "tool_result", "content": "weather weather"}]},
    ],
}


@pytest.fixture(scope="module")
def router():
    return Router(TOOLS + tools(CHINESE))


@pytest.mark.parametrize("wire", WIRES)
def test_every_wire_format_reads_alike(wire):
    turns = read(WIRES[wire])
    assert [(t.role, t.text) for t in turns if t.text] == [
        ("user", "Refund it"),
        ("assistant", "On it."),
    ]
    assert [name for turn in turns for name in turn.calls] == ["refund_order"]


@pytest.mark.parametrize("bad", [None, 5, b"bytes", ["text"], [{"content": "no role"}]])
def test_what_is_no_conversation_is_refused(bad):
    with pytest.raises(SkillRouterError, match="list of messages"):
        read(bad)


@pytest.mark.parametrize("case", FOLLOW_UPS, ids=lambda case: case[0])
def test_a_bare_follow_up_keeps_the_need(router, case):
    need, *texts = case
    messages = chat(*texts)
    assert need in router.route(messages, 2).names
    result = [{"role": "assistant", "tool_calls": [CALL]}, {"role": "tool", "content": "sunny"}]
    assert router.route(messages + result).matches == router.route(messages).matches


@pytest.mark.parametrize("again", ["same for 5522", "it timed out, retry", "and the other one"])
def test_a_called_skill_is_kept_for_more_of_the_same(router, again):
    done = Turn("assistant", "That is done.", ("refund_order",))
    turns = [Turn("user", "Give the money back for 5521"), done, Turn("user", again)]
    assert "refund_order" in router.route(turns, 2).names


@pytest.mark.parametrize("before", FOLLOW_UPS, ids=lambda case: case[0])
@pytest.mark.parametrize(("need", "request_"), NEW_TOPICS)
def test_a_new_topic_wins(router, before, need, request_):
    assert need in router.route(chat(*before[1:], "Done.", request_), 3).names


@pytest.mark.parametrize(
    ("text", "needs"),
    [
        (
            "Get me a flight to Oslo, a place to stay for two nights, and tell me if it will snow. "
            "Then email the plan to Sam.",
            {"book_flight", "find_hotel", "get_weather", "send_email"},
        ),
        (
            "先交一下电费，然后点个外卖，再看看我的车有没有违章",
            {"pay_utilities", "order_takeaway", "check_fines"},
        ),
    ],
)
def test_each_request_of_a_message_gets_a_skill(router, text, needs):
    assert needs <= set(router.route(text, 5).names)


def test_a_very_long_message_is_read_at_both_ends(router):
    middle = "The committee met again and the minutes were approved without remarks. " * 50_000
    text = f"Translate this into French. {middle} Afterwards, call me a taxi."
    assert len(Query.of(read(text)).text) <= MAX_CHARACTERS + 1
    assert {"translate_text", "order_taxi"} <= set(router.route(text).names)


def test_earlier_turns_are_not_encoded_again():
    router, messages = Router(TOOLS), chat("Refund order 17", "All of it?", "yes", "Done.", "bye")
    router.route(messages[:3])
    before = reading.cache_info().misses
    router.route(messages)
    assert reading.cache_info().misses - before <= 2


@pytest.mark.parametrize(
    ("need", "asked", "data", "question", "reply"),
    [
        ("book_flight", "I have to fly to Rome", "Sunny, 21 degrees. ", "Which one?", "the first"),
        (
            "buy_train_ticket",
            "我想坐高铁去南京",
            "外卖、话费和发票都有优惠。",
            "哪一趟？",
            "第二个",
        ),
    ],
)
def test_the_data_in_a_long_answer_do_not_drown_the_need(
    router, need, asked, data, question, reply
):
    messages = chat(asked, f"{asked}: {data * 200} {question}", reply)
    gist = Query.of(read(messages)).earlier[0].text
    assert gist.startswith(asked) and gist.endswith(question) and len(gist.encode()) < 400
    assert need in router.route(messages, 3).names


def test_half_an_emoji_is_harmless_anywhere(router):
    messages = chat("hello \ud83d", "Yes? \ud83d", "Refund order 7 \ud83d, and then play jazz")
    assert {"refund_order", "play_music"} <= set(router.route(messages).names)
