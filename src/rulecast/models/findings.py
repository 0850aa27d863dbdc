"""What an audit found, as plain data, as text and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from rulecast.models.new_rows import describe_unseen
from rulecast.rules.figures import percent, span
from rulecast.rules.grid import grid
from rulecast.rules.model import AccuracyForecast
from rulecast.rules.rule import Rule
from rulecast.rules.text import describe_rule


@dataclass(frozen=True)
class RuleAudit:
    """One rule on one period's rows. The p-values allow for all the tests in the audit."""

    number: int
    rule: Rule
    covered: int
    labelled: int  # Of the covered rows.
    hits: int
    precision: float | None
    coverage: float
    verdict: str  # holds, degraded, too few rows, no labels or no forecast
    coverage_verdict: str  # holds, shifted, too few rows or no forecast
    p_value: float | None
    coverage_p_value: float | None

    @property
    def alarm(self) -> bool:
        return self.verdict == "degraded" or self.coverage_verdict == "shifted"

    def to_dict(self) -> dict[str, Any]:
        forecast = self.rule.forecast and asdict(self.rule.forecast)
        named = {"rule": describe_rule(self.rule), "label": self.rule.label}
        return vars(self) | named | {"forecast": forecast, "alarm": self.alarm}


@dataclass(frozen=True)
class Period:
    name: str
    rows: int
    labelled: int
    accuracy: float | None
    rules: tuple[RuleAudit, ...]

    @property
    def alarm(self) -> bool:
        """Whether any rule is degraded, or its coverage has shifted."""
        return any(rule.alarm for rule in self.rules)

    def to_dict(self) -> dict[str, Any]:
        rules = [rule.to_dict() for rule in self.rules]
        return {"alarm": self.alarm, **vars(self), "rules": rules}


@dataclass(frozen=True, repr=False)
class Audit(Period):
    """All the rows together, and each of their `periods` if any were asked for."""

    periods: tuple[Period, ...]
    forecast: AccuracyForecast | None
    unseen: dict[str, int]  # By column, the rows with a category new to the model.
    alpha: float
    notes: tuple[str, ...]

    @property
    def alarm(self) -> bool:
        return super().alarm or any(period.alarm for period in self.periods)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "periods": [period.to_dict() for period in self.periods],
            "forecast": self.forecast and asdict(self.forecast),
        }

    def __repr__(self) -> str:
        opening = [f"Audit of {self.rows:,} rows, {self.labelled:,} with a label"]
        if self.accuracy is not None:
            opening.append(f"Accuracy: {percent(self.accuracy)}")
            if self.forecast:
                expected = _with_interval(self.forecast.accuracy, self.forecast.interval)
                opening[-1] += f", against a forecast of {expected}"
        paragraphs = [
            opening,
            _rule_table(self.rules, self.labelled > 0),
            [f"{one.number:>4}. {describe_rule(one.rule)}" for one in self.rules],
            _period_table(self.periods),
            [*describe_unseen(self.unseen), *self.notes, self._conclusion()],
        ]
        return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)

    def _conclusion(self) -> str:
        found = [one for period in (self, *self.periods) for one in period.rules]
        causes = [
            f"{cause}: {numbers}"
            for cause, numbers in zip(("Degraded", "Coverage shifted"), _alarms(found), strict=True)
            if numbers
        ]
        return f"Alarm. {'. '.join(causes)}." if causes else "No alarm."


def _rule_table(rules: Sequence[RuleAudit], labelled: bool) -> list[str]:
    if not rules:
        return []
    precision = ("precision", "forecast (90% interval)", "verdict")
    lines = [("rule", "rows", *precision, "coverage", "forecast", "verdict")]
    for one in rules:
        forecast = one.rule.forecast
        lines.append(
            (
                str(one.number),
                f"{one.covered:,}",
                "" if one.precision is None else percent(one.precision),
                _with_interval(forecast.precision, forecast.precision_interval) if forecast else "",
                one.verdict,
                percent(one.coverage),
                percent(forecast.coverage) if forecast else "",
                one.coverage_verdict,
            )
        )
    if not labelled:
        return grid([line[:2] + line[5:] for line in lines], ">>>><")
    return grid(lines, ">>>><>><")


def _period_table(periods: Sequence[Period]) -> list[str]:
    lines = [("period", "rows", "labelled", "accuracy", "too few rows", "degraded", "shifted")]
    for period in periods:
        accuracy = "" if period.accuracy is None else percent(period.accuracy)
        few = sum(one.verdict == "too few rows" for one in period.rules)
        counts = (f"{period.rows:,}", f"{period.labelled:,}", accuracy)
        unjudged = f"{few} of {len(period.rules)}" if few else ""
        lines.append((period.name, *counts, unjudged, *_alarms(period.rules)))
    return grid(lines, "<>>>><<") if periods else []


def _alarms(rules: Sequence[RuleAudit]) -> tuple[str, str]:
    """The rules that are degraded, and those whose coverage has shifted."""

    def named(numbers: set[int]) -> str:
        listed = ", ".join(map(str, sorted(numbers)))
        return f"rule{'s' * (len(numbers) > 1)} {listed}" if numbers else ""

    return (
        named({one.number for one in rules if one.verdict == "degraded"}),
        named({one.number for one in rules if one.coverage_verdict == "shifted"}),
    )


def _with_interval(share: float, interval: tuple[float, float]) -> str:
    return f"{percent(share)} ({span(interval)})"
