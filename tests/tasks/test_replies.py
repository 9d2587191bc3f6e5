"""Replies that are no label, such as generated text, and outputs that come as tensors."""

import importlib.util

import numpy as np
import pandas as pd
import pytest

from pytest_modelcheck import (
    assert_confusion,
    assert_cv_score,
    assert_deployable,
    assert_healthy,
    assert_invariant,
    assert_no_leakage,
    assert_not_worse_than,
    evaluate,
    evaluate_predictions,
)
from pytest_modelcheck.cache.disk import DiskStore
from pytest_modelcheck.metrics import metric

from support import failure, refused

TICKETS = [f"printer {number} jams" for number in range(60)]


@metric(better="higher")
def has_number(y_true, y_pred):
    return np.mean([truth.split()[1] in said for truth, said in zip(y_true, y_pred, strict=True)])


def politely(tickets):
    return [f"sorry that {ticket}" for ticket in tickets]


def test_garbage_is_worse_than_good_text():
    good = evaluate_predictions(TICKETS, y_pred=politely(TICKETS))
    garbage = evaluate_predictions(TICKETS, y_pred=["x" * (1 + row) for row in range(60)])
    assert assert_cv_score(good, scoring=has_number, at_least=0.9).notes == ()
    assert (
        "fell from 1.000 to 0.000"
        in failure(assert_not_worse_than, garbage, good, scoring=has_number).headline
    )


def test_a_change_of_generated_text_is_seen():
    run = evaluate(politely, TICKETS, TICKETS, cv="prefit")
    result = failure(assert_invariant, run, change=lambda rows: [row.upper() for row in rows])
    assert (result.value, "sorry that" in result.message) == (1, True)
    assert_invariant(
        lambda rows: politely(map(str.lower, rows)),
        TICKETS,
        TICKETS,
        cv="prefit",
        change=lambda rows: [row.upper() for row in rows],
    )


def test_only_our_own_metrics_refuse_a_near_spelling():
    run = evaluate_predictions(TICKETS, y_pred=[TICKETS[0].upper(), *TICKETS[1:]])
    assert run.scores(has_number)[0] == 1
    for ask in (run.scores, lambda: assert_confusion(run, min_class_recall=0.5)):
        with refused("spell both the same way"):
            ask()


def test_replies_are_stored_as_they_are(tmp_path):
    store, replies = DiskStore(tmp_path, 10**6), np.array(["ü\n", 3, True, ""], object)
    store.put("key", replies)
    assert list(map(repr, store.get("key")[0])) == list(map(repr, replies))


def test_a_metrics_arguments_share_one_index():
    X = pd.DataFrame({"amount": [1.0, 2, 4, 8]}, index=[7, 8, 9, 10])

    @metric(better="lower")
    def missed(y_true, y_pred, X):
        return (X["amount"] * (y_true > y_pred)).sum()

    run = evaluate_predictions(pd.DataFrame({"y": [1, 0, 1, 1]}), y_pred=[0, 0, 1, 0], X=X)
    assert run.scores(missed)[0] == 9


def test_unique_answers_are_not_given_away_by_unique_questions():
    run = evaluate_predictions(
        TICKETS, y_pred=TICKETS, X=pd.DataFrame({"asked": politely(TICKETS)})
    )
    with refused("nothing to examine"):
        assert_no_leakage(run)


def test_the_size_of_a_function_cannot_be_measured():
    with refused("holds only its name"):
        assert_deployable(politely, TICKETS, TICKETS, cv="prefit", max_bytes=10**6)
    assert_deployable(politely, TICKETS, TICKETS, cv="prefit")


def test_images_of_several_sizes_are_judged_and_their_copies_found():
    y = np.arange(80) % 2
    images = [np.full((4 + row % 3, 4), y[row] + row / 999) for row in range(80)]

    def train(X, y):
        return lambda batch: [int(image.mean() > 0.5) for image in batch]

    assert_healthy(train(None, None), images, y, cv="prefit")
    assert_healthy(train, images, y)
    assert "copied" in failure(assert_no_leakage, train, images * 2, np.tile(y, 2)).headline


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")
def test_torch_tensors_serve_as_any_argument(pytester):
    pytester.makepyfile("""
        import pytest, torch
        from pytest_modelcheck import *

        X = torch.randn(200, 3, generator=torch.manual_seed(0))
        y = (X[:, 0] + X[:, 1] > 0).long()
        scale = torch.tensor(9.0, requires_grad=True)

        def model(rows):
            return torch.sigmoid(scale * (rows[:, 0] + rows[:, 1]))

        @pytest.mark.parametrize("form", [lambda t: t, list, torch.Tensor.bfloat16])
        def test_predictions(form):
            run = evaluate_predictions(
                y, y_score=form(model(X)), y_pred=form(model(X).round()), X=X,
                groups=torch.arange(200) // 2, sample_weight=1 + y, ids=torch.arange(200),
            )
            assert_healthy(run)
            assert_slices(run, by=y, at_least=0.9)
            assert run.predictions()["id"][3] == "3"

        def test_model():
            run = evaluate(model, X, y, cv="prefit", train=(X + 1, y))
            assert_healthy(run)
            assert_monotonic(run, feature=0)
            assert_invariant(run, change=lambda rows: rows * torch.tensor([1, 1, 2]))
            assert_healthy(lambda X, y: model, X, y)
            assert_no_drift(X[:100], X[100:])
            assert_balanced_classes(y)
    """)
    pytester.runpytest_subprocess("--tb=short").assert_outcomes(passed=4)
