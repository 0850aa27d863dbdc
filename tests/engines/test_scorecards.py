"""A card's query gives the totals, risks and decisions that NumPy does."""

import pyarrow as pa
import pytest

import rulecast as rc
from tests.engines.test_agreement import skip_if_lenient
from tests.learners.test_scorecards import OWN, TABLE, patients


@pytest.mark.parametrize("text", [OWN + TABLE, OWN, "predict ill from 1 point, otherwise well"])
def test_engines_add_a_card_alike(engine, text):
    skip_if_lenient(engine)
    X, card = patients(200)[0], rc.from_model(rc.read_rules(text))
    engine.load(pa.table(X.assign(id=X.index)))
    _, rows = engine.run(card.to_sql(dialect=engine.dialect, keep=["id"]))
    _, predicted, risks, _, totals, *_ = zip(*sorted(rows), strict=True)
    assert list(predicted) == card.predict(X).tolist()
    assert list(totals) == card.total_points(X).tolist()
    assert list(risks) == card.model_.probabilities(card._table(X))[:, 0].tolist()
