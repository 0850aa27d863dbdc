"""How a report marks the rules that have raised an alarm, over all rows or in any period."""

from collections.abc import Sequence
from typing import NamedTuple

from rulecast.auditing.findings import ALARMS, FigureAudit, Period, RuleAudit
from rulecast.auditing.result import Audit
from rulecast.display.numbers import counted, percent

MOST_PERIODS = 3  # That a rule's row gives figures for.


class Mark(NamedTuple):
    """A verdict is such as `degraded` or `degraded in 2024-12`, and empty if it is no alarm."""

    verdict: str
    coverage_verdict: str
    periods: list[tuple[Period, RuleAudit]]  # Those in which it failed, the worst first.

    def __str__(self) -> str:
        return "; ".join(filter(None, (self.verdict, self.coverage_verdict)))


def marks(audit: Audit | None) -> dict[int, Mark]:
    """By the rule's number, the worst first. 0 stands for the rows that no rule covers."""
    if audit is None:
        return {}
    found = []
    for place, whole in enumerate(audit.lines):
        pairs = ((period, period.lines[place]) for period in audit.periods)
        failed = sorted((pair for pair in pairs if pair[1].alarm), key=lambda pair: pair[1].gravity)
        if whole.alarm or failed:
            verdicts = (_verdict(name, whole, failed) for name in ("verdict", "coverage_verdict"))
            gravity = min(one.gravity for one in (whole, *(own for _, own in failed)))
            found.append((gravity, whole.number, Mark(next(verdicts), next(verdicts), failed)))
    return {number: mark for _, number, mark in sorted(found)}


def worst_first(audit: Audit, found: dict[int, Mark]) -> list[RuleAudit]:
    ranks = {number: rank for rank, number in enumerate(found)}
    return sorted(audit.lines, key=lambda one: ranks.get(one.number, len(ranks)))


def places(found: Sequence[FigureAudit | Period]) -> list[int]:
    """Of those with an alarm."""
    return [place for place, one in enumerate(found) if one.alarm]


def marked_places(found: dict[int, Mark]) -> list[int]:
    return [number - 1 for number in found]


def in_period(seen: RuleAudit) -> str:
    """What a rule did in a period in which it failed."""
    said = []
    if seen.verdict in ALARMS and seen.value is not None:
        figure = f"{seen.rule.figure} {seen.rule.shown(seen.value)}"
        said.append(f"{seen.verdict}, with {figure} on {counted(seen.labelled, 'row')}")
    if seen.coverage_verdict in ALARMS:
        said.append(f"{seen.coverage_verdict}, with coverage {percent(seen.coverage)}")
    return "; ".join(said)


def figure_verdict(audit: Audit, figure: FigureAudit) -> str:
    """As in a `Mark`, or else its own."""
    pairs = (
        (period, one)
        for period in audit.failed_periods
        for one in period.figures
        if one.key == figure.key
    )
    return _verdict("verdict", figure, list(pairs)) or figure.verdict


def _verdict(name: str, whole: object, failed: Sequence[tuple[Period, object]]) -> str:
    if (verdict := getattr(whole, name)) in ALARMS:
        return str(verdict)
    own = [(period, getattr(one, name)) for period, one in failed if getattr(one, name) in ALARMS]
    if not own:
        return ""
    period, verdict = own[0]
    return f"{verdict} in {period.name if len(own) == 1 else counted(len(own), 'period')}"
