import re

import pytest
from reports.samples import record

from pytest_modelcheck.core.run import Run
from pytest_modelcheck.reports.markdown import render


def test_failures_are_explained_and_passes_folded():
    text = render(Run([record(test="good"), record(0.5, test="bad", lines=("Add data.",))]))
    above, folded = text.split("<details>")
    assert above.startswith("### ❌ modelcheck: 1 failed, 1 passed\n")
    assert "accuracy is 0.500, below the required 0.900\n  Add data.\n" in above
    assert "`good`" not in above
    assert "| `good` | `cv_score` | `accuracy` | 0.950 | >=\xa00.900 | +0.050 |" in folded


def test_an_expected_failure_is_not_red():
    text = render(Run([record(0.5, expected=True)]))
    assert "❌" not in text
    assert "<summary>1 expected failure</summary>" in text


def test_changes_against_the_baseline():
    gates = [
        record(0.93, details={"baseline": 0.95, "changes": ["the data"]}),
        record(0.95000001, details={"baseline": 0.95, "changes": []}),
        record(outcome="failed", checks=(), details={"baseline": None}),
    ]
    text = render(Run(gates, baselines=["Recorded 1 baseline"]))
    assert "| 0.950 | 0.930 | -0.020 | `the data` |" in text
    assert "| 0.950 | 0.950 | ≈ 0 |" in text
    assert "- `Recorded 1 baseline`" in text


def test_it_opens_with_the_target_branchs_score_beside_todays():
    saved = {"baseline": None, "saved_run": {"commit": "abc1234", "score": 0.95}}
    shared = {"by": "periods", "before": 0.95, "now": 0.95, "left_out": ""}
    gates = [record(0.5, details=saved | {"shared_exam": shared, "blamed": "data"})]
    heading, _, row, *_ = render(Run(gates)).splitlines()[2:]
    assert "| Baseline | Target branch `abc1234` | Now | Change |" in heading
    assert "| none | 0.950 | 0.500 | -0.450 | On `the same periods`: 0.950 → 0.950" in row
    assert "look at the data" in row


def test_many_baselines_do_not_crowd_out_a_failure():
    text = render(Run([record(details={"baseline": 0.95})] * 2000 + [record(0.5)]))
    assert "below the required" in text


def test_every_budget_is_kept_with_whole_rows_and_failures_first():
    gates = [record(0.5 if i % 2 else 1.0, label="정확도", test=f"t{i}") for i in range(8)]
    run = Run(gates)
    whole = render(run)
    heading = len(whole.partition("\n")[0].encode()) + 1
    counts = set()
    for budget in range(-1, len(whole.encode()) + 1):
        text = render(run, budget)
        assert len(text.encode()) <= max(budget, 0)
        assert bool(text) == (budget >= heading)
        kept = re.findall(r"`t(\d)`", text)
        assert kept == list("13570246")[: len(kept)]
        assert text.count("```") % 2 == 0
        assert text.count("<details>") == text.count("</details>")
        for line in set(text.splitlines()) - set(whole.splitlines()):
            assert line.startswith(f"_{8 - len(kept)} more row")
        assert ("left out" in text) == (len(kept) < 8) or text.count("\n") <= 1
        counts.add(len(kept))
    assert counts == set(range(9))


def test_thousands_of_gates_fit_in_a_comment():
    text = render(Run([record()] * 2000 + [record(0.5, lines=("x" * 100_000, *"y" * 1000))]))
    assert len(text.encode()) <= 60_000
    assert "below the required" in text
    assert "more rows left out" in text


@pytest.mark.parametrize(
    ("label", "cell"),
    [("a|b", r"`a\|b`"), ("`a``", "``` `a`` ```"), ("a\nb", r"`a\nb`"), ("\udc80", r"`\udc80`")],
)
def test_text_cannot_leave_its_cell(label, cell):
    assert f"| {cell} |" in render(Run([record(label=label)]))


def test_text_cannot_leave_its_code_block():
    assert "\n  ```\n````\n" in render(Run([record(0.5, lines=("```",))]))


def test_no_gates():
    assert render(Run([])).startswith("### modelcheck: no gates ran\n")
