"""A seeded slice of each public suite must keep its recall. Time is never tested."""

from statistics import fmean

import pytest

from benchmarks import data
from skill_router import Router
from skill_router.feedback import cases, evaluation
from tests.shared import needs_shared

pytestmark = needs_shared
# Recall@5 on the first 150 cases of the scoring sample, less .03 for other processors' rounding.
FLOORS = {
    "toole_single": 0.84,
    "toole_multi": 0.69,
    "bfcl_static": 0.93,
    "bfcl_live": 0.92,
    "bfcl_multiturn": 0.85,
    "sgd_multiturn": 0.96,
    "sealtools": 0.92,
    "acebench_zh": 0.95,
    "skills_md": 0.94,
}


@pytest.mark.parametrize("suite", data.SUITES)
def test_recall_holds(suite):
    router, some = Router(data.skills(suite)), cases.parse(data.sample(suite)[:150])
    assert evaluation.score(some, evaluation.offered(router, some, 5)).recall.value >= FLOORS[suite]
    offered = evaluation.offered(router, some, "auto")
    assert evaluation.score(some, offered).recall.value >= FLOORS[suite]
    assert fmean(not names for names in offered) <= 0.01


@pytest.mark.parametrize("suite", data.SUITES)
def test_nothing_that_is_scored_is_fitted_on(suite):
    def requests(some):
        return {str(case["messages"]) for case in some}

    spare, scored = data.spare(suite), data.sample(suite)
    assert not requests(spare) & requests(scored)
    assert not {*map(data.dialogue, spare)} & {*map(data.dialogue, scored)}


@pytest.mark.parametrize(
    "ids",
    [
        ("8_00007_t2", "8_00007_t8"),
        ("multi_turn_base_71_t0", "multi_turn_miss_param_71_t1"),
        ("normal_multi_turn_user_adjust_27_0", "normal_multi_turn_user_adjust_27_1"),
    ],
)
def test_turns_of_one_dialogue_go_together(ids):
    assert len({data.dialogue({"id": name}) for name in ids}) == 1
