"""The floors of a finished model's rules, from their conditions and their counts."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.floors.binomial import least_precision
from rulecast.floors.implication import settles
from rulecast.floors.prior import Prior, needs_no_hits
from rulecast.floors.votes import Numbers, hit_owners
from rulecast.rules.conditions import Condition
from rulecast.table.schema import Table

LOG_LEVEL = math.log(1 / 21)  # Odds of 1 to 20: see step 2 of the proof.
LENGTHS = (0.005, 0.32, 0.3, 0.21, 0.08, 0.04)  # The weights of 0, 1, 2... conditions.
LONGER = 0.045
HOPELESS = 7.0  # At this cost for each hit, the floor would be under a quarter of a point.


class Counted(NamedTuple):
    """A rule and its training rows. In a list, those are the rows that reach it."""

    conditions: tuple[Condition, ...]
    label: int
    rows: int
    hits: int
    cover: NDArray[np.uint8]  # A bit for each row, the lowest first.


def floors(
    table: Table, labels: NDArray[np.int64], columns: int, rules: Sequence[Counted], ordered: bool
) -> list[float]:
    """Precisions that all the rules reach on new rows, with 95% confidence.

    `columns` counts those that the table had before any was left out.
    """
    prior = Prior(table, columns)
    if ordered:
        return list(_in_list(prior, labels, rules)) if rules else []
    return list(_in_set(prior, labels, rules))


def _in_set(prior: Prior, labels: NDArray[np.int64], rules: Sequence[Counted]) -> Iterator[float]:
    nobody = np.zeros(len(prior.voters), dtype=np.int32)

    @cache
    def plain_cost(condition: Condition) -> float:
        return float(prior.costs(condition, nobody, 0).item(0))

    for rule in rules:
        conditions = dict.fromkeys(rule.conditions)
        cost, spent = length_cost(len(conditions)), 0.0
        for condition in conditions:
            if needs_no_hits(condition):
                cost += plain_cost(condition)
            else:
                costs = prior.costs(condition, _owners(prior, labels, [rule]), 1)
                cost, spent = cost + costs.item(0, 1), spent + costs.item(1, 1)
        yield _floor(rule, cost, spent)


def _in_list(prior: Prior, labels: NDArray[np.int64], rules: Sequence[Counted]) -> Iterator[float]:
    """A rule's rows are named by its own conditions and by those of the rules before it."""
    owners = _owners(prior, labels, rules)
    numbers: dict[Condition, int] = {}
    numbered = [
        {numbers.setdefault(one, len(numbers)) for one in rule.conditions} for rule in rules
    ]
    conditions = list(numbers)

    @cache
    def costs(number: int) -> Numbers:
        return prior.costs(conditions[number], owners, len(rules))

    def floor(index: int) -> float:
        rule, own = rules[index], numbered[index]
        cost, spent, count = length_cost(len(own)), 0.0, 0
        for count, earlier in enumerate(_in_the_way(conditions, own, numbered[:index]), 1):
            cost += length_cost(len(earlier)) - math.log(count)  # They come in any order.
            for number in earlier:
                cost += costs(number).item(0, index + 1)
                spent += costs(number).item(1, index + 1)
            if cost > HOPELESS * rule.hits:
                return 0.0
        for number in own:
            entry = 0 if needs_no_hits(conditions[number]) else index + 1
            cost, spent = cost + costs(number).item(0, entry), spent + costs(number).item(1, entry)
        return _floor(rule, cost + math.log((count + 1) * (count + 2)), spent)

    return map(floor, range(len(rules)))


def _in_the_way(
    conditions: Sequence[Condition], own: set[int], before: Sequence[set[int]]
) -> Iterator[set[int]]:
    """The distinct earlier rules that can take a row from this one, less what it implies."""
    known: dict[str, list[Condition]] = {}
    for number in own:
        known.setdefault(conditions[number].column.name, []).append(conditions[number])
    seen = set()
    for earlier in before:
        settled = [
            (number, settles(one, conditions[number]))
            for number in earlier
            for one in known.get(conditions[number].column.name, ())
        ]
        if settled:
            if any(holds is False for _, holds in settled):
                continue
            earlier = earlier - {number for number, holds in settled if holds}
        if (key := frozenset(earlier)) not in seen:
            seen.add(key)
            yield earlier


@cache
def length_cost(size: int) -> float:
    """The cost of so many conditions, less what is saved since they come in any order."""
    weight = (
        LENGTHS[size] if size < len(LENGTHS) else LONGER * (len(LENGTHS) - 1) / size / (size - 1)
    )
    return -math.log(weight) - math.lgamma(size + 1)


def _owners(prior: Prior, labels: NDArray[np.int64], rules: Sequence[Counted]) -> NDArray[np.int32]:
    covers, wanted = [rule.cover for rule in rules], [rule.label for rule in rules]
    return hit_owners(np.array(covers), labels, np.array(wanted), prior.voters)


def _floor(rule: Counted, cost: float, spent: float) -> float:
    return least_precision(rule.hits - int(spent), rule.rows - int(spent), LOG_LEVEL - cost)
