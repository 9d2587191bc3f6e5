"""The gate against a baseline in git."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Unpack

from pytest_modelcheck.baselines.claim import Claim, claim
from pytest_modelcheck.baselines.comparable import incomparable
from pytest_modelcheck.baselines.entry import Entry
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import GateResult
from pytest_modelcheck.core.session import current
from pytest_modelcheck.evaluations.evaluate import Options, prepare
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.paired import paired_scores
from pytest_modelcheck.evaluations.refits import (
    may_repeat,
)
from pytest_modelcheck.gates.comparisons.default_metrics import BESIDE, beside_default
from pytest_modelcheck.gates.comparisons.drops import DropLimits
from pytest_modelcheck.gates.regression import questions
from pytest_modelcheck.gates.regression.examples import refuse_unkeepable
from pytest_modelcheck.gates.regression.recorded_folds import (
    as_read_today,
    as_recorded,
    refuse_other_task,
)
from pytest_modelcheck.gates.regression.recording import (
    BASELINE,
    LOCK_IN,
    settle,
    unjudged,
    with_advice,
)
from pytest_modelcheck.gates.regression.side import Question, Side
from pytest_modelcheck.kit.verdicts import gate
from pytest_modelcheck.metrics.scoring import Scoring

__tracebackhide__ = True

_LOST = "the baseline guards {} too, which this model or these rows no longer give"


@gate
def assert_no_regression(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    scoring: Scoring = None,
    alpha: float = 0.05,
    max_drop: float | None = None,
    tolerance: float | None = None,
    by: Any = None,
    min_rows: int = 30,
    keep_ids: bool = False,
    name: str | None = None,
    **options: Unpack[Options],
) -> GateResult:
    """Assert that the score is not really worse than the baseline beside the test file.

    Record the baseline with `pytest --modelcheck-update`, and commit it.

    Args:
        alpha: The level of the one-sided test. Lower means fewer false alarms and more misses.
        max_drop: A drop that always fails, even if it could be noise.
        tolerance: A drop that always passes, even if it is real.
        by: Also guard each segment of at least `min_rows` rows, as `assert_slices` defines them.
        keep_ids: Store each row's id, label and outcome, so that an edited set is compared by id.
        name: The baseline's key within the test. By default, the metric.

    Example:
        assert_no_regression(model, X, y, scoring="f1")
    """
    evaluation = prepare(model, X, y, options, scoring)
    metric = evaluation.metric(scoring)
    limits = DropLimits.read(metric, alpha, max_drop, tolerance)
    if keep_ids:
        refuse_unkeepable(evaluation, metric)
    baseline = claim(str(name or metric.name), Entry)
    if scoring is None:
        refuse_other_task(evaluation, baseline)
    repeats = partial(may_repeat, model, options.get("cv"))
    question = Question(metric, limits, by, min_rows, keep_ids, repeats)
    subject = _Model(model, evaluation, question, baseline)
    result = settle(baseline, subject)
    return _also_by_default(result, subject) if result.passed and scoring is None else result


@dataclass(frozen=True, eq=False)
class _Model:
    given: Any
    """The gate's first argument."""
    evaluation: Evaluation
    question: Question
    baseline: Claim[Entry]
    _sides: dict[int, Side] = field(default_factory=dict, init=False)

    def _side(self, old: Entry | None) -> Side:
        if id(old) not in self._sides:
            read = old and as_read_today(old)
            evaluation = as_recorded(self.evaluation, self.given, read) if read else self.evaluation
            self._sides[id(old)] = Side(self.question, evaluation, read)
        return self._sides[id(old)]

    def judge(self, old: Entry | None, whose: str) -> GateResult:
        side, metric = self._side(old), self.question.metric
        others = self.baseline.other_cases if whose == BASELINE else None
        reason = incomparable(side.old, side.now, others) if side.old else None
        if reason or side.old is None:
            return unjudged(
                metric.name,
                side.paired.score,
                reason,
                scores=tuple(side.paired.scores.tolist()),
                lines=(side.scored.describe(metric),),
                notes=side.evaluation.notes,
            )
        return questions.judge(side, side.old, whose)

    def to_record(self, old: Entry | None) -> Entry:
        saving = bool(current().settings.save)
        side = self._side(None if saving else self.baseline.old)
        return side.to_record(old and side.old, with_ids=self.question.keep_ids or saving)


def _also_by_default(result: GateResult, main: _Model) -> GateResult:
    """A pass by the default metric, unless the model is worse by one that is guarded beside it."""
    evaluation, settings, asked = main.evaluation, current().settings, main.question
    wanted, notes, warnings = beside_default(evaluation), list(result.notes), list(result.warnings)
    recording = settings.update or settings.save
    for other in BESIDE:
        key = f"{other} beside {main.baseline.use['key']}"
        if other not in wanted and key not in main.baseline.test_keys:
            continue
        beside = claim(key, Entry)
        if other not in wanted and not _can_score(evaluation, other):
            if settings.update:
                beside.remove()
            elif beside.old and not recording:
                lost = unjudged(result.metric, result.value or 0, _LOST.format(other))
                return with_advice(lost, beside, beside.command)
            elif beside.saved:
                warnings.append(f"The saved run has {other}, which this model no longer gives.")
        elif not (beside.old or beside.saved or recording):
            notes.append(f"Run --modelcheck-update to guard {other} beside {result.metric}.")
        else:
            limits = replace(asked.limits, max_drop=None)
            question = replace(asked, metric=evaluation.metric(other), limits=limits, by=None)
            if not (
                found := settle(beside, replace(main, question=question, baseline=beside))
            ).passed:
                return found
            warnings += found.warnings
    notes = [note for note in notes if not (warnings and LOCK_IN in note)]
    return replace(result, notes=tuple(notes), warnings=tuple(warnings))


def _can_score(evaluation: Evaluation, scoring: str) -> bool:
    try:
        paired_scores(evaluation, evaluation.metric(scoring))
    except GateUsageError:
        return False
    return True
