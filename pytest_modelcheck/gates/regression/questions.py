"""The two questions that an entry is asked: did the model get worse, and did the data?"""

from dataclasses import replace

from pytest_modelcheck.analysis import segments
from pytest_modelcheck.baselines import changes
from pytest_modelcheck.baselines.entry import Entry
from pytest_modelcheck.core.errors import GateUsageError
from pytest_modelcheck.core.result import GateResult
from pytest_modelcheck.core.text import number
from pytest_modelcheck.gates.regression import shared_exam
from pytest_modelcheck.gates.regression.new_rows import NewRows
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
    same, exam = changes.same_exam(old, side.now), shared_exam.by_id(old, side.evaluation)
    if same or (exam and not (exam.left_out or exam.new.any())):
        then = exam.then if exam else None
        return _blaming("model", side.against(old, whose, same_exam=True, then=then))
    exam = exam or shared_exam.by_place(old, side.evaluation)
    whole = side.against(old, whose, same_exam=False)
    if exam is None or (own := _on_shared_exam(side, exam, whose)) is None:
        return replace(whole, notes=(*whole.notes, _UNPAIRED.format(whose)))
    new = NewRows.of(side.evaluation, side.question.metric, exam)
    told = [
        *labelled("Left out", filter(None, [exam.left_out])),
        *labelled("New rows", [new.line] if new else []),
    ]
    before, now = own.details["compared"]
    details = {**own.details, "new_rows": new and new.details}
    details["shared_exam"] = {
        "by": exam.unit,
        "before": before,
        "now": now,
        "left_out": exam.left_out,
    }
    place = f"on the {whose}'s own {exam.unit}"
    if not own.passed:
        headline, lines = f"{place}, {own.headline}", (*own.lines, *told)
        return _blaming("model", replace(own, headline=headline, lines=lines, details=details))
    checks = new.checks(old, side.question.limits) if new else []
    checks += [replace(check, label=f"{check.label} on all rows") for check in whole.checks]
    if new and new.score is not None and not checks[0].holds:
        headline = f"{new.headline(old, whose)}; the limit is {number(checks[0].limit)}"
    else:
        headline = own.headline if whole.passed else f"on all of today's rows, {whole.headline}"
    held = f"The model scores as before {place} ({number(before)} -> {number(now)})"
    if own.details["improved"]:
        held = held.replace("as before", "better", 1)
    result = verdict(
        [*own.checks, *checks],
        metric=own.metric,
        details=details,
        headline=headline,
        lines=told,
        advice=lambda: [f"{held}, so look at the data."],
        notes=[*(own.notes if all(check.holds for check in checks) else ()), *_notes(exam, new)],
        warnings=own.warnings,
        charts=lambda: own.charts,
    )
    return _blaming(
        "data", replace(result, sketch=(f"{held}.", *own.sketch) if result.passed else ())
    )


def _on_shared_exam(side: Side, exam: SharedExam, whose: str) -> GateResult | None:
    """None where too little is left of it to score."""
    by = side.question.by
    # Segments are on record for the whole exam only.
    by = None if by is None or exam.left_out else segments.on_rows(side.evaluation, by, exam.rows)
    shared = Side(replace(side.question, by=by), exam.evaluation, exam.old)
    try:
        _ = shared.now
    except GateUsageError:
        return None
    return shared.against(exam.old, whose, same_exam=True, then=exam.then)


def _notes(exam: SharedExam, new: NewRows | None) -> list[str]:
    notes = [f"Left out of the comparison pair by pair: {exam.left_out}."] if exam.left_out else []
    if new and new.score is None:
        notes.append(f"New rows: {new.line}. They are judged with the whole.")
    return notes


def _blaming(cause: str, result: GateResult) -> GateResult:
    return result if result.passed else replace(result, details={**result.details, "blamed": cause})
