"""From an audit's many tests to its verdicts, within one chance of any false alarm."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from rulecast.auditing.checks import Check, Checks, RuleCheck
from rulecast.auditing.findings import FigureAudit, Period, RuleAudit
from rulecast.auditing.surprise import holm
from rulecast.counting.beliefs import Numbers
from rulecast.table.schema import Label

MIN_ROWS = 30  # With fewer, a figure that raises no alarm has not shown that it holds.
MIN_MODEL_ROWS = 100  # The same for accuracy or RMSE, which speak for the whole model.
OVERALL = ("accuracy", "rmse")
# How the false alarms are shared out. A family with no test leaves its share to the others.
SHARES = {"overall": 0.4, "figures": 0.2, "rules": 0.3, "coverage": 0.1}


class Judge:
    def __init__(self, checks: Checks, alpha: float) -> None:
        self.checks, self.alpha = checks, alpha
        self._adjusted: dict[int, Numbers] = {}  # By the check's identity.
        rules = [*checks.rules, *([checks.rest] if checks.rest else [])]
        whole = np.arange(len(checks.counts.rows)) == 0
        # A forecast is for a whole population. It holds in each period, but not in each region.
        self._forecast = stated = whole | (not checks.counts.groups.timeless)
        overall = [one for key, one in checks.figures.items() if key in OVERALL]
        others = [one for key, one in checks.figures.items() if key not in (*OVERALL, "flagged")]
        flagged = [one for key, one in checks.figures.items() if key == "flagged"]
        families: dict[str, list[tuple[Check, Any]]] = {
            "overall": [(one, whole) for one in overall],
            "figures": [*((one, ~whole) for one in overall), *((one, True) for one in others)],
            "rules": [(one.figure, True) for one in rules],
            "coverage": [(one, True) for one in (*flagged, *(rule.coverage for rule in rules))],
        }
        found = {name: holm(_p_values(family, stated)) for name, family in families.items()}
        total = sum(SHARES[name] for name, own in found.items() if not np.isnan(own).all())
        for name, family in families.items():
            self._keep(family, np.minimum(found[name] * total / SHARES[name], 1))
        # A level raises no alarm by itself, so it takes no share. Of two classes, one tells all.
        levels = [(one, True) for one in checks.levels.values()]
        tests = len(levels) if len(levels) > 2 else 1
        self._keep(levels, np.minimum(_p_values(levels, stated) * tests, 1))

    def _keep(self, family: Iterable[tuple[Check, Any]], p_values: Numbers) -> None:
        for (check, _), own in zip(family, p_values, strict=True):
            self._adjusted[id(check)] = np.fmin(self._adjusted.get(id(check), np.nan), own)

    def period(self, at: int, name: str, levels: Iterable[Label | None]) -> Period:
        """With the `levels` of these classes, and of any other that has moved."""
        checks, shown = self.checks, set(levels)
        moved = {key for key, one in checks.levels.items() if self._fails(one, at)}
        rules = tuple(self._rule(one, number, at) for number, one in enumerate(checks.rules, 1))
        rest = checks.rest and self._rule(checks.rest, 0, at)
        return Period(
            name=name,
            rows=int(checks.counts.rows[at]),
            labelled=int(checks.counts.labelled[at]),
            fit={key: _plain(values[at]) for key, values in checks.fits.items()},
            rules=rules,
            rest=rest if rest and (checks.rest and checks.rest.coverage.seen.total[0]) else None,
            figures=tuple(self._figure(key, at, bool(moved)) for key in checks.figures),
            levels=tuple(
                self._level(key, one, at)
                for key, one in checks.levels.items()
                if key in shown or (key in moved and len(checks.levels) > 2)
            ),
        )

    def _p_value(self, check: Check, at: int) -> float | None:
        return _plain(self._adjusted[id(check)][at])

    def _fails(self, check: Check, at: int) -> bool:
        return bool(self._adjusted[id(check)][at] <= self.alpha)

    def _verdict(self, check: Check, at: int, failure: str, least: int = MIN_ROWS) -> str:
        if failure != "shifted" and not self.checks.counts.labelled[at]:
            return "no labels"
        if check.claim is None or not self._forecast[at]:
            return "no forecast"
        if self._fails(check, at):
            return failure
        shown = check.seen.evidence[at] >= least - 1e-6 and check.surprise.near[at]
        return "holds" if shown else "too few rows"

    def _failure(self, check: Check, at: int, level_moved: bool) -> str:
        follows = np.broadcast_to(check.follows_level, check.seen.rows.shape)[at]
        return "level moved" if level_moved and follows else "degraded"

    def _rule(self, check: RuleCheck, number: int, at: int) -> RuleAudit:
        figure, coverage, level = check.figure, check.coverage, self.checks.levels[check.level]
        total = figure.seen.total[at].item()
        return RuleAudit(
            number=number,
            rule=check.rule,
            covered=round(coverage.seen.total[at].item()),
            labelled=round(figure.seen.rows[at].item()),
            total=total if check.level is None else round(total),
            value=_plain(figure.seen.value[at]),
            base=_plain(level.seen.value[at]),
            coverage=_plain(coverage.seen.value[at]) or 0.0,
            verdict=self._verdict(figure, at, self._failure(figure, at, self._fails(level, at))),
            coverage_verdict=self._verdict(coverage, at, "shifted"),
            p_value=self._p_value(figure, at),
            coverage_p_value=self._p_value(coverage, at),
        )

    def _figure(self, key: str, at: int, level_moved: bool) -> FigureAudit:
        check = self.checks.figures[key]
        failure = "shifted" if key == "flagged" else self._failure(check, at, level_moved)
        least = MIN_MODEL_ROWS if key in OVERALL else MIN_ROWS
        return self._audit(key, None, check, at, self._verdict(check, at, failure, least))

    def _level(self, label: Label | None, check: Check, at: int) -> FigureAudit:
        key = "mean" if label is None else "base_rate"
        return self._audit(key, label, check, at, self._verdict(check, at, "moved"))

    def _audit(
        self, key: str, label: Label | None, check: Check, at: int, verdict: str
    ) -> FigureAudit:
        claim, power = check.claim, 0.5 if key == "rmse" else 1  # The test is of its square.
        return FigureAudit(
            key=key,
            label=label,
            value=_plain(check.seen.value[at] ** power),
            forecast=claim and claim.value**power,
            interval=claim and (claim.interval[0] ** power, claim.interval[1] ** power),
            verdict=verdict,
            p_value=self._p_value(check, at),
        )


def _p_values(family: list[tuple[Check, Any]], stated: Any) -> Numbers:
    """Checks by periods, with NaN outside each one's mask, and where nothing was `stated`."""
    return np.array([np.where(mask & stated, one.surprise.p_value, np.nan) for one, mask in family])


def _plain(value: Any) -> float | None:
    return None if np.isnan(value) else float(value)
