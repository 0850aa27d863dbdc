import numpy as np
import pytest
from scipy.stats import chisquare, hypergeom

import rulecast as rc
from rulecast.search.chance import RIDGE, Shuffler
from rulecast.search.significance import p_bounds
from rulecast.threads import ALONE
from tests.search import naive
from tests.search.samples import sample_of


@pytest.mark.parametrize("classes", [2, 9])
def test_the_bound_exceeds_the_exact_chances_of_all_conditions_together(classes):
    sample, _ = sample_of(0, classes=classes)
    bins, positives = sample.bins, np.sum(sample.target.strata == classes - 1)
    features = zip(bins.codes, bins.sizes, bins.ordered, strict=True)
    covers = {mask.tobytes(): mask for one in features for mask in naive.conditions(*one)}
    sizes, hits = np.array([mask.sum() for mask in covers.values()])[:, None], np.arange(91)
    rate = positives / 90
    surplus = np.maximum(hits - rate * sizes, 0)
    scores = surplus**2 / (rate * (1 - rate) * sizes * (1 - sizes / 90) + RIDGE)
    chances = hypergeom.pmf(hits, 90, positives, sizes)
    levels = np.arange(1.0, 60)
    exact = np.minimum([chances[scores >= level].sum() for level in levels], 1)
    bounds = p_bounds(sample, classes - 1, levels, 1)
    assert (bounds >= exact).all()
    assert bounds[-1] < 1e-4


def test_there_is_no_bound_for_groups():
    sample, _ = sample_of(0, groups=np.arange(90) // 3)
    assert p_bounds(sample, 1, np.array([500.0]), 1) == 1


def test_each_shuffle_keeps_the_labels_and_favours_no_row():
    sample, _ = sample_of(0, classes=4)
    shuffler, labels = Shuffler(sample, np.random.default_rng(0), ALONE), sample.target.strata
    assert np.array_equal(shuffler.batch(0)[:, 0], np.arange(90))
    shuffles = labels[np.hstack([shuffler.batch(index) for index in range(1, 100)])]
    assert (np.sort(shuffles, axis=0) == np.sort(labels)[:, None]).all()
    assert chisquare((shuffles == 3).sum(axis=1)).pvalue > 0.01


def test_p_values_in_noise_are_near_uniform():
    least = []
    for seed in range(200):
        random = np.random.default_rng(seed)
        rules = rc.find_rules(random.random((150, 4)), random.random(150) < 0.3, max_p_value=1)
        least.append(min(rule.p_value for rule in rules))
    assert np.mean(np.array(least) < 0.05) < 0.08
    assert 0.35 < np.median(least) < 0.65
