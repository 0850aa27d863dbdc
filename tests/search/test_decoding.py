import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rulecast as rc
from rulecast.rules.conditions import Threshold
from rulecast.search.decoding import Decoder, shortest
from rulecast.table.schema import Column, Table, Values
from tests.search.samples import sample_of, search


@pytest.mark.parametrize(
    ("kind", "low", "high", "expected"),
    [
        ("number", -0.013, 0.02, 0),
        ("number", 0.4871, 0.5102, 0.5),
        ("number", 5.0, 6.0, 5),
        ("number", 1234.5, 1391.0, 1300),
        ("number", 2.5, math.inf, 4),
        ("number", -math.inf, -7.0, -10),
        ("integer", 31, 38, 34),
        ("integer", 2**60 + 1, 2**60 + 2, 2**60 + 1),
        ("date", 100, 101, 100),
        ("datetime", 86_000_000_000, 90_000_000_001, 86_400_000_000),
    ],
)
def test_the_shortest_threshold(kind, low, high, expected):
    assert shortest(Column("a", kind, 0), low, high) == (expected, "<=")


@settings(derandomize=True, max_examples=300)
@given(st.sets(st.floats(allow_nan=False), min_size=2, max_size=2))
def test_a_threshold_separates_any_two_numbers(pair):
    low, high = sorted(pair)
    value, operator = shortest(Column("a", "number", 0), low, high)
    assert low <= value < high if operator == "<=" else low < value <= high


@settings(derandomize=True, max_examples=300)
@given(st.integers(-9999, 9999), st.integers(1, 30), st.integers(0, 5), st.booleans())
def test_a_decimal_and_its_float32_fall_on_one_side(start, gap, digits, narrow):
    decimals = np.arange(start - 1, start + gap + 2) / 10**digits
    spellings = decimals, decimals.astype(np.float32)
    column = Column("a", "number", 0)
    value, operator = shortest(column, *spellings[narrow][[1, -2]].tolist())
    first, second = (Threshold(column, operator, value).covers(Values(x, None)) for x in spellings)
    assert first.tolist() == second.tolist()
    assert first[[0, 1, -2, -1]].tolist() == [True, True, False, False]


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("cut", "text"), [(3, ">= 0.4"), (4, "> 0.45"), (5, "> 0.5"), (7, "> 0.7")]
)
def test_a_model_answers_alike_for_both_spellings(kind, cut, text):
    tenths = np.arange(400) % 11
    model = rc.RuleSetClassifier().fit((tenths[:, None] / 10).astype(kind), tenths > cut)
    assert str(rc.find_rules((tenths[:, None] / 10).astype(kind), tenths > cut, True)[0]) == (
        f"if x0 {text} then true"
    )
    for other in (np.float32, np.float64):
        assert model.score((tenths[:, None] / 10).astype(other), tenths > cut) == 1


@pytest.mark.parametrize("Model", [rc.RuleSetClassifier, rc.RuleListClassifier])
def test_ranked_categories_are_cut_in_their_order(Model):
    grades = np.arange(600) % 14
    column = Column("grade", "category", 0, tuple("NMLKJIHGFEDCBA"), ranked=True)
    table = Table((column,), {"grade": Values(grades, None)}, 600)
    model = Model().fit(table, grades >= 9)
    assert [str(part) for rule in model.rules_ for part in rule.conditions] == ["grade >= E"]
    assert model.score(table, grades >= 9) == 1


@pytest.mark.parametrize("seed", range(40))
def test_decoded_rules_cover_the_same_rows_and_need_every_condition(seed):
    sample, settings = sample_of(seed, extra=5)
    found, decoder = search(sample, settings, 5, 4, 0.1), Decoder(sample)
    for place, lane in zip(*np.nonzero(found.scores > 0), strict=True):
        conditions = decoder.decode(found.rules[place, : found.lengths[place], :, lane])
        masks = np.array([one.covers(sample.table.values[one.column.name]) for one in conditions])
        covered = masks.all(axis=0)
        assert np.array_equal(covered[sample.order], found.covers[place] >> lane & 1)
        for index in range(len(masks)):
            assert np.delete(masks, index, axis=0).all(axis=0).sum() > covered.sum()


def test_a_condition_that_the_others_imply_is_dropped():
    sample, _ = sample_of(0, extra=3)
    sample.table.values["extra2"] = sample.table.values["tied"]
    sample.bins.codes[7], sample.bins.sizes[7] = sample.bins.codes[1], sample.bins.sizes[1]
    wide, narrow = [1, 3, 0, -1, -1, -1, -1], [7, 1, 0, -1, -1, -1, -1]
    for rule in ([wide, narrow], [narrow, wide]):
        assert [str(one) for one in Decoder(sample).decode(np.array(rule))] == ["extra2 <= 1"]
