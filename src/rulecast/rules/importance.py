"""How much each rule of a weighted model matters."""

import math
from collections.abc import Sequence
from dataclasses import replace

from rulecast.rules.rule import SomeRule


def with_importances(rules: Sequence[SomeRule]) -> tuple[SomeRule, ...]:
    """Each rule with its share of the sum of |weight| x sqrt(coverage x (1 - coverage)).

    That is the standard deviation, over the rows, of what the rule adds. While any rule lacks a
    weight or has not been measured, none has a share.
    """
    spreads = [
        abs(rule.weight) * math.sqrt(max(rule.train.coverage * (1 - rule.train.coverage), 0))
        for rule in rules
        if rule.weight is not None and rule.train
    ]
    whole = math.fsum(spreads) if len(spreads) == len(rules) else 0
    shares = [spread / whole for spread in spreads] if whole else [None] * len(rules)
    return tuple(
        rule if rule.importance == share else replace(rule, importance=share)
        for rule, share in zip(rules, shares, strict=True)
    )
