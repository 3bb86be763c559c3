import json

import pytest

from tests.index.depot import TOOLS, tools

CASES = """id,query,expected
rain,weather forecast,get_weather
back,money back for a customer,orders.refund
"""
POACHER = {"poacher": "Money back for a customer."}


@pytest.fixture
def gated(depot):
    (cases := depot.root / "cases.csv").write_text(CASES)
    return lambda *options: depot.run_build("--cases", cases, "-k", 1, *options)


@pytest.mark.parametrize("bar", [(), ("--min-recall", 0.9)])
def test_a_worse_version_is_not_published_and_its_cases_are_named(depot, gated, bar):
    assert gated(*bar)[0] == 0
    depot.write(tools(TOOLS | POACHER))
    code, output = gated(*bar)
    assert code == 1 and "back: 'money back for a customer' lost orders.refund" in output
    assert "rain" not in output and depot.numbers() == [1]


def test_a_version_at_the_bar_passes_and_still_names_its_losses(depot, gated):
    depot.build()
    depot.write(tools(TOOLS | POACHER))
    code, output = gated("--min-recall", 0.5, "--json")
    gate = json.loads(output)["gate"]
    assert (code, gate["recall"], gate["live_recall"], depot.numbers()) == (0, 0.5, 1, [1, 2])
    assert [case["case"] for case in gate["worse"]] == ["back"]
    assert gated("--min-recall", 0.9)[0] == 1  # though nothing has changed


def test_a_removed_skill_is_a_lost_case(depot, gated):
    depot.build()
    depot.write(tools()[:2])
    code, output = gated()
    assert code == 1 and "lost orders.refund" in output


def test_a_first_version_that_fails_leaves_no_index(depot, gated):
    depot.write(tools(TOOLS | POACHER))
    assert gated("--min-recall", 1)[0] == 1 and not depot.folder.exists()


@pytest.mark.parametrize("text", ["", "query,expected\nhello,\n", "query,expected\nrain,wether\n"])
def test_cases_that_measure_nothing_publish_nothing(depot, gated, text):
    (depot.root / "cases.csv").write_text(text)
    code, output = gated()
    assert code == 2 and "cases.csv" in output and not depot.folder.exists()


def test_a_bar_needs_cases_and_a_share(depot, gated):
    codes = [gated("--min-recall", bar)[0] for bar in (90, -1, "nan")]
    assert codes == [2, 2, 2] and depot.run_build("--min-recall", 0.5)[0] == 2
