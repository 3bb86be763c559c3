from collections import Counter

from skill_router import Match, Route, Router, Skill
from skill_router.providers.selection import sticky
from skill_router.providers.worth import pressing, worthwhile
from skill_router.ranking.conversation import Turn
from tests.providers import shop


def kept(*scored):
    matches = [Match(skill, score) for skill, score in scored]
    sizes = Counter([*(skill.service for skill, _ in scored), "car", "bank"])
    return [match.skill.name for match in worthwhile(matches, sizes)]


def test_a_sibling_of_the_likely_skill_is_worth_more_than_a_stray_one():
    start, pay, lock = (Skill(name=name) for name in ("car.start", "bank.pay", "car.lock"))
    assert kept((start, 0.9), (pay, 0.01), (lock, 0.005)) == ["car.start", "car.lock"]
    assert kept((start, 0.9), (pay, 0.1)) == ["car.start", "bank.pay"]


def test_a_large_schema_needs_a_higher_score():
    large = Skill(name="large", description="word " * 2000)
    assert kept((Skill(name="a"), 0.9), (large, 0.02), (Skill(name="b"), 0.01)) == ["a", "b"]


def test_prerequisites_need_no_score():
    buy, login = Skill(name="buy", requires=["user"]), Skill(name="login", provides=["user"])
    scored = (buy, 1), (login, 0), (Skill(name="unlikely"), 0)
    assert kept(*scored) == ["buy", "login"]


def test_a_greeting_adds_nothing(fake, wire):
    shop.agent(fake, wire, k="auto", router=shop.router()).say("thanks!")
    assert list(fake.requests[0].visible) == ["search_skills"]


def test_a_plain_list_changes_for_a_faint_sibling_but_not_for_a_faint_stranger():
    skills = {n: Skill(name=n) for n in ("car.start", "car.lock", "stray", *"abcdef")}

    class Scored(Router):
        def route(self, turns, *_, **__):
            faint = [Match(skills[name], 0.06) for name in turns[-1].text.split()[1:]]
            return Route((Match(skills["car.start"], 0.9), *faint))

    def after(text):
        turns = [Turn("user", "go"), Turn("assistant", "Done."), Turn("user", text)]
        return [skill.name for skill in sticky(Scored(skills.values(), encoder="bm25"), turns)]

    assert after("go stray") == ["car.start"]
    assert after("go car.lock") == ["car.start", "car.lock"]


def test_a_plain_list_changes_for_the_winner_of_a_clause():
    best, other = Match(Skill(name="a"), 0.9), Skill(name="b")
    assert pressing([best, Match(other, 0.05, {"clause_share": 0.8})], {"a"}, siblings=True)
    assert not pressing([best, Match(other, 0.05)], {"a"}, siblings=True)
