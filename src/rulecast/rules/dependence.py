"""How a model's training rows depended on each other."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Dependence:
    """What the fit found, or was told. It is false where the rows were taken as independent."""

    copies: int = 0  # The rows that repeat an earlier one.
    groups: int = 0  # How many there were, if any rows shared one.
    groups_column: str | None = None  # None where they came from no named column.
    in_time: bool = False  # Whether the forecasts are for the next period.
    time_column: str | None = None  # None where time is the order of the rows.

    def __bool__(self) -> bool:
        return bool(self.copies or self.groups or self.in_time)
