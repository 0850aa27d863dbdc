import itertools
import math

import numpy as np
import pytest
from scipy import stats

from rulecast.theory import CRITERIA, informativeness


def score(name, *counts):
    return informativeness(CRITERIA[name], *map(float, counts))


@pytest.mark.parametrize(("p", "n", "P", "N"), [(8, 2, 10, 30), (1, 20, 10, 30), (5, 0, 7, 9)])
def test_values(p, n, P, N):
    table = np.array([[p, n], [P - p, N - n]])
    sign, shares = np.sign(p * N - n * P), table.sum(axis=1) / (P + N)

    def decrease(impurity):
        return impurity(table.sum(axis=0)) - shares @ [impurity(row) for row in table]

    wanted = {
        "accuracy": (p + N - n) / (P + N),
        "precision": p / (p + n),
        "laplace": (p + 1) / (p + n + 2),
        "m_estimate": (p + 10 * P / (P + N)) / (p + n + 10),
        "wracc": shares[0] * (p / (p + n) - P / (P + N)),
        "gain": sign * decrease(lambda row: stats.entropy(row, base=2)),
        "gini": sign * decrease(lambda row: 1 - ((row / row.sum()) ** 2).sum()),
        "chi2": sign * stats.chi2_contingency(table, correction=False).statistic,
        "fisher": -sign * np.log(stats.fisher_exact(table, ["less", "greater"][int(sign > 0)])[1]),
        "sqrt": p**0.5 - n**0.5,
    }
    assert {name: score(name, p, n, P, N) for name in CRITERIA} == pytest.approx(wanted)


@pytest.mark.parametrize("name", CRITERIA)
def test_a_criterion_never_prefers_a_dominated_rule(name):
    for P, N in [*itertools.product(range(6), repeat=2), (40, 3), (25, 31)]:
        grid = np.array([[score(name, p, n, P, N) for n in range(N + 1)] for p in range(P + 1)])
        assert (np.diff(grid, axis=0) >= 0).all()
        assert (np.diff(grid, axis=1) <= 0).all()


@pytest.mark.parametrize("name", CRITERIA)
def test_finite_for_any_weights(name):
    for counts in itertools.product([0, 1e-300, 1e-9, 0.3, 7.5, 1e3, 1e12], repeat=4):
        assert math.isfinite(score(name, *counts)), counts


@pytest.mark.parametrize(("n", "P", "N"), [(900, 1000, 5000), (30_000, 2000, 300_000)])
def test_fisher_on_large_cells_is_close_and_monotone(n, P, N):
    p = np.arange(n * P // N + 1, 700)
    found = np.array([score("fisher", one, n, P, N) for one in p])
    assert found == pytest.approx(
        -stats.hypergeom.logsf(p - 1, P + N, P, p + n), abs=2e-4, rel=1e-6
    )
    assert (np.diff(found) > 0).all()
