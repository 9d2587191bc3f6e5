"""Faults planted in a sample. Each returns the faulty one, or None where it does not apply."""

from dataclasses import replace

import numpy as np


def _with(sample, **columns):
    return replace(sample, X=sample.X.assign(**columns))


def _some(sample, rng, share):
    return rng.permutation(len(sample)) < share * len(sample)


def _measurements(sample):
    """The columns of numbers that are not codes or flags."""
    numbers = sample.X.select_dtypes("number")
    return numbers.loc[:, numbers.nunique() > 20]


def _altered(sample, rng, columns, alter):
    if columns.empty:
        return None
    name = rng.choice(columns.columns)
    return _with(sample, **{name: alter(columns[name])})


def healthy(sample, rng):
    return sample


def sentinel(sample, rng):
    numbers = sample.X.select_dtypes("number")
    return _altered(sample, rng, numbers, lambda x: x.mask(_some(sample, rng, 0.05), -999))


def wrong_unit(sample, rng):
    rows = _some(sample, rng, 0.05)
    return _altered(sample, rng, _measurements(sample), lambda x: x.mask(rows, x * 1000))


def shifted(sample, rng):
    return _altered(sample, rng, _measurements(sample), lambda x: x + x.std() / 2)


def broken_join(sample, rng):
    """A column is shuffled whose rank correlation with another was 0.5 or more."""
    numbers = sample.X.select_dtypes("number")
    related = numbers.loc[:, (numbers.corr("spearman").abs() >= 0.5).sum() > 1]
    return _altered(sample, rng, related, rng.permutation)


def label_copy(sample, rng):
    """In 5% of rows, the copy holds another class, or another row's amount."""
    y, classes = sample.y, sample.y.max() + 1
    if sample.table.classifies:
        wrong = (y + rng.integers(1, classes, len(y))) % classes
    else:
        wrong = rng.permutation(y)
    return _with(sample, planted=np.where(_some(sample, rng, 0.05), wrong, y))


def filled_for_positives(sample, rng):
    if sample.table.task != "binary":
        return None
    filled = (sample.y == 1) & _some(sample, rng, 0.9)
    return _with(sample, planted=np.where(filled, rng.random(len(sample)), np.nan))


def copies(sample, rng, jitter=0.0):
    """The last tenth of the rows become copies of the first, under their own groups' names.

    With under three measurements, rows are alike by chance and no copy could be told.
    """
    names, count = _measurements(sample).columns, len(sample) // 10
    if len(names) < 3 or sample.table.time:
        return None
    copied = sample[np.r_[: len(sample) - count, :count]]
    noise = rng.normal(0, jitter, (len(sample), len(names))) * sample.X[names].std().to_numpy()
    noise[:-count] = 0
    about = copied.about.assign(**sample.about.filter(["groups"]))
    return replace(_with(copied, **(copied.X[names] + noise)), about=about)


def near_copies(sample, rng):
    return copies(sample, rng, jitter=0.002)


def guessing_segment(sample, rng):
    """Labels are shuffled within a category, or a column's top quarter, of 15% to 40% of rows."""
    segments = [x > x.quantile(0.75) for _, x in _measurements(sample).items()]
    for _, x in sample.X.loc[:, sample.X.nunique() <= 12].items():
        segments += [x == value for value in x.dropna().unique()]
    segments = [segment for segment in segments if 0.15 <= segment.mean() <= 0.4]
    if not segments:
        return None
    rows = np.flatnonzero(segments[rng.integers(len(segments))])
    order = np.arange(len(sample))
    order[rows] = rng.permutation(rows)
    moved = sample[order].about.filter(["y", "weight"])
    return replace(sample, about=sample.about.assign(**moved))


DRIFT = {
    "5% of a column set to -999": sentinel,
    "5% of a column multiplied by 1,000": wrong_unit,
    "a broken join between related columns": broken_join,
    "a column moved by half its standard deviation": shifted,
}
LEAKAGE = {
    "a copy of the label with 5% noise": label_copy,
    "a column filled for 90% of positives only": filled_for_positives,
    "near copies of 10% of rows": near_copies,
    "exact copies of 10% of rows": copies,
}
SLICES = {"a segment in which the model only guesses": guessing_segment}
CALIBRATION = {
    "a rare event's probabilities tripled": 3,
    "a rare event's probabilities all zero": 0,
}
