"""The trials as Markdown tables, each beside its target.

A refusal counts against the gate: as an alarm on healthy data, and as a miss of a fault.
"""

import changes
import numpy as np
from checks import CHECKS
from rivals import RIVALS
from truth import USEFUL

NO_REGRESSION, NOT_WORSE = "assert_no_regression", "assert_not_worse_than"
TOLERANCES = (0.01, 0.02)


def sections(trials):
    if (blames := trials.part == "blame").any():
        yield from _blame(trials[blames])
    if (moving := trials.part == "refreshes").any():
        yield from _refreshes(trials[moving])
    if (trials := trials[~blames & ~moving]).empty:
        return
    refused = trials.verdict == "refused"
    trials = trials.assign(red=(trials.verdict == "failed") | (refused & trials.harmless))
    yield from _checks(trials[trials.part.isin(CHECKS)])
    yield from _rivals(trials[trials.part.isin(["drift", "leakage"])])
    compared = trials[~trials.part.isin(CHECKS) & (trials.change != "first baseline")]
    for scheme, part in compared.groupby(
        np.where(compared.part == "holdout", "one held-out set", "folds")
    ):
        yield from _harmless(part[part.harmless], scheme)
        yield from _drops(part[~part.harmless], scheme)
    if refused.any():
        counts = trials[refused].groupby(["part", "change"]).headline.agg(["size", "first"])
        lines = [(*key, size, first.split(". ")[0]) for key, (size, first) in counts.iterrows()]
        yield markdown("Refusals", ["Part", "Change", "Trials", "For example"], lines)


def markdown(title, header, lines):
    rule = ["---", *["--:"] * (len(header) - 1)]
    rows = (f"| {' | '.join(map(str, line))} |" for line in (header, rule, *lines))
    return "\n".join([f"## {title}", "", *rows])


def _rate(red):
    red = red.dropna().astype(bool)
    return f"{red.sum():,} of {len(red):,} ({red.mean():.1%})" if len(red) else ""


def _by_size(title, trials, lines, beside=None):
    """A line for each (label, trials, target), and a column for each size and each `beside`."""
    sizes, beside = sorted(trials.rows.unique()), beside or {}
    header = ["", *(f"{rows:,} rows" for rows in sizes), "All", "Target", *beside]
    cells = [
        [
            label,
            *(_rate(part.red[part.rows == rows]) for rows in sizes),
            _rate(part.red),
            target,
            *(_rate(verdicts(part)) for verdicts in beside.values()),
        ]
        for label, part, target in lines
        if len(part)
    ]
    if cells:
        yield markdown(title, header, cells)


def _each(trials, column, target):
    return [(label, part, target) for label, part in trials.groupby(column, sort=False)]


def _checks(trials):
    healthy, faulty = trials[trials.harmless], trials[~trials.harmless]
    healthy = healthy.reindex(columns=healthy.columns.union(["has_copies", "decision_threshold"]))
    true = healthy.has_copies.eq(True) & healthy.only_copies.eq(True)
    lines = _each(healthy.assign(red=true)[healthy.part.isin(healthy.part[true])], "part", "")
    yield from _by_size("True alarms, only about a table's own copied rows", trials, lines)
    healthy = healthy.assign(red=healthy.red & ~true)
    lines = []
    for part, found in healthy.groupby("part", sort=False):
        lines.append((part, found, "≤ 5%" if part == "healthy" else "≤ 2%"))
        if part in ("healthy", "slices"):
            lines.append(("  with a threshold", found[found.decision_threshold.notna()], ""))
            lines.append(("  on seasonal panels", found[found.kind == "seasonal panel"], ""))
    yield from _by_size("False alarms on healthy data", trials, lines)
    lines = _each(faulty, "change", "≥ 90% at 3,000")
    yield from _by_size("Planted faults that are caught", trials, lines)


def _blame(trials):
    """Only failures are trials, since a gate that passes blames nothing."""
    code, trials = trials[trials.column.isna()], trials[trials.column.notna()]
    code = code.assign(red=code.right_segment.where(~code.harmless, code.segment.notna()))
    uneven, even = trials[~trials.harmless], trials[trials.harmless]
    right = uneven.assign(red=uneven.right_column & uneven.right_segment)
    wrong = uneven.segment.notna() & ~uneven.right_segment.astype(bool)
    lines = [
        ("**the right column and segment**", right, "≥ 90%"),
        *_each(right, "change", ""),
        *_each(right, "metric", ""),
        ("the right column", uneven.assign(red=uneven.right_column), ""),
        ("another segment", uneven.assign(red=wrong), ""),
        ("**a segment, for an even drop**", even.assign(red=even.segment.notna()), "≤ 5%"),
        ("with no column changed: the right segment", code[~code.harmless], ""),
        ("with no column changed: a segment, for an even drop", code[code.harmless], "≤ 5%"),
    ]
    yield from _by_size("What a failure of `assert_no_regression` names", trials, lines)


def _refreshes(trials):
    trials = trials.assign(
        red=(trials.verdict == "failed") | (trials.harmless & (trials.verdict == "refused"))
    )
    newest, moves = (
        trials[(trials.change == "the newest period") == side] for side in (True, False)
    )
    lines = []
    for (story, move), part in moves.groupby(["story", "change"], sort=False):
        faulty = part[~part.harmless]
        caught = faulty[faulty.red]
        rates = part.red[part.harmless], faulty.red, caught.named, caught.blamed == "data"
        lines.append((f"{story}: {move}", *map(_rate, rates)))
    header = [
        "",
        "Sound and red (≤ 2%)",
        "Fault caught",
        "Column named (≥ 90%)",
        "Data blamed (≤ 5%)",
    ]
    yield markdown("A fault of the model while the data moves", header, lines)
    lines = [
        (
            fault,
            *map(
                _rate,
                (p.red, p.drift != "passed", p.either == "failed", p.blamed[p.red] == "model"),
            ),
        )
        for fault, p in newest.groupby("fault", sort=False)
    ]
    header = [
        "",
        "Regression gate",
        "Drift gate",
        "Either (≥ 90%; sound ≤ 2%)",
        "Model blamed (≤ 5%)",
    ]
    yield markdown("Red gates on the newest period", header, lines)


def _rivals(trials):
    present = [name for name in RIVALS if name in trials]
    if len(trials) and (absent := [name for name in RIVALS if name not in present]):
        yield f"Not installed, so not compared: {', '.join(absent)}. See --rival-python."
    if len(trials) and present:
        asked = trials.dropna(subset=present, how="all")
        lines = [
            (f"{check}: {change}", f"{rows:,}", *(_rate(part[name]) for name in ["red", *present]))
            for (check, change, rows), part in asked.groupby(["part", "change", "rows"])
        ]
        header = ["", "Rows", "pytest-modelcheck", *present]
        yield markdown("Trials that fail, beside other tools' defaults", header, lines)


def _by_gate(title, trials, lines):
    """A table for each gate. A fixed tolerance is a share of the score for a metric with units."""
    fixed = {f"Fixed {t}": lambda part, t=t: part["drop"].dropna() > t for t in TOLERANCES}
    for gate, beside in ((NO_REGRESSION, fixed), (NOT_WORSE, {})):
        own = [(label, part[part.gate == gate], target) for label, part, target in lines]
        yield from _by_size(f"`{gate}` {title}", trials, own, beside)


def _harmless(trials, scheme):
    """A rerun cannot differ, so it would only flatter the totals."""
    changed = trials[trials.change != "rerun"]
    lines = [
        *_each(trials, "change", "≤ 3%"),
        *_each(changed, "metric", "≤ 3%"),
        *_each(changed, "layout", ""),
        ("**all but reruns**", changed, "≤ 1.5%"),
    ]
    yield from _by_gate(f"on {scheme}: false alarms on harmless changes", trials, lines)


def _drops(trials, scheme):
    trials = trials.reindex(columns=trials.columns.union(["true_drop", "true_skill", "halved"]))
    size = trials.true_drop / np.where(trials.metric.isin(changes.WITH_UNITS), 0.1, 0.05)
    constant = trials.change == "constant"
    large = trials[(size >= 1) & ~constant]
    target = "≥ 80% at 500, ≥ 97% at 3,000"
    lines = [
        ("**all**", large, target),
        ("of those, under twice that size", large[size[large.index] < 2], ""),
        *_each(large, "metric", ""),
        *_each(large[large.layout != "time series"], "layout", ""),
        ("time series", large[large.layout == "time series"], "≥ 75% at 500"),
    ]
    title = f"on {scheme}: true drops of 0.05 or more, or 10% with units, that are caught"
    yield from _by_gate(title, trials, lines)

    useful, planted = trials.true_skill >= USEFUL, "≥ 90% at 3,000"
    # The Brier score of a rare event has little skill to lose, even where the model ranks well.
    brier = constant & (trials.metric == "brier_score") & (trials.true_skill >= 0.02)
    halved = useful & ~constant & trials.halved.eq(True)
    lines = [
        ("a useful model became a constant", trials[useful & constant], "100%"),
        ("it lost half its skill in nine folds of ten", trials[halved], "100%"),
        ("F1 fell to zero", trials[useful & constant & (trials.metric == "f1")], planted),
        ("the Brier score lost all its skill", trials[brier], planted),
        *_each(trials[trials.change.isin(changes.PLANTED)], "change", planted),
    ]
    yield from _by_gate(f"on {scheme}: collapses that are caught", trials, lines)
