"""The page of a real pytest run, in a real browser."""

import os
import shutil

import pytest
from reports.samples import AWKWARD_SUITE, SHOWN, SUITE

playwright = pytest.importorskip("playwright.sync_api")

pytestmark = pytest.mark.skipif(
    not shutil.which("chromium") and "CI" not in os.environ, reason="chromium is not on PATH"
)

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)


@pytest.fixture
def visit(browser, pytester, run):
    """Opens a suite's report. Any request or complaint from the page fails the test."""
    report, events, pages = pytester.path / "report.html", [], []

    def visit(suite=SUITE, **options):
        pytester.makepyfile(test_it=suite)
        run(f"--modelcheck-html={report}", "--tb=no")
        page = browser.new_page(**options)
        pages.append(page)
        page.set_default_timeout(10_000)
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(error.message))
        page.goto(report.as_uri())
        return page

    yield visit
    for page in pages:
        page.close()
    assert events == [report.as_uri()]


def badges(page, which=".gate"):
    return page.locator(f"{which}:visible .badge").all_inner_texts()


def test_failures_are_first_and_open_without_javascript(visit):
    page = visit(java_script_enabled=False)
    assert badges(page) == ["FAIL", "ERROR", "XFAIL", *["PASS"] * 4]
    assert badges(page, ".gate[open]") == ["FAIL", "ERROR"]
    assert page.get_by_role("img", name="accuracy").is_visible()
    assert not page.get_by_role("search").is_visible()
    page.locator("summary", has_text="assert_auc_at_least").click()
    assert page.get_by_role("img", name="ROC curve").is_visible()


def test_filters(visit):
    page = visit()
    page.locator("label", has_text="Passed").click()
    assert badges(page) == ["PASS"] * 4
    page.get_by_role("searchbox").fill("CV_score flowers")
    assert badges(page) == ["PASS"]
    assert page.get_by_role("status").inner_text() == "Showing 1 of 7"
    page.locator("label", has_text="All").click()
    page.get_by_role("searchbox").fill("cv_score")
    assert badges(page) == ["FAIL", "PASS"]
    page.get_by_role("searchbox").fill("no such gate")
    assert page.locator("section:visible").count() == 0


def test_keyboard(visit):
    page = visit()
    for key in ("Tab", "ArrowRight"):
        page.keyboard.press(key)
    assert badges(page) == ["FAIL"]
    for key in ("ArrowLeft", "/", *"roc_auc", "Tab", "Tab"):
        page.keyboard.press(key)
    assert page.locator("figure:visible").count() == 0
    page.keyboard.press("Enter")
    assert page.get_by_role("img", name="ROC curve").is_visible()


def test_light_and_dark(visit):
    page = visit()

    def colour(selector, part="color"):
        text = page.locator(selector).first.evaluate(f"e => getComputedStyle(e).{part}")
        return [int(channel) for channel in text[4:-1].split(",")]

    for scheme, sign in (("light", 1), ("dark", -1)):
        page.emulate_media(color_scheme=scheme)
        assert sign * (sum(colour("body", "backgroundColor")) - sum(colour("h1"))) > 500
        assert colour(".expected .badge") != colour(".failed .badge")


def test_users_text_stays_text_and_fits_a_phone(visit):
    page = visit(AWKWARD_SUITE, viewport={"width": 375, "height": 700})
    page.get_by_role("button", name="Open all").click()
    assert page.locator(".gate:not([open])").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert page.evaluate("[window.hit, document.scripts.length, document.images.length]") == [
        None,
        1,
        0,
    ]
    for where in (".title", ".checks", "figure svg"):
        text = "".join(page.locator(where).all_text_contents())
        assert [shown for shown in SHOWN if shown not in text and "\\" not in shown] == []
    assert SHOWN[1] in page.locator(".matrix").inner_text()
    assert all(shown in page.locator("main").inner_text() for shown in SHOWN)


def test_a_run_without_gates(visit):
    page = visit("def test_nothing(): pass")
    assert page.get_by_role("heading", level=1).inner_text() == "No gates ran"
    policy = page.locator("meta[http-equiv=Content-Security-Policy]").get_attribute("content")
    assert policy.startswith("default-src 'none';")
