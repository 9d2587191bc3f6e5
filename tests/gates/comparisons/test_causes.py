"""A failed comparison names its segment, its rows and what changed, and never names wrongly."""

import json
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from pytest_modelcheck import assert_better_than, assert_not_worse_than, evaluate_predictions

from support import cancer, failure


def orders(rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "order": [f"ord#{n}" for n in rng.permutation(rows)],
            "shop": rng.choice(["web", "till", "phone"], rows, p=[0.5, 0.3, 0.2]),
            "basket": rng.normal(size=rows),
            "items": rng.integers(1, 40, rows),
            "late": rng.random(rows) < 0.4,
            "luck": rng.random(rows),
        }
    )


def broken(table, where="shop == 'phone'"):
    return table.assign(basket=table.basket.mask(table.eval(where), -table.basket))


def classes(table, ids="order", before=None):
    """Predictions that follow `basket`, of a truth that follows that of the table `before`."""
    truth = ((table if before is None else before).basket + table.luck - 0.5 > 0).astype(int)
    X = table if ids else table.drop(columns="order")
    said = (table.basket > 0).astype(int)
    return evaluate_predictions(truth, y_pred=said, X=X, ids=ids)


def numbers(table, before=None):
    truth = 100 * (table if before is None else before).basket + 40 * table.luck
    return evaluate_predictions(truth, y_pred=100 * table.basket + 20, X=table, ids="order")


def wrong(run):
    found = run.predictions()
    return set(found.get("id", found.row)[found.truth != found.prediction])


def line(result, label):
    return next((text[10:] for text in result.lines if text.startswith(label)), None)


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_regression_names_its_segment_its_column_and_its_rows(gate, shuffle):
    table = orders()
    gate(old := classes(table), update=True)
    table = table.sample(frac=1, random_state=0) if shuffle else table
    result = gate(new := classes(broken(table), before=table))
    flipped = wrong(new) - wrong(old)
    assert re.fullmatch(
        r"accuracy fell from \S+ to \S+, by \S+; noise explains up to \S+", result.headline
    )
    assert line(result, "Where").startswith(
        f"{len(flipped)} of the {len(flipped)} newly wrong rows have shop = 'phone' (accuracy 0.9"
    )
    assert line(result, "Changed") == "the values of column 'basket'; no parameter or library"
    assert line(result, "Rows").startswith("order ord#")
    assert line(result, "Rows").endswith(f"and {len(flipped) - 5} more went from right to wrong")
    assert set(result.details["worse_rows"]) <= flipped
    assert result.lines[-1].startswith("To accept")
    assert result.command == "pytest test_model.py --modelcheck-update"
    assert not [text for text in ("ord#", "phone") if text in gate.path.read_text()]


def test_recall_names_only_missed_rows_and_two_segments_may_share_the_blame(gate):
    table = orders()
    gate(old := classes(table), scoring="recall", update=True)
    new = classes(broken(table, "items >= 20"), before=table)
    result = gate(new, scoring="recall")
    positives = set(new.predictions().query("truth == 1").id)
    assert set(result.details["worse_rows"]) <= (wrong(new) - wrong(old)) & positives
    assert re.fullmatch(r"2\d <= items < 3\d or items >= 3\d", result.details["segment"])


@pytest.mark.parametrize("make", [classes, numbers])
@pytest.mark.parametrize("seed", range(3))
def test_an_even_drop_blames_no_segment(gate, make, seed):
    table = orders(seed=seed)
    gate(make(table), update=True)
    result = gate(make(broken(table, "index % 5 == 0"), before=table))
    assert (line(result, "Where"), bool(line(result, "Rows"))) == (None, True)


def test_the_source_is_named_though_the_refitted_model_is_worse_everywhere(gate):
    table = orders().drop(columns="shop")
    y = table.basket + table.luck - 0.5 > 0
    gate(LogisticRegression(), table, y, ids="order", update=True)
    result = gate(LogisticRegression(), broken(table, "late")[::-1], y[::-1], ids="order")
    assert result.details["segment"] == "late = True"
    assert line(result, "Where").endswith("where the values changed")
    everywhere = gate(LogisticRegression(), broken(table, "index % 5 < 2"), y, ids="order")
    assert line(everywhere, "Where") is None


@pytest.mark.parametrize(
    ("rows", "blamed"), [("shop == 'phone'", "shop = 'phone'"), ("index % 5 == 0", None)]
)
def test_with_the_same_data_the_drop_itself_shows_the_segment(gate, rows, blamed):
    table = orders()
    truth = 1 * (table.basket + table.luck - 0.5 > 0)
    before, after = (
        evaluate_predictions(truth, y_pred=1 * (X.basket > 0), X=table, ids="order")
        for X in (table, broken(table, rows))
    )
    gate(before, update=True)
    result = gate(after)
    assert (result.details.get("segment"), "so it is the code" in result.message) == (blamed, True)


def test_an_error_rises_and_its_numbers_add_up(gate):
    table = orders()
    gate(numbers(table), scoring="mae", update=True)
    result = gate(numbers(broken(table), table), scoring="mae")
    found = re.fullmatch(
        r"mae rose from (\S+) to (\S+), by (\S+); noise explains up to \S+", result.headline
    )
    before, after, by = map(Decimal, found.groups())
    assert (after - before).quantize(by) == by
    assert not re.search("drop|surely|allowed", result.message)
    assert result.details["segment"] == "shop = 'phone'"
    worst = table[table.shop == "phone"].set_index("order").basket.abs().nlargest(8).index
    assert set(result.details["worse_rows"][:3]) <= set(worst)
    assert (
        "the tolerance is 5.00"
        in gate(numbers(broken(table), table), scoring="mae", tolerance=5).headline
    )


def test_a_score_is_blamed_from_one_bit_a_row(gate):
    table = orders()
    truth = (table.basket + table.luck > 1.8).astype(int)

    def scored(X):
        return evaluate_predictions(truth, y_score=X.basket, X=X, ids="order")

    gate(scored(table), scoring="roc_auc", update=True)
    result = gate(scored(broken(table)), scoring="roc_auc")
    assert result.details["segment"] == "shop = 'phone'"
    assert set(result.details["worse_rows"]) <= set(table.order[table.shop == "phone"])


def test_rows_that_may_be_others_are_not_named(gate):
    table = orders()
    gate(classes(table, ids=None), update=True)
    assert line(gate(classes(broken(table), None, table)), "Rows").startswith("rows ")
    truth = table.basket + table.luck - 0.5 > 0
    swapped = table.copy()
    swapped[truth] = table[truth].iloc[::-1].set_axis(table.index[truth])  # y stays as it was
    for other, ids in (
        (swapped, None),
        (orders(seed=1), None),
        (table[:-9], None),
        (table, "order"),
    ):
        result = gate(classes(broken(other), ids, other))
        assert (line(result, "Rows"), line(result, "Where")) == (None, None)
        assert "the rows" in line(result, "Changed")


def test_ids_that_were_dealt_anew_name_no_rows(gate):
    gate(classes(orders()), update=True)
    other = orders(seed=1)
    assert line(gate(classes(broken(other), before=other)), "Rows") is None


def test_edited_outcomes_name_no_rows_and_change_no_verdict(gate):
    table = orders()
    gate(classes(table), update=True)
    stored = json.loads(gate.path.read_text())
    stored["baselines"]["test_a"]["accuracy"]["trace"]["outcomes"].pop()
    gate.path.write_text(json.dumps(stored))
    result = gate(classes(broken(table), before=table))
    assert (gate(classes(table)).passed, result.passed, line(result, "Rows")) == (True, False, None)


def test_only_other_values_change_a_column(gate):
    table = orders().assign(day=pd.date_range("2025-01-01", periods=3000, freq="h", tz="UTC"))
    gate(classes(table), update=True)
    types = {"shop": "category", "items": float, "late": object, "luck": "float32"}
    retyped = broken(table).astype(types).assign(day=table.day.dt.tz_convert("Asia/Tokyo"))
    assert gate(classes(retyped.iloc[:, ::-1], before=table)).details["changed_columns"] == [
        "basket"
    ]
    other = broken(table).drop(columns="late").assign(fee=1)
    assert gate(classes(other, before=table)).details["changes"] == [
        "the values of column 'basket'",
        "added column 'fee'",
        "removed column 'late'",
    ]


def test_a_container_changes_no_column(gate):
    polars = pytest.importorskip("polars")
    X, y = cancer(frame=True)
    gate(evaluate_predictions(y, y_pred=y, X=X), update=True)
    X.iloc[0, 3] = 0
    for same, name in (
        (X.to_numpy("float32"), 3),
        (polars.DataFrame(dict(X.items())), "mean area"),
    ):
        assert gate(evaluate_predictions(y, y_pred=1 - y, X=same)).details["changed_columns"] == [
            name
        ]


@pytest.mark.parametrize(
    ("rows", "width", "parts", "most"),
    [
        (5000, 60, 0, 10_000),
        (300, 5000, 0, 10_000),
        (5001, 900, 0, 50_000),
        (60_000, 3, 200, 50_000),
    ],
)
def test_an_entry_stays_small_and_still_explains(gate, rows, width, parts, most):
    rng = np.random.default_rng(0)
    X, noise = rng.random((rows, width)), rng.normal(size=rows)
    stores = [f"store {row % parts}" for row in range(rows)] if parts else None
    options = {"scoring": "mae", "by": stores}

    def run(errors):
        return evaluate_predictions(X[:, 0], y_pred=X[:, 0] + errors, X=X)

    gate(run(noise), update=True, **options)
    recorded = gate.path.read_bytes()
    assert (len(recorded) < most, recorded.count(b"'store ")) == (True, parts)
    assert len(recorded.splitlines()) < 30 + parts
    gate(run(noise), update=True, **options)
    assert gate.path.read_bytes() == recorded
    X[:, 2] += 1
    result = gate(run(noise + 9 * (hit := X[:, 1] < 0.25)), **options)
    assert hit[result.details["worse_rows"]].all()
    assert ("in a sample of" in line(result, "Rows")) == (rows > 10_000)
    if width == 5000:
        assert re.match(
            r"the values of one or more of columns (\d+, )*2\b", line(result, "Changed")
        )
    else:
        assert result.details["changed_columns"] == [2]


def test_every_changed_parameter_has_a_line(gate):
    gate(RandomForestClassifier(5), *cancer(), cv=3, update=True)
    others = {"max_depth": 1, "max_features": 1, "criterion": "entropy", "min_samples_leaf": 200}
    others |= {"min_samples_split": 9, "max_leaf_nodes": 2, "ccp_alpha": 0.3, "max_samples": 0.5}
    others |= {"min_impurity_decrease": 0.1, "n_estimators": 2}
    result = gate(RandomForestClassifier(**others), *cancer(), cv=3)
    found = [text[10:].split()[1] for text in result.lines if text[10:].startswith("parameter ")]
    assert found == sorted(others)


@pytest.mark.parametrize("compare", [assert_not_worse_than, assert_better_than])
def test_a_champion_is_compared_row_by_row(compare):
    table = orders()
    champion, model = classes(table[::-1]), classes(broken(table), before=table)
    result = failure(compare, model, champion)
    assert "have shop = 'phone'" in line(result, "Where")
    assert line(result, "Changed") == "the values of column 'basket'"
    assert set(re.findall(r"ord#\d+", line(result, "Rows"))) < wrong(model) - wrong(champion)
    weak, strong = (svm.SVC(C=c) for c in (1e-9, 2))
    assert (
        line(failure(compare, weak, strong, *cancer(), cv=3), "Changed") == "parameter C 2 -> 1e-09"
    )


def predictions_of(task, error):
    rng = np.random.default_rng(0)
    signal, noise = rng.normal(size=(2, 600, 3))
    said, labels = signal + error * noise, signal.argmax(axis=1)
    chances = np.exp(3 * said) / np.exp(3 * said).sum(axis=1, keepdims=True)
    return {
        "classes": (labels, {"y_pred": said.argmax(axis=1)}, "f1_macro"),
        "probabilities": (labels, {"y_score": chances}, "log_loss"),
        "multilabel": (1 * (signal > 0), {"y_pred": 1 * (said > 0)}, "f1_micro"),
        "outputs": (signal, {"y_pred": said}, "rmse"),
        "ranking": (
            1 * (signal[:, 0] > 0),
            {"y_pred": said[:, 0], "groups": np.arange(600) // 10},
            None,
        ),
        "anomaly": (1 * (signal[:, 0] > 1), {"y_score": said[:, 0]}, None),
        "clustering": (labels, {"y_pred": said.argmax(axis=1)}, None),
    }[task]


@pytest.mark.parametrize(
    "task",
    ["classes", "probabilities", "multilabel", "outputs", "ranking", "anomaly", "clustering"],
)
@pytest.mark.parametrize(
    "X",
    [
        None,
        sparse.eye(600, format="csr"),
        np.zeros((600, 2, 2)),
        [f"text {n % 7}" for n in range(600)],
        pd.DataFrame({"a": [[1], None] * 300, "b": np.tile([np.inf, *range(29)], 20), "c": np.nan}),
    ],
    ids=["none", "sparse", "images", "texts", "odd cells"],
)
@pytest.mark.filterwarnings("error")
def test_any_task_and_any_kind_of_X_fails_with_its_rows(gate, task, X):
    def run(error):
        truth, given, scoring = predictions_of(task, error)
        given["task"] = task if task in ("ranking", "anomaly", "clustering") else None
        given["sample_weight"] = None if task == "clustering" else np.arange(600) % 7
        return {"model": evaluate_predictions(truth, X=X, **given), "scoring": scoring}

    gate(**run(0.1), update=True)
    result = gate(**run(2))
    assert (result.outcome, bool(line(result, "Rows"))) == ("failed", task != "clustering")
    assert all(row % 7 for row in result.details.get("worse_rows", [])) or task == "clustering"
