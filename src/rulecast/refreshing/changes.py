"""What a refresh changed, and why: as data, as text and as JSON."""

from dataclasses import dataclass, field
from textwrap import indent
from typing import Any

from rulecast.auditing.findings import RuleAudit
from rulecast.auditing.result import Audit
from rulecast.display.grid import grid
from rulecast.display.numbers import counted, exact, percent
from rulecast.printing import printable
from rulecast.refreshing.plans import Diagnosis, Revision
from rulecast.rules.model import Model
from rulecast.rules.rule import AnyRule

ACTIONS = ("kept", "reweighted", "retired", "added")


@dataclass(frozen=True)
class RuleChange:
    action: str  # One of `ACTIONS`.
    old: int | None  # Its number in the old model,
    new: int | None  # and in the new one.
    rule: AnyRule  # As it now stands or, if it is retired, as it stood.
    reason: str


@dataclass(frozen=True, repr=False)
class Changes:
    """The difference between a model and its refresh. `audit` is the old model's, on the rows."""

    rules: tuple[RuleChange, ...]
    lines: tuple[tuple[str, str], ...]  # Any default or cut-off that differs: before, and after.
    audit: Audit
    changed: bool
    model: Model = field(compare=False)

    def _with(self, action: str) -> list[RuleChange]:
        return [one for one in self.rules if one.action == action]

    @property
    def kept(self) -> list[RuleChange]:
        return self._with("kept")

    @property
    def reweighted(self) -> list[RuleChange]:
        return self._with("reweighted")

    @property
    def retired(self) -> list[RuleChange]:
        return self._with("retired")

    @property
    def added(self) -> list[RuleChange]:
        return self._with("added")

    def to_dict(self) -> dict[str, Any]:
        """JSON values."""
        return {
            "changed": self.changed,
            **{action: len(self._with(action)) for action in ACTIONS},
            "rules": [vars(one) | {"rule": str(one.rule)} for one in self.rules],
            "lines": [{"old": old, "new": new} for old, new in self.lines],
            "audit": self.audit.to_dict(),
        }

    def __repr__(self) -> str:
        audit = self.audit
        counts = ", ".join(f"{len(self._with(action))} {action}" for action in ACTIONS)
        counts = counts.replace(" 0 reweighted,", "")
        found = " ".join([f"{audit.headline}.", *map(str, audit.causes), *audit.remarks()])
        paragraphs = [
            [f"Refresh on {counted(audit.labelled, 'labelled row')}: {counts}", f"Audit: {found}"],
            self._rule_lines(),
            [
                f"{when}:\n{indent(text, '  ')}"
                for pair in self.lines
                for when, text in zip(("Before", "Now"), pair, strict=True)
            ],
            self._figure_lines() if self.changed else ["Nothing surely gains, so nothing changes."],
        ]
        if not audit.tested and not self.changed:
            paragraphs[-1] = ["Nothing changes."]
        return printable("\n\n".join("\n".join(lines) for lines in paragraphs if lines))

    def _rule_lines(self) -> list[str]:
        cells = [["", "old", "new", "rule"]]
        for one in self.rules:
            cells.append([one.action, str(one.old or ""), str(one.new or ""), str(one.rule)])
            cells.append(["", "", "", f"  {one.reason}"])
        return grid(cells, "<>><") if self.rules else []

    def _figure_lines(self) -> list[str]:
        before = {one.name: one.shown(one.value) for one in self.audit.figures}
        cells = [["", "old, on these rows", "new, forecast", "90% interval"]]
        for one in self.model.forecast.stated() if self.model.forecast else ():
            cells.append([one.name, before.get(one.name, ""), one.value, one.interval])
        if not before:
            return grid([[name, *rest] for name, _, *rest in cells], "<>>")
        return grid(cells, "<>>>")


def changes_between(
    old: Model, revision: Revision, audit: Audit, diagnosis: Diagnosis, pockets: int
) -> Changes:
    """So many of the last rules are `pockets`, which a search of all the rows added."""
    (new, origins), found = revision, []
    for at, (rule, seen) in enumerate(zip(old.rules, audit.rules, strict=True)):
        if at not in origins:
            found.append(
                RuleChange("retired", at + 1, None, rule, _why_retired(seen, at, diagnosis))
            )
            continue
        now = new.rules[origins.index(at)]
        action, reason = "kept", _why_kept(seen, at in diagnosis.pinned)
        if now.weight != rule.weight:
            action = "reweighted"
            reason += f" Its weight was {exact(rule.weight or 0)}, which no longer fits."
        found.append(RuleChange(action, at + 1, origins.index(at) + 1, now, reason))
    for number, (rule, origin) in enumerate(zip(new.rules, origins, strict=True), 1):
        if origin is None:
            reason = _why_added(rule, number > len(origins) - pockets)
            found.append(RuleChange("added", None, number, rule, reason))
    before, after = old.last_lines(), new.last_lines()
    lines = [("\n".join(before), "\n".join(after))] if before != after else []
    return Changes(tuple(found), tuple(lines), audit, new is not old, new)


def _against_forecast(seen: RuleAudit) -> str:
    rule = seen.rule
    if seen.value is None:
        return "it covers no labelled row"
    observed = f"{rule.figure} {rule.shown(seen.value)} on {counted(seen.labelled, 'row')}"
    if rule.forecast:
        return f"{observed}, against a forecast of {rule.shown(rule.forecast.value)}"
    return f"{observed}, against {rule.shown(seen.base or 0)} on all rows"


def _why_kept(seen: RuleAudit, pinned: bool) -> str:
    opening = {
        "holds": "Holds",
        "too few rows": "Too few rows to judge",
        "level moved": "Moved with the level",
        "degraded": "Degraded" if pinned else "Degraded, but still of use",
    }.get(seen.verdict, "Measured")
    return f"{'Pinned. ' * pinned}{opening}: {_against_forecast(seen)}."


def _why_retired(seen: RuleAudit, at: int, diagnosis: Diagnosis) -> str:
    if at in diagnosis.spent:
        opening = "Stopped working" if seen.rule.forecast else "Shows no lift"
    elif at in diagnosis.degraded:
        opening = "Degraded, and no longer of use"
    elif at in diagnosis.swayed:
        opening = "Moved with the level, and no longer serves"
    elif diagnosis.overspent:
        opening = "Goes to keep within the alert budget"
    else:
        opening = "The new model does better without it"
    return f"{opening}: {_against_forecast(seen)}."


def _why_added(rule: AnyRule, pocket: bool) -> str:
    opening = "Stands out among all the rows" if pocket else "Gains on held-out rows"
    if not (forecast := rule.forecast):
        return f"{opening}."
    figure = f"{rule.figure} {rule.shown(forecast.value)} ({rule.span(forecast.interval)})"
    base = "" if rule.base is None else f", where the {rule.base_name} is {rule.shown(rule.base)}"
    return f"{opening}: forecast {figure} on {percent(forecast.coverage)} of the rows{base}."
