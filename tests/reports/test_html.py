import math
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from reports.samples import record

import pytest_modelcheck as mc
from pytest_modelcheck.core.charts import Chart, Series
from pytest_modelcheck.core.run import Run
from pytest_modelcheck.reports import json_file, markdown
from pytest_modelcheck.reports.drawing import bars, matrix, plots
from pytest_modelcheck.reports.drawing.canvas import WIDTH, Canvas
from pytest_modelcheck.reports.drawing.scale import Scale
from pytest_modelcheck.reports.html import render
from pytest_modelcheck.reports.terminal import Terminal


def visited(canvas, style):
    """The points of the paths of one style, read back from their SVG commands."""
    points = []
    for path in (path for found, path in canvas.paths if found.startswith(style)):
        x = y = 0
        for command, first, second in re.findall(r"([mlhv])(-?\d+) ?(-?\d+)?", path):
            x += 0 if command == "v" else int(first)
            y += int(first if command == "v" else second or 0)
            points.append((x, y))
    return list(dict.fromkeys(points))


def heavy(kind):
    """A real failure on ten classes with long names, predicted by noise."""
    rng = np.random.default_rng(0)
    classes = np.array([f"a rather long class name {i}" for i in range(10)])
    y, scores = rng.choice(classes, 3000), rng.dirichlet(np.ones(10), 3000)
    X = pd.DataFrame(
        {"customer segment": rng.choice([f"{'region ' * 5}{i}" for i in range(40)], 3000)}
    )
    guesses = classes[scores.argmax(axis=1)]
    noise = mc.evaluate_predictions(y, y_pred=guesses, y_score=scores, classes=classes, X=X)
    gates = {
        "auc": lambda: mc.assert_auc_at_least(noise, threshold=0.9),
        "pr": lambda: mc.assert_auc_at_least(noise, threshold=0.9, curve="pr"),
        "matrix": lambda: mc.assert_confusion(noise, min_class_recall=0.9),
        "slices": lambda: mc.assert_slices(noise, by="customer segment", at_least=0.9),
    }
    with pytest.raises(mc.GateFailure) as caught:
        gates[kind]()
    return replace(caught.value.result, test="tests/test_models.py::test_quality[forest]")


@pytest.mark.parametrize("kind", ["auc", "pr", "matrix"])
def test_fifty_heavy_gates_take_under_300_kb_with_their_own_charts(kind):
    result = heavy(kind)
    page = render(Run([result] * 50))
    assert len(page.encode()) < 300_000
    wanted = [chart.title for chart in result.charts if chart.title != "What missed"]
    assert [page.count(f"<figcaption>{title}<") for title in wanted] == [50] * len(wanted) != []


def test_fifty_wordy_gates_take_under_300_kb():
    assert len(render(Run([heavy("slices")] * 50)).encode()) < 300_000


def test_charts_give_way_to_the_size_limit_and_say_so():
    folds = [Series("held out", [i % 7 / 7 for i in range(40)])]
    charts = (Chart("points", "f1", folds, ticks=[str(i) for i in range(40)]),) * 6
    page = render(Run([record(charts=charts)] * 49 + [record(0.5, charts=charts)]))
    failed, *passed = (card.count("<figure>") for card in page.split("<details class=gate")[1:])
    assert len(page.encode()) < 300_000
    assert failed >= max(passed) >= min(passed) >= 1
    assert "left out to keep the page small" in page


def test_details_stay_off_the_page():
    assert render(Run([record(details={"rows": list(range(999))})])) == render(Run([record()]))


@pytest.mark.parametrize(
    ("results", "verdict"),
    [
        ([], "No gates ran"),
        ([record(), record()], "All 2 gates passed"),
        ([record(), record(0.5)], "1 of 2 gates failed"),
        ([record(0.5, outcome="error", checks=())], "1 of 1 gate did not pass"),
        ([record(0.5, expected=True)], "No unexpected failures"),
    ],
)
def test_the_verdict(results, verdict):
    assert f"<h1>{verdict}</h1>" in render(Run(results))


def test_what_is_known_of_the_run():
    gate = record(notes=("few rows",), lines=("ten folds",), sketch=("a good fit",))
    run = Run([gate], {"run": 3, "reused": 4}, ["own code"], ["pruned one"], {"numpy": "9.1"}, 77)
    text = " ".join(re.sub("<[^>]*>", " ", render(run)).split())
    wanted = ["few rows", "ten folds", "a good fit", "3 fits run, 4 reused", "own code"]
    assert [t for t in (*wanted, "pruned one", "numpy 9.1", "seed 77") if t not in text] == []


def test_every_report_takes_values_that_are_not_numbers():
    run = Run([record(math.nan, scores=(0.5, math.nan), details={"baseline": 0.5})])
    terminal = "".join(text for line in Terminal().report(run) for text, _ in line)
    for text in (render(run), markdown.render(run), json_file.render(run), terminal):
        assert "not a finite number" in text


@pytest.mark.parametrize("kind", ["points", "lines", "bars", "matrix"])
@given(values=st.lists(st.none() | st.floats(), max_size=5))
@example(values=[0.0, 0.0])
@example(values=[1.0, 1.0 + 2e-16])
@example(values=[-1.7e308, 1.7e308, None])
@example(values=[5e-324, 1e-310])
def test_any_values_are_drawn_inside_the_picture(kind, values):
    series = [Series("a", values, low=values, high=values)]
    rules = [("limit", value) for value in values[:1]]
    chart = Chart(kind, "t", series, ticks=["x"] * len(values), rules=rules)
    drawable = any(value is not None and math.isfinite(value) for value in values)
    assert ("<figure>" in render(Run([record(charts=(chart,))]))) == drawable
    if drawable and kind != "matrix":
        canvas = (bars if kind == "bars" else plots).draw(chart)
        assert all(0 <= x <= WIDTH and 0 <= y <= canvas.height for x, y in visited(canvas, ""))


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([0.91, 0.99], "0.90 0.92 0.94 0.96 0.98 1.00"),
        ([-3, 0.5], "-3 -2 -1 0 1"),
        ([0.3, 0.3], "0.300"),
        ([1e-9, 2e-9], "1e-09 1.2e-09 1.4e-09 1.6e-09 1.8e-09 2e-09"),
    ],
)
def test_axis_labels(values, labels):
    assert [text for _, text in Scale(values, rounded=True).ticks()] == labels.split()


def test_folds_lie_on_their_side_of_the_limit():
    chart = Chart("points", "t", [Series("a", [0.8, 0.9, 1.0])], rules=[("at least", 0.9)])
    canvas = plots.draw(chart)
    below, on, above = (y for _, y in visited(canvas, "dot"))
    assert {y for _, y in visited(canvas, "rule")} == {on}
    assert below - on == on - above > 0
    assert canvas.legend[-1][1] == "at least 0.900"


def test_a_missing_value_breaks_a_line_and_the_current_value_is_marked():
    series = [Series("a", [1, 2, None, 4, 3])]
    canvas = plots.draw(Chart("lines", "t", series, ticks="abcde", marked=[1]))
    assert dict(canvas.paths)["line s0"].count("m") == 2
    assert {x for x, _ in visited(canvas, "guide")} == {visited(canvas, "dot")[1][0]}


def test_bars_grow_both_ways_from_zero_and_misses_are_signed():
    canvas = bars.draw(Chart("bars", "t", [Series("a", [-1, 2])], ticks="ab", marked=[0]))
    (zero, _), (left, _), (also_zero, _), (right, _) = visited(canvas, "bar")
    assert zero == also_zero
    assert right - zero == pytest.approx(2 * (zero - left), abs=2)
    assert right > zero
    assert [text for _, _, text in canvas.labels["ink"]] == ["✕ a", "b"]


def test_small_segments_that_miss_together_have_a_bar():
    shop = np.r_[np.zeros(100, int), 1 + np.arange(60) // 10].astype(str)
    y = np.arange(160) % 2
    run = mc.evaluate_predictions(y, y_pred=np.where(shop == "0", y, 1 - y))
    chart, _ = mc.assert_slices(run, by=shop, at_least=0.9, warn=True).charts
    assert (chart.series[0].y, chart.marked) == ([0], [0])


def test_only_points_on_the_way_are_dropped_from_a_path():
    canvas = Canvas(10)
    canvas.strokes("line", [[(0, 0), (0, 2), (0, 2), (0, 5), (0, 3), (4, 1)]])
    assert visited(canvas, "line") == [(0, 0), (0, 5), (0, 3), (4, 1)]


def test_a_matrix_is_shaded_by_row():
    chart = Chart("matrix", "t", [Series("a", [1000.0, 0.0]), Series("b", [2.0, 0.1])])
    assert matrix.shade(chart) == [
        ("a", [("d4", "1,000"), ("", "0")]),
        ("b", [("e4", "2"), ("d1", "0.100")]),
    ]
