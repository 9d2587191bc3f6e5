"""Stores a fitted model's predictions, where the user has vouched for it."""

from collections.abc import Callable
from typing import Any

from pytest_modelcheck.cache.fingerprint import combine
from pytest_modelcheck.cache.parts import members
from pytest_modelcheck.cache.patches import libraries_now
from pytest_modelcheck.core.session import current
from pytest_modelcheck.fitting.functions import model_name
from pytest_modelcheck.fitting.recipe import Scope
from pytest_modelcheck.fitting.responses import Response
from pytest_modelcheck.reuse.runtime import on_users_word, runtime
from pytest_modelcheck.tasks.dataset import Dataset

__tracebackhide__ = True


class Inference:
    """Nothing else is stored, since hashing a fitted model can cost as much as asking it."""

    def __init__(self, model: Any, scope: Scope) -> None:
        self._model, self.scope, self.seed = model, scope, current().settings.seed
        hooked = (current().vouch(part) is not None for part in (model, *members(model)))
        self.key = self._state = self._key_now() if scope.dependencies or any(hooked) else None
        """None if its predictions cannot be stored."""

    def _key_now(self) -> str | None:
        found = self.scope.vouched(self._model, lenient=True)
        state = libraries_now().state(found.modules)
        if found.user_code or state.patch:
            return None
        return combine(found.key, self.scope.environment(state, found.modules), self.seed)

    def key_for(self, data: Dataset) -> str | None:
        X = self.scope.data_key(data.X_fingerprint, data.X) if self.key else None
        return combine(self.key, X.key, data.target.key) if X and not X.user_code else None

    def response(self, data: Dataset, method: str, make: Callable[[], Response]) -> Response:
        """The stored response to this data, or else the one that `make` gives."""
        key = self.key_for(data)
        stored = runtime().recall(combine(key, method))[0] if key else None
        if stored:
            self.count(ran=False)
            return stored
        storable = self.is_unchanged()
        response = make()
        self.count(ran=True)
        if key and storable:
            runtime().remember(combine(key, method), response)
        return response

    def is_unchanged(self) -> bool:
        """Whether the model is still the one that was keyed, but for what its own calls did."""
        if self.key and self.scope.dependencies:
            self.scope.dependencies.check_unchanged()
        if self.key and self._key_now() != self._state:
            self.key = None
        return self.key is not None

    def count(self, *, ran: bool) -> None:
        current().fits["inferences_run" if ran else "inferences_reused"] += 1
        if not ran:
            current().remarks.add(on_users_word(model_name(self._model), self.scope))
        elif self.key:
            self._state = self._key_now()  # it may keep notes as it predicts
