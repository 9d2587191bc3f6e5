import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

from pytest_modelcheck import assert_no_leakage

from support import cancer, failure, load, messy, refused

X, y = cancer(frame=True)
MODEL = GaussianNB()


@pytest.mark.parametrize("name", ["breast_cancer", "iris", "wine", "digits", "diabetes"])
def test_clean_data_has_no_leak_and_needs_no_fit(name, session):
    assert_no_leakage(Ridge() if name == "diabetes" else MODEL, *load(name))
    assert not session.fits


@pytest.mark.parametrize(
    "wrap", [pd.DataFrame, np.asarray, sparse.csr_matrix, lambda X: pl.DataFrame(X.to_numpy())]
)
def test_copied_rows_are_named(wrap):
    rows = np.r_[0:569, 0:40]
    result = failure(assert_no_leakage, MODEL, wrap(X.iloc[rows]), y.to_numpy()[rows])
    assert all(abs(test - train) == 569 for test, train in result.details["duplicates"])
    test, train = result.details["duplicates"][0]
    assert f"Held out: rows {test}, " in result.message
    assert f"order: rows {train}, " in result.message
    assert_no_leakage(MODEL, wrap(X.iloc[rows]), y.to_numpy()[rows], groups=rows)
    assert_no_leakage(MODEL, wrap(X.iloc[rows]), y.to_numpy()[rows], max_duplicate_share=0.2)


def test_a_train_and_test_pair():
    train = X[:400], y[:400]
    assert_no_leakage(MODEL, X[400:], y[400:], cv="prefit", train=train)
    result = failure(
        assert_no_leakage, MODEL, X[390:].iloc[:, ::-1], y[390:], cv="prefit", train=train
    )
    assert result.details["duplicates"] == [[row, 390 + row] for row in range(10)]
    failure(assert_no_leakage, MODEL, *train, cv="prefit", train=train)


def test_rows_that_are_equal_by_chance():
    rng = np.random.default_rng(0)
    for columns, levels in ((1, 9), (3, 2), (6, 4), (14, 2)):
        features = rng.integers(levels, size=(3000, columns))
        assert_no_leakage(MODEL, features, rng.random(3000) < 0.2 + 0.5 * (features[:, 0] > 0))


def test_copied_texts():
    texts = [f"message number {row} about nothing at all" for row in range(100)]
    assert_no_leakage(MODEL, texts, [0, 1] * 50)
    failure(assert_no_leakage, MODEL, texts * 2, [0, 1] * 100)


@pytest.mark.parametrize(
    "leak",
    [
        y + np.random.default_rng(0).normal(0, 0.1, 569),
        y.map({0: "discharged", 1: "referred"}),
        y.where(y == 1),
        y ^ (np.arange(569) % 100 == 0),
        pd.Timestamp("2020") + pd.to_timedelta(y * 1000 + np.arange(569), "D"),
    ],
    ids=["number", "text", "missing", "nearly", "date"],
)
def test_a_column_that_gives_the_class_away(leak):
    assert "column 'later'" in failure(assert_no_leakage, MODEL, X.assign(later=leak), y).headline
    assert_no_leakage(MODEL, X.assign(later=leak), y, ignore=["later"])


def test_a_column_that_gives_the_number_away():
    features, target = load("diabetes")
    leaky = np.column_stack([features, np.log(target)])
    assert "column 10" in failure(assert_no_leakage, Ridge(), leaky, target).headline
    failure(assert_no_leakage, MODEL, X, y, max_feature_score=0.8)


def test_messy_columns_do_not_leak():
    assert assert_no_leakage(
        MODEL, messy(569, 0), y.sample(frac=1, random_state=0).to_numpy()
    ).passed


@pytest.mark.parametrize(("rows", "classes"), [(60, 2), (1000, 26)])
def test_a_leak_with_many_class_boundaries(rows, classes):
    labels = np.arange(rows) % classes
    leak = labels + np.random.default_rng(0).random(rows) / 2
    failure(assert_no_leakage, MODEL, leak[:, None], labels)


def test_a_leak_among_thousands_of_sparse_columns():
    labels = np.arange(1000) % 30 == 0
    words = sparse.random(1000, 3000, 0.05, random_state=0)
    assert_no_leakage(MODEL, words, labels)
    leaky = sparse.hstack([words, labels[:, None]])
    assert "column 3000" in failure(assert_no_leakage, MODEL, leaky, labels).headline


def test_copies_in_disguise():
    values, labels = X.to_numpy(), y.to_numpy()
    twice = np.column_stack([np.random.default_rng(0).permutation(1138), np.r_[values, values]])
    assert "copied rows" in failure(assert_no_leakage, MODEL, twice, np.r_[labels, labels]).headline
    for test in (values[:99].astype("f4"), sparse.csr_matrix(values[:99])):
        result = failure(
            assert_no_leakage, MODEL, test, labels[:99], cv="prefit", train=(values, labels)
        )
        assert result.details["duplicate_share"] == 1


def test_a_leak_in_the_test_rows_only():
    leaky = X[400:].assign(**{"mean radius": y[400:]})
    failure(assert_no_leakage, MODEL, leaky, y[400:], cv="prefit", train=(X[:400], y[:400]))


def test_a_lag_is_no_leak_but_the_future_is():
    walk = pd.Series(np.random.default_rng(0).normal(0.1, 1, 800).cumsum())
    lags, cv = pd.DataFrame({"lag": walk.shift(1).fillna(0)}), TimeSeriesSplit(5)
    assert (
        assert_no_leakage(Ridge(), lags, walk, cv=cv).details["feature_scores"]["column 'lag'"]
        > 0.97
    )
    failure(assert_no_leakage, Ridge(), lags.assign(today=2 * walk), walk, cv=cv)


@pytest.mark.parametrize("groups", [4, 30])
def test_groups_with_their_own_levels_do_not_hide_the_answer(groups):
    rng, group = np.random.default_rng(0), np.arange(1200) % groups
    target = 100 * group + rng.normal(size=1200)
    honest = pd.DataFrame({"group": group, "usual": 100 * group + rng.normal(size=1200)})
    assert_no_leakage(Ridge(), honest, target, groups=group, cv=2)
    leaky = honest.assign(billed=-np.sqrt(target + 10))
    assert (
        "billed" in failure(assert_no_leakage, Ridge(), leaky, target, groups=group, cv=2).headline
    )


def test_groups_do_not_hide_a_class_nor_make_one_up():
    rng, group = np.random.default_rng(0), np.arange(1200) // 30
    labels, trait = group % 2, rng.random(40)[group]
    assert_no_leakage(MODEL, trait[:, None].round(3), labels, groups=group, cv=2)
    failure(assert_no_leakage, MODEL, (labels + trait / 2)[:, None], labels, groups=group, cv=2)


@pytest.mark.parametrize("layout", ["regular", "groups", "columns"])
@pytest.mark.parametrize("shops", [15, 120])
def test_a_lag_in_a_panel_is_no_leak_but_today_is(layout, shops):
    rng = np.random.default_rng(0)
    sales = 40.0 * np.arange(shops) + rng.normal(0, 8, (41, shops))
    panel = pd.DataFrame({"lag": sales[:-1].ravel(), "today": sales[1:].ravel()})
    options = {"cv": TimeSeriesSplit(3)}
    if layout != "regular":
        day, shop = np.divmod(panel.index, shops)
        panel = panel.assign(day=pd.Timestamp("2024") + pd.to_timedelta(day, "D"), shop=shop)
        panel = panel.sample(frac=1, random_state=0).sort_values("day", kind="stable")
    if layout == "groups":
        options["groups"], panel = panel["shop"], panel[["lag", "today"]]
    assert_no_leakage(Ridge(), panel, panel["today"].to_numpy() + 1, ignore="today", **options)
    result = failure(assert_no_leakage, Ridge(), panel, panel["today"].to_numpy() + 1, **options)
    assert "today" in result.headline


def test_rows_of_weight_zero_neither_leak_nor_hide_a_leak():
    rows = np.r_[0:569, 0:200]
    features, labels = X.to_numpy()[rows], y.to_numpy()[rows]
    weights = (np.arange(769) < 569) * 1.0
    failure(assert_no_leakage, MODEL, features, labels, sample_weight=np.ones(769))
    assert_no_leakage(MODEL, features, labels, sample_weight=weights)
    leaky = np.column_stack([features, np.where(weights, labels, 1 - labels)])
    result = failure(assert_no_leakage, MODEL, leaky, labels, sample_weight=weights)
    assert "column 30" in result.headline


def test_copies_are_found_in_the_columns_that_both_sides_have():
    test = X[380:].assign(source="export")
    result = failure(assert_no_leakage, MODEL, test, y[380:], cv="prefit", train=(X[:400], y[:400]))
    assert len(result.details["duplicates"]) == 20


def claims(rows=2000):
    rng = np.random.default_rng(0)
    features = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("pqrs"))
    features["office"] = rng.choice(["north", "south"], rows)
    return features, (rng.random(rows) < 0.08).astype(int), rng


@pytest.mark.parametrize(
    ("leak", "words"),
    [
        (lambda y, u: y ^ (u < 0.05), "under other names"),
        (lambda y, u: np.where(y ^ (u < 0.05), np.where(u < 0.5, "a", "b"), "c"), "other names"),
        (lambda y, u: np.where(y & (u < 0.9), u, 0), "marks a class"),
        (lambda y, u: np.where(y & (u < 0.7), u, np.nan), "filled in for one class"),
    ],
)
def test_a_column_that_is_nearly_the_label(leak, words):
    features, labels, rng = claims()
    assert_no_leakage(MODEL, features, labels)
    features["audit"] = leak(labels, rng.random(len(labels)))
    result = failure(assert_no_leakage, MODEL, features, labels)
    assert "column 'audit'" in result.headline
    assert words in result.message
    assert_no_leakage(MODEL, features, labels, max_feature_score=0.97)


def test_a_noisy_copy_of_several_classes_or_of_an_amount():
    features, _, rng = claims()
    wrong, classes = rng.random(2000) < 0.05, rng.integers(5, size=2000)
    leaky = features.assign(audit=(classes + 1 + wrong) % 5)
    assert "audit" in failure(assert_no_leakage, MODEL, leaky, classes).headline
    paid = rng.lognormal(size=2000) * (rng.random(2000) < 0.3)
    assert_no_leakage(Ridge(), features.assign(fee=(features["p"] > 2) * 1.0), paid)
    leaky = features.assign(audit=3 - 100 * np.where(wrong, rng.permutation(paid), paid))
    assert "equals the target" in failure(assert_no_leakage, Ridge(), leaky, paid).message


def test_a_noisy_copy_of_an_amount_on_another_scale():
    features, _, rng = claims()
    paid = np.exp(features["p"] + rng.normal(0, 0.3, 2000))
    assert_no_leakage(Ridge(), features, paid)
    leaky = features.assign(audit=np.log(paid.mask(paid.index % 20 == 0, rng.permutation(paid))))
    assert "audit" in failure(assert_no_leakage, Ridge(), leaky, paid).headline


def test_a_grade_that_is_lowest_for_most_of_one_class_is_no_copy():
    _, labels, rng = claims()
    grade = np.where(labels, rng.integers(2, 11, 2000), rng.geometric(0.85, 2000))
    assert assert_no_leakage(MODEL, grade[:, None], labels).passed


def test_a_few_positives_can_agree_with_one_of_many_flags_by_luck():
    flags = np.random.default_rng(0).random((300, 600)) < 0.1
    flags[:3, 0] = True
    assert assert_no_leakage(MODEL, flags, np.arange(300) < 3, cv=3).passed


def test_the_last_state_of_a_slow_series_is_no_copy_of_the_label():
    state = pd.Series((np.random.default_rng(0).random(4000) < 0.008).cumsum() % 2)
    last = state.shift(fill_value=0)
    features = pd.DataFrame({"last": last, "since": last.where(last == 1)})
    assert_no_leakage(MODEL, features, state, cv=TimeSeriesSplit(3))
    failure(assert_no_leakage, MODEL, features.assign(now=state), state, cv=TimeSeriesSplit(3))


@pytest.mark.parametrize("times", [1, 4])
def test_rows_copied_with_jitter_are_named(times):
    features, labels, rng = claims()
    rows = np.r_[:2000, np.tile(np.arange(100), times)]
    features, labels = features.iloc[rows].reset_index(drop=True), labels[rows]
    features.iloc[2000:, :4] += rng.normal(0, 0.003, (100 * times, 4))
    result = failure(assert_no_leakage, MODEL, features, labels)
    assert "nearly copied" in result.headline
    assert np.mean([rows[a] == rows[b] for a, b in result.details["near_duplicates"]]) > 0.95
    assert_no_leakage(MODEL, features, labels, groups=rows)
    assert_no_leakage(MODEL, features, labels, max_duplicate_share=0.5)
    assert_no_leakage(MODEL, features, labels, sample_weight=1.0 * (features.index < 2000))
    train = features[:1800], labels[:1800]
    pair = failure(
        assert_no_leakage, MODEL, features[1800:], labels[1800:], cv="prefit", train=train
    )
    assert pair.details["near_duplicates"][:2] == [[200, 0], [201, 1]]


def test_near_copies_in_a_wide_table():
    rng = np.random.default_rng(0)
    wide, rows = rng.normal(size=(300, 200)), np.r_[:300, :30]
    assert_no_leakage(MODEL, wide, np.arange(300) % 2)
    failure(assert_no_leakage, MODEL, wide[rows] + rng.normal(0, 0.01, (330, 200)), rows % 2)


@pytest.mark.parametrize("width", [1, 2, 3])
def test_rows_that_are_close_by_chance(width):
    rng = np.random.default_rng(0)
    features, labels = rng.lognormal(size=(3000, width)), rng.integers(2, size=3000)
    assert assert_no_leakage(MODEL, features, labels).passed
    features[::100] = 1e9  # in standard deviations, all other rows are now close
    cells = rng.integers(12, size=(3000, 3))
    assert assert_no_leakage(MODEL, np.column_stack([features, cells]), labels).passed


def test_copies_are_named_by_id():
    rows = np.r_[0:569, 0:40]
    table = X.iloc[rows].assign(case=[f"C{row}" for row in range(609)], y=y.to_numpy()[rows])
    result = failure(assert_no_leakage, MODEL, table, "y", ids="case")
    test, train = result.details["duplicates"][0]
    assert f"Held out: case C{test}, " in result.message
    assert f"order: case C{train}, " in result.message


@pytest.mark.parametrize("shops", [1, 12])
@pytest.mark.parametrize("prefit", [False, True])
def test_a_lag_goes_by_time_whatever_the_order_of_rows(shops, prefit):
    rng = np.random.default_rng(0)
    sales = 30 * np.arange(shops) + rng.normal(0.2, 1, (601, shops)).cumsum(axis=0)
    day, shop = np.divmod(np.arange(600 * shops), shops)
    table = pd.DataFrame(
        {"day": day, "shop": shop, "lag": sales[:-1].ravel(), "y": sales[1:].ravel()}
    )

    def judge(rows):
        if not prefit:
            return assert_no_leakage(Ridge(), rows, "y", time="day")
        past, future = rows[rows["day"] < 400], rows[rows["day"] >= 400]
        return assert_no_leakage(Ridge(), future, "y", time="day", cv="prefit", train=(past, "y"))

    table = table.sample(frac=1, random_state=0)
    assert judge(table).details["feature_scores"]["column 'lag'"] > 0.97
    assert "today" in failure(judge, table.assign(today=2 * table["y"])).headline


@pytest.mark.parametrize("model", [KMeans(2), IsolationForest()])
def test_clusters_and_anomalies_may_stand_apart_in_one_column(model):
    features, labels, _ = claims()
    features["p"] += 20 * labels
    assert_no_leakage(model, features, labels)
    failure(assert_no_leakage, model, features, labels, max_feature_score=0.9)
    assert (
        "audit" in failure(assert_no_leakage, model, features.assign(audit=labels), labels).headline
    )


def test_without_a_target_only_copies_are_sought():
    assert not assert_no_leakage(KMeans(2), X).details["feature_scores"]
    assert "copied rows" in failure(assert_no_leakage, KMeans(2), X.iloc[np.r_[:569, :60]]).headline
    with refused("max_feature_score does not suit a clustering task"):
        assert_no_leakage(KMeans(2), X, max_feature_score=0.9)


@pytest.mark.parametrize("grades", [2, 5])
def test_a_column_that_gives_relevance_away(grades):
    features, _, rng = claims()
    relevance, wrong = rng.integers(grades, size=2000), rng.random(2000) < 0.05
    options = {"task": "ranking", "groups": np.arange(2000) // 20}
    assert_no_leakage(Ridge(), features.assign(p=features["p"] + relevance), relevance, **options)
    leaky = features.assign(dwell=(relevance + wrong) % grades)
    assert "dwell" in failure(assert_no_leakage, Ridge(), leaky, relevance, **options).headline
