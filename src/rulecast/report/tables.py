"""The cells of the report's tables, as plain text."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from rulecast.models.findings import Period, RuleAudit
from rulecast.report.evidence import Calibration, Overlap
from rulecast.rules import scoring
from rulecast.rules.figures import Block, figure_blocks, filled, percent, span
from rulecast.rules.model import Model
from rulecast.rules.rule import Rule
from rulecast.rules.text import describe_label

MOST_PAIRS = 5


def is_below_base_rate(rule: Rule) -> bool:
    return rule.lift is not None and rule.lift < 1


def rule_blocks(model: Model) -> list[Block]:
    """What each rule answers, and then its figures as everywhere else."""
    rules = model.rules
    answer = {"class": [describe_label(rule.label) for rule in rules]}
    if model.kind == "set":
        answer["weight"] = [f"{rule.weight:.15g}" for rule in rules]
        if model.measured_default:
            answer["measured weight"] = [f"{rule.measured_weight:.15g}" for rule in rules]
    else:
        own = [
            scoring.answers(model)[at, model.classes.index(rule.label)]
            for at, rule in enumerate(rules)
        ]
        # A rule that was never measured answers 100%, which is no figure.
        answer["probability"] = _percents(None if share == 1 else share for share in own)
    context = {
        "base rate": _percents(rule.base_rate for rule in rules),
        "rows": _counts(rule.train and rule.train.rows for rule in rules),
    }
    blocks = figure_blocks(rules, model.correction)
    if blocks:
        blocks[0] = Block(blocks[0].title, context | blocks[0].columns)
    return filled([Block("", answer), *blocks])


def audit_blocks(found: Sequence[RuleAudit], labelled: bool) -> list[Block]:
    forecasts = [one.rule.forecast for one in found]
    precision = {
        "rows": _counts(one.labelled for one in found),
        "observed": _percents(one.precision for one in found),
        "forecast": _percents(one and one.precision for one in forecasts),
        "90% interval": [span(one.precision_interval) if one else "" for one in forecasts],
        "verdict": [one.verdict for one in found],
    }
    coverage = {
        "observed": _percents(one.coverage for one in found),
        "forecast": _percents(one and one.coverage for one in forecasts),
        "verdict": [one.coverage_verdict for one in found],
    }
    answer = {"class": [describe_label(one.rule.label) for one in found]}
    precision = precision if labelled else {}
    return filled([Block("", answer), Block("precision", precision), Block("coverage", coverage)])


def period_blocks(periods: Sequence[Period]) -> list[Block]:
    rows = {
        "rows": _counts(period.rows for period in periods),
        "labelled": _counts(period.labelled for period in periods),
        "accuracy": _percents(period.accuracy for period in periods),
    }
    verdicts = {
        verdict: _counts(len(numbers_with(verdict, period.rules)) for period in periods)
        for verdict in ("too few rows", "degraded", "shifted")
    }
    return filled([Block("", rows), Block("rules", verdicts)])


def numbers_with(verdict: str, found: Iterable[RuleAudit]) -> list[int]:
    """The rules with this verdict, on precision or on coverage."""
    return sorted({one.number for one in found if verdict in (one.verdict, one.coverage_verdict)})


def calibration_blocks(groups: Calibration) -> list[Block]:
    columns = {
        "rows": _counts(groups.rows),
        "predicted": _percents(groups.predicted),
        "observed": _percents(groups.observed),
        "90% interval": [span(ends) for ends in zip(groups.low, groups.high, strict=True)],
    }
    return [Block("", columns)]


def closest_pairs(overlap: Overlap) -> list[tuple[int, int, float]]:
    """The numbers of the rules that are most alike, and their share of rows in common."""
    shares = np.triu(overlap.similarity, 1)
    places = np.unravel_index(np.argsort(-shares, None, "stable")[:MOST_PAIRS], shares.shape)
    return [
        (int(first) + 1, int(second) + 1, float(shares[first, second]))
        for first, second in zip(*places, strict=True)
        if shares[first, second]
    ]


def _percents(shares: Iterable[Any]) -> list[str]:
    return ["" if share is None else percent(share) for share in shares]


def _counts(counts: Iterable[Any]) -> list[str]:
    return ["" if count is None else f"{count:,}" for count in counts]
