from itertools import permutations

import numpy as np
import pytest
from sklearn.metrics import ndcg_score

from pytest_modelcheck import assert_cv_score, evaluate_predictions
from pytest_modelcheck.evaluations.responses.source import pooled
from pytest_modelcheck.metrics import mrr, ndcg

from support import failure, refused

rng = np.random.default_rng(0)
queries = rng.permutation(np.repeat(np.arange(60), rng.integers(1, 15, 60)))
y = rng.integers(4, size=len(queries)) * (rng.random(len(queries)) < 0.4) * (queries % 7 > 0)
said = y + 2 * rng.normal(size=len(y))


def ranked(y, said, queries, **options):
    return evaluate_predictions(y, y_pred=said, groups=queries, task="ranking", **options)


def test_against_trec_eval_with_queries_that_have_one_row_or_nothing_relevant():
    trec = pytest.importorskip("pytrec_eval")
    judged, scored = (
        {str(q): {str(i): v[i].item() for i in np.flatnonzero(queries == q)} for q in range(60)}
        for v in (y, said)
    )
    found = trec.RelevanceEvaluator(judged, {"ndcg_cut.3,10", "recip_rank"}).evaluate(scored)
    assert len(found) == 60
    for metric, name in ((ndcg(3), "ndcg_cut_3"), ("ndcg", "ndcg_cut_10"), (mrr, "recip_rank")):
        expected = np.mean([query[name] for query in found.values()])
        assert ranked(y, said, queries).scores(metric) == pytest.approx([expected])


def test_ties_and_weights_are_those_of_scikit_learn():
    truth, tied = y[:200].reshape(25, 8), said[:200].reshape(25, 8).round()
    weights = np.arange(25) % 4  # so some queries are empty
    run = ranked(truth.ravel(), tied.ravel(), np.arange(200) // 8, sample_weight=weights.repeat(8))
    expected = ndcg_score(truth, tied, k=3, sample_weight=weights)
    assert run.scores(ndcg(3)) == pytest.approx([expected])


@pytest.mark.parametrize("tie", [(0, 0, 1), (1, 0, 1, 0, 0), (1, 1)])
def test_a_tie_has_the_mean_reciprocal_rank_of_its_orders(tie):
    expected = np.mean([1 / (2 + order.index(1)) for order in permutations(tie)])
    run = ranked([0, *tie, 1], [2.5, *[1.5] * len(tie), 0.5], [7] * (len(tie) + 2))
    assert run.scores(mrr) == pytest.approx([expected])


@pytest.mark.parametrize("metric", [ndcg(3), mrr])
def test_a_constant_gains_nothing_from_sorted_rows(metric):
    order, flat = np.argsort(-y), np.zeros(len(y))
    found = ranked(y[order], flat, queries[order]).scores(metric)
    assert found == pytest.approx(ranked(y, flat, queries).scores(metric))
    failure(assert_cv_score, ranked(y[order], flat, queries[order]), scoring=metric, at_least=0.55)


@pytest.mark.parametrize("metric", [ndcg(3), mrr])
def test_a_query_that_is_pooled_twice_is_two_queries(metric):
    run = ranked(y, said, queries)
    twice = pooled(run, metric.needs).take(np.tile(np.arange(len(y)), 2))
    assert [metric(twice)] == pytest.approx(run.scores(metric))


def test_nothing_to_rank_is_refused():
    with refused("no relevant row"):
        ranked(y * 0, said, queries).scores()
    with refused("only one row in each query"):
        ranked(y + 1, said, np.arange(len(y))).scores()


def test_the_default_is_named_with_its_depth():
    assert assert_cv_score(ranked(y, said, queries), at_least=0.1).metric == "ndcg(10)"
