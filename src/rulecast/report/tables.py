"""The cells of the report's tables, as plain text."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from rich.cells import cell_len

from rulecast.auditing.findings import FigureAudit, Period, RuleAudit
from rulecast.auditing.result import Audit, lift_text, period_figures
from rulecast.display.names import describe_label
from rulecast.display.numbers import amount, percent
from rulecast.display.sheet import SheetBlock, filled
from rulecast.report.alarms import Mark, figure_verdict
from rulecast.report.calibration import Calibration
from rulecast.report.evidence import Overlap
from rulecast.rules.captions import figure_blocks, floor_blocks
from rulecast.rules.conditions import describe_conditions
from rulecast.rules.detection import Flags, class_cells, flag_cells
from rulecast.rules.model import Model
from rulecast.rules.risks import band_cells
from rulecast.rules.rule import AnyRule, Rule

WORDY = ("class", "verdict")  # Columns that hold words, and may wrap.
# In ems of the widest usual font: a character, a cell's padding, and the least room for words.
CHARACTER, PADDING, WORDS = 0.64, 1.0, 12.0
MOST_PAIRS = 5


def is_below_base_rate(rule: AnyRule) -> bool:
    """Although it speaks for its class, as an item of negative points does not."""
    return isinstance(rule, Rule) and (rule.weight or 0) >= 0 and (rule.lift or 1) < 1


def width_needed(blocks: Sequence[SheetBlock], words: Iterable[str] | None) -> int:
    """In ems, for a table in which no word is broken. Its rows open with the `words`, if any."""

    def longest(texts: Iterable[str]) -> float:
        return CHARACTER * max((cell_len(one) for text in texts for one in text.split()), default=0)

    total = 0.0 if words is None else max(longest(words) + 3, WORDS) + 4
    for block in blocks:
        widths = (
            max(longest([name]), longest(cells) * 1.1)
            if name in WORDY
            else max(longest([name]), CHARACTER * max(map(cell_len, cells), default=0))
            for name, cells in block.columns.items()
        )
        total += max(sum(one + PADDING for one in widths), longest([block.title]) + PADDING)
    return max(round(total), 20)


def wordings(rules: Iterable[AnyRule]) -> list[str]:
    return [phrase for rule in rules for phrase in describe_conditions(rule.conditions)]


def rule_blocks(model: Model) -> list[SheetBlock]:
    """What each rule answers, and then its figures as everywhere else."""
    rules, blocks = model.rules, figure_blocks(model.rules, model.correction)
    rows = {"rows": _counts(rule.train and rule.train.rows for rule in rules)}
    blocks = [
        SheetBlock(one.title, rows | one.columns) if one.title.startswith("training") else one
        for one in blocks
    ]
    return filled([SheetBlock("", model.answer_columns()), *blocks, *floor_blocks(rules)])


def as_blocks(cells: Sequence[Sequence[str]]) -> list[SheetBlock]:
    """Headings and rows, less their first column. A last column with no heading holds verdicts."""
    _, *columns = zip(*cells, strict=True)
    return filled([SheetBlock("", {name or "verdict": list(own) for name, *own in columns})])


def risk_cells(card: Any) -> list[list[str]]:
    headings = ["total", "risk", "90% interval", "share of rows"]
    return [headings, *band_cells(card.risks, *card.extent)]


def class_blocks(model: Any) -> list[SheetBlock]:
    return _with_intervals(class_cells(model.forecast.by_class))


def trade_off_blocks(points: Sequence[Flags]) -> list[SheetBlock]:
    return _with_intervals(flag_cells(points))


def _with_intervals(cells: list[list[str]]) -> list[SheetBlock]:
    """Headings and rows, with each interval in one block with its figure."""
    blocks: list[SheetBlock] = []
    for heading, *column in zip(*cells, strict=True):
        if heading != "90% interval":
            blocks.append(SheetBlock("", {}))
        blocks[-1].columns[heading] = column
    return blocks


def figure_audit_blocks(audit: Audit, found: Sequence[FigureAudit]) -> list[SheetBlock]:
    columns = {
        "observed": [one.shown(one.value) for one in found],
        "forecast": [one.shown(one.forecast) for one in found],
        "90% interval": [one.span for one in found],
        "verdict": [figure_verdict(audit, one) for one in found],
    }
    return filled([SheetBlock("", columns)])


def audit_blocks(
    found: Sequence[RuleAudit], labelled: bool, marks: Mapping[int, Mark]
) -> list[SheetBlock]:
    """A rule that has failed only in some periods says so, in place of `holds`."""
    rules, forecasts = [one.rule for one in found], [one.rule.forecast for one in found]

    def verdicts(name: str) -> list[str]:
        marked = (getattr(marks.get(one.number), name, None) for one in found)
        return [own or getattr(one, name) for own, one in zip(marked, found, strict=True)]

    figure = {
        "rows": _counts(one.labelled for one in found),
        "observed": ["" if one.value is None else one.rule.shown(one.value) for one in found],
        "forecast": [one.shown(one.forecast.value) if one.forecast else "" for one in rules],
        "90% interval": [one.span(one.forecast.interval) if one.forecast else "" for one in rules],
        "verdict": verdicts("verdict"),
    }
    lift = {
        "observed": [lift_text(one.lift) for one in found],
        "forecast": [lift_text(rule.lift) for rule in rules],
    }
    coverage = {
        "forecast": _percents(one and one.coverage for one in forecasts),
        "verdict": verdicts("coverage_verdict"),
    }
    # The rest's coverage is not tested.
    coverage = {"observed": _percents(one.coverage for one in found)} | {
        name: [cell if one.number else "" for cell, one in zip(cells, found, strict=True)]
        for name, cells in coverage.items()
    }
    answer = {"class": [describe_label(one.label) for one in rules if isinstance(one, Rule)]}
    tested = [SheetBlock(rules[0].figure, figure), SheetBlock("lift", lift)] if labelled else []
    return filled([SheetBlock("", answer), *tested, SheetBlock("coverage", coverage)])


def period_blocks(periods: Sequence[Period]) -> list[SheetBlock]:
    rows = {
        "rows": _counts(period.rows for period in periods),
        "labelled": _counts(period.labelled for period in periods),
    }
    return filled([SheetBlock("", rows | period_figures(periods))])


def calibration_blocks(groups: Calibration) -> list[SheetBlock]:
    def shown(value: float) -> str:
        return percent(value) if groups.shares else amount(value, (groups.high - groups.low).max())

    ends = zip(map(shown, groups.low), map(shown, groups.high), strict=True)
    columns = {
        "rows": _counts(groups.rows),
        "predicted": list(map(shown, groups.predicted)),
        "observed": list(map(shown, groups.observed)),
        "90% interval": list(map(" to ".join, ends)),
    }
    return [SheetBlock("", columns)]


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
