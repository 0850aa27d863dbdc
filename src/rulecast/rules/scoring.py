"""A model applied to a table, with NumPy alone."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.rules.conditions import Mask
from rulecast.rules.model import Model
from rulecast.rules.remembering import once_per_model
from rulecast.rules.stacking import stacked_covers
from rulecast.table.schema import Column, Table, Values

BLOCK_ROWS = 16384  # Enough to hide NumPy's cost per call, and few enough to stay in cache.
FEW_ROWS = 512  # Up to here, copying costs more than it saves.
STACKED_ROWS = 128  # Up to here, it pays to test many conditions in one call.
MAX_DECIMALS = 9


class Points(NamedTuple):
    """A rule set's defaults and weights, times `scale`, as whole numbers.

    Their sums are exact in any order, so NumPy and every SQL engine see the same ties.
    """

    default: list[int]
    weights: list[int]
    scale: float

    @property
    def narrow(self) -> bool:
        """Whether every sum, and every difference of sums, fits 32 bits."""
        return sum(map(abs, self.default + self.weights)) < 2**31


def points(model: Model) -> Points:
    """Scale by the least power of ten that loses nothing, up to `MAX_DECIMALS`."""
    numbers = np.array([*model.default, *(rule.weight for rule in model.rules)], dtype=np.float64)
    most = min(MAX_DECIMALS, int(np.floor(np.log10(2.0**53 / (1 + np.abs(numbers).sum())))))
    scales = 10.0 ** np.arange(min(0, most), most + 1)[:, None]
    exact = (np.rint(numbers * scales) / scales == numbers).all(axis=1)
    scale = scales[exact.argmax() if exact.any() else -1].item()
    whole = np.rint(numbers * scale).astype(np.int64).tolist()
    return Points(whole[: len(model.default)], whole[len(model.default) :], scale)


@once_per_model
def used_columns(model: Model) -> tuple[Column, ...]:
    """The columns that some rule reads, in the model's order."""
    names = {condition.column.name for rule in model.rules for condition in rule.conditions}
    return tuple(column for column in model.columns if column.name in names)


@once_per_model
def answers(model: Model) -> NDArray[np.float64]:
    """A list's probabilities: a row for each rule, then the default's."""
    return np.array([*(rule.probabilities for rule in model.rules), model.default], np.float64)


def fired(model: Model, table: Table) -> Mask:
    """Rows by rules: whether the rule acts on the row. In a list, only the first match does."""
    if model.kind == "list":
        return np.equal.outer(_deciders(model, table), np.arange(len(model.rules)))
    result = np.empty((len(model.rules), table.rows), dtype=np.bool_)
    for rows, block in _blocks(model, table):
        for index, covered in enumerate(_covers(model, block)):
            result[index, rows] = covered
    return result.T


def scores(model: Model, table: Table) -> NDArray[np.float64]:
    """Rows by classes: a set's sums of weights, or the logarithms of a list's probabilities."""
    if model.kind == "list":
        logarithms = np.log(np.maximum(answers(model), np.finfo(np.float64).tiny))
        return logarithms.take(_deciders(model, table), axis=0)
    result = np.empty((table.rows, len(model.classes)))
    return _fill(result, model, table, lambda totals, scale: (totals / scale).T)


def probabilities(model: Model, table: Table) -> NDArray[np.float64]:
    """Rows by classes; each row sums to 1."""
    if model.kind == "list":
        return answers(model).take(_deciders(model, table), axis=0)
    return _fill(np.empty((table.rows, len(model.classes))), model, table, _softmax)


def predict_codes(model: Model, table: Table) -> NDArray[np.intp]:
    """Each row's most probable class, as an index into `model.classes`; of equals, the first."""
    if model.kind == "list":
        winners: NDArray[np.intp] = answers(model).argmax(axis=1)
        return winners.take(_deciders(model, table))
    return _fill(np.empty(table.rows, dtype=np.intp), model, table, _winners)


def _softmax(totals: NDArray[Any], scale: float) -> NDArray[Any]:
    odds: NDArray[np.float64] = np.exp((totals - totals.max(axis=0)) / scale)
    # `odds.sum(axis=0)` would add a lone row's classes in another order than a batch's.
    odds /= sum(odds)
    return odds.T


def _winners(totals: NDArray[Any], scale: float) -> NDArray[Any]:
    # `argmax` pays a fixed price for each row, which is most of the work with two classes.
    winners: NDArray[Any] = totals[1] > totals[0] if len(totals) == 2 else totals.argmax(axis=0)
    return winners


def _fill(
    result: NDArray[Any],
    model: Model,
    table: Table,
    finish: Callable[[NDArray[Any], float], NDArray[Any]],
) -> NDArray[Any]:
    """Sum a set's points, classes by rows, and store what `finish` makes of each block."""
    default, weights, codes, scale = _votes(model)
    for rows, block in _blocks(model, table):
        totals = np.repeat(default[:, None], block.rows, axis=1)
        if block.rows <= STACKED_ROWS:
            rules, places = np.nonzero(stacked_covers(model, block))
            np.add.at(totals, (codes[rules], places), weights[rules])
        else:
            for code, weight, covered in zip(codes, weights, _covers(model, block), strict=True):
                totals[code] += covered * weight
        result[rows] = finish(totals, scale)
    return result


@once_per_model
def _votes(model: Model) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.intp], float]:
    """A set's default points, each rule's points and class, and their scale."""
    whole = points(model)
    integer = np.int32 if whole.narrow else np.int64
    code_of = {label: code for code, label in enumerate(model.classes)}
    codes = np.array([code_of[rule.label] for rule in model.rules], dtype=np.intp)
    return np.array(whole.default, integer), np.array(whole.weights, integer), codes, whole.scale


def _deciders(model: Model, table: Table) -> NDArray[np.intp]:
    """Each row's first matching rule, or the number of rules where none matches."""
    result = np.empty(table.rows, dtype=np.intp)
    for rows, block in _blocks(model, table):
        waiting = np.ones(block.rows, dtype=np.bool_)
        passed = np.zeros(block.rows, dtype=np.min_scalar_type(len(model.rules)))
        for covered in _covers(model, block):
            waiting &= ~covered
            passed += waiting.view(np.uint8)
        result[rows] = passed
    return result


def _covers(model: Model, block: Table) -> Iterator[Mask]:
    if block.rows <= STACKED_ROWS:
        yield from stacked_covers(model, block)
        return
    for rule in model.rules:
        masks = (part.covers(block.values[part.column.name]) for part in rule.conditions)
        covered = next(masks) if rule.conditions else np.ones(block.rows, dtype=np.bool_)
        for mask in masks:
            covered &= mask
        yield covered


def _blocks(model: Model, table: Table) -> Iterator[tuple[slice, Table]]:
    """The used columns, a block of rows at a time, each copied once so that it is contiguous."""
    if table.rows <= FEW_ROWS:
        yield slice(None), table
        return
    columns = used_columns(model)
    used = Table(columns, {part.name: table.values[part.name] for part in columns}, table.rows)
    for start in range(0, table.rows, BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        block = used.take(rows)
        for name, (data, missing) in block.values.items():
            missing = None if missing is None else np.ascontiguousarray(missing)
            block.values[name] = Values(np.ascontiguousarray(data), missing)
        yield rows, block
