"""How well a whole model finds its classes on new rows, and how that reads."""

from collections.abc import Sequence
from dataclasses import dataclass

from rulecast.display.grid import grid
from rulecast.display.names import describe_label
from rulecast.display.numbers import amount, percent
from rulecast.rules.rule import Interval
from rulecast.table.schema import Label

# The figures of one class's flags, as the text names them.
FLAG_NAMES = {
    "flagged": "share flagged",
    "recall": "recall",
    "precision": "precision",
    "specificity": "specificity",
    "unflagged_rate": "rate among rows not flagged",
    "gain": "gain per row",
}


@dataclass(frozen=True)
class ClassForecast:
    """The share of a class's rows that a model finds, and of its claims of it that are right."""

    label: Label
    recall: float | None  # None for a class with no rows.
    recall_interval: Interval | None
    precision: float | None  # None for a class that it never predicts.
    precision_interval: Interval | None


@dataclass(frozen=True, kw_only=True)
class Flags:
    """What to expect on new rows of flagging a class, each figure with a 90% interval.

    `flagged` is a share of all rows, `recall` of the class's, and `specificity` of the others.
    `precision` and `unflagged_rate` are the class's share of the rows flagged, and of the rest.
    `gain` is the sum over the flagged rows, divided by the number of all rows.
    """

    flagged: float | None = None
    flagged_interval: Interval | None = None
    recall: float | None = None
    recall_interval: Interval | None = None
    precision: float | None = None
    precision_interval: Interval | None = None
    specificity: float | None = None
    specificity_interval: Interval | None = None
    unflagged_rate: float | None = None
    unflagged_rate_interval: Interval | None = None
    gain: float | None = None
    gain_interval: Interval | None = None

    def least(self, key: str) -> float:
        """The low end of a figure's interval, or 0 if there is none."""
        return float((getattr(self, f"{key}_interval") or (0, 0))[0])

    def shown(self, key: str) -> tuple[str, str]:
        """A figure and its interval as text, which is empty if there is none."""
        if (value := getattr(self, key)) is None:
            return "", ""
        low, high = getattr(self, f"{key}_interval")
        numbers = value, low, high
        value, low, high = (
            (amount if key == "gain" else percent)(one, numbers[2] - numbers[1]) for one in numbers
        )
        return value, f"{low} to {high}"


def flag_cells(points: Sequence[Flags | None]) -> list[list[str]]:
    """Headings, then a row for each point, of the figures by which one is picked."""
    keys = ["flagged", "recall", "precision"]
    keys += ["gain"] if any(one and one.gain is not None for one in points) else []
    headings = [words for key in keys for words in (FLAG_NAMES[key], "90% interval")]
    return [
        headings,
        *([cell for key in keys for cell in (one or Flags()).shown(key)] for one in points),
    ]


def describe_trade_off(label: Label, points: Sequence[Flags], what: str) -> list[str]:
    cells = flag_cells(points)
    title = f"Flagged against caught, for {describe_label(label)}: the forecast {what}"
    return [title, *grid(cells, ">" * len(cells[0]))]


def class_cells(classes: Sequence[ClassForecast]) -> list[list[str]]:
    """Headings, then a row for each class."""
    rows = [["class", "recall", "90% interval", "precision", "90% interval"]]
    for one in classes:
        figures = Flags(**{key: value for key, value in vars(one).items() if key != "label"})
        rows.append(
            [describe_label(one.label), *figures.shown("recall"), *figures.shown("precision")]
        )
    return rows
