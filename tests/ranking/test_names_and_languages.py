import pytest

from skill_router import Router
from skill_router.encoders import choose
from skill_router.index.language import foreign
from tests.ranking.office import CHINESE, TOOLS, chat, tools

CRM = {
    f"crm_{verb}_{noun}": f"{verb.title()} {noun} in the CRM, such as leads to merge or export."
    for verb in ("export", "import", "merge", "run", "list", "delete")
    for noun in (
        "csv",
        "json",
        "leads",
        "deals",
        "notes",
        "tasks",
        "teams",
        "tags",
        "files",
        "logs",
    )
}
NAMED = {"crm_mergeLeads": "", "sales.query": "", "github__get-issue": "", "清点库存": ""}


@pytest.fixture(scope="module")
def crm():
    return Router(TOOLS + tools(CRM | NAMED))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("run crm_mergeLeads, then crm_export_csv", {"crm_mergeLeads", "crm_export_csv"}),
        ("use CRM_MERGELEADS.", {"crm_mergeLeads"}),
        ("请运行crm_mergeLeads然后用sales.query查天气", {"crm_mergeLeads", "sales.query"}),
        ("what's the weather? don't forget get-issue, it's urgent", {"github__get-issue"}),
        ('He said "try crm_list_tags for the weather" to me', {"crm_list_tags"}),
        ("book a room, and `cat` the notes", {"cat"}),
        ("/cat the weather forecast", {"cat"}),
        ("先用「清点库存」再订会议室", {"清点库存"}),
    ],
)
def test_a_named_skill_leads(crm, text, names):
    assert set(crm.route(text, len(names)).names) == names


def test_every_name_and_alias_finds_its_skill(crm):
    for skill in crm.skills.values():
        assert crm.route(skill.name, 1).names == crm.route(skill.alias, 1).names == [skill.name]


@pytest.mark.parametrize(
    ("text", "name"),
    [("show the product categories", "list_categories"), ("my cat needs a taxi", "order_taxi")],
)
def test_a_plain_word_is_not_a_name(crm, text, name):
    assert crm.route(text, 1).names == [name]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Verschieb meinen Termin auf Montag", "reschedule_event"),
        ("¿Va a llover mañana en Sevilla?", "get_weather"),
        ("J'ai oublié mon mot de passe", "reset_password"),
        ("Вызови мне такси до вокзала", "order_taxi"),
        ("Знайди готель у Львові", "find_hotel"),
        ("把客厅的灯调暗一点", "dim_lights"),
        ("帮我 deploy 一下 payment 服务", "deploy_service"),
        ("노래 좀 틀어줘", "play_music"),
        ("แปลข้อความนี้เป็นภาษาอังกฤษ", "translate_text"),
    ],
)
def test_an_english_catalog_answers_any_language(text, name):
    assert name in Router(TOOLS).route(text, 2).names


@pytest.mark.parametrize("english", [0, 3, 30], ids=["chinese", "mostly chinese", "mixed"])
@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("上个月华东卖了多少", "query_sales"),
        ("我牙疼，想去看医生", "register_doctor"),
        ("I'm hungry, get some food delivered", "order_takeaway"),
        ("does my car have any traffic violations?", "check_fines"),
    ],
)
def test_chinese_skills_are_found_from_either_language(english, text, name):
    assert name in Router(TOOLS[:english] + tools(CHINESE)).route(text, 2).names


def test_one_foreign_skill_among_many_is_found():
    router = Router(TOOLS + tools(CRM | {"t1": "請求書を発行する"}))
    assert "t1" in router.route("先月分の請求書をお願い", 2).names
    assert "t1" in router.route("issue an invoice", 3).names


def test_an_english_word_does_not_end_a_chinese_conversation():
    assert (
        "get_weather" in Router(TOOLS).route(chat("明天会下雨吗", "哪个城市？", "Paris"), 2).names
    )


@pytest.mark.parametrize(
    "text",
    [
        "Play 'Cha Cha Cha' by Käärijä",
        'Translate "你好世界" into English',
        "Book a café table in São Paulo for José",
        "git rebase --onto main feature/x",
        "weather Los Angeles",
        "👍",
        "Calculate π to 10 digits",
    ],
)
def test_english_stays_with_the_english_encoder(text):
    assert not foreign(text, choose(None).main.knows)


def test_english_alone_never_prepares_the_second_encoder():
    router = Router(TOOLS)
    router.route("what does a train to München cost?")
    assert router.index.known(router.index.encoders.second.key) is None
