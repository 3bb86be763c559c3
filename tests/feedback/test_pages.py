import shutil
from pathlib import Path

import pytest

from tests.feedback.shop import CASES, TOOLS, lines, tool, turn

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
MARKUP = "</script><img src=x onerror=\"document.title='run'\">[red]\x1b[2J &amp; 退款"
SHOWN = "</script><img src=x onerror="


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def opened(browser, cli):
    """Opens a command's page, which must load nothing, raise nothing and fit a phone."""
    page, errors, requests = browser.new_page(viewport={"width": 390, "height": 800}), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def open_page(command):
        out = cli(f"{command} --html page.html").out
        assert "\x1b" not in out and SHOWN in out and "[red]" in out
        page.goto(Path("page.html").absolute().as_uri())
        assert SHOWN in page.inner_text("body") and "&amp; 退款" in page.inner_text("body")
        assert page.locator("img").count() == 0 and page.title() != "run"
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        return page

    yield open_page
    page.close()
    assert not errors and len(requests) == 1


def test_evals_page_has_the_curve_and_searchable_misses(opened):
    lines("cases.jsonl", [*CASES, {"id": MARKUP, "query": f"rain {MARKUP}", "expected": "music"}])
    page = opened("eval tools.jsonl cases.jsonl -k 1 --encoder bm25")
    heights = [float(dot.get_attribute("cy")) for dot in page.locator("circle").all()]
    assert len(heights) == 5 and heights == sorted(heights, reverse=True)
    assert "weather (1)" in page.locator("tr", has_text="music").first.inner_text()
    misses = page.locator("section", has=page.get_by_role("heading", name="Misses"))
    assert misses.locator("article:visible").count() == 3
    for words, count in (("SALARY hr", 1), ("no such words", 0), ("退款", 1)):
        misses.get_by_role("searchbox").fill(words)
        assert misses.locator("article:visible").count() == count
        assert misses.locator("output").inner_text() == f"{count} of 3"
    misses.locator("summary:visible").click()
    assert "music (missed)" in misses.locator("table:visible").inner_text()


def test_checks_page_lists_each_finding_with_its_place(opened):
    lines("tools.jsonl", [*TOOLS, tool(MARKUP.replace("\x1b", ""), "")])
    finding = opened("check tools.jsonl --encoder bm25").locator("article").inner_text()
    assert "has no description" in finding and "tools.jsonl:9" in finding


def test_a_page_is_bounded_and_says_what_it_leaves_out(cli):
    turns = (turn(f"q{n} {'x' * 10**6 * (n == 0)}", "timer", offered=[]) for n in range(1200))
    lines("log.jsonl", [record for records in turns for record in records])
    assert len(cli("report log.jsonl --json --html page.html").json["recovered"]) == 1200
    page = Path("page.html").read_text("utf-8")
    assert page.count("<article") == 1000 and "first 1,000 of 1,200" in page and len(page) < 300_000


def test_a_page_that_cannot_be_written_loses_no_result(cli):
    ended = cli("eval tools.jsonl cases.jsonl --encoder bm25 --json --html tools.jsonl/page.html")
    assert ended.code == 2 and "cannot be written" in ended.err and ended.json["cases"] == 5


def test_reports_page_shows_use_and_misses(opened):
    lines("log.jsonl", turn(MARKUP, "timer", offered=[], version=MARKUP, ms=12.5))
    page = opened("report log.jsonl")
    assert "12.5" in page.locator("tr", has_text="timer").inner_text()
    assert page.locator("article .tag").inner_text() == "timer"
