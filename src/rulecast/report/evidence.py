"""What a model does on a table of rows, as totals: all that a report knows of the data."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from rulecast.applying.labels import given_or_target, labels_in_memory, target_column
from rulecast.applying.sources import is_path, is_spark, model_of
from rulecast.auditing.audit import audit
from rulecast.auditing.result import Audit
from rulecast.counting.beliefs import Numbers
from rulecast.errors import InputError
from rulecast.report.calibration import Calibration, ClassOutcomes, NumberOutcomes, blocks
from rulecast.rules.model import Model
from rulecast.rules.rule_sum import RuleSum
from rulecast.table.cells import Cells
from rulecast.table.frames import as_table, frame_of
from rulecast.table.io.open_table import open_table
from rulecast.table.reading import Reading
from rulecast.table.schema import Table
from rulecast.writing import PathLike

MOST_FILE_ROWS = 200_000  # A larger file is sampled, for all but the audit.
MOST_SIZES = 16  # Each smaller model costs a pass over the rows.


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
    accuracies: dict[int, float]  # Or R². By number of rules: the model, and some smaller ones.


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
    """Measure a model on a table or a file, as `write_report` does, with no page.

    Parameters
    ----------
    model : estimator or Model
        A fitted model.
    X : table or path
        The rows.
    y : str or array-like, optional
        The target, as in `audit`.
    training : bool, optional
        Whether these are the rows that the model learned from. By default they are taken to be if
        they give the model's training counts again.
    sample_weight : array-like, optional
        The fit's weights, with `training=True`.
    reading : Reading, optional
        How to read a file.
    **audit_options : dict
        `by`, `every`, `alpha` and `tolerance`, as in `audit`.

    Returns
    -------
    Evidence
        The audit, overlap and calibration.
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
    table = as_table(X, model.used_columns, model.named).take(slice(None))
    labels = labels_in_memory(model, X, y, table.rows)
    weights = np.ones(table.rows) if sample_weight is None else np.asarray(sample_weight, float)
    if weights.shape != (table.rows,) or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise InputError(f"sample_weight must hold {table.rows:,} finite numbers, none below 0")

    kind: Any = ClassOutcomes if model.classes else NumberOutcomes
    outcomes = kind(model, table, labels, weights)
    # Without a fit, the audit found no labels, or a class that only stands in for others.
    comparable = None not in audited.fit.values() and outcomes.table.rows
    return Evidence(
        training=training,
        rows=audited.rows,
        drawn=table.rows,
        audit=None if training else audited,
        tolerance=audit_options.get("tolerance"),
        overlap=_overlap(model, table, weights),
        calibration=outcomes.calibration(model) if comparable else None,
        accuracies=_accuracies(model, outcomes.fit) if comparable else {},
    )


def _repeats_training(model: Model, audited: Audit) -> bool:
    if audited.rows != model.rows:
        return False
    pairs = [(one, one.rule.train) for one in audited.rules if one.rule.train]
    if not pairs and isinstance(model, RuleSum):
        return math.isclose(audited.rmse or -1, model.deviation or 0, rel_tol=1e-3)
    if not pairs:
        return any(math.isclose(audited.accuracy or -1, rate) for rate in model.base_rates)
    # Weights change the training shares, but not the numbers of rows.
    weighted = any(not math.isclose(one.coverage, train.coverage) for one, train in pairs)
    return all(
        one.covered == train.rows
        and (weighted or one.value is None or math.isclose(one.value, train.value))
        for one, train in pairs
    )


def _draw(
    model: Model, path: PathLike, target: str | None, rows: int, reading: Reading | None
) -> tuple[Table, Cells | None]:
    """A file's features and labels: all of them, or the same random rows each time."""
    columns = model.used_columns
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


def _overlap(model: Model, table: Table, weights: Numbers) -> Overlap:
    count = len(model.rules)
    together, depths = np.zeros((count, count)), np.zeros(count + 1)
    for rows, block in blocks(table):
        covered = model.coverage.matrix(block).T
        scaled = covered * np.sqrt(weights[rows, None])
        together += scaled.T @ scaled
        depths += np.bincount(covered.sum(axis=1), weights[rows], count + 1)
    return Overlap(together / depths.sum(), np.trim_zeros(depths / depths.sum(), "b"))


def _accuracies(model: Model, fit: Callable[[Model], float]) -> dict[int, float]:
    # Accuracy moves most over the first rules, so the sizes lie closer there.
    places = np.geomspace(1, max(len(model.path), 1), MOST_SIZES).round().astype(int) - 1
    steps = [
        step for at, step in enumerate(model.path) if at in places or len(model.path) <= MOST_SIZES
    ]
    models = {step.rules: model.smaller(step.rules) for step in steps} | {len(model.rules): model}
    return {size: fit(one) for size, one in models.items()}
