"""A model applied to a table, with NumPy alone."""

from collections.abc import Callable, Iterator, Sequence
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
COST_DECIMALS = 6  # Of a cost's logarithm.
LEAD = 0.01  # Of a list's decision over a likelier class, in `decision_scores`.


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


@once_per_model
def score_points(model: Model) -> Points:
    """A set's defaults and weights as they are written."""
    return _points(model.default, [rule.weight for rule in model.rules])


@once_per_model
def chance_points(model: Model) -> Points:
    """Those behind a set's probabilities."""
    if not model.measured_default:
        return score_points(model)
    return _points(model.measured_default, [rule.measured_weight for rule in model.rules])


@once_per_model
def decision_points(model: Model) -> Points:
    """Those behind a set's predictions: each default holds its class's log cost."""
    if not model.costs:
        return score_points(model)
    default = np.round(model.default + np.log(model.costs).round(COST_DECIMALS), MAX_DECIMALS)
    return _points(default.tolist(), [rule.weight for rule in model.rules])


def _points(default: Sequence[float], weights: Sequence[float | None]) -> Points:
    """Scale by the least power of ten that loses nothing, up to `MAX_DECIMALS`."""
    numbers = np.array([*default, *weights], dtype=np.float64)
    most = min(MAX_DECIMALS, int(np.floor(np.log10(2.0**53 / (1 + np.abs(numbers).sum())))))
    scales = 10.0 ** np.arange(min(0, most), most + 1)[:, None]
    exact = (np.rint(numbers * scales) / scales == numbers).all(axis=1)
    scale = scales[exact.argmax() if exact.any() else -1].item()
    whole = np.rint(numbers * scale).astype(np.int64).tolist()
    return Points(whole[: len(default)], whole[len(default) :], scale)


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
        return _logarithms(model).take(_deciders(model, table), axis=0)
    return _fill(np.empty((table.rows, len(model.classes))), model, score_points, table, _unscaled)


def decision_scores(model: Model, table: Table) -> NDArray[np.float64]:
    """Rows by classes: `scores`, moved so that the predicted class has the highest."""
    if model.kind == "list":
        return _raised(model).take(_deciders(model, table), axis=0)
    result = np.empty((table.rows, len(model.classes)))
    return _fill(result, model, decision_points, table, _unscaled)


def probabilities(model: Model, table: Table) -> NDArray[np.float64]:
    """Rows by classes; each row sums to 1."""
    if model.kind == "list":
        return answers(model).take(_deciders(model, table), axis=0)
    return _fill(np.empty((table.rows, len(model.classes))), model, chance_points, table, _softmax)


def predict_codes(model: Model, table: Table) -> NDArray[np.intp]:
    """Each row's predicted class, as an index into `model.classes`."""
    if model.kind == "list":
        return _decided(model).take(_deciders(model, table))
    return _fill(np.empty(table.rows, dtype=np.intp), model, decision_points, table, _winners)


@once_per_model
def _decided(model: Model) -> NDArray[np.intp]:
    return np.array([model.classes.index(label) for label in model.decisions], np.intp)


def _logarithms(model: Model) -> NDArray[np.float64]:
    return np.log(np.maximum(answers(model), np.finfo(np.float64).tiny))


def _raised(model: Model) -> NDArray[np.float64]:
    """All the answers that predict one class raise it alike, so that they keep their order."""
    logarithms, decided = _logarithms(model), _decided(model)
    own = (np.arange(len(decided)), decided)
    behind = (logarithms.max(axis=1) - logarithms[own] + LEAD) * (logarithms.argmax(1) != decided)
    lifts = np.zeros(len(model.classes))
    np.maximum.at(lifts, decided, behind)
    logarithms[own] += lifts[decided]
    return logarithms


def _unscaled(totals: NDArray[Any], scale: float) -> NDArray[Any]:
    return np.transpose(totals / scale)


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
    points: Callable[[Model], Points],
    table: Table,
    finish: Callable[[NDArray[Any], float], NDArray[Any]],
) -> NDArray[Any]:
    """Sum a set's points, classes by rows, and store what `finish` makes of each block."""
    whole, codes = points(model), _rule_codes(model)
    integer = np.int32 if whole.narrow else np.int64
    default, weights = np.array(whole.default, integer), np.array(whole.weights, integer)
    for rows, block in _blocks(model, table):
        totals = np.repeat(default[:, None], block.rows, axis=1)
        if block.rows <= STACKED_ROWS:
            rules, places = np.nonzero(stacked_covers(model, block))
            np.add.at(totals, (codes[rules], places), weights[rules])
        else:
            for code, weight, covered in zip(codes, weights, _covers(model, block), strict=True):
                totals[code] += covered * weight
        result[rows] = finish(totals, whole.scale)
    return result


@once_per_model
def _rule_codes(model: Model) -> NDArray[np.intp]:
    code_of = {label: code for code, label in enumerate(model.classes)}
    return np.array([code_of[rule.label] for rule in model.rules], dtype=np.intp)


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
