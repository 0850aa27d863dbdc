"""Where a model now errs more than it expects to, found by a search of its errors."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logit

from rulecast.applying.labels import amounts, label_codes
from rulecast.auditing.findings import Segment
from rulecast.counting.batch import Batch
from rulecast.counting.beliefs import Numbers
from rulecast.counting.drawing import Drawn, draw
from rulecast.counting.periods import period_codes
from rulecast.errors import InputError
from rulecast.rules.conditions import Mask
from rulecast.rules.coverage import all_hold
from rulecast.rules.model import ClassModel, Model
from rulecast.table.target import encode_groups

MOST_ROWS = 50_000
MOST_CONDITIONS = 3
LOCAL = 0.25  # A change lies in the segment if no more than this share of it is left outside.
WORTH = 0.9  # A shorter segment is preferred if it explains this share of what the best one does.


def worst_segment(model: Model, batch: Batch, periods: tuple[str, ...]) -> Segment | None:
    """Among the rows of these `periods`, or of all if none is named."""
    try:
        rows = draw(model, batch, MOST_ROWS, wide=True)
    except InputError:  # A column that no rule uses must not stop an audit.
        rows = draw(model, batch, MOST_ROWS)
    model = rows.read_by(model)
    kept = ~np.isnan(_outcomes(model, rows)[0]) & (rows.weights > 0)
    if periods:
        names, codes = period_codes(rows.cells["by"], len(kept), batch.every)
        kept &= np.isin(np.array(names, object), periods)[codes]
    if not kept.any():
        return None
    rows = rows.take(kept).at_most(MOST_ROWS)
    observed, expected = _outcomes(model, rows)
    excess, weights, found = observed - expected, rows.weights, []
    overall = np.average(excess, weights=weights)
    for rule in _search(model, rows, excess):
        own = weights * all_hold(rule.conditions, rows.table)
        share = own.sum() / weights.sum()
        # It must stand out both from what the model expects and from the other rows.
        gap = min(abs(own @ (excess - one)) for one in (0, overall)) / own.sum()
        seen, stated = (float(own @ one / own.sum()) for one in (observed, expected))
        figures = int((own > 0).sum()), float(share), seen, stated
        segment = Segment(rule.conditions, *figures, _is_local(model, rows, own > 0), periods)
        found.append((gap**2 * share / max(1 - share, 1e-9), rule.size, segment))
    best = max((strength for strength, *_ in found), default=0)
    worthy = [(size, -strength, one) for strength, size, one in found if strength >= WORTH * best]
    return min(worthy, key=lambda one: one[:2])[2] if worthy else None


def _outcomes(model: Model, rows: Drawn) -> tuple[Numbers, Numbers]:
    """Whether each row is wrong, and the chance of that; or its number, and the prediction."""
    table, labels = rows.table, rows.cells.get("y")
    if not isinstance(model, ClassModel):
        return amounts(model, labels, table.rows), model.scores(table)  # type: ignore[arg-type]
    codes, predicted = label_codes(model, labels, table.rows), model.predict_codes(table)
    chances = model.probabilities(table)[np.arange(table.rows), predicted]
    return np.where(codes < 0, np.nan, codes != predicted), 1 - chances


def _is_local(model: Model, rows: Drawn, inside: Mask) -> bool:
    """Whether the level stands where it did, once the segment is set aside."""
    both = np.array([rows.weights, rows.weights * ~inside])
    both /= both.sum(axis=1, keepdims=True)
    if isinstance(model, ClassModel):
        codes = label_codes(model, rows.cells["y"], rows.table.rows)
        happened = codes[:, None] == np.arange(len(model.classes))
        seen, stated = (
            logit((both @ one).clip(1e-6, 1 - 1e-6))
            for one in (happened, model.probabilities(rows.table))
        )
        moves = (seen - stated)[:, np.abs(seen - stated)[0].argmax()]
    else:
        moves = both @ np.subtract(*_outcomes(model, rows))
    return bool(abs(moves[1]) <= LOCAL * abs(moves[0]))


def _search(model: Model, rows: Drawn, excess: Numbers) -> list[Any]:
    from rulecast.models.discovery import find_rules  # Only a search needs Numba.

    barred = {model.dependence.time_column, *model.names_in(model.parameters.get("ignore"))}
    columns = tuple(one for one in rows.table.columns if one.name not in barred)
    groups = rows.cells.get("groups")
    options: dict[str, Any] = {
        "sample_weight": rows.weights,
        "groups": groups and encode_groups(groups),
        "time": False,
        "max_rules": 3,
    }
    directions: Any = ["high"] if model.classes else ["high", "low"]
    table, found = replace(rows.table, columns=columns), list[Any]()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They would speak of a fit that the user never asked for.
        for direction in directions:
            for longest in range(1, MOST_CONDITIONS + 1):
                try:
                    found += find_rules(
                        table, excess, direction=direction, max_conditions=longest, **options
                    )
                except InputError:  # Too few rows, groups or columns, or errors that are all equal.
                    return []
    return found
