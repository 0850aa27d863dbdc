"""A whole audit: what it concludes, and how it prints."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from rulecast.applying.new_rows import describe_unseen
from rulecast.auditing.findings import ALARMS, FigureAudit, Period, RuleAudit, Segment
from rulecast.display.grid import grid
from rulecast.display.numbers import amount, counted, percent
from rulecast.printing import printable
from rulecast.rules.model import FIT_NAMES, AccuracyForecast, ErrorForecast, describe_fit

CAUSES = {"degraded": "Degraded", "level moved": "The level moved", "shifted": "Coverage shifted"}
MOST_NAMED = 5


class AlarmCause(NamedTuple):
    """What has failed in one way, over all rows or in any period. The worst come first."""

    title: str
    figures: list[FigureAudit]
    lines: list[RuleAudit]

    def __str__(self) -> str:
        numbers = [str(one.number) for one in self.lines if one.number]
        rules = [f"rule{'s' * (len(numbers) > 1)} {', '.join(numbers)}"] * bool(numbers)
        rest = [one.name for one in self.lines if not one.number]
        rest_first = self.lines and not self.lines[0].number
        names = [one.name for one in self.figures] + (rest + rules if rest_first else rules + rest)
        return f"{self.title}: {'; '.join(names)}."


def causes_in(*periods: Period) -> list[AlarmCause]:
    found = []
    for verdict in ALARMS:
        figures = {one.key: one for own in periods for one in own.figures if one.verdict == verdict}
        lines: dict[int, RuleAudit] = {}
        for one in sorted(
            (one for own in periods for one in own.lines), key=lambda one: one.gravity
        ):
            if verdict in (one.verdict, one.coverage_verdict):
                lines.setdefault(one.number, one)
        if figures or lines:
            found.append(AlarmCause(CAUSES[verdict], list(figures.values()), list(lines.values())))
    return found


@dataclass(frozen=True, repr=False)
class Audit(Period):
    """All the rows together, and each of their `periods` if there are any."""

    periods: tuple[Period, ...]
    forecast: AccuracyForecast | ErrorForecast | None
    unseen: dict[str, int]  # By column, the rows with a category new to the model.
    alpha: float
    notes: tuple[str, ...]
    segment: Segment | None = field(default=None, compare=False)

    @property
    def alarm(self) -> bool:
        return super().alarm or any(period.alarm for period in self.periods)

    @property
    def failed_periods(self) -> list[Period]:
        """The worst first."""
        return sorted((one for one in self.periods if one.alarm), key=lambda one: one.gravity)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "periods": [period.to_dict() for period in self.periods],
            "forecast": self.forecast and asdict(self.forecast),
            "segment": self.segment and self.segment.to_dict(),
        }

    @property
    def causes(self) -> list[AlarmCause]:
        return causes_in(self, *self.periods)

    @property
    def headline(self) -> str:
        """The answer, in a few words. "No alarm" means that something was tested."""
        if self.alarm:
            return "Alarm"
        if self.tested:
            return "No alarm"
        if not {"holds", "too few rows"} & set(self.verdicts):
            return "Nothing to test"
        return "Too few rows" if self.labelled or "holds" not in self.verdicts else "Coverage holds"

    def remarks(self) -> list[str]:
        """The sentences that go with the `headline`, but for the `causes` and the `segment`."""
        if self.headline != "Alarm" and not self.tested:
            return {
                "Nothing to test": ["No forecast could be tested."],
                "Too few rows": ["They do not show whether the model holds."],
                "Coverage holds": ["Nothing else could be tested, since no row has a label."],
            }[self.headline]
        said = [
            f"The {one.name} has moved from {one.shown(one.forecast)} to {one.shown(one.value)}."
            for one in self.levels
            if one.verdict == "moved"
        ][:MOST_NAMED]
        if self.alarm and not super().alarm:
            said.insert(0, "That is in some periods only, and not over all the rows.")
        if few := sum(one.verdict == "too few rows" for one in self.rules):
            said.append(f"{counted(few, 'rule')} of {len(self.rules)} had too few rows to judge.")
        return said

    def describe_segment(self) -> str:
        """What the `segment`'s rows show."""
        assert self.segment
        one, numeric = self.segment, "rmse" in self.fit
        among = f"the rows of {_some(one.periods)}" if one.periods else "the rows"
        if numeric:
            observed, expected = (
                amount(mean, abs(one.observed - one.expected))
                for mean in (one.observed, one.expected)
            )
            finding = f"the mean is {observed}, where the model predicts {expected}"
        else:
            finding = (
                f"the model is wrong on {percent(one.observed)}, where it expects"
                f" {percent(one.expected)}"
            )
        return f"It covers {percent(one.share)} of {among}, and there {finding}."

    def __repr__(self) -> str:
        conclusion = [" ".join([f"{self.headline}.", *map(str, self.causes), *self.remarks()])]
        periods = self.periods if len(self.periods) > 1 else ()  # A lone one is all the rows.
        if periods and (failed := [one.name for one in self.failed_periods]):
            conclusion.append(f"Periods with an alarm, the worst first: {_some(failed)}.")
        if self.segment:
            conclusion.append(f"Worst new segment: {self.segment}. {self.describe_segment()}")
        paragraphs = [
            self._opening(),
            _rule_table(self.lines, self.labelled > 0) if self.rules else [],
            [f"{one.number:>4}. {one.rule!s}" for one in self.rules]
            + ["rest: the rows that no rule covers"] * bool(self.rules and self.rest),
            _period_table(periods),
            [*describe_unseen(self.unseen), *self.notes, *conclusion],
        ]
        return printable("\n\n".join("\n".join(lines) for lines in paragraphs if lines))

    def _opening(self) -> list[str]:
        lines = [f"Audit of {counted(self.rows, 'row')}, {self.labelled:,} with a label"]
        for one in (*self.levels, *self.figures):
            if one.value is not None:
                stated = f"{one.shown(one.forecast)} in training"
                if one in self.figures:
                    stated = f"a forecast of {one.shown(one.forecast)} ({one.span})"
                against = "" if one.forecast is None else f", against {stated}: {one.verdict}"
                lines.append(f"{_capital(one.name)}: {one.shown(one.value)}{against}")
        tested = {one.key for one in self.figures}
        return lines + [
            f"{_capital(FIT_NAMES[key])}: {describe_fit(key, value)}"
            for key, value in self.fit.items()
            if value is not None and key not in tested
        ]


def period_figures(periods: Sequence[Period]) -> dict[str, list[str]]:
    """Columns of text: the first level, and the whole model's figures."""
    first = periods[0]
    columns = {
        one.name: [own.levels[0].shown(own.levels[0].value) for own in periods]
        for one in first.levels[:1]
        if all(own.levels[0].label == one.label for own in periods)
    }
    for at, one in enumerate(first.figures):
        columns[one.name] = [one.shown(own.figures[at].value) for own in periods]
    for key in first.fit:
        values = [own.fit[key] for own in periods]
        columns[FIT_NAMES[key]] = ["" if one is None else describe_fit(key, one) for one in values]
    return {name: cells for name, cells in columns.items() if any(cells)}


def period_verdict(period: Period) -> str:
    """Of a period with no alarm."""
    if period.labelled and set(period.verdicts) == {"no forecast"}:
        return "no forecast"
    return "holds" if period.tested else "too few rows" if period.labelled else "no labels"


def lift_text(lift: float | None) -> str:
    return "" if lift is None else f"{lift:.2f}"


def _rule_table(rules: Sequence[RuleAudit], labelled: bool) -> list[str]:
    figure = (rules[0].rule.figure, "forecast (90% interval)", "lift", "forecast", "verdict")
    lines = [("rule", "rows", *figure, "coverage", "forecast", "verdict")]
    for one in rules:
        rule, forecast = one.rule, one.rule.forecast
        stated = forecast and f"{rule.shown(forecast.value)} ({rule.span(forecast.interval)})"
        lines.append(
            (
                str(one.number or "rest"),
                f"{one.covered:,}",
                "" if one.value is None else rule.shown(one.value),
                stated or "",
                lift_text(one.lift),
                lift_text(rule.lift),
                one.verdict,
                percent(one.coverage),
                percent(forecast.coverage) if forecast and one.number else "",
                one.coverage_verdict if one.number else "",
            )
        )
    if not labelled:
        return grid([line[:2] + line[7:] for line in lines], ">>>><")
    return grid(lines, ">>>>>><>><")


def _period_table(periods: Sequence[Period]) -> list[str]:
    if not periods:
        return []
    figures = period_figures(periods)
    lines = [("period", "rows", "labelled", *figures, "verdict")]
    for at, period in enumerate(periods):
        verdict = " ".join(map(str, causes_in(period))) or period_verdict(period)
        cells = (own[at] for own in figures.values())
        lines.append((period.name, f"{period.rows:,}", f"{period.labelled:,}", *cells, verdict))
    return grid(lines, f"<>>{'>' * len(figures)}<")


def _some(names: Sequence[str]) -> str:
    more = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def _capital(name: str) -> str:
    return name[0].upper() + name[1:]
