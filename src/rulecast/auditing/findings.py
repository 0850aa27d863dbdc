"""What an audit found in one period, as plain data and as JSON."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from rulecast.display.names import describe_label
from rulecast.display.numbers import amount, percent
from rulecast.rules.conditions import Condition, describe_conditions
from rulecast.rules.detection import FLAG_NAMES
from rulecast.rules.model import FIT_NAMES, describe_fit
from rulecast.rules.rule import AnyRule, Interval, Rule
from rulecast.table.schema import Label

ALARMS = ("degraded", "level moved", "shifted")  # The verdicts that raise one, the gravest first.


@dataclass(frozen=True)
class RuleAudit:
    """One rule on one period's rows. The p-values allow for all the tests in the audit."""

    number: int  # 0 for the rows that no rule covers.
    rule: AnyRule
    covered: int
    labelled: int  # Of the covered rows.
    total: float  # Over those, with no weights: the hits, or the sum of the target.
    value: float | None  # The precision or the mean.
    base: float | None  # The same, over all the period's labelled rows.
    coverage: float
    verdict: str  # holds, degraded, level moved, too few rows, no labels or no forecast
    coverage_verdict: str  # holds, shifted, too few rows or no forecast
    p_value: float | None
    coverage_p_value: float | None

    @property
    def precision(self) -> float | None:
        return self.value

    mean = precision

    @property
    def hits(self) -> float:
        return self.total

    @property
    def name(self) -> str:
        return f"rule {self.number}" if self.number else "the rows that no rule covers"

    @property
    def lift(self) -> float | None:
        """The value over the period's own base, where the two have one sign."""
        if self.value is None or not self.base or self.value / self.base < 0:
            return None
        return self.value / self.base

    @property
    def alarm(self) -> bool:
        return self.verdict in ALARMS or self.coverage_verdict in ALARMS

    @property
    def gravity(self) -> tuple[int, float]:
        """Sorts the worst first: by verdict, and then by the harm over all its rows."""
        rank = min(_rank(self.verdict), _rank(self.coverage_verdict))
        if not (forecast := self.rule.forecast) or not self.alarm:
            return rank, 0.0
        if self.verdict in ALARMS:
            return rank, -abs((self.value or 0) - forecast.value) * self.coverage
        return rank, -abs(self.coverage - forecast.coverage)

    def to_dict(self) -> dict[str, Any]:
        forecast = self.rule.forecast and asdict(self.rule.forecast)
        record = vars(self) | {"rule": str(self.rule), self.rule.figure: self.value}
        del record["value"]
        if isinstance(self.rule, Rule):
            record |= {"label": self.rule.label, "hits": record.pop("total")}
        return record | {"lift": self.lift, "forecast": forecast, "alarm": self.alarm}


@dataclass(frozen=True)
class FigureAudit:
    """A figure of the whole model or, with the verdict `moved` in place of an alarm, a level."""

    key: str  # accuracy, recall, precision, flagged or rmse; base_rate or mean
    label: Label | None  # Of a base rate.
    value: float | None
    forecast: float | None
    interval: Interval | None
    verdict: str
    p_value: float | None

    @property
    def name(self) -> str:
        if self.label is not None:
            return f"base rate of {describe_label(self.label)}"
        return {**FIT_NAMES, **FLAG_NAMES, "mean": "overall mean"}[self.key]

    @property
    def alarm(self) -> bool:
        return self.verdict in ALARMS

    def shown(self, value: float | None) -> str:
        """One of its numbers, as text."""
        if value is None:
            return ""
        doubt = self.interval[1] - self.interval[0] if self.interval else math.inf
        if self.key == "mean":
            return amount(value, doubt)
        return describe_fit(self.key, value) if self.key in FIT_NAMES else percent(value)

    @property
    def span(self) -> str:
        return " to ".join(map(self.shown, self.interval or ()))


@dataclass(frozen=True)
class Segment:
    """Rows on which the model does worse than it expects, by more than a search finds by chance.

    For classes, `observed` and `expected` are the share of wrong predictions. For a number, they
    are its mean and the mean prediction.
    """

    conditions: tuple[Condition, ...]
    rows: int
    share: float  # Of the rows that were searched.
    observed: float
    expected: float
    local: bool  # Whether it accounts for nearly all of any change in the level.
    periods: tuple[str, ...]  # The periods that were searched; none, if all rows were.

    def __str__(self) -> str:
        return " and ".join(describe_conditions(self.conditions))

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"conditions": str(self)}


@dataclass(frozen=True)
class Period:
    name: str
    rows: int
    labelled: int
    fit: dict[str, float | None]  # The whole model's `accuracy`, or its `rmse` and `r2`.
    rules: tuple[RuleAudit, ...]
    rest: RuleAudit | None  # The rows that no rule covers, if there are any.
    figures: tuple[FigureAudit, ...]  # The most telling first.
    levels: tuple[FigureAudit, ...]

    @property
    def accuracy(self) -> float | None:
        return self.fit.get("accuracy")

    @property
    def rmse(self) -> float | None:
        return self.fit.get("rmse")

    @property
    def r2(self) -> float | None:
        return self.fit.get("r2")

    @property
    def lines(self) -> tuple[RuleAudit, ...]:
        """The rules, and then the rest."""
        return (*self.rules, *([self.rest] if self.rest else ()))

    @property
    def verdicts(self) -> list[str]:
        """All but those of the levels."""
        rules = [word for one in self.lines for word in (one.verdict, one.coverage_verdict)]
        return [*(one.verdict for one in self.figures), *rules]

    @property
    def alarm(self) -> bool:
        """Whether any forecast has failed."""
        return any(verdict in ALARMS for verdict in self.verdicts)

    @property
    def tested(self) -> bool:
        """Whether there were enough labelled rows to judge the model, or else any of its rules."""
        verdicts = [one.verdict for one in self.figures[:1] or self.lines]
        return any(verdict in ("holds", *ALARMS) for verdict in verdicts)

    @property
    def gravity(self) -> tuple[int, float, float]:
        """Sorts the worst period first."""
        moves = [abs((one.value or 0) - (one.forecast or 0)) for one in self.figures if one.alarm]
        worst = min((one.gravity[1] for one in self.lines), default=0.0)
        return min(map(_rank, self.verdicts), default=len(ALARMS)), -max(moves, default=0.0), worst

    def with_no_excuse(self) -> Self:
        """With `degraded` in place of `level moved`."""

        def blamed(one: Any) -> Any:
            return replace(one, verdict="degraded") if one.verdict == "level moved" else one

        rules, figures = (tuple(map(blamed, own)) for own in (self.rules, self.figures))
        return replace(self, rules=rules, figures=figures, rest=self.rest and blamed(self.rest))

    def to_dict(self) -> dict[str, Any]:
        record = {"alarm": self.alarm, "tested": self.tested, **vars(self), **self.fit}
        del record["fit"]
        return record | {
            "rules": [rule.to_dict() for rule in self.rules],
            "rest": self.rest and self.rest.to_dict(),
            "figures": list(map(asdict, self.figures)),
            "levels": list(map(asdict, self.levels)),
        }


def _rank(verdict: str) -> int:
    return ALARMS.index(verdict) if verdict in ALARMS else len(ALARMS)
