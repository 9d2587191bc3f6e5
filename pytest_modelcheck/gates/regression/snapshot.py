"""The baseline entry that describes an evaluation as it is now."""

import json
import re
from collections import Counter
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from pytest_modelcheck.analysis import segments
from pytest_modelcheck.analysis.segment_metric import SegmentMetric, with_segments
from pytest_modelcheck.analysis.segments import Segment
from pytest_modelcheck.baselines.entry import Entry, Exam, Scores
from pytest_modelcheck.cache import libraries
from pytest_modelcheck.cache.fingerprint import combine, fingerprint
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.secrets import DIGEST, digest, without_passwords
from pytest_modelcheck.core.text import listing
from pytest_modelcheck.data import columns, tables
from pytest_modelcheck.evaluations.constant import is_constant
from pytest_modelcheck.evaluations.cross_validated import CrossValidated
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.evaluations.paired import Paired, by_block, first_run
from pytest_modelcheck.fitting import estimators, parameters
from pytest_modelcheck.folds.folds import Fold
from pytest_modelcheck.gates.regression import markers
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.sample import Undefined
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.classes import class_name

__tracebackhide__ = True

_MOST_SEGMENTS = 200
_MOST_CLASSES = 100
_LEAST_ROWS_TO_NAME = 5
_MOST_COLUMNS = 16
_SAMPLED_ROWS = 1000
_MOST_BLOCKS = 10


def rounded(value: float, digits: int = 8) -> float:
    """By default, enough digits for any verdict, and few enough to be the same on most machines."""
    return float(f"{value:.{digits}g}")


def entry(evaluation: Evaluation, metric: Metric, paired: Paired, old: Entry | None) -> Entry:
    """The entry without its segments. It names every class that `old` does, however rare now."""
    data, folds, task = evaluation.data, first_run(evaluation).folds, evaluation.task
    digests = {
        "X": None if data.X is None or data.X_fingerprint.user_code else data.X_fingerprint.key,
        "y": data.target.key,
        "folds": combine(folds.keys),
        "weights": None if data.weights is None else fingerprint(data.weights).key,
    }
    used = {libraries.package(type(member)) for member in estimators.members(evaluation.model)}
    seeds = {"model_seed": evaluation.seed} if isinstance(evaluation, CrossValidated) else {}
    runs = {"runs": paired.runs} if paired.runs > 1 else {}
    threshold = {"decision_threshold": data.decision_threshold} if data.decision_threshold else {}
    positive = task.positive if metric.uses_positive else None
    exam = _exam(evaluation, old.exam.classes if old and old.exam else ())
    marks = markers.Markers(data)
    return Entry(
        metric=metric.name,
        higher_is_better=metric.higher_is_better,
        scorer=_scorer(metric, old),
        positive_class=None if positive is None else class_name(task, positive),
        score=rounded(paired.score),
        scores=list(map(rounded, paired.scores)),
        folds={"scheme": folds.scheme, "count": len(folds), "seed": folds.seed, **seeds, **runs},
        rows=len(data),
        digests={name: key[:16] for name, key in digests.items() if key},
        parameters=parameters.describe(evaluation.model) | threshold,
        versions=libraries.versions(used & libraries.LIBRARIES | libraries.FOUNDATION | {"pandas"}),
        constant=is_constant(evaluation, metric),
        exam=replace(
            exam,
            labels=marks.labels(),
            ids=marks.ids,
            dealt=marks.dealt(folds),
            weights=marks.weights(),
        ),
        periods=marks.periods(evaluation),
    )


def _scorer(metric: Metric, old: Entry | None) -> str | None:
    """A digest of what the metric was made with. Format 1 took it of the scorer's text."""
    if metric.origin.scorer is not None and old:
        printed = digest(re.sub(r" at 0x\w+", "", repr(metric.origin.scorer)))
        if old.scorer == printed:
            return printed
    made = parameters.shown(metric.origin.made_with)
    return digest(json.dumps(made, sort_keys=True, default=str)) if made else None


def _exam(evaluation: Evaluation, known_classes: Container[str]) -> Exam:
    data, task, weights = evaluation.data, evaluation.task, evaluation.data.weights
    held_out = np.flatnonzero(np.bincount(evaluation.rows))
    counts = Counter(
        dict(zip(map(markers.label, task.classes.tolist()), task.counts.tolist(), strict=True))
    )
    named = {label for label, n in counts.most_common(_MOST_CLASSES) if n >= _LEAST_ROWS_TO_NAME}
    named |= {label for label, n in counts.items() if n and label in known_classes}
    exam = Exam(
        scored_rows=int(data.counted[held_out].sum()),
        weighted=weights is not None and bool(np.ptp(weights)),
        time_ordered=evaluation.folds.time_ordered or all(map(_is_later, evaluation.folds.folds)),
        spans=evaluation.folds.spans,
        groups=0 if data.groups is None else int(np.count_nonzero(np.bincount(data.groups))),
        class_count=len(+counts),
        classes={label: rounded(counts[label] / len(data), 3) for label in sorted(named)},
        target_scale=[]
        if counts or data.given_y is None
        else _scale(data.target.truth.astype(float)),
    )
    return _with_columns(exam, data.X) if len(getattr(data.X, "shape", ())) == 2 else exam


def _with_columns(exam: Exam, X: Any) -> Exam:
    rows = np.linspace(0, X.shape[0] - 1, min(X.shape[0], _SAMPLED_ROWS)).astype(int)
    if (table := columns.to_pandas(tables.take(X, rows))) is None:
        return exam
    # The lowest digests are a sample that two tables with mostly the same columns mostly share.
    names = [digest(name).removeprefix(DIGEST) if isinstance(name, str) else "" for name in table]
    chosen = np.argsort(names, kind="stable")[:_MOST_COLUMNS]
    numbers = table.iloc[:, chosen].select_dtypes(["integer", "floating"], "timedelta")
    values = numbers.to_numpy(float, na_value=np.nan).T
    finite = (column[np.isfinite(column)] for column in values)
    return replace(
        exam,
        column_count=table.shape[1],
        columns=" ".join(names[i] for i in chosen if names[i]),
        column_scales=[rounded(_scale(column)[1], 1) if len(column) else 0 for column in finite],
    )


def _is_later(fold: Fold) -> bool:
    return fold.train_size > 0 and bool(fold.train.max() < fold.test.min())


def _scale(y: Array) -> list[float]:
    y = y.clip(-1e100, 1e100)  # the largest float often stands in for infinity, and would overflow
    return [rounded(np.abs(values).mean(), 2) for values in (y, y - y.mean(axis=0))]


def slices(
    evaluation: Evaluation, metric: Metric, by: Any, min_rows: int, known: Mapping[str, Scores]
) -> dict[str, Scores]:
    """The scores of each segment that has `min_rows`, or that the baseline knows."""
    if isinstance(by, str) and by == "auto":
        raise GateUsageError('A baseline needs named segments, so by="auto" does not apply here.')
    parts = _segments(evaluation, by, segments.read_min_rows(min_rows), known)
    if len(parts.keys() - known.keys()) > _MOST_SEGMENTS:
        raise GateUsageError(
            f"by= makes {len(parts):,} segments, and a baseline holds at most {_MOST_SEGMENTS}. "
            "Use coarser ones, or raise min_rows."
        )
    if not parts:
        raise GateUsageError(
            f"No segment has {min_rows} rows. Use coarser ones, or lower min_rows."
        )

    def measure(scorer: SegmentMetric) -> dict[str, Scores]:
        found = {}
        for key, part in parts.items():
            was_stand_in = key in known and known[key].stand_in
            for stand_in in (True,) if was_stand_in else (False, True):
                score = scorer if stand_in else scorer.exact
                with suppress(Undefined):
                    whole = rounded(score(part.among))
                    scores = Scores(score=whole, scores=[], rows=part.rows, stand_in=stand_in)
                    if key in known:  # its noise is on record, so the whole score is enough
                        found[key] = scores
                    found[key] = replace(scores, scores=_blocks(evaluation, part.among, score))
                if key in found:
                    break
        return found

    found = with_segments(evaluation, metric, measure)
    if unjudged := [key for key in parts if key not in found]:
        raise GateUsageError(
            f"No score is defined where {listing(unjudged, 4)}. Use coarser segments, raise "
            "min_rows, or give more of those rows a weight."
        )
    return found


def _blocks(evaluation: Evaluation, among: Array, score: Callable[[Array], float]) -> list[float]:
    try:
        return list(map(rounded, by_block(evaluation, among, score)))
    except Undefined:  # as in a segment of one or two groups, which blocks would keep whole
        parts = np.array_split(
            np.resize(among, max(len(among), 2)), min(len(among) + 1, _MOST_BLOCKS)
        )
        return [rounded(score(part)) for part in parts if len(part)]


def _segments(
    evaluation: Evaluation, by: Any, min_rows: int, known: Mapping[str, Scores]
) -> dict[str, Segment]:
    def key(part: Segment) -> str:
        """Format 1 spelled a value by its column's type, and such a key stands."""
        typed = without_passwords(part.key)
        return typed if typed in known else without_passwords(part.plain_key)

    families = segments.named(evaluation, by, min_rows, known)
    found = {key(part): part for family in families for part in family.segments()}
    if known.keys() - found.keys():
        every = (part for family in families for part in replace(family, min_rows=1).segments())
        found |= {key(part): part for part in every if key(part) in known}
    return found
