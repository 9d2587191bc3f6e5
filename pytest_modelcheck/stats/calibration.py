"""How far probabilities lie from the frequencies that they claim."""

from dataclasses import dataclass

import numpy as np

from pytest_modelcheck.stats.arrays import Array

BINS = 10
_DRAWS = 2000


@dataclass(frozen=True, eq=False)
class Reliability:
    """One entry for each tenth of the probability scale that has rows."""

    predicted: Array
    observed: Array
    shares: Array
    errors: Array
    """The standard error of `observed`, were the probabilities right."""
    overall_error: float
    """The standard error of the frequency over all rows."""

    @classmethod
    def of(
        cls, probability: Array, happened: Array, weights: Array, units: Array | None
    ) -> Reliability:
        """Rows with equal `units`, a group or the repeats of one row, are not independent."""
        bins = np.minimum((probability * BINS).astype(np.intp), BINS - 1)
        mass = np.bincount(bins, weights, BINS)
        used = mass > 0

        def total(values: Array) -> Array:
            sums: Array = np.bincount(bins, weights * values, BINS)[used]
            return sums

        variance = total(weights * probability * (1 - probability))
        misses = happened - probability
        surplus = weights * (misses - np.average(misses, weights=weights))
        surplus = surplus if units is None else np.bincount(units, surplus)
        # Probabilities of zero claim no spread at all, so the spread that was seen counts too.
        overall = max(variance.sum(), surplus @ surplus)
        if units is not None:
            misses -= (np.bincount(bins, weights * misses, BINS) / np.where(used, mass, 1))[bins]
            cells = np.bincount(units * BINS + bins, weights * misses, (units.max() + 1) * BINS)
            variance = np.maximum(variance, (cells.reshape(-1, BINS) ** 2).sum(axis=0)[used])
        mass = mass[used]
        return cls(
            total(probability) / mass,
            total(happened) / mass,
            mass / mass.sum(),
            np.sqrt(variance) / mass,
            float(np.sqrt(overall) / mass.sum()),
        )

    @property
    def frequency(self) -> float:
        """How often the event happened."""
        return float(self.shares @ self.observed)

    @property
    def expected(self) -> float:
        """How often the probabilities say that it should have."""
        return float(self.shares @ self.predicted)

    @property
    def error(self) -> float:
        """The expected calibration error."""
        return float(self.shares @ np.abs(self.observed - self.predicted))

    def chance_errors(self, rng: np.random.Generator) -> Array:
        """Errors that perfectly right probabilities would show on this many rows."""
        errors: Array = np.abs(rng.standard_normal((_DRAWS, len(self.shares)))) @ (
            self.shares * self.errors
        )
        return errors
