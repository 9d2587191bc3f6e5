"""`assert_not_worse_than` on own scores, beside the textbook tests and a fixed tolerance.

    python benchmarks/error_rates/own_scores.py

Each example has a difficulty that both sides share, and each side adds luck of its own.
"""

import numpy as np
from report import markdown
from scipy import special, stats

import pytest_modelcheck as mc

TRIALS, ALPHA, TOLERANCE = 1000, 0.05, 0.02
SIZES = {50: 0.1, 200: 0.05, 1000: 0.025, 5000: 0.012}
"""For each number of examples, a drop that the textbook tests find about half of the time."""


def right_or_wrong(rng, size, drop):
    difficulty = rng.normal(size=size)
    sides = (special.ndtri(0.8 - lost) * 1.25**0.5 for lost in (0, drop))
    return [(difficulty + rng.normal(0, 0.5, size) < edge).astype(float) for edge in sides]


def graded(rng, size, drop):
    usual = rng.beta(4, 2, size)
    return [rng.beta(6 * mean, 6 * (1 - mean)) for mean in (usual, usual * (1 - drop))]


def textbook(old, new):
    if set(old) | set(new) <= {0, 1}:
        worse, changed = int((new < old).sum()), int((new != old).sum())
        return changed and stats.binomtest(worse, changed, alternative="greater").pvalue <= ALPHA
    return stats.ttest_rel(old, new, alternative="greater").pvalue <= ALPHA


def gate(old, new):
    sides = (mc.evaluate_scores(scores, better="higher") for scores in (new, old))
    return not mc.assert_not_worse_than(*sides, alpha=ALPHA, warn=True).passed


def main():
    lines = []
    for draw in (right_or_wrong, graded):
        for size, usual in SIZES.items():
            for drop in (0, usual):
                rng = np.random.default_rng(size)
                pairs = [draw(rng, size, drop) for _ in range(TRIALS)]
                red = [[gate(*p), textbook(*p), np.mean(p[0] - p[1]) > TOLERANCE] for p in pairs]
                true = np.mean([old - new for old, new in pairs]) if drop else 0
                rates = (f"{rate:.1%}" for rate in np.mean(red, axis=0))
                lines.append((draw.__name__.replace("_", " "), f"{size:,}", f"{true:.3f}", *rates))
    header = ["Scores", "Examples", "Drop", "Gate", "McNemar or paired t", f"Fixed {TOLERANCE}"]
    print(markdown("Trials that fail", header, lines))


if __name__ == "__main__":
    main()
