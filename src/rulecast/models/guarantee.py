"""The best rule on a few columns of a table, and bounds on how much its search overfits."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rulecast.display.names import describe_label
from rulecast.errors import InputError
from rulecast.rules.conditions import Absence, Condition, Membership, Threshold
from rulecast.rules.rule import Rule
from rulecast.table.schema import Table
from rulecast.table.target import class_named, encode_target, labels_of
from rulecast.theory import Conjunction, Conjunctions, Overfitting
from rulecast.theory.columns import RankedColumn, feature_of
from rulecast.theory.weights import COUNTED


class Guarantee(NamedTuple):
    """`summary` is plain data. `bound` and `sampled` count all errors."""

    summary: dict[str, Any]
    family: Conjunctions
    bound: Overfitting
    sampled: Overfitting


def guarantee(
    table: Table,
    target: str,
    label: str,
    names: Sequence[str],
    *,
    signs: Sequence[str] | None,
    confidence: float,
    failure: float,
    train_size: int | float,
    criterion: str,
    max_thresholds: int | None,
    splits: int,
    n_jobs: int | None,
    random_state: int,
) -> Guarantee:
    """Each of `names` is a column, or COLUMN=VALUE for one category of many."""
    classes, codes = encode_target(labels_of(table, target))
    chosen = class_named(label, classes.tolist())
    positive = codes == classes.tolist().index(chosen)
    columns = [feature_of(table, name) for name in names]
    if any(feature.column.name == target for feature in columns):
        raise InputError(f"the target {target!r} cannot be a feature too")

    family = Conjunctions(
        np.column_stack([feature.ranks for feature in columns]),
        positive,
        signs,
        max_thresholds=max_thresholds,
        n_jobs=n_jobs,
    )
    types = list(COUNTED)
    bounds = family.bounds_for(train_size, types, criterion=criterion)
    sampled = family.simulate_for(
        train_size, types, criterion=criterion, splits=splits, random_state=random_state
    )
    # The bound holds however ties are broken, so its rival takes each type's worst. For all
    # errors, that is the default.
    worst = [sampled[0]] + [
        family.simulate(
            train_size,
            one,
            criterion=criterion,
            ties="worst",
            splits=splits,
            random_state=random_state,
        )
        for one in types[1:]
    ]
    # On a share `remainder` of the splits, the learner may leave the layers that were sampled.
    risk = max(1 - confidence - bounds[0].remainder, 0.0)
    best = family.best(criterion)
    text = str(Rule(tuple(conditions_of(best, columns)), chosen))
    summary = {
        "rule": text if best.p + best.n else f"never {describe_label(chosen)}",
        "label": chosen,
        "features": names,
        "signs": family.signs,
        "criterion": criterion,
        "max_thresholds": max_thresholds,
        "rules": family.size,
        "layers": bounds[0].layers,
        "rows": table.rows,
        "positives": int(positive.sum()),
        "covered_positives": best.p,
        "covered_negatives": best.n,
        "missing": {one.column.name: int(np.isnan(one.ranks).sum()) for one in columns},
        "confidence": confidence,
        "train_size": bounds[0].sizes.train,
        "test_size": bounds[0].sizes.test,
        "splits": splits,
        "bound": {name: _figures(one, confidence) for name, one in zip(types, bounds, strict=True)},
        "failure": failure,
        "order_statistic": {
            name: {"epsilon": one.proven_epsilon(risk, failure)}
            for name, one in zip(types, worst, strict=True)
        },
        "sampled": {
            name: _figures(one, confidence) for name, one in zip(types, sampled, strict=True)
        },
    }
    summary["assumptions"] = list(_assumptions(summary))
    return Guarantee(summary, family, bounds[0], sampled[0])


def conditions_of(rule: Conjunction, features: Sequence[RankedColumn]) -> Iterator[Condition]:
    """A rule on the features' ranks, in their columns' own terms."""
    for feature, sign, rank in zip(features, rule.signs, rule.thresholds, strict=True):
        if rank is None:
            continue
        column, value = feature.column, feature.values[int(rank)].item()
        if rank == (len(feature.values) - 1 if sign == "<=" else 0):
            yield Absence(column, missing=False)
        elif feature.category is None:
            yield Threshold(column, "<=" if sign == "<=" else ">=", value)
        elif value or len(column.categories) > 2:
            yield Membership(column, (feature.category,), negated=not value)
        else:
            yield Membership(column, tuple(set(column.categories) - {feature.category}))


def _figures(result: Overfitting, confidence: float) -> dict[str, float]:
    figures = {
        "epsilon": result.epsilon(1 - confidence),
        "expected_overfitting": result.expected_overfitting,
        "ccv": result.ccv,
    }
    if result.splits:
        figures["expected_overfitting_se"] = result.expected_overfitting_se
        figures["ccv_se"] = result.ccv_se
    return figures


def _assumptions(summary: dict[str, Any]) -> Iterator[str]:
    yield (
        f"It is about the splits of these {summary['rows']:,} rows, and the best rule of each "
        "training part. It is no promise about other rows, or about the rule above."
    )
    yield "The features were chosen without a look at the labels."
    yield "The learner tries every rule of the family. A greedy search is not covered."
    if any(sign != "any" for sign in summary["signs"]):
        yield "The directions were chosen without a look at the labels."
    if summary["max_thresholds"]:
        yield f"The family has at most {summary['max_thresholds']:,} thresholds on each feature."
    yield "Each line holds alone. Two lines together may fail twice as often."
    for name, count in summary["missing"].items():
        if count:
            yield f"{name!r} is missing in {count:,} rows, which meet no condition on it."
