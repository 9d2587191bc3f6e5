import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from pytest_modelcheck import TimeFolds, assert_cv_score, evaluate, evaluate_predictions
from pytest_modelcheck.evaluations.responses.source import pooled
from pytest_modelcheck.metrics import mase

from support import failure, refused

rng = np.random.default_rng(0)
panel = pd.DataFrame({"unique_id": np.repeat(list("abc"), 60), "ds": np.tile(np.arange(60), 3)})
panel["y"] = np.repeat([1, 30, 900], 60) * (5 + rng.normal(size=180)) * (1 + panel.ds / 20)
panel["guess"] = panel.y * rng.normal(1, 0.2, 180)
panel = panel[(panel.unique_id != "c") | (panel.ds < 55)].sample(frac=1, random_state=0)


def oracle(scored, history, season):
    losses = pytest.importorskip("utilsforecast.losses")
    return losses.mase(scored, ["guess"], season, history.sort_values("ds")).guess.mean()


def given(table, **options):
    options = {"groups": table.unique_id, "time": table.ds, **options}
    return evaluate_predictions(table.y, y_pred=table.guess, **options)


@pytest.mark.parametrize("season", [1, 7])
def test_each_fold_is_scaled_by_the_history_before_it(season):
    keys = {"groups": panel.unique_id, "time": panel.ds}
    run = evaluate(LinearRegression(), panel[["guess"]], panel.y, cv=TimeFolds(3), **keys)
    expected = []
    for _, fold in run.predictions().groupby("fold"):
        scored = panel.iloc[fold.row].assign(guess=fold.prediction.to_numpy())
        expected.append(oracle(scored, panel[panel.ds < scored.ds.min()], season))
    assert run.scores(mase(season)) == pytest.approx(expected)


def test_given_predictions_are_scaled_by_their_own_rows():
    expected = oracle(panel, panel, 2)
    result = failure(assert_cv_score, given(panel), scoring=mase(2), at_most=expected * 0.99)
    assert result.value == pytest.approx(expected)


def test_a_segment_keeps_the_scales_of_the_whole():
    late = np.flatnonzero(panel.ds % 7 == 3)
    part = pooled(given(panel), ("predict",)).take(late)
    assert mase()(part) == pytest.approx(oracle(panel.iloc[late], panel, 1))


def test_weights():
    weights = panel.unique_id.map({"a": 1, "b": 3, "c": 0})
    a, b = (given(panel[panel.unique_id == name]).scores(mase()) for name in "ab")
    assert given(panel, sample_weight=weights).scores(mase()) == pytest.approx((a + 3 * b) / 4)


def test_what_cannot_be_scaled_is_refused():
    with refused("Pass time="):
        given(panel, time=None).scores(mase())
    with refused("Pass groups="):
        given(panel, groups=None).scores(mase())
    with refused("the series 'b'.*wape"):
        given(panel.assign(y=panel.y.where(panel.unique_id != "b", 2.5))).scores(mase())
    with refused("too short for a season of 500"):
        given(panel).scores(mase(500))
