"""A table's cells as plain Python values, for comparing."""

import numpy as np


def cells(table, name):
    column = next(column for column in table.columns if column.name == name)
    data, missing = table.values[name]
    if column.kind in ("date", "datetime"):
        data = data.astype("datetime64[D]" if column.kind == "date" else "datetime64[us]")
        data = data.astype(str)
    elif not column.ordered:
        data = np.array([*column.categories, "<unseen>"], dtype=object)[data]
    absent = [False] * table.rows if missing is None else missing
    return [None if gone else value for value, gone in zip(data.tolist(), absent, strict=True)]


def contents(table):
    return {column.name: cells(table, column.name) for column in table.columns}


def kinds(table):
    return [column.kind for column in table.columns]
