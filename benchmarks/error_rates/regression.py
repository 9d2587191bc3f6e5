"""Each change, through `assert_no_regression` and `assert_not_worse_than`."""

import changes
import models
import numpy as np
import truth
from verdicts import judge

from pytest_modelcheck import assert_no_regression, assert_not_worse_than


def trials(project, worlds, chosen):
    """Record the baselines in one pytest run, and then make one run for each chosen change."""
    scores, pairs, true = {}, {}, {}

    def record():
        for index, world in enumerate(worlds):
            for name, change in chosen.items():
                if name in changes.DAMAGE and not truth.measurable(world):
                    continue
                if not (pair := change(world)):
                    continue
                pairs[index, name] = pair
                for metric in pair[0].metrics:
                    if (key := _key(world, pair[0], metric)) not in scores:
                        found = _ask(assert_no_regression, world, pair[:1], metric, name=key)
                        scores[key] = found.get("score")
                        if found["verdict"] != "passed":
                            yield found | {"change": "first baseline", "harmless": True}

    def compare(name):
        for index, world in enumerate(worlds):
            if (index, name) not in pairs:
                continue
            before, after = pairs[index, name]
            for metric in before.metrics:
                if (old := scores[key := _key(world, before, metric)]) is None:
                    continue
                facts = {"change": name, "harmless": name in changes.HARMLESS}
                found = _ask(assert_no_regression, world, [after], metric, name=key)
                if name in changes.DAMAGE:
                    facts |= _damage(world, name, after.model, metric, true)
                yield found | facts | {"drop": truth.drop(metric, old, found.get("score", np.nan))}
                # A champion meets the same rows and seed, so only a changed model can differ.
                if after.sample is before.sample and name not in changes.FLAGS:
                    yield _ask(assert_not_worse_than, world, [after, before], metric) | facts

    found = project.run(record(), "--modelcheck-update")
    for name in chosen:
        found += project.run(compare(name), *changes.FLAGS.get(name, []))
    return found


def _key(world, side, metric):
    return f"{world.rows} {world.trial} {side.baseline} {metric}"


def _ask(gate, world, sides, metric, **options):
    arguments = [side.model for side in sides]
    if (sample := sides[0].sample) is not None:
        arguments += [sample.matrix, sample.y]
        options |= sample.options | world.options
    facts = {"rows": world.rows, "trial": world.trial, "metric": metric or "default"}
    facts["model"] = models.for_trial(world.trial).__name__
    return judge(gate, *arguments, scoring=metric, **options) | facts


def _damage(world, name, damaged, metric, known):
    """The true drop and skill, which all trials of one size and model share."""
    constant = changes.constant(world)[1].model
    true, folds = [], []
    for label, model in (("sound", world.side.model), (name, damaged), ("constant", constant)):
        if (shared := (label, world.rows, models.for_trial(world.trial))) not in known:
            known[shared] = truth.true_scores(world, model)
        if (own := (label, world.rows, world.trial)) not in known:
            known[own] = world.evaluate(model)
        true.append(known[shared][metric])
        folds.append(np.asarray(known[own].scores(metric)))
    return {
        "true_drop": truth.drop(metric, *true[:2]),
        "true_skill": truth.skill(metric, true[0], true[2]),
        "halved": truth.halved(metric, *folds),
    }
