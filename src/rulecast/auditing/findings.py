"""What an audit found, as plain data, as text and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from rulecast.applying.new_rows import describe_unseen
from rulecast.display.grid import grid
from rulecast.display.numbers import percent
from rulecast.rules.model import FIT_NAMES, AccuracyForecast, ErrorForecast, describe_fit
from rulecast.rules.rule import AnyRule, Rule


@dataclass(frozen=True)
class RuleAudit:
    """One rule on one period's rows. The p-values allow for all the tests in the audit."""

    number: int
    rule: AnyRule
    covered: int
    labelled: int  # Of the covered rows.
    total: float  # Over those: the hits, or the sum of the target.
    coverage: float
    verdict: str  # holds, degraded, too few rows, no labels or no forecast
    coverage_verdict: str  # holds, shifted, too few rows or no forecast
    p_value: float | None
    coverage_p_value: float | None

    @property
    def value(self) -> float | None:
        """The precision or the mean, if any covered row has a label."""
        return self.total / self.labelled if self.labelled else None

    precision = mean = value

    @property
    def hits(self) -> float:
        return self.total

    @property
    def alarm(self) -> bool:
        return self.verdict == "degraded" or self.coverage_verdict == "shifted"

    def to_dict(self) -> dict[str, Any]:
        forecast = self.rule.forecast and asdict(self.rule.forecast)
        record = vars(self) | {"rule": str(self.rule), self.rule.figure: self.value}
        if isinstance(self.rule, Rule):
            record |= {"label": self.rule.label, "hits": record.pop("total")}
        return record | {"forecast": forecast, "alarm": self.alarm}


@dataclass(frozen=True)
class Period:
    name: str
    rows: int
    labelled: int
    fit: dict[str, float | None]  # The whole model's `accuracy`, or its `rmse` and `r2`.
    rules: tuple[RuleAudit, ...]

    @property
    def accuracy(self) -> float | None:
        return self.fit.get("accuracy")

    @property
    def rmse(self) -> float | None:
        return self.fit.get("rmse")

    @property
    def r2(self) -> float | None:
        return self.fit.get("r2")

    def shown_fit(self) -> dict[str, str]:
        """The `fit` as text, by the names that a person reads."""
        return {
            FIT_NAMES[key]: "" if value is None else describe_fit(key, value)
            for key, value in self.fit.items()
        }

    @property
    def alarm(self) -> bool:
        """Whether any rule is degraded, or its coverage has shifted."""
        return any(rule.alarm for rule in self.rules)

    def to_dict(self) -> dict[str, Any]:
        rules = [rule.to_dict() for rule in self.rules]
        record = {"alarm": self.alarm, **vars(self), **self.fit, "rules": rules}
        del record["fit"]
        return record


@dataclass(frozen=True, repr=False)
class Audit(Period):
    """All the rows together, and each of their `periods` if any were asked for."""

    periods: tuple[Period, ...]
    forecast: AccuracyForecast | ErrorForecast | None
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
        forecasts = {one.name: one for one in self.forecast.stated()} if self.forecast else {}
        for name, value in self.shown_fit().items():
            stated = forecasts.get(name)
            against = (
                f", against a forecast of {stated.value} ({stated.interval})" if stated else ""
            )
            opening += [f"{name[0].upper()}{name[1:]}: {value}{against}"] if value else []
        paragraphs = [
            opening,
            _rule_table(self.rules, self.labelled > 0),
            [f"{one.number:>4}. {one.rule!s}" for one in self.rules],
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
    figure = (rules[0].rule.figure, "forecast (90% interval)", "verdict")
    lines = [("rule", "rows", *figure, "coverage", "forecast", "verdict")]
    for one in rules:
        rule, forecast = one.rule, one.rule.forecast
        lines.append(
            (
                str(one.number),
                f"{one.covered:,}",
                "" if one.value is None else rule.shown(one.value),
                f"{rule.shown(forecast.value)} ({rule.span(forecast.interval)})"
                if forecast
                else "",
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
    if not periods:
        return []
    names = periods[0].shown_fit()
    lines = [("period", "rows", "labelled", *names, "too few rows", "degraded", "shifted")]
    for period in periods:
        few = sum(one.verdict == "too few rows" for one in period.rules)
        counts = (f"{period.rows:,}", f"{period.labelled:,}", *period.shown_fit().values())
        unjudged = f"{few} of {len(period.rules)}" if few else ""
        lines.append((period.name, *counts, unjudged, *_alarms(period.rules)))
    return grid(lines, f"<>>{'>' * len(names)}><<")


def _alarms(rules: Sequence[RuleAudit]) -> tuple[str, str]:
    """The rules that are degraded, and those whose coverage has shifted."""

    def named(numbers: set[int]) -> str:
        listed = ", ".join(map(str, sorted(numbers)))
        return f"rule{'s' * (len(numbers) > 1)} {listed}" if numbers else ""

    return (
        named({one.number for one in rules if one.verdict == "degraded"}),
        named({one.number for one in rules if one.coverage_verdict == "shifted"}),
    )
