"""What kind of model this is, and our own private, seeded copy of it."""

import sys
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from pytest_modelcheck.cache.libraries import LIBRARIES, package
from pytest_modelcheck.cache.parts import members as members
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.signatures import signature, takes
from pytest_modelcheck.fitting import boosters
from pytest_modelcheck.fitting.functions import TrainingFunction
from pytest_modelcheck.tasks.base import Task
from pytest_modelcheck.tasks.known import TASKS

SEED_NAMES = ("random_state", "random_seed", "seed")
_RANKERS = frozenset({"LGBMRanker", "XGBRanker", "CatBoostRanker"})  # no tag tells them
_SPACES = ("param_grid", "param_distributions", "search_spaces")
# Their `fit_transform` gives what `transform` does. A target encoder's, for one, does not.
_CONSISTENT = frozenset(
    {"ColumnTransformer", "Pipeline", "SimpleImputer", "OneHotEncoder", "OrdinalEncoder"}
    | {"StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"}
    | {"CountVectorizer", "TfidfVectorizer", "TfidfTransformer"}
)


def active_steps(pipeline: Any) -> list[tuple[str, Any]]:
    return [(name, step) for name, step in pipeline.steps if not isinstance(step, str | None)]


def final_step(model: Any) -> Any:
    while isinstance(model, Pipeline) and (steps := active_steps(model)):
        model = steps[-1][1]
    return model


def deciding_step(model: Any) -> Any:
    """The fitted estimator that a pipeline, a search or a selector hands its questions to."""
    state = getattr(model := final_step(model), "__dict__", {})
    for name in ("best_estimator_", "estimator_"):
        if name in state and "estimators_" not in state:
            return deciding_step(state[name])
    return deciding_step(model.estimator) if isinstance(model, FrozenEstimator) else model


def is_search(model: Any) -> bool:
    """Anything with the interface of scikit-learn's searches, Bayesian ones included."""
    state = getattr(model, "__dict__", {})
    return {"estimator", "cv"} <= state.keys() and any(name in state for name in _SPACES)


def check_model(model: Any, *methods: str) -> None:
    """Insist on an instance with one of these methods."""
    if isinstance(model, type):
        raise GateUsageError(f"The model is a class. Pass an instance: {model.__name__}().")
    if not any(hasattr(model, method) for method in methods):
        raise GateUsageError(
            f"The model, a {type(model).__name__}, has no {methods[0]} method. Gates take "
            "(model, X, y), where the model is an estimator or a function train(X, y)."
        )


def estimator_type(model: Any) -> str | None:
    """What the model says that it is, in scikit-learn's words, such as `classifier`."""
    while isinstance(model, Pipeline) and model.steps:
        model = model.steps[-1][1]
    if isinstance(model, TrainingFunction):
        return estimator_type(vars(model).get("source_"))
    if boosters.is_booster(model):
        return boosters.purpose(model)
    if not _RANKERS.isdisjoint(base.__name__ for base in type(model).__mro__):
        return "ranker"
    # The mixins come first: listed after BaseEstimator, they do not reach the tags.
    if isinstance(model, ClassifierMixin | RegressorMixin):
        return "classifier" if isinstance(model, ClassifierMixin) else "regressor"
    if is_search(model) or isinstance(model, FrozenEstimator):
        return estimator_type(model.estimator)
    kind: str | None = getattr(model, "_estimator_type", None)  # ducks still use this older way
    if hasattr(model, "__sklearn_tags__"):
        with suppress(AttributeError):  # a mixin without BaseEstimator
            kind = get_tags(model).estimator_type or kind
    return kind


def refuse_mismatch(model: Any, task: Task) -> None:
    """Refuse a model whose tags show that the task would misread its answers."""
    says, returned = estimator_type(model), isinstance(model, TrainingFunction)
    # A function without y may still train a classifier, on labels that it made itself.
    if says is None or says in task.tags or (returned and says in ("classifier", "regressor")):
        return
    needs_y = says in ("classifier", "regressor", "ranker")
    if needs_y != task.supervised or says in ("ranker", "outlier_detector"):
        meant = next((f'"{other.name}"' for other in TASKS if says in other.tags), "")
        kind = f"{'an' if says[0] in 'aeiou' else 'a'} {says.replace('_', ' ')}"
        subject = (
            f"The model from {model.name}, {kind},"
            if returned
            else f"A model that says that it is {kind}"
        )
        raise replace(task, guessed=False).refuse(subject, f"Say what it is for with task={meant}.")


def evident_type(model: Any) -> str | None:
    """The same, or else what its methods or a search's candidates for its last step show."""
    if kind := estimator_type(model):
        return kind
    if is_search(last := final_step(model)):
        kinds = set(map(estimator_type, members(search_space(last)))) - {None}
        if len(kinds) == 1:
            return kinds.pop()
    scores = hasattr(last, "predict_proba") or hasattr(last, "decision_function")
    return "classifier" if scores or np.size(getattr(last, "classes_", ())) > 1 else None


def search_space(search: Any) -> Any:
    return next(getattr(search, name) for name in _SPACES if hasattr(search, name))


def is_fitted(model: Any) -> bool:
    """Whether it shows the usual signs of a fit. Not every fitted model of a user's does."""
    model = final_step(model)
    if callable(own_answer := getattr(model, "is_fitted", None)):  # CatBoost
        return bool(own_answer())
    says = hasattr(model, "__sklearn_is_fitted__") or package(type(model)) in LIBRARIES
    if says and isinstance(model, BaseEstimator) and get_tags(model).requires_fit:
        try:
            check_is_fitted(model)
        except NotFittedError:
            return False
        return True
    state = getattr(model, "__dict__", {})
    marks = [name for name in state if name.endswith("_") and not name.startswith("__")]
    if marks and hasattr(model, "get_params"):  # a parameter such as lambda_ is no sign
        marks = [name for name in marks if name not in model.get_params(deep=False)]
    if any(_is_learned(state[name]) for name in marks):
        return True
    inner = (part for part in members(model) if part is not model and evident_type(part))
    return not hasattr(model, "get_params") and any(map(is_fitted, inner))


def _is_learned(value: Any) -> bool:
    """Not so the placeholders that `__init__` may put under such names."""
    if isinstance(value, BaseEstimator):
        return is_fitted(value)
    return bool(value) if isinstance(value, bool | list | dict | None) else True


def learned(model: Any) -> dict[str, Any]:
    """What a fit left on the final step. A later fit replaces these objects."""
    last = final_step(model)
    if package(type(last)) == "catboost":  # it fits in place, and gives each fit an id
        return {"id": last.is_fitted() and sys.intern(last.get_metadata()["model_guid"])}
    state = getattr(last, "__dict__", {})
    return {name: value for name, value in state.items() if name[-1] == "_" or name == "_Booster"}


def refitted_since(model: Any, before: dict[str, Any]) -> bool:
    now = learned(model)
    return any(now.get(name) is not value for name, value in before.items())


def is_pairwise(model: Any) -> bool:
    """Whether X is a kernel or distance matrix, whose columns are rows too."""
    while isinstance(model, Pipeline) and (steps := active_steps(model)):
        model = steps[0][1]
    if is_search(model):
        return is_pairwise(model.estimator)
    if not isinstance(model, BaseEstimator):
        return False
    # AgglomerativeClustering's tags do not say so.
    return bool(get_tags(model).input_tags.pairwise or vars(model).get("metric") == "precomputed")


def needs_columns_of_y(model: Any) -> bool:
    """Whether it refuses a y of one column that is flattened, as `MultiOutputRegressor` does."""
    model = final_step(model)
    return isinstance(model, BaseEstimator) and not get_tags(model).target_tags.single_output


def consistent(step: Any) -> bool:
    """Whether what a library step made of the training rows while fitting can be predicted from."""
    return all(type(member).__name__ in _CONSISTENT for member in members(step))


def private_copy(model: Any) -> Any:
    """An unfitted copy that ignores `Pipeline(memory=...)`, where a stale step could hide."""
    copy = unfitted_copy(model)
    for member in members(copy):
        if isinstance(member, Pipeline):
            member.memory = None
    return copy


def unfitted_copy(model: Any) -> Any:
    if boosters.is_booster(model) and hasattr(model, "fit"):
        raise GateUsageError(
            "The plain CatBoost class cannot be copied for each fold. Use CatBoostClassifier, "
            "CatBoostRegressor or CatBoostRanker, or a training function."
        )
    try:
        return clone(model, safe=False)
    except RuntimeError:
        # CatBoost copies its lists of columns, which clone takes for changing them.
        if not any(package(type(member)) == "catboost" for member in members(model)):
            raise
    params = {name: _copied(value) for name, value in model.get_params(deep=False).items()}
    return type(model)(**params)


def with_params(model: Any, params: dict[str, Any]) -> Any:
    """An unfitted copy with these parameters set."""
    return unfitted_copy(model).set_params(**{name: _copied(v) for name, v in params.items()})


def settable(model: Any) -> dict[str, Any]:
    """`get_params`, with those that CatBoost leaves out for being at their defaults."""
    params = dict(model.get_params()) if hasattr(model, "get_params") else {}
    if isinstance(model, TrainingFunction):
        params = model.defaults() | params
    for prefix, member in [("", model), *((f"{name}__", part) for name, part in params.items())]:
        if package(type(member)) == "catboost":
            for name in signature(type(member)).parameters:
                params.setdefault(prefix + name, None)
    return params


def takes_any_keyword(model: Any) -> bool:
    """LightGBM and XGBoost pass parameters that they do not list on to their boosters."""
    return package(type(model)) in ("lightgbm", "xgboost")


def _copied(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_copied, value))
    return unfitted_copy(value)


def inner_loops(model: Any) -> list[Any]:
    """The searches and group splitters inside a model that see a fold's rows as they are."""
    if isinstance(model, Pipeline):
        steps = [step for _, step in active_steps(model)]
        untouched = takewhile(lambda step: not hasattr(step, "fit_resample"), steps)
        return [loop for step in untouched for loop in inner_loops(step)]
    if isinstance(model, TransformedTargetRegressor):
        return inner_loops(model.regressor)
    splitter = type(getattr(model, "__dict__", {}).get("cv")).__name__
    return (
        [model]
        if is_search(model) or "Group" in splitter or splitter in ("StableFolds", "TimeFolds")
        else []
    )


class WeightedPipeline(Pipeline):  # type: ignore[misc]
    """Takes weights under the one name that makes a search hand them to its scorer too."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Any:
        return super().fit(X, y, **params, **{weight_keyword(self): sample_weight})


def _wraps(model: Any) -> bool:
    """Whether it takes weights, but hands them on only to an estimator that names them."""
    return is_search(model) or (
        isinstance(model, CalibratedClassifierCV) and model.estimator is not None
    )


def weight_searches(model: Any) -> None:
    """Prepare a copy's searches for the weights that `weight_keyword` sends them."""
    model = final_step(model)
    if isinstance(model, TransformedTargetRegressor):
        weight_searches(model.regressor)
    elif _wraps(model) and type(model.estimator) is Pipeline:
        model.estimator = WeightedPipeline(**model.estimator.get_params(deep=False))


def weight_keyword(model: Any) -> str:
    """The argument of `fit` through which sample weights reach the final estimator."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return (
            f"{name}__{'sample_weight' if isinstance(last, str | None) else weight_keyword(last)}"
        )
    if _wraps(model):
        inner = weight_keyword(model.estimator)
        return "sample_weight" if type(model.estimator) is Pipeline else inner
    if "group_weight" in signature(model.fit).parameters:  # CatBoost's ranker ignores row weights
        return "group_weight"
    if isinstance(model, TransformedTargetRegressor) and model.regressor is not None:
        return weight_keyword(model.regressor)
    if isinstance(model, TrainingFunction) and "sample_weight" not in model.named:
        raise GateUsageError(
            "sample_weight weights both fit and score, but the training function does not name it. "
            "Give it a sample_weight argument."
        )
    if takes(model.fit, "sample_weight"):
        return "sample_weight"
    raise GateUsageError(
        f"sample_weight weights both fit and score, but {type(model).__name__}.fit does not take "
        "it. Drop sample_weight, or use an estimator that does."
    )
