"""The forecast, from made-up reruns."""

import numpy as np
import pytest

from rulecast.search.forecast import Trials, _coverage_luck
from rulecast.search.lanes import WIDTH


@pytest.mark.parametrize("share", [0, 1])
def test_a_lane_with_no_rule_says_nothing_of_coverage(share):
    rows = np.array([8000.0, 2000.0])[:, None, None] * np.ones((3, WIDTH))
    sums, lengths = np.array([[0.3 * rows, rows]]), np.ones((1, WIDTH), np.int64)
    sums[0, 0, ..., 5], lengths[0, 5] = share * rows[..., 5], 0
    assert _coverage_luck(Trials(sums, lengths, [])) == pytest.approx(0, abs=1e-6)
