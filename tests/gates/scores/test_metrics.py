from sklearn.naive_bayes import GaussianNB

from pytest_modelcheck import assert_metrics, evaluate_predictions

from support import cancer, failure, refused

X, y = cancer()


def test_all_misses_are_listed_together(session):
    limits = {"at_least": {"accuracy": 0.9, "f1": 0.9}, "at_most": {"log_loss": 2}}
    assert set(assert_metrics(GaussianNB(), X, y, **limits).details["values"]) == {
        "accuracy",
        "f1",
        "log_loss",
    }
    limits = {"at_least": {"accuracy": 0.9, "recall": 0.99}, "at_most": {"error_rate": 0.01}}
    message = failure(assert_metrics, GaussianNB(), X, y, **limits).message
    for part in ("recall is 0.", "error_rate is 0.", "true \\ predicted"):
        assert part in message
    assert "accuracy is" not in message
    assert session.fits["run"] == 10
    for limits, text in (
        ({}, "No limit"),
        ({"at_least": 0.9}, "map metrics"),
        ({"at_least": {"f1": 9}}, "range"),
    ):
        with refused(text):
            assert_metrics(GaussianNB(), X, y, **limits)


def test_each_miss_names_the_rows_that_it_counts():
    run = evaluate_predictions([0, 0, 1, 1], y_pred=[0, 1, 0, 1], ids=list("abcd"))
    lines = failure(assert_metrics, run, at_least={"recall": 0.9, "precision": 0.9}).lines
    assert {"Worst rows for recall: ids c", "Worst rows for precision: ids b"} <= set(lines)
