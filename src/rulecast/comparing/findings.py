"""What a comparison found, as data and as text."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.comparing.paired import Difference
from rulecast.display.grid import grid
from rulecast.display.names import describe_label
from rulecast.display.numbers import counted, percent
from rulecast.printing import printable
from rulecast.rules.rule import Rule
from rulecast.table.schema import Label


@dataclass(frozen=True)
class Rows:
    """Some of the rows. `hits` are those of the class sought, among the `labelled` ones."""

    rows: int
    labelled: int
    hits: int
    gain: float | None

    @property
    def rate(self) -> float | None:
        """The hits' share of the labelled rows."""
        return self.hits / self.labelled if self.labelled else None


@dataclass(frozen=True)
class RuleCatch:
    """What one rule does for its model."""

    number: int
    rule: Rule
    covered: int
    unique: Rows  # Flagged, but not without this rule.
    cleared: Rows  # Not flagged, but flagged without it.
    swapped: Rows  # Covered, and flagged by its model but not by the other.
    retire: bool
    twin: int | None  # The same rule's number in the other model.


@dataclass(frozen=True, repr=False)
class Comparison:
    """Two models on the same rows. A figure is None where the rows do not give it."""

    label: Label | None  # The class that counts as a hit.
    flags: tuple[tuple[Label, ...], ...]  # The predictions that are flags: the old, and the new.
    total: Rows
    both: Rows
    swapped_in: Rows  # Flagged by the new model alone.
    swapped_out: Rows
    neither: Rows
    flagged: Difference | None
    precision: Difference | None
    recall: Difference | None
    gain: Difference | None
    old_rules: tuple[RuleCatch, ...]
    new_rules: tuple[RuleCatch, ...]
    notes: tuple[str, ...]
    # For a table in memory: 1 for each row that is swapped in, -1 for out, and 0 for the others.
    swaps: NDArray[np.int8] | None = field(default=None, compare=False)

    @property
    def retired(self) -> dict[str, list[int]]:
        """The numbers of the "old" rules, and of the "new" ones, that can all go together."""
        sides = {"old": self.old_rules, "new": self.new_rules}
        return {side: [one.number for one in own if one.retire] for side, own in sides.items()}

    def to_dict(self) -> dict[str, Any]:
        """JSON values."""

        def plain(value: Any) -> Any:
            if isinstance(value, tuple):
                return list(map(plain, value))
            if isinstance(value, RuleCatch):
                return {name: plain(part) for name, part in vars(value).items()}
            if isinstance(value, Rows):
                return asdict(value) | {"rate": value.rate}
            if isinstance(value, Difference):
                return asdict(value)
            return str(value) if isinstance(value, Rule) else value

        record = {name: plain(value) for name, value in vars(self).items() if name != "swaps"}
        return record | {"retired": self.retired}

    def __repr__(self) -> str:
        paragraphs = [
            self.opening(),
            grid(swaps := self.swap_cells(), "<" + ">" * (len(swaps[0]) - 1)),
            grid(self.figure_cells(), "<>>>>"),
            self._rule_table("old", self.old_rules),
            self._rule_table("new", self.new_rules),
            self.remarks(),
        ]
        return printable("\n\n".join("\n".join(lines) for lines in paragraphs if lines))

    def remarks(self) -> list[str]:
        """The sentences that follow the tables."""
        return [*self._legend(), *self.notes, *self._conclusion()]

    def opening(self) -> list[str]:
        old, new = (" or ".join(map(describe_label, own)) or "nothing" for own in self.flags)
        flag = old if old == new else f"{old} by the old model, or of {new} by the new"
        rows = f"Comparison on {counted(self.total.rows, 'row')}"
        if self.total.labelled and self.label is not None:
            hits = f"{self.total.hits:,} are hits ({describe_label(self.label)})"
            rows += f"; of {self.total.labelled:,} with a label, {hits}"
        return [rows, f"A flag is a prediction of {flag}"]

    def _cells(self, part: Rows | None, names: Sequence[str]) -> list[str]:
        """The figures of these names that the rows give; with no `part`, their headings."""
        given = {"hits": self.total.labelled, "rate": self.total.labelled, "gain": self.gain}
        shown = [name for name in names if given.get(name, True)]
        if part is None:
            return ["hit rate" if name == "rate" else name for name in shown]
        forms: dict[str, Callable[[Any], str]] = {"rate": percent, "gain": self._money}
        values = {name: getattr(part, name) for name in shown}
        return [
            "" if values[name] is None else forms.get(name, "{:,}".format)(values[name])
            for name in shown
        ]

    def _money(self, value: float, sign: str = "") -> str:
        """All to the same decimals, which show three digits of the largest total."""
        size = (
            max(map(abs, (self.gain.old, self.gain.new, *self.gain.interval))) if self.gain else 0
        )
        decimals = max(0, 2 - int(np.floor(np.log10(size or 100))))
        return f"{value:{sign}z,.{decimals}f}"

    def swap_cells(self) -> list[list[str]]:
        parts = {
            "flagged by": None,
            "both": self.both,
            "the new alone: swapped in": self.swapped_in,
            "the old alone: swapped out": self.swapped_out,
            "neither": self.neither,
        }
        names = ("rows", "hits", "rate", "gain")
        return [[words, *self._cells(part, names)] for words, part in parts.items()]

    def figure_cells(self) -> list[list[str]]:
        lines = [["", "old", "new", "difference", "90% interval"]]
        shares = {"share flagged": self.flagged, "precision": self.precision, "recall": self.recall}
        for name, one in shares.items():
            if one:
                # Enough decimals to show two digits of the interval's width.
                width = 100 * (one.interval[1] - one.interval[0])
                decimals = max(1, 1 - int(np.floor(np.log10(width or 1))))
                old, new = (f"{value:.{decimals}%}" for value in (one.old, one.new))
                change, low, high = (
                    f"{100 * x:+z.{decimals}f}" for x in (one.difference, *one.interval)
                )
                lines.append([name, old, new, f"{change} points", f"{low} to {high}"])
        if gain := self.gain:
            change, low, high = (self._money(x, "+") for x in (gain.difference, *gain.interval))
            lines.append(
                ["gain", *map(self._money, (gain.old, gain.new)), change, f"{low} to {high}"]
            )
        return lines

    def _rule_table(self, side: str, rules: Sequence[RuleCatch]) -> list[str]:
        if not rules:
            return []
        lines = self.rule_cells(side, rules)
        texts = [f"{one.number:>4}. {one.rule!s}" for one in rules]
        return [*grid(lines, ">" * (len(lines[0]) - 1) + "<"), "", *texts]

    def rule_cells(self, side: str, rules: Sequence[RuleCatch]) -> list[list[str]]:
        other, way = ("new", "out") if side == "old" else ("old", "in")
        unique, swapped = ("rows", "hits", "gain"), ("rows", "hits")
        clears = any(one.cleared.rows for one in rules)
        headings = [
            f"{side} rule",
            "covers",
            *(f"unique {name}" for name in self._cells(None, unique)),
            *["clears"] * clears,
            *(f"{name} {way}" for name in self._cells(None, swapped)),
        ]
        lines = [[*headings, ""]]
        for one in rules:
            verdict = ["retire"] * one.retire + [f"{other} rule {one.twin}"] * bool(one.twin)
            cells = [*self._cells(one.unique, unique), *[f"{one.cleared.rows:,}"] * clears]
            cells += self._cells(one.swapped, swapped)
            lines.append([str(one.number), f"{one.covered:,}", *cells, ", ".join(verdict)])
        return lines

    def _legend(self) -> list[str]:
        rules = (*self.old_rules, *self.new_rules)
        lines = [
            "A rule's unique rows lose their flag if it alone is removed. Its rows in or out are"
            " the swapped ones that it covers.",
            "The rows that a rule clears would be flagged without it.",
        ]
        return lines[: bool(rules) + any(one.cleared.rows for one in rules)]

    def _conclusion(self) -> list[str]:
        named = [
            f"{side} rule{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
            for side, numbers in self.retired.items()
            if numbers
        ]
        if not named:
            return ["No rule can be retired."] if self.old_rules or self.new_rules else []
        lost = "hit" if self.total.labelled else "flag"
        return [
            f"Can be retired: {' and '.join(named)}. On these rows the rest of the two models,"
            f" run side by side, lose no {lost} and add no flag."
        ]
