import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from rulecast.search import voting
from rulecast.search.finder import Finder, Shape
from rulecast.search.layout import Layout
from tests.search import naive
from tests.search.samples import sample_of


def search(sample, settings, longest, width=1):
    finder = Finder(sample, settings)
    finder.aim_at(sample.labels == 1, finder.everywhere)
    return finder.grow(1, finder.everywhere, Shape(longest, width), 2.0)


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
        rows = sample.training >> lane & 1 == 1
        y = sample.labels[rows] == 1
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
        rows, y = sample.training >> lane & 1 == 1, sample.labels == 1
        assert np.array_equal(found.covers[place] >> lane & 1, covered)
        score = naive.newton(covered[rows], y[rows], 2.0)
        assert found.scores[place, lane] == pytest.approx(score, rel=1e-3, abs=1e-4)
        held = (y - y[rows].mean())[covered & ~rows].sum()
        assert found.sums[place, 2, lane] == pytest.approx(held, abs=1e-4)


@pytest.mark.parametrize("classes", [2, 4])
def test_refitting_reaches_each_lanes_penalised_optimum(classes):
    sample, _ = sample_of(1, classes=classes)
    random = np.random.default_rng(0)
    covers, labels = random.integers(2**16, size=(6, 90)), random.integers(classes, size=6)
    vote = voting.first_vote(sample, Layout(sample), 6)
    vote.rule_covers[classes:], vote.rule_labels[classes:] = covers, labels
    voting.refit(vote, np.tile(np.arange(classes + 6), 300), 1.5)
    for lane in (0, 7):
        rows = sample.training >> lane & 1 == 1
        own = (covers >> lane & 1)[:, rows]
        best = naive.softmax_weights(own, labels, sample.labels[rows], classes, 1.5, 0.02)
        assert vote.rule_weights[classes:, lane] == pytest.approx(best[classes:], abs=5e-3)


def test_each_round_of_folds_holds_out_every_group_once_and_whole():
    sample, _ = sample_of(0, groups=np.arange(90) // 3)
    held = 1 - (sample.training[:, None] >> np.arange(16) & 1)
    assert not held[:, 0].any()
    assert (held[:, 1:].reshape(90, 3, 5).sum(axis=2) == 1).all()
    assert pd.Series(sample.training).groupby(sample.order // 3).nunique().eq(1).all()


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
