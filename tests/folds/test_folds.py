import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from pytest_modelcheck import StableFolds, assert_auc_at_least, assert_cv_score, evaluate

from support import cancer, noise, refused

labels = st.lists(st.sampled_from("abc"), min_size=6, max_size=80)


def dealt(splitter, y, groups=None):
    folds = np.full(len(y), -1)
    for number, (train, test) in enumerate(splitter.split(y, y, groups)):
        assert sorted([*train, *test]) == list(range(len(y)))
        assert len(test)
        folds[test] = number
    return folds


@given(labels, labels, st.integers(2, 6), st.integers(0, 99))
def test_stable_folds_are_stratified_and_keep_old_rows(old, new, k, seed):
    before, after = (dealt(StableFolds(k, seed), y) for y in (old, old + new))
    np.testing.assert_array_equal(after[: len(old)], before)
    for label in set(old):
        assert np.ptp(np.bincount(before[np.array(old) == label], minlength=k)) <= 1


@given(st.lists(st.tuples(st.integers(0, 11), st.booleans()), max_size=60), st.integers(2, 4))
def test_stable_folds_keep_groups_whole(more, k):
    first = [(20, True), (21, False), (22, True), (23, False)]
    groups, y = map(np.array, zip(*first, *more, strict=True))
    folds = dealt(StableFolds(k), y, groups)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    np.testing.assert_array_equal(dealt(StableFolds(k), y[:4], groups[:4]), folds[:4])


def test_stable_folds_never_change():
    """Baselines pair on these folds."""
    assert "".join(map(str, dealt(StableFolds(4), list("aababbbaabaaabab")))) == "0132120321130223"


def test_the_seed_changes_the_folds():
    y = [0, 1] * 20
    assert list(dealt(StableFolds(4, 0), y)) != list(dealt(StableFolds(4, 1), y))


def test_fewer_folds_come_with_a_note():
    X, y = noise()
    y = np.r_[np.ones(4), np.zeros(196)]
    result = assert_cv_score(GaussianNB(), X, y, 0.5)
    assert len(result.scores) == 4
    assert "4 folds, not 10: class 1.0 has only 4 rows." in result.notes
    assert len(evaluate(GaussianNB(), *noise(), groups=np.arange(200) % 6).scores()) == 6


def repeated_noise():
    X, y = noise()
    rows = np.random.default_rng(1).permutation(np.repeat(np.arange(200), 5))
    return X[rows], y[rows], rows


@pytest.mark.parametrize("cv", [None, 5, 0.4, StableFolds(3)])
def test_groups_stay_on_one_side(cv):
    X, y, groups = repeated_noise()
    result = assert_cv_score(KNeighborsClassifier(1), X, y, at_most=0.65, cv=cv, groups=groups)
    assert not [note for note in result.notes if "copy" in note]


def test_a_split_that_shares_groups():
    X, y, groups = repeated_noise()
    with refused("groups on both sides"):
        evaluate(GaussianNB(), X, y, cv=KFold(5), groups=groups)
    assert len(evaluate(GaussianNB(), X, y, cv=TimeSeriesSplit(3), groups=groups).scores()) == 3


def test_groups_reach_a_search_inside_the_model():
    X, y, groups = repeated_noise()
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 3]}, cv=3)
    inner = evaluate(search, X, y, cv=2, groups=groups).scores(lambda m, X, y: m.best_score_)
    assert inner.max() < 0.7


def test_copied_rows_get_a_note_on_every_gate():
    X, y, _ = repeated_noise()
    for gate in (assert_cv_score, assert_auc_at_least):
        assert "exact copy" in gate(KNeighborsClassifier(1), X, y, 0.9).notes[0]


def test_a_share_is_one_stratified_holdout():
    X, y = cancer()
    table = evaluate(GaussianNB(), X, y, cv=0.2).predictions()
    assert (len(table), set(table["fold"])) == (114, {0})
    assert table["truth"].mean() == pytest.approx(y.mean(), abs=0.01)


def test_an_unseeded_splitter_is_seeded_on_our_copy():
    cv = KFold(3, shuffle=True)
    first, second = (evaluate(GaussianNB(), *cancer(), cv=cv).predictions() for _ in range(2))
    assert first.equals(second)
    assert cv.random_state is None


def test_the_fold_fixture(stratified_folds, session):
    X, y = cancer(frame=True)
    folds = stratified_folds(X, y)
    assert folds[0].X_test.equals(X.iloc[folds[0].test])
    assert folds[3].y_train.equals(y.iloc[folds[3].train])
    given, default = evaluate(GaussianNB(), X, y, cv=folds), evaluate(GaussianNB(), X, y)
    np.testing.assert_array_equal(given.scores(), default.scores())
    assert session.fits["run"] == 10


def test_the_holdout_fixture(holdout_split):
    X, y = cancer()
    split = holdout_split(X, y, test_size=0.2, validation_size=0.1)
    parts = split.train, split.validation, split.test
    assert [len(part) for part in parts] == [398, 57, 114]
    assert sorted(np.concatenate(parts)) == list(range(569))
    assert split.y_validation.mean() == pytest.approx(y.mean(), abs=0.02)
    np.testing.assert_array_equal(split.X_validation, X[split.validation])
    groups = np.arange(569) // 10
    split = holdout_split(X, y, groups=groups)
    assert not set(groups[split.train]) & set(groups[split.test])
    with refused("must be shares"):
        holdout_split(X, y, test_size=100)


def test_groups_reach_a_group_splitter_inside_the_model():
    X, y, groups = repeated_noise()
    model = make_pipeline(RFECV(LogisticRegression(), cv=GroupKFold(2)), GaussianNB())
    assert evaluate(model, X, y, cv=2, groups=groups).scores().mean() < 0.65


def test_a_regression_is_never_stratified():
    X, y = noise(300)[0], np.arange(300) % 30
    before, after = (
        evaluate(Ridge(), X[:n], y[:n]).predictions().sort_values("row") for n in (295, 300)
    )
    assert list(before["fold"]) == list(after["fold"])[:295]
