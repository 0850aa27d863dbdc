import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from rulecast.learners.rule_set.newton import newton_steps
from rulecast.search.finder import Finder
from rulecast.search.merit import NEWTON
from rulecast.search.pairs import Halves
from rulecast.table.binning import Bins
from tests.search import naive
from tests.search.samples import sample_of, search


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("criterion", "least"), [("newton", 0), ("sqrt", 0), ("newton", 0.4)])
def test_each_lane_finds_the_best_condition_on_its_own_rows(seed, criterion, least):
    sample, settings = sample_of(seed, criterion, min_coverage=least)
    found, bins = search(sample, settings, 1), sample.bins
    masks = [
        mask
        for feature in zip(bins.codes, bins.sizes, bins.ordered, strict=True)
        for mask in naive.conditions(*feature)
    ]
    for lane in range(16):
        rows = sample.folds.training >> lane & 1 == 1
        y = sample.target.strata[rows] == 1
        best = max(
            naive.newton(mask[rows], y, 2.0)
            if criterion == "newton"
            else naive.roots(mask[rows], y)
            for mask in masks
            if mask[rows].any() and mask[rows].mean() >= least
        )
        assert found.scores[0, lane] == pytest.approx(best, rel=2e-3)


@pytest.mark.parametrize("seed", range(6))
def test_covers_scores_and_held_out_sums_belong_to_the_rules(seed):
    sample, settings = sample_of(seed)
    found = search(sample, settings, 3, width=3)
    assert found.lengths.max() == 3
    for place, lane in zip(*np.nonzero(found.scores > -1e29), strict=True):
        rule = found.rules[place, : found.lengths[place], :, lane]
        covered = np.all([naive.holds(sample.bins.codes, part) for part in rule], axis=0)
        rows, y = sample.folds.training >> lane & 1 == 1, sample.target.strata == 1
        assert np.array_equal(found.covers[place] >> lane & 1, covered)
        score = naive.newton(covered[rows], y[rows], 2.0)
        assert found.scores[place, lane] == pytest.approx(score, rel=1e-3, abs=1e-4)
        held = (y - y[rows].mean())[covered & ~rows].sum()
        assert found.sums[place, 1, 0, lane] == pytest.approx(held, abs=1e-4)


@pytest.mark.parametrize("classes", [2, 4])
def test_newton_steps_reach_each_lanes_penalised_optimum(classes):
    sample, _ = sample_of(1, classes=classes)
    random, finder = np.random.default_rng(0), Finder(sample, NEWTON)
    covers, labels = random.integers(2**16, size=(6, 90)), random.integers(classes, size=6)
    vote = sample.target.vote(sample.weights, sample.real, sample.folds, 6)
    vote.pool.covers[classes:], vote.pool.labels[classes:] = covers, labels
    for label in [*range(classes)] * 20:
        entries = np.append(label, classes + np.flatnonzero((labels == label) | (classes == 2)))
        vote.fill_channels(label, True, -1, finder.channels, finder.folds)
        steps, *_ = newton_steps(
            finder.channels, sample.folds.training, vote.pool, entries, 1.5, 1.0
        )
        vote.move(entries, steps)
    for lane in (0, 7):
        rows = sample.folds.training >> lane & 1 == 1
        own = (covers >> lane & 1)[:, rows]
        best = naive.softmax_weights(own, labels, sample.target.strata[rows], classes, 1.5, 0)
        assert vote.pool.weights[classes:, lane] == pytest.approx(best[classes:], abs=5e-3)


def test_each_lane_finds_the_hidden_pair_of_its_own_rows():
    random = np.random.default_rng(0)
    codes = random.integers(2, size=(9, 700)).astype(np.uint8)
    bins = Bins(codes, np.full(9, 2), np.arange(9) % 2 == 0, *np.zeros((2, 9), bool))
    high = random.random((700, 16)) < 0.5
    high[:, 3], high[:, 5] = codes[2] != codes[7], codes[4]  # The second needs no partner.
    training = random.integers(2**16, size=700).astype(np.uint16)
    channels = np.stack([high, ~high], axis=1).astype(np.float32)
    pair = Halves(bins, np.ones(9, bool)).hidden_pair(channels, channels.sum(axis=0), training)
    assert np.bitwise_or.reduce(pair.quarters, axis=None) == 1 << 3
    quarters = {tuple(one >> 3 == 1) for one in pair.quarters}
    assert quarters == {tuple((codes[2] == a) & (codes[7] == b)) for a in (0, 1) for b in (0, 1)}
    assert np.array_equal(naive.holds(codes, pair.first[0, :, 3]), pair.sides[0] > 0)


@pytest.mark.parametrize("classes", [2, 4])
def test_a_vote_is_judged_on_its_testing_rows_alone(classes):
    sample, _ = sample_of(1, classes=classes)
    random, labels = np.random.default_rng(0), sample.target.strata
    folds = sample.folds._replace(testing=sample.folds.testing * (random.random(90) < 0.5))
    vote = sample.target.vote(sample.weights, sample.real, folds, 6)
    vote.pool.covers[classes:] = random.integers(2**16, size=(6, 90))
    vote.pool.labels[classes:] = random.integers(classes, size=6)
    for entry in range(classes + 6):
        vote.move(np.array([entry]), random.random((1, 16), np.float32))
    rows, lanes = np.nonzero(folds.testing[:, None] >> np.arange(16) & 1)
    votes = (vote.pool.covers[:, rows] >> lanes & 1) * vote.pool.weights[:, lanes]
    odds = np.exp(votes.T @ np.eye(classes)[vote.pool.labels])
    errors = odds / odds.sum(axis=1, keepdims=True) - np.eye(classes)[labels[rows]]
    loss, (held, _, _) = vote.assess()
    assert loss == pytest.approx(np.square(errors).sum(), rel=1e-3)
    assert held == pytest.approx(np.mean(odds.argmax(axis=1) == labels[rows]), abs=1e-5)


def test_each_round_of_folds_holds_out_every_group_once_and_whole():
    sample, _ = sample_of(0, groups=np.arange(90) // 3)
    held = 1 - (sample.folds.training[:, None] >> np.arange(16) & 1)
    assert not held[:, 0].any()
    assert (held[:, 1:].reshape(90, 3, 5).sum(axis=2) == 1).all()
    assert pd.Series(sample.folds.training).groupby(sample.order // 3).nunique().eq(1).all()


@pytest.mark.parametrize("correction", ["resample", "none"])
def test_the_vector_instructions_agree_with_their_python_bodies(correction):
    script = (
        "import numpy as np, rulecast as rc; r = np.random.default_rng(0);"
        "X = r.integers(4, size=(70, 2)); y = (X[:, 0] > 1) ^ (r.random(70) < 0.1);"
        f"m = rc.RuleSetClassifier(max_rules=1, max_conditions=2, correction={correction!r});"
        "rule = m.fit(X, y).rules_[0];"
        "print(rule.conditions, round(rule.forecast.precision, 3), round(rule.weight, 1))"
    )
    compiled, plain = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"NUMBA_DISABLE_JIT": off}, text=True
        )
        for off in "01"
    )
    assert "Threshold" in compiled
    assert compiled == plain
