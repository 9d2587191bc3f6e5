"""Times each metric beside its oracle, and then the confidence bounds on one held-out set.

Ours is `evaluation.scores(metric)` on stored predictions. An oracle gets its input in the form that
it wants, made beforehand. Times are processor time, the least of three tries. It needs the `test`
extra, and exits with 1 if a value differs.
"""

import sys
import time
from functools import partial

import fairlearn.metrics
import numpy as np
import pandas as pd
import pytrec_eval
import utilsforecast.losses
from scipy import special, stats
from sklearn import metrics as sk

from pytest_modelcheck import assert_cv_score, evaluate_predictions
from pytest_modelcheck import metrics as ours

SIZES = [int(size) for size in sys.argv[1:]] or [10_000, 1_000_000]
rng = np.random.default_rng(0)


def timed(call):
    times = []
    for _ in range(3):
        start = time.process_time()
        value = call()
        times.append(time.process_time() - start)
    return value, min(times)


def two_classes(rows):
    y = (rng.random(rows) < 0.1).astype(int)
    score = special.expit(2 * y - 2 + rng.normal(size=rows))
    said = (score > 0.5).astype(int)

    def at_fpr():
        fpr, tpr, _ = sk.roc_curve(y, score)
        return tpr[fpr <= 0.01].max()

    def at_precision():
        precision, recall, _ = sk.precision_recall_curve(y, score)
        return recall[precision >= 0.9].max()

    def at_top():
        return sk.precision_score(y, stats.rankdata(-score) <= rows // 10)

    def cost():
        return (sk.confusion_matrix(y, said) * [[0, 1], [20, 0]]).sum() / rows

    own = ours.metric(better="higher")(sk.f1_score)
    return evaluate_predictions(y, y_pred=said, y_score=score), {
        ours.gini: lambda: 2 * sk.roc_auc_score(y, score) - 1,
        ours.ks: lambda: stats.ks_2samp(score[y == 1], score[y == 0], method="asymp").statistic,
        ours.recall_at_fpr(0.01): at_fpr,
        ours.recall_at_precision(0.9): at_precision,
        ours.precision_at_top(0.1): at_top,
        ours.lift(0.1): lambda: at_top() / y.mean(),
        ours.cost(false_positive=1, false_negative=20): cost,
        ours.selection_rate: lambda: fairlearn.metrics.selection_rate(y, said),
        own: lambda: sk.f1_score(y, said),
    }


def amounts(rows):
    said = rng.gamma(4, size=rows)
    y = said * rng.gamma(4, 0.25, rows)
    table = pd.DataFrame({"unique_id": np.arange(rows) // 100, "ds": np.arange(rows) % 100})
    table = table.assign(y=y, said=said)
    losses = utilsforecast.losses
    whole = table.assign(unique_id=0)
    return evaluate_predictions(y, y_pred=said, groups=table.unique_id, time=table.ds), {
        ours.wape: lambda: losses.nd(whole, ["said"]).said.item(),
        ours.actual_over_expected: lambda: table.y.sum() / table.said.sum(),
        ours.pinball(0.9): lambda: sk.mean_pinball_loss(y, said, alpha=0.9),
        ours.tweedie(1.5): lambda: sk.mean_tweedie_deviance(y, said, power=1.5),
        ours.mase(7): lambda: losses.mase(table, ["said"], 7, table).said.mean(),
    }


def queries(rows):
    y = rng.integers(4, size=rows) * (rng.random(rows) < 0.3)
    said = y + 2 * rng.normal(size=rows)
    judged, scored = (
        {str(q): {str(i): v for i, v in enumerate(row)} for q, row in enumerate(table.tolist())}
        for table in (y.reshape(-1, 20), said.reshape(-1, 20))
    )

    def trec(measure):
        found = pytrec_eval.RelevanceEvaluator(judged, {measure}).evaluate(scored)
        return np.mean([value for query in found.values() for value in query.values()])

    run = evaluate_predictions(y, y_pred=said, groups=np.arange(rows) // 20, task="ranking")
    return run, {ours.ndcg(10): partial(trec, "ndcg_cut.10"), ours.mrr: partial(trec, "recip_rank")}


def clusters(rows):
    said = rng.integers(5, size=rows)
    X = 4 * np.eye(5)[said] + rng.normal(size=(rows, 5))
    run = evaluate_predictions(None, y_pred=said, X=X, task="clustering")
    return run, {ours.silhouette: lambda: sk.silhouette_score(X, said, sample_size=10_000)}


def classes(rows, count):
    y = rng.integers(count, size=rows)
    scores = special.softmax(np.eye(count)[y] + rng.normal(size=(rows, count)), axis=1)
    return evaluate_predictions(y, y_score=scores)


def main():
    differs = False
    print("| Metric | Rows | Ours, ms | Oracle, ms | Ours / oracle |\n|---|--:|--:|--:|--:|")
    for rows in SIZES:
        for make in (two_classes, amounts, queries, clusters):
            run, oracles = make(rows)
            for metric, oracle in oracles.items():
                (value,), own = timed(partial(run.scores, metric))
                expected, theirs = timed(oracle)
                # Both sides estimate a large silhouette, from different rows.
                same = np.isclose(value, expected, atol=0.01 if make is clusters else 1e-6)
                differs |= not same
                ratio = f"{own / theirs:.2f}" if same else f"{value} is not {expected}"
                print(f"| {metric} | {rows:,} | {own * 1e3:.2f} | {theirs * 1e3:.2f} | {ratio} |")

    print("\n| Confidence bound | Seconds |\n|---|--:|")
    y = rng.normal(size=1_000_000)
    ten, numbers = (
        classes(100_000, 10),
        evaluate_predictions(y, y_pred=y + rng.normal(0, 0.5, len(y))),
    )
    for run, scorings in ((ten, "roc_auc_ovr roc_auc_ovo log_loss"), (numbers, "mae r2")):
        for scoring in scorings.split():
            limit = {"at_least": 0.01} if run.metric(scoring).higher_is_better else {"at_most": 9}
            gate = partial(assert_cv_score, run, scoring=scoring, confidence=0.95, **limit)
            print(f"| {scoring}, {len(run.rows):,} rows | {timed(gate)[1]:.2f} |")
    return int(differs)


if __name__ == "__main__":
    sys.exit(main())
