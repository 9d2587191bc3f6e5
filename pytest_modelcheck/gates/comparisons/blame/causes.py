"""The lines of a failed comparison that say where the score fell, and what changed."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pytest_modelcheck.analysis import segments
from pytest_modelcheck.analysis.blame import culprit, digests
from pytest_modelcheck.analysis.blame.digests import ColumnDigest
from pytest_modelcheck.analysis.blame.outcomes import ErrorChange, outcomes
from pytest_modelcheck.analysis.row_comparison import unchanged
from pytest_modelcheck.baselines import changes
from pytest_modelcheck.baselines.entry import BlameTrace, Entry
from pytest_modelcheck.core.secrets import DIGEST
from pytest_modelcheck.core.text import apart, count, listing
from pytest_modelcheck.data import columns
from pytest_modelcheck.evaluations.evaluation import Evaluation
from pytest_modelcheck.fitting import parameters
from pytest_modelcheck.gates.comparisons.blame.traces import ColumnChanges, Tracer
from pytest_modelcheck.gates.comparisons.pair import Pair
from pytest_modelcheck.kit.explain import labelled
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.metrics.sample import Sample, Undefined
from pytest_modelcheck.metrics.scoring import Scoring
from pytest_modelcheck.stats.arrays import Array
from pytest_modelcheck.tasks.base import PREDICT

_MOST_COLUMNS = 30
_MOST_DETAILED = 100


@dataclass(frozen=True)
class Causes:
    lines: Sequence[str]
    details: dict[str, Any]


def since_baseline(
    tracer: Tracer,
    old: Entry,
    now: Entry,
    by: Any,
    change: ErrorChange | None = None,
    wider: Tracer | None = None,
) -> Causes:
    """`change` is that of the rows, where it is known better than the trace knows it.

    `wider` also has the entry's rows that were left out, which a column's digest needs.
    """
    data, found, table = changes.of_data(old, now), None, wider or tracer
    if trace := old.trace:
        found = table.columns_since(trace)
        same_X = "X" in now.digests and old.digests.get("X") == now.digests["X"]
        if same := table.same_rows(trace, found, same_X):
            change = change or tracer.change_since(trace)
        if found:
            seen = list(
                _of_data(trace, table.header, found, same, (old.rows, len(table.evaluation.data)))
            )
            data = seen or ["the data's types, column names or order, but no value"] * len(data)
        found = found if same else None
    others = list(changes.besides_data(old, now))
    said = [*data, *others]
    if not said:
        said = ["no data, parameter or library, so it is the code or something that it reads"]
    elif old.parameters == now.parameters and old.versions == now.versions:
        said[-1] += "; no parameter or library"
    causes = _causes(tracer, None if wider else trace, change, found, said, by)
    return replace(causes, details=causes.details | {"changes": [*data, *others]})


def row_changes(pair: Pair, metric: Metric, theirs: Metric | None = None) -> ErrorChange | None:
    """`theirs` is the champion's metric, where that is another object."""
    now, before = outcomes(pair.ours, metric), outcomes(pair.theirs, theirs or metric)
    if not (now and before):
        return None
    old = before.errors[pair.order]
    old = np.where(unchanged(old, now.errors), now.errors, old)
    return ErrorChange(np.arange(len(old)), old, now.errors, now)


def against_champion(pair: Pair, scoring: Scoring) -> Causes:
    ours, theirs, metric = pair.ours, pair.theirs, pair.ours.metric(scoring)
    tracer, trace, found, said = Tracer(ours, metric), None, None, list[str]()
    change = row_changes(pair, metric, theirs.metric(scoring))
    alike = (ours.data.ids is None) == (theirs.data.ids is None)
    if alike and ours.data.X_fingerprint.key != theirs.data.X_fingerprint.key:
        found = tracer.columns_since(trace := Tracer(theirs, metric).of_table())
        said += _of_columns(found) if found else ()
    old, new = (
        parameters.describe(side.model) | {"decision_threshold": side.decision_threshold}
        for side in (theirs, ours)
    )
    if old.get("class") == new.get("class"):
        said += changes.of_parameters(old, new)
    return _causes(tracer, trace, change, found, said)


def _of_data(
    old: BlameTrace, now: BlameTrace, found: ColumnChanges, same: bool, rows: tuple[int, int]
) -> Iterator[str]:
    if rows[0] != rows[1]:
        yield "the rows ({:,} -> {:,})".format(*rows)
    elif old.identity != now.identity:
        yield f"the rows or their ids (still {rows[0]:,})"
    else:
        doubt = "" if same else ", or else the rows or their order"
        for change in _of_columns(replace(found, added=(), gone=[])):
            yield change + doubt
        if old.y != now.y:
            yield "the values of y"
        if old.weights != now.weights:
            yield "the weights"
    yield from _of_columns(ColumnChanges(added=found.added, gone=found.gone))


def _of_columns(found: ColumnChanges) -> Iterator[str]:
    if found.changed:
        values = "the names or values" if found.renamed else "the values"
        yield f"{values} of {'' if found.exact else 'one or more of '}{_listed(found.changed)}"
    elif found.renamed:
        yield "the names or the number of the columns"
    if found.added:
        yield f"added {_listed(found.added)}"
    if found.gone:
        names = [name if name.startswith(DIGEST) else repr(name) for name in found.gone]
        yield f"removed {_columns(names)}"


def _listed(found: Sequence[ColumnDigest]) -> str:
    return _columns([repr(c.label) if isinstance(c.label, str) else str(c.label) for c in found])


def _columns(names: Sequence[str]) -> str:
    return f"column{'s' * (len(names) > 1)} {listing(names, _MOST_COLUMNS)}"


def _causes(
    tracer: Tracer,
    old: BlameTrace | None,
    change: ErrorChange | None,
    found: ColumnChanges | None,
    said: Sequence[str],
    by: Any = None,
) -> Causes:
    evaluation, metric = tracer.evaluation, tracer.metric
    changed = [column.label for column in found.changed] if found else []
    details: dict[str, Any] = {"changed_columns": changed if found and found.exact else None}
    where, named = [], []
    if change and len(worse := (change := change.scored()).worse()):
        touched = tracer.touched_since(old, changed) if old and changed else ()
        source = culprit.at_source(evaluation, change, touched, sole_change=len(said) == 1)
        families = _families(evaluation, by, changed)
        if blamed := source or culprit.by_drop(evaluation, change, families, spread=bool(changed)):
            where = [
                _where(evaluation, metric, change, blamed)
                + ", where the values changed" * bool(source)
            ]
            details["segment"] = blamed.name
        sample = f", in a sample of {len(change.rows):,} rows" if change.sampled else ""
        named = [f"{evaluation.data.example_names(worse)} {_verb(evaluation, change)}{sample}"]
        ids, details["worse_count"] = evaluation.data.ids, len(worse)
        details["worse_rows"] = (evaluation.data.in_table(worse) if ids is None else ids[worse])[
            :_MOST_DETAILED
        ].tolist()
    lines = [*labelled("Where", where), *labelled("Changed", said), *labelled("Rows", named)]
    return Causes(lines, details)


def _families(evaluation: Evaluation, by: Any, changed: Iterable[Any]) -> Iterator[segments.Family]:
    """Not those of a changed column, whose odd values would only mark the broken rows."""
    if by is not None:
        yield from segments.named(evaluation, by, culprit.MIN_ROWS)
    if digests.table(evaluation.data) is not None:
        titles, every = (
            set(map(columns.title, changed)),
            segments.every_column(evaluation, culprit.MIN_ROWS),
        )
        yield from (family for family in every if family.title not in titles)


def _verb(evaluation: Evaluation, change: ErrorChange) -> str:
    if not evaluation.task.methods:
        return "scored worse, the largest drop first"
    if evaluation.task.continuous:
        return "have a larger error, the worst first"
    if change.now.by_score:
        return "went to the wrong side of the mean score"
    return "went from right to wrong"


def _where(
    evaluation: Evaluation, metric: Metric, change: ErrorChange, blamed: culprit.Culprit
) -> str:
    inside, costs = blamed.inside, change.costs
    sides = change.old[inside], change.new[inside]
    means = [float(np.average(side, weights=costs[inside])) for side in sides]
    if evaluation.task.continuous:
        scores = map(metric.fast.of_mean_loss, means) if metric.fast.losses else means
        measure = f"{metric.name if metric.fast.losses else 'mean error'}{' about' * change.coarse}"
        what = "added error" if evaluation.task.methods else "drop"
        added = costs * (change.new - change.old).clip(min=0)
        start = f"{added[inside].sum() / added.sum():.0%} of the {what} is in the "
        start += f"{inside.mean():.0%} of rows that have"
    else:
        measure, scores = "share right", [1 - mean for mean in means]
        if (
            metric.fast.formula
            and evaluation.task.single_label
            and len(evaluation.task.classes) == 2
        ):
            with suppress(Undefined):
                rows = change.rows[inside]
                scores = [_binary_score(evaluation, metric, rows, side) for side in sides]
                measure = metric.name
        worse = change.grew
        start = f"{worse[inside].sum():,} of the {count(int(worse.sum()), 'newly wrong row')} have"
    return "{} {} ({} {} -> {})".format(start, blamed.name, measure, *apart(*scores))


def _binary_score(evaluation: Evaluation, metric: Metric, rows: Array, errors: Array) -> float:
    """With two classes, knowing which rows are wrong is knowing the predictions."""
    said = evaluation.data.target.truth[rows] ^ (errors > 0.5)
    return metric.checked(Sample.of(evaluation.data, rows, said, PREDICT[0]))
