import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from pytest_modelcheck import assert_cv_score, assert_invariant

from support import cancer, failure, load, logistic, refused

X, y = load("diabetes", frame=True)


def swap_sex(rows):
    rows["sex"] = -rows["sex"]
    return rows


def test_invariance(session):
    blind = make_pipeline(
        make_column_transformer(("drop", ["sex"]), remainder="passthrough"), Ridge()
    )
    before = X.copy()
    assert_cv_score(blind, X, y, 0.3)
    assert assert_invariant(blind, X, y, change=swap_sex).value == 0
    assert session.fits["run"] == 10
    result = failure(assert_invariant, Ridge(), X, y, change=swap_sex)
    assert result.value == 1
    assert f"row {result.details['rows'][0]}: " in result.message
    assert_invariant(Ridge(), X, y, change=swap_sex, tolerance=20)
    assert X.equals(before)


def test_invariance_of_a_text_classifier():
    texts = [f"{'good' if row % 2 else 'bad'} film {row}" for row in range(60)]
    labels = ["no", "yes"] * 30

    def shout(rows):
        return [text.upper() for text in rows]

    assert_invariant(make_pipeline(CountVectorizer(), MultinomialNB()), texts, labels, change=shout)
    picky = make_pipeline(CountVectorizer(lowercase=False), MultinomialNB())
    assert "became" in failure(assert_invariant, picky, texts, labels, change=shout).message
    assert_invariant(picky, texts, labels, change=shout, max_changed=0.9)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X, "leaves X as it is"),
        (lambda X: None, "returned None"),
        (lambda X: X[1:], "must return"),
    ],
)
def test_a_change_that_tests_nothing(change, message):
    with refused(message):
        assert_invariant(Ridge(), X, y, change=change)


@pytest.mark.parametrize("kind", ["model", "function", "probabilities", "text"])
def test_a_fitted_model_needs_no_y(kind):
    X, y = cancer(frame=True)
    fitted = logistic().fit(X, y)
    model = {
        "model": fitted,
        "function": lambda X: fitted.predict(X),
        "probabilities": lambda X: fitted.predict_proba(X)[:, 1],
        "text": lambda X: [f"about {area:.0f}" for area in X["worst area"]],
    }[kind]

    def change(X):
        return X.assign(**{"worst area": X["worst area"].where(X.index >= 100, 9000)})

    result = failure(assert_invariant, model, X.assign(id=X.index + 1), change=change, ids="id")
    assert (result.details["touched"], 0 < result.details["count"] <= 100) == (100, True)
    assert "The change touched 100 of 569 rows." in result.message


def test_a_tolerance_is_on_probabilities():
    X, y = cancer()
    fitted, options = logistic().fit(X, y), {"change": lambda X: X * 1.0001}
    assert assert_invariant(fitted, X, **options).passed
    assert assert_invariant(fitted, X, tolerance=0.01, **options).passed
    failure(assert_invariant, fitted, X, tolerance=1e-5, **options)
