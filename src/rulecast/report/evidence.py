"""What a model does on a table of rows, as totals: all that a report knows of the data."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from rulecast.applying.sources import is_path, is_spark, model_of
from rulecast.auditing.audit import audit_batch, with_segment
from rulecast.auditing.result import Audit
from rulecast.comparing.compare import compare
from rulecast.comparing.findings import Comparison
from rulecast.counting.batch import Batch
from rulecast.counting.beliefs import Numbers
from rulecast.counting.drawing import draw
from rulecast.counting.periods import Every
from rulecast.errors import InputError
from rulecast.report.calibration import Calibration, ClassOutcomes, NumberOutcomes, blocks
from rulecast.rules.model import Model
from rulecast.table.frames import frame_of
from rulecast.table.reading import Reading
from rulecast.table.schema import Table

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
    fit: dict[str, float | None]  # On all the rows: the `accuracy`, or the `rmse` and `r2`.
    comparison: Comparison | None = field(default=None, repr=False)


def gather_evidence(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    training: bool | None = None,
    against: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    by: Any = None,
    every: Every = "month",
    alpha: float = 0.05,
    tolerance: float = 0.0,
    reading: Reading | None = None,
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
        they give the model's training figures again.
    against : estimator, Model, path or str, optional
        The model that this one would replace, as `compare` takes it.
    sample_weight, groups, by, every, alpha, tolerance, reading
        As in `audit`.

    Returns
    -------
    Evidence
        The audit, overlap and calibration.
    """
    model = model_of(model)
    if is_spark(X):
        raise InputError("a report takes a table or a path: write the DataFrame as Parquet first")
    X = X if is_path(X) or isinstance(X, Table) else frame_of(X)
    batch = Batch(X, y, by, every, reading, sample_weight, groups)
    audited = audit_batch(model, batch, alpha, tolerance)
    if training is None:
        training = _repeats_training(model, audited)
    needed = batch._replace(by=None, groups=False, time=False, gain=None if against else False)
    rows = draw(model, needed, MOST_FILE_ROWS)
    kind: Any = ClassOutcomes if model.classes else NumberOutcomes
    outcomes = kind(model, rows.table, rows.cells.get("y"), rows.weights)
    # Without a fit, the audit found no labels, or a class that only stands in for others.
    comparable = None not in audited.fit.values() and outcomes.table.rows
    comparison = None
    if against is not None:
        given = {"gain": rows.batch.gain, "groups": groups, "reading": reading}
        comparison = compare(against, model, X, rows.batch.y, **given)
    return Evidence(
        training=training,
        rows=audited.rows,
        drawn=rows.table.rows,
        audit=None if training else with_segment(model, batch, audited),
        tolerance=tolerance or None,
        overlap=_overlap(model, rows.table, rows.weights),
        calibration=outcomes.calibration(model) if comparable else None,
        accuracies=_accuracies(model, outcomes.fit) if comparable else {},
        fit=audited.fit,
        comparison=comparison,
    )


def _repeats_training(model: Model, audited: Audit) -> bool:
    """Whether every training figure comes out again. Rows of no weight leave only the shares."""
    if audited.rows != model.rows and not model.weighted:
        return False
    pairs = [(one.value, one.forecast) for one in audited.levels if one.forecast is not None]
    for one in audited.rules:
        if train := one.rule.train:
            pairs += [(one.value, train.value), (one.coverage, train.coverage)]
    known = [(seen, trained) for seen, trained in pairs if seen is not None]
    return bool(known) and all(math.isclose(*pair, rel_tol=1e-6, abs_tol=1e-300) for pair in known)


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
    # A model of another size may read columns that this one does not, and that were not asked for.
    own = {column.name for column in model.used_columns}
    return {
        size: fit(one)
        for size, one in sorted(models.items())
        if own.issuperset(column.name for column in one.used_columns)
    }
