"""The page of a real pytest run, in a real browser."""

import os
import shutil

import pytest
from reports.samples import AWKWARD_SUITE, MANY, ONE_GATE, SHOWN, SUITE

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
    assert {event.partition("#")[0] for event in events} == {report.as_uri()}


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
    assert SHOWN[1] in page.locator("figure:has(.matrix)").inner_text()
    assert all(shown in page.locator("main").inner_text() for shown in SHOWN)


def test_a_run_without_gates(visit):
    page = visit("def test_nothing(): pass")
    assert page.get_by_role("heading", level=1).inner_text() == "No gates ran"
    policy = page.locator("meta[http-equiv=Content-Security-Policy]").get_attribute("content")
    assert policy.startswith("default-src 'none';")


def test_a_crash_beside_a_passing_gate_is_not_green(visit):
    page = visit(f"{ONE_GATE}def test_crash(): raise KeyError")
    assert page.locator("h1").inner_text() == "The run failed: 1 test failed outside a gate"
    assert page.locator("header").get_attribute("class") == "failed"
    assert page.locator("aside li").all_inner_texts() == ["test_it.py::test_crash\nKeyError"]
    assert "the run failed" in page.title()


def test_many_crashes_are_folded_and_can_be_searched(visit):
    page = visit(MANY)
    assert page.locator(".tests li:visible").count() == 0
    assert page.locator(".gate").first.bounding_box()["y"] < 400
    page.get_by_role("searchbox").fill("column27")
    (found,) = page.locator(".tests li:visible").all_inner_texts()
    assert found == "test_it.py::test_crash[27]\nKeyError: '<b>column27'"
    page.get_by_role("searchbox").fill("")
    assert page.locator(".tests li:visible").count() == 0


def test_a_link_that_was_followed_under_a_filter_is_in_view_after_a_reload(visit):
    page = visit(MANY)
    page.get_by_role("searchbox").fill("cost38")
    page.get_by_role("link", name="Link to this gate").click()
    page.reload()
    page.wait_for_timeout(300)  # a browser restores its position late
    assert page.locator(".gate:visible").count() == 40
    assert 0 <= page.locator(".gate", has_text="cost38").bounding_box()["y"] < 300


@pytest.mark.parametrize("rows", [900, 30_000, 300_000])
@pytest.mark.parametrize("names", ["range(10)", "[f'category {i}' for i in range(10)]"])
def test_ten_classes_fit_a_phone(visit, names, rows):
    page = visit(
        f"""
        import numpy as np
        from pytest_modelcheck import *

        def test_it():
            y, said = np.random.default_rng(0).choice({names}, (2, {rows}))
            said[::2] = y[::2]
            run = evaluate_predictions(y, y_pred=said, task="classification")
            assert_confusion(run, min_class_recall=0.9)
        """,
        viewport={"width": 390, "height": 800},
    )
    assert page.locator(".matrix").is_visible()
    assert page.evaluate(CUT_OFF) == []


def test_a_file_that_cannot_be_collected_is_named(visit):
    page = visit("import no_such_module")
    assert page.locator("h1").inner_text().startswith("The run failed")
    assert page.locator("aside li").inner_text().startswith("test_it.py\nModuleNotFoundError")
    assert "No test called a gate" not in page.content()


@pytest.mark.parametrize("scripts", [True, False])
def test_a_link_opens_its_gate_in_the_report_of_a_later_run(visit, pytester, run, scripts):
    page = visit(java_script_enabled=scripts)
    link = page.locator(".gate", has_text="assert_confusion").locator("a").get_attribute("href")
    assert len(set(page.locator(".body").evaluate_all("all => all.map(e => e.id)"))) == 7
    if scripts:
        page.get_by_role("searchbox").fill("latency")
    page.goto(page.url + link)
    playwright.expect(page.locator(".matrix")).to_be_in_viewport()
    pytester.makepyfile(test_it=ONE_GATE + SUITE.replace("recall=0.5", "recall=0.999"))
    run("--modelcheck-html=later.html", "--tb=no")
    later = (pytester.path / "later.html").read_text("utf-8")
    assert f"assert_confusion</code></summary>\n<div class=body id={link[1:]}>" in later


def test_the_counts_follow_the_search(visit):
    page = visit()
    counts = page.locator("#filters label b")
    assert counts.all_inner_texts() == list("71114")
    page.get_by_role("searchbox").fill("cv_score")
    assert counts.all_inner_texts() == list("21001")
    page.get_by_role("searchbox").fill("link")
    assert counts.all_inner_texts() == list("00000")
    assert page.get_by_role("status").inner_text() == "No gate matches."


def test_a_warning_is_open_and_its_lines_and_command_stand_as_given(visit):
    page = visit(
        """
        from pytest_modelcheck.kit import Check, gate, verdict

        @gate
        def assert_own():
            lines = ["Changed:", *(f"  p{i}: {i} to 99" for i in range(10)), "To accept:"]
            checks = [Check("a", 1, "<=", 0)]
            return verdict(checks, metric="a", lines=lines, command="pytest '<x>'")

        def test_it():
            assert_own(warn=True)
        """
    )
    assert page.locator("h1").inner_text() == "No failures, 1 warning"
    assert badges(page, ".gate[open]") == ["WARN"]
    lines = page.locator("pre span")
    assert lines.all_text_contents() == [f"  p{i}: {i} to 99\n" for i in range(10)]
    assert len({line.bounding_box()["y"] for line in lines.all()}) == 10
    assert page.locator("pre code").inner_text() == "pytest '<x>'"


LONG_AND_LARGE = """
import numpy as np
from pytest_modelcheck import *

rng = np.random.default_rng(0)
NAMES = np.array([f"Wholesale buyers in the north-western region, band {i}" for i in range(10)])

def test_millions():
    y = np.arange(600.0)
    run = evaluate_predictions(y, y_pred=y + 10_167_091 * (1 + y % 2))
    by = NAMES[np.arange(600) % 10]
    assert_slices(run, by=by, scoring="neg_mean_absolute_error", at_least=-1e7)

def test_classes():
    y, scores = rng.choice(NAMES, 900), rng.dirichlet(np.ones(10), 900)
    run = evaluate_predictions(y, y_pred=NAMES[scores.argmax(1)], y_score=scores, classes=NAMES)
    with all_gates():
        assert_confusion(run, min_class_recall=0.9)
        assert_auc_at_least(run, threshold=0.9)
"""

CUT_OFF = """() => [
    ...[...document.querySelectorAll(".scroll, pre, figure")]
        .filter(e => e.scrollWidth > e.clientWidth + 1),
    ...[...document.querySelectorAll("svg text")].filter(e => {
        const own = e.getBoundingClientRect(), frame = e.closest("svg").getBoundingClientRect();
        return own.left < frame.left - 1 || own.right > frame.right + 1;
    }),
].map(e => e.textContent)"""


@pytest.mark.parametrize("width", [390, 1200])
def test_long_names_and_large_numbers_are_whole(visit, width):
    page = visit(LONG_AND_LARGE, viewport={"width": width, "height": 800})
    assert page.evaluate(CUT_OFF) == []
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert "…" not in page.locator("main").inner_text()
    bars, matrix = (
        " ".join(page.locator(which).all_text_contents()) for which in ("svg text", ".key li")
    )
    for band in range(10):
        assert f"north-western region, band {band}" in bars
        assert f"north-western region, band {band}" in matrix
    assert "-10,167,091" in bars
    rows = page.locator(".rows tr")
    assert rows.count() == 11
    assert len({round(row.locator("td").last.bounding_box()["x"]) for row in rows.all()}) == 1
    assert "the poorest 6 of 10 classes" in page.locator("figcaption").last.inner_text()
    assert "true positive rate = false positive rate" in page.locator(".legend").last.inner_text()


def test_a_validation_curve_is_in_order_and_names_its_band(visit):
    page = visit(
        SUITE.partition("def test_good")[0]
        + """
def test_it():
    values = [10, 0.01, 1]
    model = GaussianNB(var_smoothing=0.1)
    assert_validation_curve(model, X, y, param_name="var_smoothing", param_range=values, cv=3)
"""
    )
    page.locator(".gate").evaluate("e => e.open = true")
    ticks = sorted(page.locator("svg .mid text").all()[:4], key=lambda t: t.bounding_box()["x"])
    assert [tick.text_content() for tick in ticks] == ["0.01", "0.1", "1", "10"]
    legend = page.locator(".legend").inner_text()
    assert "current: 0.1" in legend
    assert "±1 standard deviation" in legend


# For each bar from the top: on which side of its notch it ends, and whether it is marked.
SIDES = """svg => {
    const points = (selector) => [...svg.querySelectorAll(selector)].flatMap(path => {
        let x = 0, y = 0;
        return path.getAttribute("d").split("m").slice(1).map(stroke => {
            const [, dx, dy, way, step] = stroke.match(/(-?\\d+) ?(-?\\d+)([hv])(-?\\d+)/);
            x += +dx + (way === "h" ? +step : 0);
            y += +dy + (way === "v" ? +step : 0);
            return {x, y, marked: path.classList.contains("marked")};
        });
    }).sort((a, b) => a.y - b.y);
    const notches = points(".notch");
    return points(".bar, .dot").map((end, i) => [Math.sign(end.x - notches[i].x), end.marked]);
}"""


@pytest.mark.parametrize(
    ("call", "badge", "wrong_side"),
    [
        ("assert_slices(run, at_least=0.8)", "PASS", -1),
        ("assert_slices(run, at_least=0.95)", "FAIL", -1),
        ("assert_slices(run, by='shop', max_gap=0.1)", "FAIL", 1),
        ("assert_slices(run, by='shop', min_ratio=0.5)", "PASS", -1),
        ("assert_no_drift(X[:150], X[150:300].assign(size=lambda X: X['size'] + 3))", "FAIL", 1),
    ],
)
def test_each_bar_is_on_the_side_of_its_limit_that_the_verdict_says(visit, call, badge, wrong_side):
    page = visit(
        f"""
        import numpy as np, pandas as pd
        from pytest_modelcheck import *

        rng = np.random.default_rng(0)
        X = pd.DataFrame({{"shop": np.arange(1000) % 20, "size": rng.normal(size=1000)}})
        y = rng.integers(2, size=1000)
        run = evaluate_predictions(y, y_pred=y ^ (rng.random(1000) < 0.18), X=X)

        def test_it():
            {call}
        """
    )
    assert badges(page) == [badge]
    picture = page.locator("figure svg:has(.notch)").first
    sides = picture.evaluate(SIDES)
    assert any(marked for _, marked in sides) == (badge == "FAIL")
    assert all((side == wrong_side) == marked for side, marked in sides if side)
    first = picture.locator(".ink text").first.text_content().removeprefix("✕ ")
    assert first.partition(" (")[0] in page.locator(".title").text_content()
