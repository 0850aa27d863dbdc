"""A folder of benchmark tables: gzipped CSV files whose last column is the class."""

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
    """A data frame as a Markdown table, ready for the docs."""

    def cell(value):
        if pd.isna(value):
            return ""
        return f"{value:.{digits}f}" if isinstance(value, float) else str(value)

    lines = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    return "\n".join("| " + " | ".join(map(cell, line)) + " |" for line in lines)
