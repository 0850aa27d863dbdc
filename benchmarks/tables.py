"""A folder of benchmark tables: gzipped CSV files whose last column is the class."""

import math
import statistics
import warnings
from pathlib import Path

import pandas as pd

# Test rows often hold categories that a small draw lacks.
warnings.filterwarnings("ignore", message=".*unseen in training")


def table_paths(folder):
    return sorted(Path(folder).glob("*.csv.gz"))


def name_of(path):
    return Path(path).name.removesuffix(".csv.gz")


def load(path):
    table = pd.read_csv(path, keep_default_na=False, na_values=[""])
    return table.iloc[:, :-1], table.iloc[:, -1].to_numpy()


def markdown(table, digits=3):
    """A data frame as a Markdown table, ready for the docs. Each column has its own decimals."""
    columns = [_cells(column.tolist(), digits) for _, column in table.items()]
    lines = [map(str, table.columns), ["---"] * table.shape[1], *zip(*columns, strict=True)]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def _cells(values, digits):
    sizes = [abs(one) for one in values if isinstance(one, float) and 0 < abs(one) < math.inf]
    decimals = _decimals(sizes, digits) if sizes else 0

    def cell(value):
        if pd.isna(value):
            return ""
        return f"{value:z,.{decimals}f}" if isinstance(value, float) else str(value)

    return [cell(value) for value in values]


def _decimals(sizes, digits):
    """Up to `digits`: fewer for large or round numbers, and more where all would print as 0."""

    def to_show(significant, size):
        return significant - 1 - math.floor(math.log10(size))

    decimals = min(digits, to_show(max(digits, 3), statistics.median_low(sizes)))
    decimals = max(decimals, 0, min(to_show(1, max(sizes)), 2 * digits))
    while decimals and all(round(size, decimals - 1) == round(size, decimals) for size in sizes):
        decimals -= 1
    return decimals
