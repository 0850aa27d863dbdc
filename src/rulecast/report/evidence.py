"""What a model does on a table of rows, as totals: all that a report knows of the data."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.errors import InputError
from rulecast.models.audit import audit
from rulecast.models.findings import Audit
from rulecast.models.labels import given_or_target, label_codes, labels_in_memory, target_column
from rulecast.models.sources import is_path, is_spark, model_of
from rulecast.models.surprise import Numbers, belief_from_rows, interval
from rulecast.rules import scoring
from rulecast.rules.model import Model
from rulecast.rules.path import smaller
from rulecast.table.cells import Cells
from rulecast.table.frames import as_table, frame_of
from rulecast.table.opening import open_table
from rulecast.table.reading import Reading
from rulecast.table.schema import Label, Table
from rulecast.writing import PathLike

MOST_FILE_ROWS = 200_000  # A larger file is sampled, for all but the audit.
GROUPS, GROUP_ROWS = 10, 30  # Of calibration: the most groups, and their least mean size.
MOST_SIZES = 16  # Each smaller model costs a pass over the rows.


class Calibration(NamedTuple):
    """Groups of rows by predicted probability. `low` and `high` are a 90% interval."""

    label: Label | None  # The class whose probability it is; None for each row's predicted class.
    rows: NDArray[np.intp]
    predicted: Numbers
    observed: Numbers
    low: Numbers
    high: Numbers
    gap: float  # The mean distance from predicted to observed, over the rows.


class Overlap(NamedTuple):
    """How the rules' conditions meet, whatever their order in a list."""

    together: Numbers  # Rules by rules: the share of all rows that meet both.
    depths: Numbers  # The shares of rows that meet no rule, one, two and so on.

    @property
    def similarity(self) -> Numbers:
        """Rules by rules: of the rows that meet either, the share that meet both."""
        alone = self.together.diagonal()
        return np.asarray(
            self.together / np.maximum(alone + alone[:, None] - self.together, 1e-300)
        )


@dataclass(frozen=True)
class Evidence:
    """A model on some rows. Training rows get no audit, since they could not fail one."""

    training: bool
    rows: int
    drawn: int  # The rows behind `overlap`, `calibration` and `accuracies`.
    audit: Audit | None = field(repr=False)
    tolerance: float | None  # The audit's, if one was asked for.
    overlap: Overlap = field(repr=False)
    calibration: Calibration | None = field(repr=False)  # None without labels.
    accuracies: dict[int, float]  # By number of rules: the model, and some of its smaller ones.


def gather_evidence(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    training: bool | None = None,
    sample_weight: Any = None,
    reading: Reading | None = None,
    **audit_options: Any,
) -> Evidence:
    """Measure a model on a table or a file. `X`, `y` and `audit_options` are as in `audit`.

    `training` says whether these are the rows that the model learned from. By default they are
    taken to be if they give the model's training counts again. `sample_weight` is the fit's.
    """
    model = model_of(model)
    if is_spark(X):
        raise InputError("a report takes a table or a path: write the DataFrame as Parquet first")
    if sample_weight is not None and (is_path(X) or not training):
        raise InputError("sample_weight is for a table in memory, with training=True")
    X = X if is_path(X) or isinstance(X, Table) else frame_of(X)
    audited = audit(model, X, y, reading=reading, **audit_options)
    if training is None:
        training = _repeats_training(model, audited)
    if is_path(X):
        X, y = _draw(model, X, y, audited.rows, reading)
    # Taking every row reads, once, the columns that a very large file left on disk.
    table = as_table(X, scoring.used_columns(model), model.named).take(slice(None))
    labels = label_codes(model, labels_in_memory(model, X, y, table.rows), table.rows)
    weights = np.ones(table.rows) if sample_weight is None else np.asarray(sample_weight, float)
    if weights.shape != (table.rows,) or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise InputError(f"sample_weight must hold {table.rows:,} finite numbers, none below 0")

    known = (labels >= 0) & (weights > 0)
    labelled = (table if known.all() else table.take(known), labels[known], weights[known])
    # Without an accuracy, the audit found no labels, or a class that only stands in for others.
    comparable = audited.accuracy is not None and known.any()
    return Evidence(
        training=training,
        rows=audited.rows,
        drawn=table.rows,
        audit=None if training else audited,
        tolerance=audit_options.get("tolerance"),
        overlap=_overlap(model, table, weights),
        calibration=_calibration(model, *labelled) if comparable else None,
        accuracies=_accuracies(model, *labelled) if comparable else {},
    )


def _repeats_training(model: Model, audited: Audit) -> bool:
    if audited.rows != model.rows:
        return False
    pairs = [(one, one.rule.train) for one in audited.rules if one.rule.train]
    if not pairs:
        return any(math.isclose(audited.accuracy or -1, rate) for rate in model.base_rates)
    # Weights change the training shares, but not the numbers of rows.
    weighted = any(not math.isclose(one.coverage, train.coverage) for one, train in pairs)
    return all(
        one.covered == train.rows
        and (weighted or one.precision is None or math.isclose(one.precision, train.precision))
        for one, train in pairs
    )


def _draw(
    model: Model, path: PathLike, target: str | None, rows: int, reading: Reading | None
) -> tuple[Table, Cells | None]:
    """A file's features and labels: all of them, or the same random rows each time."""
    columns = scoring.used_columns(model)
    with open_table(path, reading, keep_empty_rows=False) as file:
        drawn = file
        if rows > MOST_FILE_ROWS:
            numbered = file.raw.project("*, row_number() OVER () AS number")
            drawn = replace(file, raw=numbered.filter(f"hash(number) % {rows} < {MOST_FILE_ROWS}"))
        table = file.read(columns, model.named, drawn)
        if (target := given_or_target(model, target, file.names)) is None:
            return table, None
        labels = file.read([target_column(model, target)], True, drawn)
    (column,) = labels.columns
    return table, Cells.of(column, labels.values[target])


def _blocks(table: Table) -> Iterator[tuple[slice, Table]]:
    """Rows times hundreds of rules or classes would not fit in memory at once."""
    for start in range(0, table.rows, scoring.BLOCK_ROWS):
        rows = slice(start, start + scoring.BLOCK_ROWS)
        yield rows, table.take(rows)


def _overlap(model: Model, table: Table, weights: Numbers) -> Overlap:
    count, unordered = len(model.rules), replace(model, kind="set")
    together, depths = np.zeros((count, count)), np.zeros(count + 1)
    for rows, block in _blocks(table):
        covered = scoring.fired(unordered, block)
        scaled = covered * np.sqrt(weights[rows, None])
        together += scaled.T @ scaled
        depths += np.bincount(covered.sum(axis=1), weights[rows], count + 1)
    return Overlap(together / depths.sum(), np.trim_zeros(depths / depths.sum(), "b"))


def _calibration(model: Model, table: Table, labels: NDArray[Any], weights: Numbers) -> Calibration:
    """Of two classes, the rarer one's probability; of more, that of the predicted class."""
    rates = model.base_rates if model.rows else np.bincount(labels, minlength=2).tolist()
    rarer = int(rates[1] <= rates[0]) if len(model.classes) == 2 else None
    chances, happened = np.empty(table.rows), np.empty(table.rows)
    for rows, block in _blocks(table):
        probabilities = scoring.probabilities(model, block)
        chosen = scoring.predict_codes(model, block) if rarer is None else rarer
        chances[rows] = probabilities[np.arange(block.rows), chosen]
        happened[rows] = labels[rows] == chosen
    groups = _groups(chances, weights)
    total, predicted, observed, squares = (
        np.bincount(groups, weights * part) for part in (1, chances, happened, weights)
    )
    low, high = interval(belief_from_rows(observed / total, total**2 / squares))
    label = None if rarer is None else model.classes[rarer]
    gap = float(np.abs(predicted - observed).sum() / total.sum())
    return Calibration(
        label, np.bincount(groups), predicted / total, observed / total, low, high, gap
    )


def _groups(chances: Numbers, weights: Numbers) -> NDArray[np.intp]:
    """Each row's group, in rising order. Equal probabilities stay together.

    The groups share out both the rows and the expected cases of the rarer outcome. By rows alone,
    the few risky rows of a rare class would vanish into the top group.
    """
    values, places = np.unique(chances, return_inverse=True)
    count = min(GROUPS, max(1, len(chances) // GROUP_ROWS))
    if len(values) <= count:
        return places
    rows = np.bincount(places, weights)
    cases = min(rows * values, rows * (1 - values), key=np.sum)
    shares = (rows / rows.sum() + cases / cases.sum()) / 2
    middles = shares.cumsum() - shares / 2
    groups = np.minimum(middles * count, count - 1).astype(np.intp)
    return np.unique(groups, return_inverse=True)[1][places]


def _accuracies(
    model: Model, table: Table, labels: NDArray[Any], weights: Numbers
) -> dict[int, float]:
    # Accuracy moves most over the first rules, so the sizes lie closer there.
    places = np.geomspace(1, max(len(model.path), 1), MOST_SIZES).round().astype(int) - 1
    steps = [
        step for at, step in enumerate(model.path) if at in places or len(model.path) <= MOST_SIZES
    ]
    models = {step.rules: smaller(model, step.rules) for step in steps} | {len(model.rules): model}
    return {
        size: float(np.average(scoring.predict_codes(one, table) == labels, weights=weights))
        for size, one in models.items()
    }
