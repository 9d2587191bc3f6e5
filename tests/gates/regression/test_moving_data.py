"""`assert_no_regression` tells a change of the model from a change of the data."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, TimeSeriesSplit

import pytest_modelcheck as mc
from pytest_modelcheck.data.spans import read_time, show_time
from pytest_modelcheck.metrics import metric

from support import refused


def panel(months, start=0):
    dates = pd.date_range("2021-01-01", periods=60, freq="MS")
    t = pd.MultiIndex.from_product([dates, range(40)], names=["month", "shop"]).to_frame(False)
    rng = np.random.default_rng(0)
    t["plan"], t["online"] = rng.uniform(80, 120, len(t)), rng.random(len(t)) < 0.3
    t["units"] = t["plan"] * rng.normal(1, 0.05, len(t))
    return t[t["month"].isin(dates[start:months])].reset_index(drop=True)


def spoilt(t):
    return t.assign(plan=t["plan"].where(~t["online"], 100))


def forecast(t, **folds):
    cv = mc.TimeFolds(6, test_size="3 months", **folds)
    return mc.evaluate(LinearRegression(), t, "units", time="month", groups="shop", cv=cv)


def test_a_fault_that_comes_with_a_new_month_is_named(gate):
    gate(forecast(panel(48)), scoring="wape", update=True)
    sound, same = (gate(forecast(panel(months)), scoring="wape") for months in (49, 48))
    assert sound.passed
    assert sound.details["sure_catch"] == pytest.approx(same.details["sure_catch"])
    result = gate(forecast(spoilt(panel(49))), scoring="wape")
    assert result.headline.startswith("on the baseline's own periods, wape rose")
    assert (result.details["changed_columns"], result.details["blamed"]) == (["plan"], "model")
    assert result.details["segment"] == "online = True"
    assert "New rows  40 from 2025-01-01" in result.message
    assert re.search(r"worst: fold \d, 202\d-\d\d-01 to 202", result.message)


def test_a_broken_month_is_blamed_on_the_data(gate):
    gate(forecast(panel(48)), scoring="wape", update=True)
    t = panel(49)
    t.loc[t["month"] == "2025-01-01", "units"] /= 2
    result = gate(forecast(t.sample(frac=1, random_state=0)), scoring="wape")
    assert result.headline.startswith("wape on the new rows is ")
    assert "times that of the period before" in result.message
    assert ("look at the data" in result.message, result.details["blamed"]) == (True, "data")


@pytest.mark.parametrize(("corrected", "found"), [("2024-11-01", True), ("2021-01-01", False)])
def test_periods_with_corrected_labels_are_left_out(gate, corrected, found):
    gate(forecast(panel(48)), scoring="mae", update=True)
    t = panel(49)
    t.loc[(t["month"] == corrected) & (t["shop"] == 0), "units"] += 1
    result = gate(forecast(t), scoring="mae")
    assert result.passed
    assert ("1 of 6 periods" if found else "A saved run would") in result.message
    assert not gate(forecast(t.assign(plan=100)), scoring="mae").passed


def test_a_rolled_window_keeps_the_periods_that_it_can_train_for(gate):
    gate(forecast(panel(48), window="1 year"), scoring="mae", update=True)
    result = gate(forecast(panel(51, 3), window="1 year"), scoring="mae")
    assert result.details["drop"] == pytest.approx(0, abs=1e-6)


def test_a_refresh_takes_the_old_exam_from_the_cache(gate, session):
    gate(forecast(panel(48)), scoring="mae", update=True)
    before = session.fits["run"]
    gate(forecast(panel(48)), scoring="mae")
    assert session.fits["run"] == before
    gate(forecast(panel(49)), scoring="mae")
    assert session.fits["run"] == before + 6


def test_own_code_is_fitted_at_most_twice_as_often(gate):
    fits = []

    def train(X, y):
        fits.append(len(X))
        return LogisticRegression().fit(X, y)

    t = panel(60).assign(high=lambda t: t["units"] > 110)
    options = {"task": "classification", "cv": 5}
    gate(train, t[["plan"]][:2000], t["high"][:2000], update=True, **options)
    counts = []
    for rows in (2000, 2100):
        fits.clear()
        assert gate(train, t[["plan"]][:rows], t["high"][:rows], **options).passed
        counts.append(len(fits))
    assert counts[0] < counts[1] <= 2 * counts[0]


@pytest.mark.parametrize("rows", [990, 2000])
@pytest.mark.parametrize(
    "cv", [None, 5, 0.3, KFold(4), TimeSeriesSplit(4), mc.StableFolds(5)], ids=str
)
def test_appended_rows_leave_the_first_ones_as_the_exam(gate, cv, rows):
    def judge(t, **options):
        t = t.drop(columns="month")
        return gate(LinearRegression(), t, "units", cv=cv, scoring="mae", by=t["online"], **options)

    judge(panel(60)[:rows], update=True)
    result = judge(panel(60)[: rows + 100])
    assert (result.passed, result.details["shared_exam"]["by"]) == (True, "rows")
    assert result.details["drop"] == pytest.approx(0, abs=1e-6)
    assert judge(spoilt(panel(60))[: rows + 100]).details["changed_columns"] == ["plan"]


@pytest.mark.parametrize("kind", ["prefit", "backtest", "scorer"])
def test_periods_of_a_model_that_is_not_refitted(gate, kind):
    fitted = LinearRegression().fit(panel(10)[["plan"]], panel(10)["units"])

    def judge(t, **options):
        if kind == "backtest":
            run = mc.evaluate_predictions(
                t["units"], y_pred=t["plan"], time=t["month"], folds=t["month"]
            )
        else:
            run = mc.evaluate(fitted, t[["plan"]], t["units"], time=t["month"], cv="prefit")
        scoring = (lambda model, X, y: model.score(X, y)) if kind == "scorer" else "mae"
        return gate(run, scoring=scoring, **options)

    judge(panel(30, 20), update=True)
    grown = panel(31, 21 if kind == "backtest" else 20)
    assert judge(grown).details["drop"] == pytest.approx(0, abs=1e-6)
    assert judge(spoilt(grown)).details["blamed"] == "model"


def answers(rows=400, broken=(), relabelled=(), gone=()):
    y = np.where(np.arange(rows) % 2, "spam", "ham")
    other = np.where(y == "ham", "spam", "ham")
    wrong = (np.arange(rows) % 7 == 0) | np.isin(np.arange(rows), broken)
    t = pd.DataFrame({"id": [f"m{i}" for i in range(rows)], "said": np.where(wrong, other, y)})
    t["y"] = np.where(np.isin(t.index, relabelled), other, y)
    return mc.evaluate_predictions("y", y_pred="said", X=t.drop(index=list(gone))[::-1], ids="id")


def test_an_edited_set_is_compared_by_id(gate):
    gate(answers(), keep_ids=True, update=True)
    assert '          "m1": ["spam", "spam"],' in gate.path.read_text().splitlines()
    edits = {"rows": 410, "relabelled": [1, 2, 3], "gone": [4]}
    assert "3 examples whose label changed and 1 example now gone" in gate(answers(**edits)).message
    result = gate(answers(broken=range(50, 56), **edits), keep_ids=True)
    assert result.headline.startswith("on the baseline's own examples, accuracy fell")
    assert sorted(result.details["worse_rows"]) == [f"m{i}" for i in range(50, 56)]
    hard = answers(420, broken=range(400, 420))
    assert gate(hard, keep_ids=True).headline.startswith("accuracy on the new rows is 0.000")
    gate(hard, keep_ids=True, update=True)
    assert gate(hard, keep_ids=True).passed


def test_without_kept_ids_other_labels_need_a_new_baseline(gate):
    gate(answers(), update=True)
    assert '"m17"' not in gate.path.read_text()
    assert "the same ids have other labels" in gate(answers(relabelled=[1])).headline


def test_an_edit_of_a_kept_outcome_shows(gate):
    gate(answers(), keep_ids=True, update=True)
    gate.path.write_text(
        gate.path.read_text().replace('"m1": ["spam", "spam"]', '"m1": ["spam", "ham"]')
    )
    assert "edited" in gate(answers(), keep_ids=True).headline


def test_keep_ids_refuses_what_it_cannot_keep(gate):
    with refused("Pass ids="):
        gate(mc.evaluate_scores([1, 0] * 20, better="higher"), keep_ids=True)
    with refused("up to 20,000 rows"):
        gate(answers(20_001), keep_ids=True)


@pytest.mark.parametrize(
    "kind", ["scores", "classes", "labels", "outputs", "text", "anomaly", "ranking", "runs"]
)
def test_kept_responses_come_back_for_every_task(gate, kind):
    rng = np.random.default_rng(0)
    y, number, two = rng.integers(0, 2, 330), rng.random(330), rng.random((330, 2))
    words = np.array(["a", "b", "c"])[rng.integers(0, 3, (2, 330))]

    @metric(better="higher")
    def starts_alike(y_true, y_pred):
        return np.mean([a[0] == b[0] for a, b in zip(y_true, y_pred, strict=True)])

    truth, said, scoring = {
        "scores": (y, {"y_score": number}, "roc_auc"),
        "classes": (words[0], {"y_score": rng.dirichlet([1, 1, 1], 330)}, "log_loss"),
        "labels": ((two > 0.5) * 1, {"y_pred": (two > 0.4) * 1}, "accuracy"),
        "outputs": (two, {"y_pred": two**2}, "rmse"),
        "text": (words[0], {"y_pred": np.char.add(words[1], " thing")}, starts_alike),
        "anomaly": (1 - 2 * (number > 0.8), {"y_pred": 1 - 2 * (number > 0.7)}, "f1"),
        "ranking": (y, {"y_pred": number, "groups": np.arange(330) // 10}, "ndcg"),
        "runs": (number, {"y_pred": number + two[:, 0]}, "mae"),
    }[kind]

    def run(rows):
        rows, task = (
            np.tile(rows, 1 + (kind == "runs")),
            kind if kind in ("anomaly", "ranking") else None,
        )
        own = {key: values[rows] for key, values in said.items()}
        runs = np.arange(len(rows)) * 2 // len(rows) if kind == "runs" else None
        return mc.evaluate_predictions(truth[rows], ids=rows, task=task, runs=runs, **own)

    gate(run(np.arange(300)), scoring=scoring, keep_ids=True, update=True)
    result = gate(run(np.arange(329, 9, -1)), scoring=scoring, keep_ids=True)
    assert result.details["shared_exam"]["by"] == "examples"
    assert result.details["drop"] == pytest.approx(0, abs=1e-6)


def test_an_update_follows_the_data_but_not_a_slip(gate):
    gate(answers(), update=True)
    recorded = gate.path.read_text()
    gate(answers(broken=[1]), update=True)
    assert gate.path.read_text() == recorded
    gate(answers(410, broken=[1]), update=True)
    changed = set(gate.path.read_text().splitlines()) - set(recorded.splitlines())
    assert '        "rows": 410,' in changed
    assert len(changed) <= 7 * recorded.count('"checksum"')


def test_a_large_gain_is_a_warning(gate):
    t = panel(40).assign(high=lambda t: t["units"] > 100).drop(columns="month")
    gate(LogisticRegression(), t[["online", "high"]], "high", update=True)
    result = gate(LogisticRegression(), t[["online", "units", "high"]], "high")
    assert (result.passed, "Lock that in" in result.message) == (True, False)
    assert "assert_no_lookahead. What changed: added column 'units'" in result.warnings[0]


@given(
    st.integers(-(10**15), 4 * 10**15).map(lambda us: us - us % 10 ** (us % 9)),
    st.sampled_from(["UTC", "Europe/Berlin", "America/Sao_Paulo"]),
)
def test_the_time_of_a_period_is_read_as_it_was_written(time, zone):
    zone = pd.Timestamp(0, tz=zone).tzinfo
    assert read_time(show_time(float(time), zone), zone) == time


def test_kept_measurements_keep_their_errors(gate):
    y, errors = 1.7e9 + np.arange(300.0), np.random.default_rng(0).normal(size=300)

    def judge(factor, **options):
        run = mc.evaluate_predictions(y, y_pred=y + factor * errors, ids=range(300))
        return gate(run, scoring="mae", keep_ids=True, **options)

    judge(1, update=True)
    assert (judge(1).details["drop"], judge(1.1).passed) == (0, False)


def test_segments_and_columns_survive_a_corrected_label(gate):
    def judge(broken=False, **options):
        row, rng = np.arange(1000), np.random.default_rng(0)
        t = pd.DataFrame({"id": row, "kind": np.where(row < 100, "a", "b"), "x": rng.random(1000)})
        wrong = (row % 10 == 0) ^ (broken & ((row < 12) | ((row > 870) & (row % 10 == 0))))
        t = t.assign(
            y=row % 2 ^ (broken & (row == 501)),
            said=row % 2 ^ wrong,
            x=t["x"] * (1 + broken),
            z=rng.random(1000),
        )
        run = mc.evaluate_predictions("y", y_pred="said", X=t, ids="id")
        return gate(run, scoring="accuracy", by="kind", keep_ids=True, **options)

    judge(update=True)
    result = judge(True)
    assert (result.details["blamed"], result.details["changed_columns"]) == ("model", ["x"])
    assert "kind = 'a'" in result.message


def test_appended_rows_do_not_hide_other_weights(gate):
    def judge(rows, weight, **options):
        y, hard = np.arange(rows) % 2, np.arange(rows) % 7 == 0
        run = mc.evaluate_predictions(y, y_pred=y ^ hard, sample_weight=np.where(hard, weight, 1))
        return gate(run, scoring="accuracy", **options)

    judge(1000, 2, update=True)
    assert judge(1020, 1.98).passed
    assert "other weights" in judge(1020, 0.5).headline


@pytest.mark.parametrize(("months", "start"), [(60, 0), (49, 1)])
def test_a_broken_month_shows_after_sound_ones_and_in_a_rolled_window(gate, months, start):
    gate(forecast(panel(48)), scoring="mae", update=True)
    t = panel(months, start)
    assert gate(forecast(t), scoring="mae").passed
    t.loc[t["month"] == t["month"].max(), "units"] *= 0.8
    assert re.match("mae on the new(est)? rows", gate(forecast(t), scoring="mae").headline)


def test_other_scores_are_not_taken_for_the_first_rows(gate):
    scores = np.random.default_rng(0).random(630)
    gate(mc.evaluate_scores(scores[:300], better="higher"), update=True)
    assert "cannot tell" in gate(mc.evaluate_scores(scores[300:], better="higher")).message


def test_folds_that_part_a_period_are_found_as_the_first_rows(gate):
    options = {"time": "month", "cv": TimeSeriesSplit(4), "scoring": "mae"}
    gate(LinearRegression(), panel(48), "units", update=True, **options)
    result = gate(LinearRegression(), panel(49), "units", **options)
    assert result.details["shared_exam"]["by"] == "rows"


def test_rows_go_by_their_positions_in_the_table_of_today(gate):
    old, new = (panel(n).sort_values(["shop", "month"], ignore_index=True) for n in (48, 49))
    gate(forecast(old), scoring="mae", update=True)
    new.loc[broken := (new["shop"] == 30) & (new["month"] >= "2024-01-01"), "plan"] = 900
    assert broken[gate(forecast(new), scoring="mae").details["worse_rows"][:5]].all()
