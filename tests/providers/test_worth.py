from collections import Counter

from skill_router import Match, Skill
from skill_router.providers.worth import worthwhile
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
