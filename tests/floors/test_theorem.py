"""Each step of the proof in docs/floor.md, and the floor against a brute-force reference."""

import math
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from benchmarks.floor import adversaries, counted
from rulecast.floors.binomial import least_precision
from rulecast.floors.implication import settles
from rulecast.floors.precision import floors, length_cost
from rulecast.floors.prior import Prior
from rulecast.rules.conditions import Absence, Equality, Membership, Threshold
from rulecast.table.cells import MICROSECONDS_PER_DAY
from rulecast.table.frames import as_table
from rulecast.table.schema import Column, Notation
from tests.floors import naive

OPERATORS, BOTH = ("<=", "<", ">", ">="), (False, True)
WORDS = ("ash", "beech", "cedar", "elm", "fir", "oak")


def condition_of(table, plain):
    name, test, value, missing = plain
    (column,) = (one for one in table.columns if one.name == name)
    if test in OPERATORS:
        return Threshold(column, test, value, missing)
    return Membership(column, value, test == "not in", missing)


def floors_of(rows, labels, rules, ordered):
    table = as_table(pd.DataFrame(rows))
    pairs = [([condition_of(table, one) for one in own], label) for own, label in rules]
    return floors(
        table, labels, len(rows[0]), list(counted(table, labels, pairs, ordered)), ordered
    )


def random_rows(random, count):
    return [
        {
            "whole": int(random.integers(-3, 14)),
            "cents": None if random.random() < 0.1 else round(float(random.normal()), 2),
            "fine": float(random.lognormal(3)),
            "tree": None if random.random() < 0.1 else WORDS[random.integers(len(WORDS))],
        }
        for _ in range(count)
    ]


def random_condition(random):
    name, missing = ["whole", "cents", "fine", "tree"][random.integers(4)], random.random() < 0.3
    if name == "tree":
        words = sorted(random.choice(WORDS, random.integers(1, 6), replace=False).tolist())
        return name, ["in", "not in"][random.integers(2)], tuple(words), missing
    value = {
        "whole": int(random.integers(-1, 12)),
        "cents": round(float(random.normal()) / 2, random.integers(3)),
        "fine": round(float(random.lognormal(3, 0.5)), random.integers(-1, 2)),
    }
    return name, OPERATORS[random.integers(4)], value[name], missing


@pytest.mark.parametrize("ordered", BOTH)
@pytest.mark.parametrize("seed", range(6))
def test_floors_match_the_reference(seed, ordered):
    random = np.random.default_rng(seed)
    rows, labels = random_rows(random, 900), (random.random(900) < 0.93).astype(np.int64)
    rules = [([random_condition(random) for _ in range(size)], 1) for size in (3, 2, 2, 1)]
    expected = [
        naive.floor(rows, labels, rule, rules[:index] if ordered else None)
        for index, rule in enumerate(rules)
    ]
    assert max(expected) > 0.2
    for found, exact in zip(floors_of(rows, labels, rules, ordered), expected, strict=True):
        assert exact - 0.001 <= found <= exact + 1e-6


def test_a_category_that_only_hits_hold_costs_a_hit():
    rows = [{"tree": word} for word in WORDS for _ in range(10)]
    labels, rule = np.arange(60) // 25, ([("tree", "in", WORDS[:3], False)], 0)
    assert naive.weight(rule[0][0], rows[25:], rows)[1] == 2
    assert floors_of(rows, labels, [rule], False) == pytest.approx(
        [naive.floor(rows, labels, rule)], abs=3e-4
    )


@pytest.mark.parametrize(("hits", "rows"), [(2, 2), (2, 90), (9, 10), (40, 40), (70, 150)])
@pytest.mark.parametrize("level", [0.04, 1e-5, 1e-30])
def test_the_binomial_limit_is_safe_and_nearly_exact(hits, rows, level):
    found, exact = least_precision(hits, rows, math.log(level)), naive.least_precision
    assert exact(hits, rows, level * 0.8) - 1e-6 <= found <= exact(hits, rows, level) + 1e-6


def test_the_binomial_limit_takes_a_level_below_the_smallest_float():
    assert least_precision(10_000, 10_000, -2000.0) == pytest.approx(math.exp(-2000 / 9999))
    assert least_precision(1, 1, -3.0) == least_precision(0, 0, -3.0) == 0


@pytest.mark.parametrize("rows", [3, 20, 400])
def test_one_region_fails_for_any_of_its_classes_no_more_than_its_weight_allows(rows):
    limits = np.array([least_precision(hits, rows, math.log(0.05)) for hits in range(rows + 1)])
    shares = np.linspace(0.001, 0.999, 300)[:, None]
    failing = (binom.pmf(np.arange(rows + 1), rows, shares) * (limits > shares)).sum(axis=1)
    assert 0.04 < (failing / shares[:, 0]).max() <= 0.05


def mass(table, conditions):
    prior, nobody = Prior(table, 1), np.zeros(table.rows, dtype=np.int32)
    return sum(math.exp(-prior.costs(one, nobody, 0)[0, 0]) for one in conditions)


def thresholds(column, values, operators=OPERATORS):
    yield from (Threshold(column, *parts) for parts in product(operators, values, BOTH))
    if column.kind in ("number", "integer"):
        yield from (Equality(column, (one,), False, also) for one, also in product((0, 1), BOTH))


def sets(column):
    for size in range(1, len(column.categories) + 1):
        for parts in product(combinations(column.categories, size), BOTH, BOTH):
            yield Membership(column, *parts)


def text_mass(words):
    """With a category that no row holds, and with NA as missing and as a category."""
    total = 0.0
    for extra in (("unseen",), ("NA",)):
        table = as_table({"x": pd.Categorical(words)})
        column = replace(table.columns[0], categories=(*table.columns[0].categories, *extra))
        total += mass(table, sets(column))
    return total


def moments_mass():
    """Each day stands for the 100 around it, and the first time of each unit for all such times."""
    days, table = range(-150_016, 170_000, 100), as_table({"x": [0]})
    total = mass(table, thresholds(Column("x", "date", 0), days, ["<"]))
    units = [MICROSECONDS_PER_DAY, 3_600_000_000, 60_000_000, 1_000_000, 1_000, 1]
    for unit in units:
        values = [day * MICROSECONDS_PER_DAY + unit for day in days[::5]]
        times = thresholds(Column("x", "datetime", 0), values, ["<"])
        total += 5 * mass(table, times) * MICROSECONDS_PER_DAY / unit
    return total * 100 * len(OPERATORS) * 2  # Day first, or month first.


@pytest.fixture(scope="module")
def fixed_mass():
    table = as_table({"x": [0]})
    return moments_mass() + 3 * mass(table, [Absence(table.columns[0], one) for one in BOTH])


@pytest.mark.parametrize(
    "cells",
    [
        [0, 1, 1, 0],
        [-100, -10, -1, 9, 10, 1000, 7688],
        [0.1, 0.3, 0.5, -0.1, 0.999, 100.0, 1e-3],
        [float(np.float32(cell)) for cell in (0.1, 0.7, 123.456, -math.pi)],
    ],
)
def test_all_conditions_on_cells_that_may_be_numbers_weigh_one_at_most(cells, fixed_mass):
    table = as_table({"x": cells})
    values = {value for pair in product(cells, BOTH) for value, *_ in naive.ballot(*pair)}
    values |= {float(f"{count}e{power}") for count in range(-99, 100) for power in range(-6, 7)}
    column = table.columns[0]
    readings = column, replace(column, notation=Notation(decimal=","))
    numbers = sum(mass(table, thresholds(reading, values)) for reading in readings)
    unlisted = 0.09 * 0.75 * 0.45 + 0.004  # Three digits or more by their code; any other value.
    assert 0.85 < numbers + unlisted + text_mass([str(cell) for cell in cells]) + fixed_mass <= 1


def test_all_conditions_on_words_booleans_and_ranks_weigh_one_at_most(fixed_mass):
    unvoted = fixed_mass + 0.094  # Thresholds, which no such cell votes for.
    assert fixed_mass == pytest.approx(0.05, abs=0.001)
    assert 0.6 < text_mass([*WORDS, "oak", "oak"]) + unvoted <= 1
    booleans = as_table({"x": [True, True, False]})
    as_booleans = mass(booleans, sets(booleans.columns[0]))
    assert 0.9 < as_booleans + text_mass(["true", "true", "false"]) + unvoted <= 1
    ranks = as_table({"x": pd.Categorical(WORDS, ordered=True)})
    assert 0.9 < mass(ranks, sets(ranks.columns[0])) + unvoted <= 1


def test_the_lengths_of_rules_weigh_one_at_most():
    weights = [math.exp(-length_cost(size) - math.lgamma(size + 1)) for size in range(2000)]
    assert 0.999 < sum(weights) <= 1


@pytest.mark.parametrize("seed", range(4))
def test_a_floor_does_not_depend_on_where_the_hits_lie(seed):
    random = np.random.default_rng(seed)
    rows, labels = random_rows(random, 600), (random.random(600) < 0.8).astype(np.int64)
    earlier = [("whole", ">", 8, False), ("tree", "not in", ("ash",), False)]
    own = [("tree", "in", WORDS[:4], True), ("fine", "<=", 30.0, False)]
    rules = [(earlier, 0), (own, 1)]
    hits = [
        index
        for index, row in enumerate(rows)
        if labels[index]
        and all(naive.holds(one, row[one[0]]) for one in own)
        and not all(naive.holds(one, row[one[0]]) for one in earlier)
    ]
    before = floors_of(rows, labels, rules, True)[1]
    for index in hits:
        rows[index] = {"whole": 8, "cents": 0.0, "fine": 30.0, "tree": "ash"}
    assert floors_of(rows, labels, rules, True)[1] == pytest.approx(before, abs=1e-8)
    assert before > 0.3


def test_one_condition_settles_another_only_if_it_does_for_every_cell():
    random = np.random.default_rng(0)
    table, seen = as_table(pd.DataFrame(random_rows(random, 100))), set()
    for known, other in combinations([random_condition(random) for _ in range(300)], 2):
        if known[0] == other[0]:
            found = settles(condition_of(table, known), condition_of(table, other))
            values = naive.can_differ(known, other)
            assert values == (set(BOTH) if found is None else {found})
            seen.add(found)
    assert seen == {True, False, None}


def test_a_large_table_has_drawn_voters_and_a_long_list_of_codes_a_floor():
    random = np.random.default_rng(0)
    codes, numbers = np.sort(random.integers(1000, size=80_000)), random.random(80_000)
    labels = (random.random(80_000) < np.where(codes < 200, 0.8, 0.1)).astype(np.int64)
    table = as_table({"code": [f"c{code}" for code in codes], "x": numbers})
    listed = Membership(table.columns[0], tuple(f"c{code}" for code in range(200)))
    rules = [((listed,), 1), ((Threshold(table.columns[1], "<=", 0.25),), 0)]
    found = floors(table, labels, 2, list(counted(table, labels, rules, False)), False)
    assert 0.65 < found[0] < 0.8
    assert 0.73 < found[1] < 0.76


def test_no_adversary_lifts_a_floor_above_the_truth():
    found = pd.DataFrame(adversaries(400, 10))
    assert (found["gap"] > 0).all()
    assert (found["plain gap"] < 0).all()
