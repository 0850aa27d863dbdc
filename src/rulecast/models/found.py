"""Rules that were found one by one, as a model that can be saved, applied and audited."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rulecast.errors import InputError
from rulecast.rules.listing import Rules
from rulecast.rules.model import Model
from rulecast.rules.rule import MeanRule
from rulecast.rules.rule_set import RuleSet
from rulecast.rules.rule_sum import RuleSum
from rulecast.rules.spans import as_in_rules
from rulecast.table.schema import Column
from rulecast.table.target import encode_target


def as_model(rules: Rules[Any], columns: Sequence[Column], y: Any) -> Model:
    """A set, since there a rule's forecast is of all its rows. It is yet to be measured.

    It predicts the rules' class where any holds, and elsewhere the commonest other class.
    """
    if not rules:
        raise InputError("no rule was found, so there is no model to save")
    fields: dict[str, Any] = {
        "columns": as_in_rules(columns, rules),
        "rows": 0,
        "calibrated": False,
    }
    fields |= {"correction": rules.correction, "notes": rules.notes, "dependence": rules.dependence}
    if isinstance(rules[0], MeanRule):
        segments = tuple(replace(rule, weight=0.0) for rule in rules)
        return RuleSum(**fields, rules=segments, default=(0.0,))
    classes, codes = encode_target(y)
    names, label = tuple(classes.tolist()), rules[0].label
    usual = next(names[code] for code, _ in Counter(codes).most_common() if names[code] != label)
    return RuleSet(
        **fields,
        classes=names,
        rules=tuple(replace(rule, weight=1.0) for rule in rules),
        default=tuple(0.5 * (one == usual) for one in names),
        base_rates=(1 / len(names),) * len(names),
        parameters={"label": label},
    )
