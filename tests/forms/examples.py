"""Small models made by hand, with every kind of column and condition."""

from dataclasses import fields, replace

from rulecast.rules.conditions import Absence, Membership, Threshold
from rulecast.rules.model import AccuracyForecast, Model, Step
from rulecast.rules.rule import Figures, Forecast, Rule
from rulecast.rules.rule_list import RuleList
from rulecast.rules.rule_set import RuleSet
from rulecast.table.schema import Column

AGE = Column("age", "integer", 0)
INCOME = Column("net income", "number", 1)
JOB = Column("job", "category", 2, ("clerk", "missing", "part time"))
OWNER = Column("owner", "boolean", 3, ("false", "true"))
OPENED = Column("opened", "date", 4)
SEEN = Column("seen", "datetime", 5)
FIGURES = {"train": Figures(0.75, 0.2, 40), "forecast": Forecast(0.7, 0.19, (0.58, 0.8))}

RULE_SET = RuleSet(
    columns=(AGE, INCOME, JOB, OWNER, OPENED, SEEN),
    classes=("bad", "good"),
    default=(0.0, 0.85),
    rules=(
        Rule(
            (Threshold(AGE, "<=", 35), Membership(OWNER, ("false",)), Threshold(AGE, ">", 20)),
            "bad",
            1.204,
            base_rate=0.3,
            **FIGURES,
        ),
        Rule(
            (Membership(JOB, ("clerk", "part time"), True, True), Threshold(OPENED, ">", 19753)),
            "good",
            0.5,
            base_rate=0.7,
            **FIGURES,
        ),
        Rule((Absence(INCOME),), "bad", 2.0),
    ),
    base_rates=(0.3, 0.7),
    rows=200,
    target="status",
    forecast=AccuracyForecast(0.78, (0.73, 0.83)),
    path=(
        Step(0, 0, None, (0.0, 0.847)),
        Step(1, 3, AccuracyForecast(0.75, (0.7, 0.8)), (0.0, 1.1), (1.3,)),
    ),
    notes=("Column 'id' was left out.",),
    parameters={"max_rules": 3, "monotone": {"age": -1}},
)


def as_list(model, **changes):
    shared = {field.name: getattr(model, field.name) for field in fields(Model)}
    return RuleList(**shared | changes)


RULE_LIST = as_list(
    RULE_SET,
    default=(0.2, 0.8),
    rules=(replace(RULE_SET.rules[0], weight=None, probabilities=(0.7, 0.3)),),
    path=(),
)
