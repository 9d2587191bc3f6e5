import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import VotingClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import ExtraTreeClassifier

from pytest_modelcheck import assert_seed_stable, evaluate

from support import Threshold, cancer, failure, refused

X, y = cancer()


class Committee(ClassifierMixin, BaseEstimator):
    def __init__(self, template):
        self.template = template

    def fit(self, X, y):
        self.estimators_ = [clone(self.template).fit(X, y) for _ in range(4)]
        return self

    def predict(self, X):
        return sum(member.predict(X) for member in self.estimators_) // 3


def seeds_of_members(model, X, y):
    return len({part.random_state for part in model.estimators_})


@pytest.mark.parametrize(
    "model",
    [
        VotingClassifier([(name, ExtraTreeClassifier()) for name in "abcd"]),
        Committee(ExtraTreeClassifier()),
    ],
)
def test_members_of_an_ensemble_differ_and_repeat(model):
    first, second = (evaluate(model, X, y, cv=2) for _ in range(2))
    assert list(first.scores(seeds_of_members)) == [4, 4]
    assert list(first.scores()) == list(second.scores())
    assert list(first.reseeded(1).scores(seeds_of_members)) == [4, 4]


class Wrapped(ClassifierMixin, BaseEstimator):
    def __init__(self, settings=None, seed=None):
        self.settings, self.seed = settings, seed

    def fit(self, X, y):
        self.tree_ = ExtraTreeClassifier(max_depth=2, **self.settings or {"random_state": 3})
        self.tree_.fit(X, y)
        return self

    def predict(self, X):
        return self.tree_.predict(X)


def test_a_seed_inside_a_dict_is_varied():
    failure(assert_seed_stable, Wrapped({"random_state": 3}), X, y, cv=2, max_spread=0.001)


@pytest.mark.parametrize(
    "model", [Wrapped(), Threshold(), make_pipeline(StandardScaler(), Wrapped())]
)
def test_a_gate_that_varied_nothing_is_red(model):
    with refused("nothing was tested"):
        assert_seed_stable(model, X, y, cv=2)
    assert assert_seed_stable(GaussianNB(), X, y, cv=2).value == 0


def test_catboost_is_copied_and_reseeded():
    make = pytest.importorskip("catboost").CatBoostClassifier
    table = cancer(frame=True)[0].iloc[:200, :3].assign(kind=["a", "b"] * 100)
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    model = make_pipeline(make(3, cat_features=["kind"], **quiet))
    failure(assert_seed_stable, model, table, y[:200], cv=2, seeds=3, max_spread=0.0001)
