import pandas as pd
import pytest

from benchmarks.tables import markdown


@pytest.mark.parametrize(
    ("values", "digits", "cells"),
    [
        ([4558.8, 1200.25], 4, ["4,559", "1,200"]),
        ([0.87123, 0.9], 3, ["0.871", "0.900"]),
        ([0.87123, 0.9], 4, ["0.8712", "0.9000"]),
        ([41.0, 86.5, None], 3, ["41.0", "86.5", ""]),
        ([0.0, 1e-17], 3, ["0", "0"]),
        ([0.00031, -0.00002], 3, ["0.0003", "0.0000"]),
        (["all", 2013, 0.5], 3, ["all", "2013", "0.5"]),
    ],
)
def test_each_column_gets_the_decimals_that_suit_it(values, digits, cells):
    lines = markdown(pd.DataFrame({"a": values, "b": 0.25}), digits).splitlines()
    assert lines == ["| a | b |", "| --- | --- |", *(f"| {cell} | 0.25 |" for cell in cells)]
