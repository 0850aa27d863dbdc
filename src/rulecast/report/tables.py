"""The cells of the report's tables, as plain text."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from rulecast.auditing.findings import Period, RuleAudit
from rulecast.auditing.result import period_figures
from rulecast.display.names import describe_label
from rulecast.display.numbers import amount, percent
from rulecast.display.sheet import Block, filled
from rulecast.report.calibration import Calibration
from rulecast.report.evidence import Overlap
from rulecast.rules.captions import figure_blocks, floor_blocks
from rulecast.rules.detection import Flags, class_cells, flag_cells
from rulecast.rules.model import Model
from rulecast.rules.rule import AnyRule, Rule

MOST_PAIRS = 5


def is_below_base_rate(rule: AnyRule) -> bool:
    return isinstance(rule, Rule) and rule.lift is not None and rule.lift < 1


def rule_blocks(model: Model) -> list[Block]:
    """What each rule answers, and then its figures as everywhere else."""
    rules, answer = model.rules, model.answer_columns()
    context = {
        "base rate": _percents(getattr(rule, "base_rate", None) for rule in rules),
        "rows": _counts(rule.train and rule.train.rows for rule in rules),
    }
    blocks = figure_blocks(rules, model.correction)
    if blocks:
        blocks[0] = Block(blocks[0].title, context | blocks[0].columns)
    return filled([Block("", answer), *blocks, *floor_blocks(rules)])


def class_blocks(model: Any) -> list[Block]:
    return _as_blocks(class_cells(model.forecast.by_class))


def trade_off_blocks(points: Sequence[Flags]) -> list[Block]:
    return _as_blocks(flag_cells(points))


def _as_blocks(cells: list[list[str]]) -> list[Block]:
    """Headings and rows, with each interval in one block with its figure."""
    blocks: list[Block] = []
    for heading, *column in zip(*cells, strict=True):
        if heading != "90% interval":
            blocks.append(Block("", {}))
        blocks[-1].columns[heading] = column
    return blocks


def audit_blocks(found: Sequence[RuleAudit], labelled: bool) -> list[Block]:
    rules, forecasts = [one.rule for one in found], [one.rule.forecast for one in found]
    figure = {
        "rows": _counts(one.labelled for one in found),
        "observed": ["" if one.value is None else one.rule.shown(one.value) for one in found],
        "forecast": [one.shown(one.forecast.value) if one.forecast else "" for one in rules],
        "90% interval": [one.span(one.forecast.interval) if one.forecast else "" for one in rules],
        "verdict": [one.verdict for one in found],
    }
    coverage = {
        "observed": _percents(one.coverage for one in found),
        "forecast": _percents(one and one.coverage for one in forecasts),
        "verdict": [one.coverage_verdict for one in found],
    }
    answer = {"class": [describe_label(one.label) for one in rules if isinstance(one, Rule)]}
    tested = Block(rules[0].figure, figure if labelled else {})
    return filled([Block("", answer), tested, Block("coverage", coverage)])


def period_blocks(periods: Sequence[Period]) -> list[Block]:
    rows = {
        "rows": _counts(period.rows for period in periods),
        "labelled": _counts(period.labelled for period in periods),
        **period_figures(periods),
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
    def shown(value: float) -> str:
        return percent(value) if groups.shares else amount(value, (groups.high - groups.low).max())

    ends = zip(map(shown, groups.low), map(shown, groups.high), strict=True)
    columns = {
        "rows": _counts(groups.rows),
        "predicted": list(map(shown, groups.predicted)),
        "observed": list(map(shown, groups.observed)),
        "90% interval": list(map(" to ".join, ends)),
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
