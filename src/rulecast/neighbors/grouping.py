"""The rows that must stay on one side of every split, and the sentences that say so."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rulecast.dependence.finding import NO_GROUPS, Wishes, examine
from rulecast.neighbors.checks import Integers, check_groups
from rulecast.neighbors.encoding import Encoding
from rulecast.neighbors.features import Features
from rulecast.neighbors.near_copies import joined, near_copies
from rulecast.search.sample import Examples
from rulecast.targets.classes import Classes


class Grouping(NamedTuple):
    groups: Integers | None = None
    column: str | None = None  # The ID that they came from, which is then no feature.
    near_copies: int = 0  # The rows that nearly repeat an earlier one.
    notes: tuple[str, ...] = ()


def find_groups(features: Features, labels: Integers, given: Any, keep: Sequence[str]) -> Grouping:
    """Unless they are `given`, or False: from an ID that repeats, copies and near-copies."""
    rows, table = len(labels), features.coded()
    if given is not None:
        return Grouping(check_groups(given, rows))
    shares = np.bincount(labels) / rows
    target = Classes(np.arange(len(shares)), labels, shares, np.ones(len(shares)))
    directions = np.zeros((len(shares), len(table.columns)), np.int8)
    found = examine(
        Examples(table, target, np.ones(rows), None, directions),
        features.whole,
        features.identifiers,
        Wishes(None, None, False, [*keep, *features.vectors]),
    )
    groups, column = found.examples.groups, found.dependence.groups_column
    if groups is not None and column is not None:
        note = (
            f"Column {column!r} looks like an ID that repeats: it is no part of the distance, and"
            f" each of its {found.dependence.groups:,} groups was held out whole. {NO_GROUPS}"
        )
        return Grouping(groups, column, 0, (note,))
    if (huddles := _huddles(features, labels)) is None:
        return Grouping(groups, notes=tuple(found.notes.values()))
    before = np.arange(rows) if groups is None else groups
    groups = joined(3 * rows, before, rows + np.unique(huddles, return_inverse=True)[1])[before]
    groups = np.unique(groups, return_inverse=True)[1]
    repeats = len(np.unique(before)) - int(groups.max() + 1)
    note = (
        f"{repeats:,} rows nearly repeat others: each was held out with its original, in"
        f" {groups.max() + 1:,} groups. {NO_GROUPS}"
    )
    return Grouping(groups, None, repeats, (*found.notes.values(), note))


def _huddles(features: Features, labels: Integers) -> Integers | None:
    table = features.table()
    encoding = Encoding(table, "standard")
    listed = np.array([name in features.vectors for name in encoding.names])[encoding.owners]
    owners = np.where(listed, -1 - np.arange(len(listed)), encoding.owners)
    return near_copies(encoding.points(table), owners, labels)
