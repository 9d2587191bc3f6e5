import sys
import types

from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from pytest_modelcheck import assert_cv_score
from pytest_modelcheck.cache import parts

from support import cancer


class Lazy:
    """It would load at the first look, as a settings proxy does."""

    def __getattribute__(self, name):
        raise SystemExit(f"woken by {name}")


class LazyModule(types.ModuleType):
    __getattribute__ = Lazy.__getattribute__


class Store:
    pass


SETTINGS = PLUGINS = None  # lazy only within a test, since pytest looks at every global
STORES = [Store() for _ in range(30)]
for number, store in enumerate(STORES):
    store.neighbours = [STORES[(number + step) % 30] for step in (-2, -1, 1, 2)]


def train(X, y, release=False):
    if release:
        import this

        return SETTINGS.model, PLUGINS.model, STORES, this
    return GaussianNB().fit(X, y)


def test_each_object_is_visited_once():
    found = [part.value for part in parts.walk(train, parts.references)]
    assert len(set(map(id, found))) == len(found)
    assert sum(type(value) is Store for value in found) == 30


def test_a_gate_wakes_and_imports_nothing_that_the_fit_does_not(monkeypatch):
    monkeypatch.setitem(globals(), "SETTINGS", Lazy())
    monkeypatch.setitem(globals(), "PLUGINS", LazyModule("plugins"))
    assert assert_cv_score(train, *cancer(), 0.9, cv=2).passed
    assert "this" not in sys.modules


def test_members_come_in_the_order_of_the_model_and_once():
    scaler = StandardScaler()
    model = make_pipeline(scaler, FunctionTransformer(kw_args={"again": scaler}), GaussianNB())
    assert list(parts.members(model)) == [model, scaler, model[1], model[2]]
