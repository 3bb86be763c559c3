"""What the ranker is fitted on: public cases outside the scoring sample, and variants of them.

The public cases have few changes of topic, bare follow-ups, long messages, small catalogs or
examples, so those are made from them. The fixed phrases here are model-written.
"""

import random
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from benchmarks import data
from skill_router.catalog import Skill
from skill_router.encoders import Encoders
from skill_router.index import Index, texts
from skill_router.index.words import FUNCTION_WORDS, terms
from skill_router.ranking.conversation import Turn, read

# Small sources are joined, so that each has wrong skills to tell from the right ones.
JOINED = {
    "assistants": ("apibank", "tooltalk", "toolalpaca", "nestful", "workbench"),
    "intents": ("clinc150", "home_assistant_en"),
    "toollinkos": ("toollinkos",),
    "callnavi": ("callnavi",),
    "nestools": ("nestools",),
    "chinese": ("glaive_zh", "crosswoz", "home_assistant_zh"),
    "tldr_zh": ("tldr_zh",),
}
PHRASES = {
    "question": (
        "Shall I go ahead?|Which one do you mean?|For what date?|Can you confirm?|All of it?|"
        "Sure. What name should I use?|I need one more detail: where?|How many?|Anything to add?",
        "确定要继续吗？|请问是哪一个？|什么时间？|好的，请问您的名字是？|需要多少？|请确认一下。",
    ),
    "answer": (
        "yes|ok|sure, go ahead|the second one|tomorrow at 3|Berlin|it's 48213|Maria Chen|no, all|"
        "yeah do it|that's right|two please|next Friday|the blue one|correct, thanks|just today",
        "是的|好|可以，继续|第二个|明天下午三点|上海|编号48213|张伟|对，就这样|两个|下周五",
    ),
    "result": (
        "Done.|Here is what I found.|That went through.|It failed with a timeout.|I found three "
        "results.|All set. Anything else?|Sorry, nothing came back.",
        "已完成。|这是查到的结果。|请求超时了。|找到三条记录。|好了，还需要别的吗？",
    ),
    "again": (
        "try again|do the same for the other one|and for yesterday?|what about Madrid?|once more|"
        "same but for 2021|make it 5 instead|any more?|again, with the new values|and the next?",
        "再试一次|另一个也一样|那昨天的呢？|北京呢？|改成5|还有吗？|再来一次",
    ),
    "joint": (" | Also, | And then: |\n| After that, ", "，然后|。另外，|，顺便|。"),
    "filler": (
        "Sorry for the long message, it has been a hectic week around here.|My colleague was out "
        "on Monday and things piled up.|We talked about this at length and nobody could agree.|I "
        "am not very technical, so bear with me.|The office is being painted, which does not "
        "help.|Last time it took far longer than anyone expected.|Anyway, I hope that gives you "
        "the background.|My manager keeps asking and I would like to have it off my plate.|It "
        "rained all weekend and the kids were restless.|There is no rush, but sooner is better.",
        "不好意思写得有点长，这周实在太忙了。|同事周一请假，事情都堆在一起。|我们讨论了很久也没有结论。|"
        "我不太懂这些，请多包涵。|上次花的时间比预想的长得多。|大概背景就是这样。|领导一直在催。",
    ),
}


class Case(NamedTuple):
    turns: list[Turn]
    expected: list[str]


class Lesson(NamedTuple):
    family: str
    name: str
    skills: list[Skill]
    cases: list[Case]
    weight: float
    encoder: str = "default"  # or "second" for every query, or "none"


def lessons() -> Iterator[Lesson]:
    for base in _sources():
        rng = random.Random(base.name)
        rng.shuffle(base.cases)
        yield base._replace(cases=base.cases[: int(1200 * base.weight)])
        yield from _variants(base, rng)


def _sources() -> Iterator[Lesson]:
    for suite in data.present():
        cases = [Case(read(c["messages"]), c["expected"]) for c in data.spare(suite)]
        if cases:
            weight = min(1, len(cases) / 200)
            yield Lesson(data.family(suite), suite, data.skills(suite), cases, weight)
    if not (data.folder() / "training").is_dir():
        return
    for name, parts in JOINED.items():
        skills, cases = {}, []
        for part in parts:
            skills |= {skill.name: skill for skill in data.skills(part, "training")}
            own = data.cases(part, "training")
            own = random.Random(0).sample(own, min(len(own), 1500 if len(parts) == 1 else 600))
            cases += [Case(read(c["messages"]), c["expected"]) for c in own]
        weight = 0.8 if name == "assistants" else 0.3  # the encoders have met the others
        yield Lesson("training", name, list(skills.values()), cases, weight)
    english = {skill.name: skill for skill in data.skills("tldr_en", "training")}
    chinese = [skill for skill in data.skills("tldr_zh", "training") if skill.name in english][:400]
    names = {skill.name for skill in chinese}
    for asked, skills in ("tldr_zh", [english[s.name] for s in chinese]), ("tldr_en", chinese):
        own = [c for c in data.cases(asked, "training") if names.issuperset(c["expected"])]
        cases = [Case(read(c["messages"]), c["expected"]) for c in own]
        yield Lesson("training", f"{asked}_across", skills, cases, 0.15, "second")


def _variants(base: Lesson, rng: random.Random) -> Iterator[Lesson]:
    pool, count = base.cases, int(150 * base.weight)
    openers = [case for case in pool if len(case.turns) == 1] or pool
    by_name = {skill.name: skill for skill in base.skills}

    def phrase(kind: str, case: Case) -> str:
        return rng.choice(PHRASES[kind][max(case.turns[0].text) > "\u3000"].split("|"))

    def detail(case: Case) -> str:
        """Real answers run long: on the skill's own fields, and on whatever its data were about."""
        own, other = texts.details(by_name[case.expected[0]]), rng.choice(base.skills).description
        said = rng.sample([own[:200], other[:200], rng.choice(pool).turns[0].text[:200]], 2)
        return " ".join(said) * (rng.random() < 0.35)

    def finished(case: Case) -> list[Turn]:
        calls = tuple(case.expected) if rng.random() < 0.7 else ()
        recap = case.turns[-1].text * (rng.random() < 0.4)  # answers echo their questions
        answer = " ".join(filter(None, [phrase("result", case), recap, detail(case)]))
        return [*case.turns, Turn("assistant", answer, calls)]

    def answered(case: Case) -> Case:
        turns = list(case.turns)
        for _ in range(rng.choice([1, 1, 2, 3])):
            turns += (
                Turn("assistant", f"{detail(case)} {phrase('question', case)}".strip()),
                Turn("user", phrase("answer", case)),
            )
        return Case(turns, case.expected)

    def new_topic(case: Case, pool: list[Case] = pool) -> Case:
        olds = rng.choices(pool, k=rng.randint(1, 3))
        olds[-1] = answered(olds[-1]) if rng.random() < 0.3 else olds[-1]
        past = [turn for old in olds for turn in finished(old)]
        return Case(past + case.turns, case.expected)

    def follow_up(case: Case, pool: list[Case] = pool) -> Case:
        again = Case([*finished(case), Turn("user", phrase("again", case))], case.expected)
        case = rng.choice([again, answered(case)])
        return new_topic(case, pool) if rng.random() < 0.5 else case

    def several(case: Case) -> Case:
        parts = [case, *rng.choices(openers, k=rng.choice([1, 1, 2]))]
        text = phrase("joint", case).join(part.turns[-1].text for part in parts)
        return Case([Turn("user", text)], sorted({n for part in parts for n in part.expected}))

    def buried(case: Case) -> Case:
        filler = " ".join(phrase("filler", case) for _ in range(rng.choice([1, 3, 6, 20])))
        text = " ".join(rng.sample([filler, case.turns[-1].text], 2))
        return Case([Turn("user", text)], case.expected)

    def variant(name: str, cases: list[Case], share: float, **changes: object) -> Lesson:
        return base._replace(
            name=f"{base.name}/{name}", cases=cases, weight=base.weight * share, **changes
        )

    for change, share in (new_topic, 0.3), (follow_up, 0.15), (several, 0.15), (buried, 0.05):
        picked = rng.choices(openers, k=int(count * share / 0.15))
        yield variant(change.__name__, [change(case) for case in picked], share)
    mixed = [rng.choice([new_topic, follow_up])(c) for c in rng.choices(openers, k=count // 3)]
    yield variant("terms", pool[:count] + mixed, 0.06, encoder="none")
    if len(base.skills) < 600 and base.encoder == "default":
        yield variant("second", pool[:count] + mixed, 0.06, encoder="second")
    for size in 8, 25, 60:
        wanted = [name for case in rng.choices(pool, k=size) for name in case.expected][:size]
        names = {*wanted, *(skill.name for skill in rng.choices(base.skills, k=size // 3))}
        cases = [case for case in pool if names.issuperset(case.expected)][: count // 3]
        skills = [skill for skill in base.skills if skill.name in names]
        cases += [change(c, cases) for change in (follow_up, new_topic) for c in cases[::3]]
        yield variant(f"small{size}", cases, 0.05, skills=skills)
    asked = defaultdict(list)
    for case in pool[2 * count :]:
        if len(case.turns) == len(case.expected) == 1:
            asked[case.expected[0]].append(case.turns[0].text)
    if sum(map(len, asked.values())) > 200:
        for at, share in enumerate([0.2, 0.5, 0.5, 1]):
            skills = _with_examples(base.skills, asked, share, rng)
            cases = rng.choices(pool[: 2 * count], k=count * 3 // 2)
            yield variant(f"examples{at}", cases, 0.08, skills=skills)
        skills = _with_not_for(base.skills, pool[:count], asked, rng)
        yield variant("not_for", pool[: 2 * count], 0.15, skills=skills)
    # Without these, a short message would always be taken for a follow-up.
    shortest = sorted(openers, key=lambda case: len(case.turns[-1].text))[: len(openers) // 3 + 1]
    terse = [new_topic(_terse(case)) for case in rng.choices(shortest, k=count)]
    yield variant("terse", terse, 0.25)


def _terse(case: Case) -> Case:
    """A request in at most five words."""
    words = case.turns[-1].text.rstrip(".?!").split()
    if len(words) > 5:
        words = [word for word in words if word.lower() not in FUNCTION_WORDS][:5]
    return Case([Turn("user", " ".join(words) or case.turns[-1].text)], case.expected)


def _with_examples(
    skills: list[Skill], asked: dict[str, list[str]], share: float, rng: random.Random
) -> list[Skill]:
    """Give examples to a share of the skills, whether or not they are often needed."""
    most = rng.choice([3, 10, 10, 30])
    counts = [
        rng.choice([most, most, rng.randint(1, most)]) * (rng.random() < share) for _ in skills
    ]
    return [
        skill.model_copy(update={"examples": tuple(asked.get(skill.name, [])[:count])})
        for skill, count in zip(skills, counts, strict=True)
    ]


def _with_not_for(
    skills: list[Skill], cases: list[Case], asked: dict[str, list[str]], rng: random.Random
) -> list[Skill]:
    """As a team would: a skill that wrongly took a query is told that one, or one much like it."""
    index, told = Index(skills, Encoders(None)), defaultdict(list)
    allowed = np.ones(len(skills), bool)
    for turns, expected in cases:
        text = turns[-1].text
        words = set(terms(text))
        like = max(
            asked.get(expected[0], [text]),
            key=lambda other: len(words & set(terms(other))) / len(words | {"", *terms(other)}),
        )
        for row in sorted(index.terms.match(words).top(3, allowed)):
            if (name := index.skills[row].name) not in expected:
                told[name].append(rng.choice([like, like, text]))
    return [skill.model_copy(update={"not_for": tuple(told[skill.name])}) for skill in skills]
