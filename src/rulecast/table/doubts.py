"""Where values can be read in two ways: what settles it, or else the refusal that names it."""

from collections.abc import Callable, Collection
from typing import Literal, NamedTuple, TypeVar

from rulecast.errors import InputError
from rulecast.table.forms import Forms
from rulecast.table.schema import TICKS_BEYOND, Column, Notation

Mark = Literal[".", ","]
Order = Literal["dmy", "mdy"]
Span = tuple[float, float]
Choice = TypeVar("Choice")

# The readings differ a hundredfold or more, so one that lands this far past training is wrong.
FAR = 3

_MARKS: tuple[Mark, ...] = (".", ",")
_ORDERS: tuple[Order, ...] = ("dmy", "mdy")
_SURE_OF_MARK: dict[str, Mark] = {"plain.": ".", "dressed.": ".", "dressed,": ","}


class Doubt(InputError):
    """A refusal, with advice for the owner of a file."""

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(f"{cause}: {advice}" if advice else cause)
        self.cause = cause


class Habits(NamedTuple):
    """What speaks for a whole file: the user's options, its delimiter and its other columns."""

    decimal: str | None = None
    date_order: str | None = None
    delimiter: str | None = None
    forms: Collection[str] = ()

    @property
    def mark(self) -> Mark | None:
        """The decimal mark that the user named, or the only one that the file surely has."""
        sure = {_SURE_OF_MARK[form] for form in _SURE_OF_MARK if form in self.forms}
        return _only([mark for mark in _MARKS if mark == self.decimal] or sure)


def decimal_mark(
    forms: Forms, habits: Habits, column: Column | None, extent: Callable[[Mark], Span | None]
) -> Mark | None:
    """A column's mark, if anything shows one. `extent` gives its range if read with a mark."""
    sure = {mark: forms[form].example for form, mark in _SURE_OF_MARK.items() if form in forms}
    if len(sure) == 2:
        raise InputError(f"it mixes decimal marks: {sure['.']!r} and {sure[',']!r}")
    unsure = [mark for mark in _MARKS if f"unsure{mark}" in forms]
    if sure or habits.decimal or not unsure:
        return _only(sure) or habits.mark

    usual: Mark = "," if habits.delimiter == ";" else "."
    known = column.notation if column else Notation()
    # The file's own habit outweighs training's, unless this very column departed from plain digits.
    said = {known.decimal} if known.decimal and (known.formatted or not habits.mark) else set()
    if habits.mark:
        said |= {habits.mark} if habits.mark in (usual, *unsure) else {*_MARKS}
    elif unsure == [usual] and not (known.formatted and said):
        # With tabs the point is only a custom, too weak to rest the order of 950 and 1.200 on.
        mixed = not column and "integer" in forms and habits.delimiter not in (",", ";")
        said |= {*_MARKS} if mixed else {usual}
    if column and column.kind == "integer" and not habits.mark:
        said |= {mark for mark in _MARKS if mark not in unsure}  # Training had no fraction.
    if column and column.span and not (habits.mark and len(said) == 1):
        fitting = {mark for mark in _MARKS if _fits(extent(mark), column.span)} or {*_MARKS}
        said = fitting & said if said else fitting
    if mark := _only(said):
        return mark
    example = forms[f"unsure{unsure[0]}"].example
    raise Doubt(
        f"{example!r} may have a decimal mark or a thousands separator",
        "name the decimal mark with --decimal . or --decimal ,",
    )


def date_order(forms: Forms, habits: Habits, column: Column | None) -> Order | None:
    """Whether a column's dates have the day or the month first, if anything shows it."""
    sure = [order for order in _ORDERS if order in forms]
    if len(sure) == 2:
        examples = " and ".join(repr(forms[order].example) for order in sure)
        raise InputError(f"it mixes day-first and month-first dates: {examples}")
    given = [order for order in _ORDERS if order == habits.date_order]
    habit = _only([order for order in _ORDERS if order in habits.forms])
    known = column.notation.date_order if column else None
    order = _only(sure or given or {order for order in (habit, known) if order})
    if order or "unsure date" not in forms:
        return order
    raise Doubt(
        f"{forms['unsure date'].example!r} may have the day or the month first",
        "say which with --date-order dmy or --date-order mdy",
    )


def are_hundredths(new: Notation, column: Column, extent: Callable[[], Span | None]) -> bool:
    """Whether new numbers such as 95% are the model's 0.95. Any other clash of units is refused."""
    known = column.notation
    if new.unit and known.unit and new.unit != known.unit:
        raise InputError(f"it is in {new.unit}, but the model was fitted on {known.unit}")
    same = (new.unit == "%") == (known.unit == "%") and (new.tick or not known.tick)
    dotted = known.formatted and not new.formatted and misread_below(column)
    if (same and not dotted) or not column.span or not (found := extent()):
        return False
    if not (top := _largest(found)):
        return False
    if top < dotted and not (found[0].is_integer() and found[1].is_integer()):
        raise InputError(
            f"it holds {top:g}, but the model was fitted on whole numbers with a dot between"
            " thousands: read the column as text, or with that separator"
        )
    limit = _largest(column.span)
    if known.tick and not new.tick and top > TICKS_BEYOND * limit:
        raise InputError(
            f"it holds numbers up to {top:g}, but the model was fitted on durations of up to"
            f" {limit:g} days: give durations, or numbers of days"
        )
    # As fractions, some would be usual percentages, and as percentages all would be tiny.
    if (
        known.unit == "%"
        and not same
        and 100 * max(found[0], 0) <= FAR * limit
        and 10 * top <= limit
    ):
        raise InputError(
            f"{top:g} may mean {top:g}% or {100 * top:g}%, and the model was fitted on percentages:"
            " write the sign, as a sheet does when it is saved as CSV"
        )
    if same:
        return False
    if new.unit == "%" and limit <= FAR and top <= FAR * limit:
        raise InputError(
            f"{top:g}% may mean {top:g} or {top / 100:g}, and the model was fitted on numbers"
            " with no sign: write the number that is meant"
        )
    return new.unit == "%" and top > FAR * limit and top / 100 <= FAR * limit


def misread_below(column: Column) -> float:
    """A fraction below this is a number such as 5.300, whose dot was taken for a decimal point."""
    dotted = column.notation.formatted and column.notation.decimal == ","
    if column.kind != "integer" or not column.span or not (dotted or column.span[0] >= 1000):
        return 0
    return min(FAR * _largest(column.span) / 1000, 1000)


def _fits(extent: Span | None, span: Span) -> bool:
    return not extent or (
        extent[0] <= span[1] and extent[1] >= span[0] and _largest(extent) <= FAR * _largest(span)
    )


def _largest(span: Span) -> float:
    return float(max(map(abs, span)))


def _only(choices: Collection[Choice]) -> Choice | None:
    return next(iter(choices)) if len(choices) == 1 else None
