"""What the two curve gates share: scoring the points, and drawing them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pytest_modelcheck.core.charts import Chart, Series
from pytest_modelcheck.core.text import number, table
from pytest_modelcheck.evaluations.cross_validated import CrossValidated, measure_all
from pytest_modelcheck.evaluations.responses.scores import measure
from pytest_modelcheck.kit import explain
from pytest_modelcheck.metrics.base import Metric
from pytest_modelcheck.stats.arrays import Array, mean

__tracebackhide__ = True

REMEDIES = {
    "high bias": f"High bias: {explain.RICHER}. More rows will not help.",
    "high variance": "High variance: regularise it more, use fewer features, or add data.",
    "needs more data": "It needs more data: the held-out score is still rising.",
    "good fit": "A good fit.",
}

_TRACK_WIDTH = 32
_BAND = "±1 standard deviation over folds"


@dataclass(frozen=True, eq=False)
class Curve:
    metric: Metric
    held_out: Array
    trained: Array
    """Each is points by folds."""

    @classmethod
    def of(cls, points: Sequence[CrossValidated], metric: Metric) -> Curve:
        held_out = np.array(measure_all(points, metric, train=True))
        return cls(metric, held_out, np.array([measure(p, metric, train=True) for p in points]))

    def details(self, points: int | None = None) -> dict[str, Any]:
        return {
            "train_scores": [mean(scores) for scores in self.trained[:points]],
            "validation_scores": [mean(scores) for scores in self.held_out[:points]],
        }

    def sketch(self, heading: str, names: Sequence[str], marks: dict[int, str]) -> list[str]:
        """A line for each point, with training (t) and validation (v) placed on one scale."""
        means = np.array([self.trained.mean(axis=1), self.held_out.mean(axis=1)])
        places = np.rint((means - means.min()) / (np.ptp(means) or 1) * (_TRACK_WIDTH - 1)).astype(
            int
        )
        rows, tracks = [[heading, "train", "valid"]], [""]
        for point, name in enumerate(names):
            track, (t, v) = ["."] * _TRACK_WIDTH, places[:, point]
            track[t], track[v] = "t", "v" if t != v else "*"
            rows.append([name, *map(number, means[:, point])])
            tracks.append(f"  {''.join(track)} {marks.get(point, '')}".rstrip())
        return [line + track for line, track in zip(table(rows), tracks, strict=True)]

    def chart(self, title: str, x_label: str, *, x: Sequence[float] = (), **more: Any) -> Chart:
        series = []
        for label, scores in (("held out", self.held_out), ("training", self.trained)):
            centre = scores.mean(axis=1)
            spread = scores.std(axis=1, ddof=1) if scores.shape[1] > 1 else 0
            band = np.clip([centre - spread, centre + spread], self.metric.low, self.metric.high)
            series.append(Series(label, centre.tolist(), x, *band.tolist()))
        return Chart("lines", title, series, x_label, self.metric.name, band=_BAND, **more)
