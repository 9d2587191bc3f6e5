"""The two questions that an entry is asked: did the model get worse, and did the data?"""

from dataclasses import replace

from pytest_modelcheck.analysis import segments
from pytest_modelcheck.baselines import changes
from pytest_modelcheck.baselines.entry import Entry
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import GateResult
from pytest_modelcheck.core.text import number
from pytest_modelcheck.gates.regression import shared_exam, snapshot
from pytest_modelcheck.gates.regression.new_rows import NewRows
from pytest_modelcheck.gates.regression.recording import unjudged
from pytest_modelcheck.gates.regression.shared_exam import SharedExam
from pytest_modelcheck.gates.regression.side import Side
from pytest_modelcheck.kit.explain import labelled
from pytest_modelcheck.kit.verdicts import verdict

_UNPAIRED = (
    "Today's data lacks the {}'s own rows or folds, so this cannot tell a change of the data from "
    "one of the model. A saved run would: see --modelcheck-save."
)


def judge(side: Side, old: Entry, whose: str) -> GateResult:
    """`whose` is what messages call the entry."""
    result = _answer(side, old, whose)
    result = replace(result, notes=(*side.notes(old), *result.notes))
    found = [*changes.of_data(old, side.now), *changes.besides_data(old, side.now)]
    details = {"changes": found, "blamed": None, **result.details}
    details |= {"baseline": old.score, "data_changed": changes.data_change(old, side.now)}
    return replace(
        result, value=side.paired.score, scores=tuple(side.paired.scores.tolist()), details=details
    )


def _answer(side: Side, old: Entry, whose: str) -> GateResult:
    today, metric = side.evaluation, side.question.metric
    exam = shared_exam.by_id(old, today)
    if changes.same_exam(old, side.now) or (exam and not (exam.left_out or exam.new.any())):
        then = exam.then if exam else None
        return _blaming("model", side.against(old, whose, same_exam=True, then=then))
    exam = exam or shared_exam.by_place(old, today)
    if exam and shared_exam.reweighted(old, today, exam):
        return unjudged(metric.name, side.paired.score, "the same rows have other weights")
    own = _on_shared_exam(side, exam, whose) if exam else None
    new = NewRows.of(today, metric, exam.new if exam else shared_exam.later_rows(old, today))
    told = labelled("New rows", [new.line] if new else [])
    if exam is None or own is None:
        result = _of_data(side, old, whose, new, None)
        notes = (*result.notes, _UNPAIRED.format(whose))
        return replace(result, lines=(*told, *result.lines), notes=notes)
    told = [*labelled("Left out", filter(None, [exam.left_out])), *told]
    return _paired(side, old, whose, exam, own, new, told)


def _paired(
    side: Side,
    old: Entry,
    whose: str,
    exam: SharedExam,
    own: GateResult,
    new: NewRows | None,
    told: list[str],
) -> GateResult:
    """`own` is the result on the shared exam, and `told` says how today's rows differ from it."""
    before, now = own.details["compared"]
    shared = {"by": exam.unit, "before": before, "now": now, "left_out": exam.left_out}
    details = {**own.details, "new_rows": new and new.details, "shared_exam": shared}
    place = f"on the {whose}'s own {exam.unit}"
    if not own.passed:
        headline, lines = f"{place}, {own.headline}", (*own.lines, *told)
        return _blaming("model", replace(own, headline=headline, lines=lines, details=details))
    result = _of_data(side, old, whose, new, own)
    result = replace(result, details=details, notes=(*result.notes, *_notes(exam, new)))
    held = "better" if own.details["improved"] else "as before"
    held = f"The model scores {held} {place} ({number(before)} -> {number(now)})"
    if result.passed:
        return replace(result, lines=tuple(told), sketch=(f"{held}.", *own.sketch))
    if old.slices and not exam.old.slices and side.now.slices:
        doubt = "Its segments could not be paired, so the cause may be the model or the data."
        return replace(result, lines=(*result.lines, *told, f"{held}. {doubt}"))
    lines = (*result.lines, *told, f"{held}, so look at the data.")
    return _blaming("data", replace(result, lines=lines))


def _of_data(
    side: Side, old: Entry, whose: str, new: NewRows | None, own: GateResult | None
) -> GateResult:
    """The checks on the new rows and on the whole. `own` is a pass on the shared exam."""
    whole, parts = side.against(old, whose, same_exam=False), [new, new.newest(old)] if new else []
    judged = [
        (part, check) for part in parts if part for check in part.checks(old, side.question.limits)
    ]
    checks, missed = [check for _, check in judged], [pair for pair in judged if not pair[1].holds]
    if own is None and not missed:
        return replace(whole, checks=(*whole.checks, *checks))
    checks += [replace(check, label=f"{check.label} on all rows") for check in whole.checks]
    lead, lines = own or whole, []
    headline = lead.headline if whole.passed else f"on all of today's rows, {whole.headline}"
    if missed:
        part, check = missed[0]
        headline = f"{part.headline(old, whose)}; the limit is {number(check.limit)}"
        lines = [] if part is new else labelled("Newest", [part.line])
    return verdict(
        [*(own.checks if own else ()), *checks],
        metric=lead.metric,
        details=lead.details,
        headline=headline,
        lines=lines,
        notes=lead.notes if whole.passed and not missed else (),
        warnings=lead.warnings,
        charts=lambda: lead.charts,
    )


def _on_shared_exam(side: Side, exam: SharedExam, whose: str) -> GateResult | None:
    """None where too little is left of it to score."""
    asked, old = side.question, exam.old
    paired = asked.by is not None and old.slices
    by = segments.on_rows(side.evaluation, asked.by, exam.rows) if paired else None
    shared = Side(replace(asked, by=by), exam.evaluation, old)
    try:
        _ = shared.now
        if by and exam.then and exam.left_out:  # segments are on record for the whole exam
            found = snapshot.slices(exam.then, asked.metric, by, asked.min_rows, old.slices)
            old = replace(old, slices={key: found[key] for key in old.slices if key in found})
    except GateUsageError:
        return None
    return shared.against(old, whose, same_exam=True, then=exam.then, wider=exam.wider)


def _notes(exam: SharedExam, new: NewRows | None) -> list[str]:
    notes = [f"Left out of the comparison pair by pair: {exam.left_out}."] if exam.left_out else []
    if new and new.score is None:
        notes.append(f"New rows: {new.line}. They are judged with the whole.")
    return notes


def _blaming(cause: str, result: GateResult) -> GateResult:
    return result if result.passed else replace(result, details={**result.details, "blamed": cause})
