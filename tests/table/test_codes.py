"""The quick ways to number and order rows agree with NumPy's plain ones."""

import numpy as np
import pytest

from rulecast.table.codes import first_rows, numbered, order_of, places_in


@pytest.mark.parametrize("rows", [1, 2, 64, 1000])
@pytest.mark.parametrize(
    ("dtype", "start", "step"),
    [
        (np.uint8, 0, 13),
        (np.int64, 0, 1),
        (np.int64, -9, 1),
        (np.uint64, 2**63, 1),
        (np.float32, -3, 0.5),
        (np.float64, 1e15, 1),
    ],
)
def test_ranks_first_rows_and_stable_orders(rows, dtype, start, step):
    data = np.random.default_rng(rows).integers(19, size=rows).astype(dtype) * step + start
    _, first, ranks = np.unique(data, return_index=True, return_inverse=True)
    order = data.argsort(kind="stable")
    assert np.array_equal(numbered(data), ranks)
    assert np.array_equal(first_rows(ranks), first)
    assert np.array_equal(order_of(ranks), order)
    assert np.array_equal(places_in(order), order.argsort())


def test_no_rows_have_no_ranks():
    assert numbered(np.zeros(0)).shape == numbered(np.zeros(0, np.int64)).shape == (0,)
