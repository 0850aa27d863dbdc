"""With no reruns the rows are sharded over the lanes, which must change no answer."""

import numpy as np
import pytest

from rulecast.search import voting
from rulecast.search.finder import Finder, Shape
from rulecast.search.layout import Shards
from tests.search import naive
from tests.search.samples import sample_of


def sharded_search(sample, settings, longest, width=1):
    layout, y = Shards(sample, settings.directions), sample.labels == 1
    finder = Finder(sample, settings, layout=layout)
    newton = [y - y.mean(), np.full(len(y), y.var())]
    channels = newton if settings.criterion < 0 else [y, ~y]
    for place, channel in enumerate(channels):
        finder.channels[place : 2 * finder.rows : 2] = layout.spread(channel)
    return finder.grow(1, finder.everywhere, Shape(longest, width), 2.0), layout


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("criterion", "least"), [("newton", 0), ("sqrt", 0), ("newton", 0.4)])
def test_every_feature_offers_its_best_condition(seed, criterion, least):
    sample, settings = sample_of(seed, criterion, extra=20, min_coverage=least)
    bins, y = sample.bins, sample.labels == 1
    found, layout = sharded_search(sample, settings, 1, width=len(bins.codes))
    assert np.diff(layout.blocks.starts).max() > 8
    places = np.flatnonzero(found.scores[:, 0] > -1e29)
    assert len(places) > 15
    for place in places:
        condition = found.rules[place, 0, :, 0]
        feature = condition[0]
        masks = naive.conditions(bins.codes[feature], bins.sizes[feature], bins.ordered[feature])
        chosen, *others = (
            naive.newton(mask, y, 2.0) if criterion == "newton" else naive.roots(mask, y)
            for mask in [naive.holds(bins.codes, condition), *masks]
            if mask.mean() >= least
        )
        assert found.scores[place, 0] == pytest.approx(chosen, rel=2e-3, abs=1e-4)
        if bins.ordered[feature]:  # Sets of categories are searched greedily.
            assert chosen == pytest.approx(max(others), rel=2e-3, abs=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_covers_and_scores_belong_to_the_rules(seed):
    sample, settings = sample_of(seed, extra=20, monotone={"smooth": 1, "extra3": -1})
    found, layout = sharded_search(sample, settings, 3, width=3)
    assert (found.rules == found.rules[..., :1]).all()
    for place, length in enumerate(found.lengths):
        rule = found.rules[place, :length, :, 0]
        covered = np.all([naive.holds(sample.bins.codes, part) for part in rule], axis=0)
        assert np.array_equal(layout.by_row(found.covers[place]), covered)
        score = naive.newton(covered, sample.labels == 1, 2.0)
        assert found.scores[place] == pytest.approx(score, rel=1e-3)
        assert all(settings.directions[feature] != 1 - 2 * up for feature, _, up, *_ in rule)


@pytest.mark.parametrize("classes", [2, 4])
def test_refitting_reaches_the_penalised_optimum(classes):
    sample, settings = sample_of(1, classes=classes)
    random, layout = np.random.default_rng(0), Shards(sample, settings.directions)
    covers, labels = random.random((6, 90)) < 0.5, random.integers(classes, size=6)
    vote = voting.first_vote(sample, layout, 6)
    vote.rule_covers[classes:], vote.rule_labels[classes:] = layout.masks(covers), labels
    voting.refit(vote, np.tile(np.arange(classes + 6), 300), 1.5)
    best = naive.softmax_weights(covers, labels, sample.labels, classes, 1.5, 0.02)
    assert vote.rule_weights[classes:, 0] == pytest.approx(best[classes:], abs=5e-3)

    scores = best[:classes] + (covers.T * best[classes:]) @ np.eye(classes)[labels]
    chances = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    brier = np.square(chances - np.eye(classes)[sample.labels]).sum()
    assert voting.assess(vote, vote.weights)[0] == pytest.approx(brier, rel=1e-3)
