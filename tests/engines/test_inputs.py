"""The query reads each cell as the model describes its column."""

import pyarrow as pa
import pytest

from rulecast.sql.query import to_sql
from tests.engines.drivers import family
from tests.engines.readings import MISFITS, READINGS, TEN, Reading, column, text

# What docs/sql.md says that an engine cannot read.
REFUSED = {
    ("sqlite", "spelled dates"): "the model needs dates in x",
    ("postgres", "booleans as numbers"): "cannot cast type boolean",
}


def rows(engine, reading):
    engine.load(reading.table())
    return engine.run(to_sql(reading.model(), dialect=engine.dialect, keep=["id"]))[1]


@pytest.mark.parametrize("name", READINGS)
def test_a_cell_has_the_value_that_the_model_describes(engine, name):
    reading = READINGS[name]
    if family(reading.stored) in engine.lacks:
        pytest.skip("the engine has no such type")
    if refusal := REFUSED.get((engine.dialect, name)):
        with pytest.raises(engine.error, match=refusal):
            rows(engine, reading)
    else:
        reading.assert_read(rows(engine, reading))


def test_dates_are_no_numbers_and_numbers_no_dates(engine):
    for kind, stored, cell in ("number", pa.date32(), TEN.date()), ("date", pa.int64(), 20240101):
        with pytest.raises(engine.error, match=r"the model needs|(?i:cannot cast)"):
            rows(engine, Reading(column(kind), stored, {cell: None}))


@pytest.mark.parametrize(("described", "cell"), MISFITS, ids=[cell for _, cell in MISFITS])
def test_text_that_does_not_fit_is_an_error(engine, described, cell):
    # On a day or an hour that does not exist, the engine's own cast may speak first.
    with pytest.raises(engine.error, match=r"the model needs .* in x|out of range"):
        rows(engine, text(described, {cell: None}))
