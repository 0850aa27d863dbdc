"""The numbers that a person's rules lack, from labelled rows: true probabilities, or amounts."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse
from scipy.special import log_softmax

from rulecast.display.numbers import counted
from rulecast.errors import InputError
from rulecast.rules.model import ClassModel, Model
from rulecast.rules.rule_list import RuleList
from rulecast.rules.rule_set import RuleSet
from rulecast.rules.rule_sum import RuleSum
from rulecast.rules.scorecard import Scorecard
from rulecast.table.words import some_of

Numbers = NDArray[np.float64]

PENALTIES = (256.0, 32.0, 4.0, 0.5)  # On a weight's distance from a multiple of the written one.
FOLDS = 3
FAINT_PENALTY = 1e-3  # Keeps a default finite where a class has no row.
DECIMALS = 3
DIGITS = 4  # Of the largest amount.


def calibrated(model: ClassModel, fired: NDArray[np.bool_], counts: NDArray[np.int64]) -> Model:
    """The model with probabilities that fit the counts, and the same decisions.

    Each row of `fired` is one way for the rules to fire, and that of `counts` its rows by class.
    The last column counts labels that are no class.
    """
    counts, strangers, notes = counts[:, :-1].copy(), counts[:, -1], list(model.notes)
    last = model.classes.index(model.decisions[-1]) if isinstance(model, RuleList) else None
    if last is not None and not counts[:, last].any():  # A stand-in, such as "other".
        counts[:, last] = strangers
    elif strangers.any():
        rows = counted(int(strangers.sum()), "row")
        notes.append(f"The probabilities leave out {rows} with a label that is no class.")
    if not counts.any():
        raise InputError(f"no label is one of the model's classes, {some_of(model.classes)}")
    notes.append(f"The probabilities were measured on {counted(int(counts.sum()), 'row')}.")
    if unmet := [str(at + 1) for at in np.flatnonzero(~fired.any(axis=0))]:
        notes.append(f"No row stands behind the probabilities of rule {', '.join(unmet)}.")
    # The other models of a fit were not measured.
    path = tuple(replace(step, members=()) for step in model.path if step.rules == len(model.rules))
    model = replace(model, calibrated=True, notes=tuple(notes), path=path)
    if isinstance(model, RuleList):
        return _calibrated_list(model, fired, counts)
    if isinstance(model, Scorecard):
        return _calibrated_card(model, fired, counts)
    return _calibrated_set(cast(RuleSet, model), fired, counts)


def weighted(model: RuleSum, fired: NDArray[np.bool_], rows: Numbers, totals: Numbers) -> RuleSum:
    """The model with a default and weights by least squares. `totals` sum the target."""
    mean, roots = totals.sum() / rows.sum(), np.sqrt(rows)
    design = np.column_stack([np.ones(len(fired)), fired]) * roots[:, None]
    fitted = np.linalg.lstsq(design, (totals - mean * rows) / np.maximum(roots, 1))[0]
    decimals = DIGITS - 1 - int(np.floor(np.log10(np.abs(fitted).max() or abs(mean) or 1)))
    fitted[0] += mean
    default, *weights = (round(number, decimals) for number in fitted.tolist())
    rules = (replace(one, weight=weight) for one, weight in zip(model.rules, weights, strict=True))
    notes = (*model.notes, "The amounts were fitted by least squares.")
    return replace(model, default=(default,), rules=tuple(rules), calibrated=True, notes=notes)


def _calibrated_list(model: RuleList, fired: NDArray[np.bool_], counts: NDArray[np.int64]) -> Model:
    """Each line's own shares, with one row added at the base rates."""
    lines = np.column_stack([fired, ~fired.any(axis=1)])
    seen = lines.T @ counts + counts.sum(axis=0) / counts.sum()
    *answers, default = map(tuple, (seen / seen.sum(axis=1, keepdims=True)).tolist())
    rules = (
        replace(rule, probabilities=own) for rule, own in zip(model.rules, answers, strict=True)
    )
    last: dict[str, Any] = {"default": default, "otherwise": model.decisions[-1]}
    path = tuple(replace(step, **last) for step in model.path)
    return replace(model, rules=tuple(rules), path=path, **last)


def _calibrated_card(
    model: Scorecard, fired: NDArray[np.bool_], counts: NDArray[np.int64]
) -> Model:
    """A new table from total to risk."""
    from rulecast.targets.risks import ByTotal, banded, risk_table  # It brings in Numba.

    totals = np.array([item.points for item in model.rules], np.int64) @ fired.T
    seen = counts.any(axis=1)
    starts, places = banded(totals[seen], counts[seen].sum(axis=1).astype(float))
    rows, cases = (
        np.bincount(places, one[seen]) for one in (counts.sum(axis=1), counts[:, model.code])
    )
    risks = risk_table(
        ByTotal(starts, rows / rows.sum(), cases / rows, rows.astype(float)), model.extent[0]
    )
    return replace(model, risks=risks, path=tuple(replace(one, risks=risks) for one in model.path))


def _calibrated_set(model: RuleSet, fired: NDArray[np.bool_], counts: NDArray[np.int64]) -> Model:
    """Logistic regression on the rules, which keeps as much of the written weights' proportions
    as cross-validation supports.
    """
    vote = _Vote(model, fired)
    folds = np.random.default_rng(0).multinomial(counts, [1 / FOLDS] * FOLDS).transpose(2, 0, 1)
    best, least = PENALTIES[0], np.inf
    for penalty in PENALTIES:
        fits = (vote.logarithms(*vote.fit(counts - held, penalty)) * held for held in folds)
        if (loss := -sum(float(one.sum()) for one in fits)) >= least:
            break  # A weaker penalty would overfit more, and take longest.
        best, least = penalty, loss
    default, weights = vote.fit(counts, best)
    rules = (
        replace(rule, measured_weight=weight)
        for rule, weight in zip(model.rules, weights.round(DECIMALS).tolist(), strict=True)
    )
    default = (default - default.min()).round(DECIMALS)
    return replace(model, rules=tuple(rules), measured_default=tuple(default.tolist()))


class _Vote:
    def __init__(self, model: RuleSet, fired: NDArray[np.bool_]) -> None:
        self.fired, self.classes = sparse.csr_array(fired).astype(np.float64), len(model.classes)
        self.owners = np.eye(self.classes)[model.rule_codes]
        written = np.array([rule.weight for rule in model.rules], np.float64)
        self.written = written / (np.abs(written).max(initial=0) or 1)  # Points have any scale.

    def logarithms(self, default: Numbers, weights: Numbers) -> Any:
        return log_softmax(self.fired @ (self.owners * weights[:, None]) + default, axis=1)

    def fit(self, counts: NDArray[np.int64], penalty: float) -> tuple[Numbers, Numbers]:
        """The defaults and weights. Each is the written one times a slope, plus its own part."""
        totals, by_class = counts.sum(axis=1), counts.sum(axis=0)
        rows, steady = max(totals.sum(), 1), PENALTIES[-1] / 5
        # The search takes far fewer steps on centred covers, and numbers of equal curvature.
        shares, by_class = totals @ self.fired / rows, by_class * (1 - by_class / rows) + 1
        means = self.owners * shares[:, None]
        written = self.fired @ (self.owners * self.written[:, None]) - self.written @ means
        of_slope = totals @ written**2 @ by_class / rows + steady
        of_rules = means @ by_class * (1 - shares) + penalty
        units = np.concatenate([by_class, [of_slope], of_rules]) ** -0.5

        def parts(numbers: Numbers) -> tuple[Numbers, float, Numbers, Numbers]:
            centred, (slope,), own = np.split(numbers * units, [self.classes, self.classes + 1])
            weights = slope * self.written + own
            return centred - weights @ means, slope, own, weights

        def loss(numbers: Numbers) -> tuple[float, Numbers]:
            default, slope, own, weights = parts(numbers)
            logarithms = self.logarithms(default, weights)
            errors = totals[:, None] * np.exp(logarithms) - counts
            by_default = errors.sum(axis=0) + FAINT_PENALTY * default
            by_rule = ((self.fired.T @ errors) * self.owners).sum(axis=1) - means @ by_default
            by_slope = by_rule @ self.written + steady * slope
            gradient = np.concatenate([by_default, [by_slope], by_rule + penalty * own])
            cost = FAINT_PENALTY * default @ default + steady * slope**2 + penalty * own @ own
            return cost / 2 - (counts * logarithms).sum(), gradient * units

        found = optimize.minimize(loss, np.zeros(len(units)), jac=True, method="L-BFGS-B")
        default, _, _, weights = parts(found.x)
        return default, weights
