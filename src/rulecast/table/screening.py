"""Columns that would make a rule look better than it is. Each comes with a sentence to say so."""

import re
import shlex
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.table.cells import text_of
from rulecast.table.lazy import head_of
from rulecast.table.schema import Column, Table, Values
from rulecast.table.words import is_blank, number_in, some_of

_MIN_ROWS = 20
_SAMPLE_ROWS = 2_000
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key)$|^id[\W_]|^(idx|index|row|row.?(num|number|no|names?)|#)$"
    r"|^unnamed: \d+$|^column\d+$|[\W_](no|nr|number)\.?$)|[a-z](Id|ID)$"
)
_INDEX_NAME = re.compile(r"|Unnamed: 0(\.\d+)?|__index_level_\d+__")  # As frames read one back.
_CODE = re.compile(r"-\d+|9{2,}[78]?")
_KEY_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$)|[a-z](Id|ID)$")


def identifier_columns(table: Table) -> dict[str, str]:
    """Row numbers and IDs, by name, each with the sentence that says it was left out."""
    return {
        column.name: f"Column {column.name!r} looks like {what} and was left out."
        f" To use it, name it in keep (--keep)."
        for column in table.columns
        if (what := _identifier(table, column))
    }


def left_out(column: Column) -> Column:
    """Without its values, such as people's names, which must stay out of a model."""
    if column.kind != "category":
        return column
    return replace(column, categories=(), partial=True, ranked=False)


def is_saved_index(table: Table, column: Column) -> bool:
    return column.name in table.indexes or bool(_INDEX_NAME.fullmatch(column.name))


def _identifier(table: Table, column: Column) -> str | None:
    if is_saved_index(table, column):
        return "a data frame's saved index"
    if column.name in table.unread:
        return "an ID or free text"
    if table.rows < _MIN_ROWS or column.ranked:
        return None
    if column.kind == "category":
        count = len(column.categories)
        if count < _MIN_ROWS:
            return None
        share = 0.1 if _KEY_NAME.search(column.name) else 0.9
        # The first rows clear most columns, and the rest may be on disk.
        if count <= share * _present(head_of(table, column.name)):
            return None
        return "an ID or free text" if count > share * _present(table.values[column.name]) else None
    if column.kind not in ("number", "integer"):
        return None

    data, missing = head_of(table, column.name)
    if (missing is None or not missing[0]) and not float(data[0]).is_integer():
        return None
    head = data if missing is None else data[~missing]
    if len(head) < _MIN_ROWS:
        return None
    ordered = np.sort(head)
    distinct = (1 + np.count_nonzero(ordered[1:] != ordered[:-1])) / len(head)
    keyed = _KEY_NAME.search(column.name)  # Several rows may share a customer's ID.
    if distinct < (max(0.1, _MIN_ROWS / len(head)) if keyed else 0.95):
        return None
    if not (np.isfinite(head) & (head == head.round())).all():
        return None
    if keyed or _ID_NAME.search(column.name):
        return "an ID"
    # Whole-number measurements repeat long before they fill their range; a counter never does.
    if distinct < 1:
        return None
    data, missing = table.values[column.name]
    if missing is not None and missing.any():
        return None
    if data.max().item() - data.min().item() > table.rows**2 / 20 and not _counts_up(ordered):
        return None
    ordered = np.sort(data)
    if (ordered[1:] == ordered[:-1]).any():
        return None
    return "a row number or an ID"


def _present(values: Values) -> int:
    data, missing = values
    return len(data) - (0 if missing is None else int(np.count_nonzero(missing)))


def _counts_up(ordered: NDArray[Any]) -> bool:
    """Whether most steps are the same, as in IDs given out in blocks or in tens."""
    steps = np.diff(ordered)
    return bool(np.mean(steps == steps.min()) > 0.8)


def likely_leaks(
    table: Table, y_codes: NDArray[Any], names: Collection[str] | None = None
) -> dict[str, str]:
    """Those of the named columns (all, by default) that alone give the label away."""
    if table.rows < _MIN_ROWS:
        return {}
    rows: Any = slice(None)
    if table.rows > _SAMPLE_ROWS:
        rows = _sample_of_each_class(y_codes)
    labels = y_codes[rows]
    baseline = len(labels) - np.bincount(labels).max()
    if baseline < 5:
        return {}
    leaks = {}
    for column in table.columns:
        if names is None or column.name in names:
            data, missing = table.values[column.name].take(rows)
            if _gives_away(column, data, missing, labels, allowed=0.02 * baseline):
                leaks[column.name] = (
                    f"Column {column.name!r} alone gives the label away: a likely leak. If it is"
                    " not known when you predict, name it in ignore (--ignore)."
                )
    return leaks


def _sample_of_each_class(y_codes: NDArray[Any]) -> NDArray[np.intp]:
    """Rare classes are kept whole, so that a leak of them still shows."""
    counts = np.bincount(y_codes)
    share = np.minimum(1, max(_SAMPLE_ROWS / len(counts), 50) / np.maximum(counts, 1))
    # An unusual seed: with the one that made a user's labels, the draws would follow them.
    draws = np.random.default_rng(0x5CA1AB1E).random(len(y_codes), dtype=np.float32)
    return np.flatnonzero(draws < share.astype(np.float32)[y_codes])


def _gives_away(
    column: Column,
    data: NDArray[Any],
    missing: NDArray[np.bool_] | None,
    labels: NDArray[Any],
    allowed: float,
) -> bool:
    """Whether a label for each value, or a range for each class, errs on `allowed` rows at most."""
    if missing is not None and missing.any():
        allowed -= np.count_nonzero(missing) - np.bincount(labels[missing]).max()
        data, labels = data[~missing], labels[~missing]
    if allowed < 0 or not len(data):
        return allowed >= 0
    order = np.argsort(data)
    data, labels = data[order], labels[order]
    tied, changed = data[1:] == data[:-1], labels[1:] != labels[:-1]
    # An error explains two changes of label at most, which rules out most columns at once.
    if np.count_nonzero(tied & changed) > 2 * allowed:
        return False
    repeats = 2 * np.count_nonzero(tied) >= len(data) - allowed
    if repeats and _errors(np.cumsum(np.append(0, ~tied)), labels) <= allowed:
        return True
    sizes = np.bincount(labels)
    if (
        not (column.ordered or column.ranked)
        or np.count_nonzero(changed) > len(sizes) + 2 * allowed
    ):
        return False
    ranks = np.searchsorted(data, data)
    middles = np.bincount(labels, ranks) / np.maximum(sizes, 1)
    ends = np.cumsum(sizes[np.argsort(middles)])
    return _errors(np.searchsorted(ends, ranks, side="right"), labels) <= allowed


def _errors(groups: NDArray[np.intp], labels: NDArray[Any]) -> int:
    """The rows that their group's commonest label gets wrong. A group of one predicts nothing."""
    classes = int(labels.max()) + 1
    pairs, counts = np.unique(groups * classes + labels, return_counts=True)
    most = np.maximum.reduceat(counts, np.flatnonzero(np.diff(pairs // classes, prepend=-1)))
    return int(len(labels) - most[most > 1].sum())


def numbers_as_text(table: Table) -> dict[str, str]:
    """Text columns that hold mostly numbers, on which a user may expect thresholds."""
    found = {}
    for column in table.columns:
        if column.kind == "category" and len(column.categories) > 2 and not column.ranked:
            step = 1 + len(column.categories) // 200
            words = [word for word in column.categories[::step] if not is_blank(word)]
            others = [word for word in words if number_in(word.replace(",", "")) is None]
            codes = any(word.isdigit() for word in others)
            if not codes and len(others) < len(words) / 2:
                cause = f"it also holds {others[0]!r}" if others else "its type is text"
                found[column.name] = (
                    f"Column {column.name!r} holds numbers but is used as categories: {cause}."
                )
    return found


def empty_columns(table: Table) -> list[str]:
    """A sentence for the columns that hold no value, if there are any."""
    empty = [
        column.name
        for column in table.columns
        if not _present(head_of(table, column.name)) and not _present(table.values[column.name])
    ]
    return [f"No rule can use {some_of(empty)}: every cell is empty."] if empty else []


def likely_codes(table: Table, names: Collection[str]) -> dict[str, str]:
    """Those of the named columns in which a number such as -999 seems to stand for missing."""
    found = {}
    for column in table.columns:
        if column.name in names and column.kind in ("number", "integer"):
            data = table.values[column.name].take(slice(None, None, 1 + table.rows // _SAMPLE_ROWS))
            if code := _code_among(data.present()):
                option = shlex.quote(f"{column.name}={code}")
                found[column.name] = (
                    f"In column {column.name!r}, {code} looks like a code for a missing value."
                    f" If it is one, name it in missing (--missing {option})."
                )
    return found


def _code_among(data: NDArray[Any]) -> str | None:
    """An extreme that repeats, is negative or all nines, and stands well apart from the rest."""
    for end in (data.min().item(), data.max().item()) if len(data) else ():
        if _CODE.fullmatch(code := text_of(end)):
            rest = np.unique(data[data != end]).astype(np.float64)
            if len(rest) > 2 and np.count_nonzero(data == end) > 2:
                gap = np.abs(rest - end).min()
                if gap > np.diff(rest).max() and (gap > np.ptp(rest) / 10 or end < 0 <= rest[0]):
                    return code
    return None
