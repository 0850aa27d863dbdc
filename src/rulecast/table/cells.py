"""One column of any library to plain arrays, typed by what it holds."""

import datetime as dt
import numbers
import sys
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from itertools import count
from typing import Any, NamedTuple, cast, get_args

import numpy as np
from numpy.typing import NDArray

from rulecast.errors import InputError
from rulecast.table.schema import Column, Kind, Notation, Tick, Values
from rulecast.table.words import BOOLEANS, is_blank, number_in

MICROSECONDS_PER_DAY = 86_400_000_000
FLOATS = (np.dtype(np.float64), np.dtype(np.float32))  # Those that are used as they are.
# pandas' frequencies, old spellings too, whose ordinals are NumPy's counts since 1970.
PERIOD_TICKS: dict[str, Tick] = {
    **{tick: tick for tick in get_args(Tick) if tick not in ("3M", "m")},
    **{"Y-DEC": "Y", "A-DEC": "Y", "Q-DEC": "3M", "min": "m", "T": "m"},
    **{"H": "h", "S": "s", "L": "ms", "U": "us", "N": "ns"},
}
_FEW_ROWS = 200  # Up to here, Python encodes text as quickly as Arrow does.


class UnusableCell(InputError, TypeError):
    """A cell holds no single value. scikit-learn's tools expect a TypeError for that."""


class Cells(NamedTuple):
    """A column without a name or a place. Its categories are sorted, unless `ranked`."""

    kind: Kind
    values: Values
    categories: tuple[str, ...] = ()
    ranked: bool = False
    notation: Notation = Notation()
    untyped: bool = False  # Mere text, which may spell numbers or dates.

    @classmethod
    def of(cls, column: Column, values: Values) -> "Cells":
        return cls(column.kind, values, column.categories, column.ranked, column.notation)

    def column(self, name: str, position: int) -> Column:
        return Column(name, self.kind, position, self.categories, False, self.ranked, self.notation)


def read_cells(column: Any) -> Cells:
    """The cells of a NumPy array, a list, or a pandas, Polars or Arrow series."""
    if isinstance(column, Cells):
        return column
    if isinstance(column, np.ma.MaskedArray):
        return _from_array(column.data, np.ma.getmaskarray(column))
    if isinstance(column, np.ndarray):
        return _from_array(column)
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(column, pandas.Series | pandas.Index):
        return read_cells(column.values if isinstance(column.dtype, np.dtype) else column.array)
    if pandas and isinstance(column, pandas.api.extensions.ExtensionArray):
        return _from_pandas(column, pandas)
    if isinstance(column, list | tuple | range):
        return _from_objects(list(column))
    if type(column).__module__.startswith(("polars", "pyarrow", "narwhals")):
        return _from_series(column)
    return _from_array(np.asarray(column))


def periods_as_text(column: Any) -> Any:
    """For a model that knows pandas' periods as a text file spells them, such as 2024Q1 or 2024."""
    is_period = type(getattr(column, "dtype", None)).__name__ == "PeriodDtype"
    return column.astype("string") if is_period else column


def empty_cells(rows: int) -> Cells:
    return Cells("number", Values(np.full(rows, np.nan), np.ones(rows, dtype=np.bool_)))


def mask_or_none(mask: NDArray[np.bool_] | None) -> NDArray[np.bool_] | None:
    return mask if mask is not None and np.count_nonzero(mask) else None


def spread(cells: Cells, codes: NDArray[Any], missing: NDArray[np.bool_] | None = None) -> Cells:
    """A column from its distinct values, and each row's index among them."""
    data, absent = cells.values
    if not len(data):
        return empty_cells(len(codes))
    if absent is not None:
        missing = absent.take(codes) if missing is None else missing | absent.take(codes)
    return cells._replace(values=Values(data.take(codes), mask_or_none(missing)))


def text_of(value: Any) -> str:
    """A value as a category. 1 and 1.0 are the same one: missing values make floats of integers."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bool | np.bool_):
        return BOOLEANS[bool(value)]
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)


def _from_array(array: NDArray[Any], missing: NDArray[np.bool_] | None = None) -> Cells:
    match array.dtype.kind:
        case "f":
            if array.dtype not in FLOATS:
                array = array.astype(np.float64)
            missing = np.isnan(array) if missing is None else missing | np.isnan(array)
            return Cells("number", Values(array, mask_or_none(missing)))
        case "i" | "u":
            if not array.dtype.isnative:
                array = array.astype(array.dtype.newbyteorder("="))
            return Cells("integer", Values(array, mask_or_none(missing)))
        case "b":
            return Cells("boolean", Values(array.view(np.uint8), mask_or_none(missing)), BOOLEANS)
        case "M":
            return _from_moments(array, missing)
        case "m":
            unit = np.datetime_data(array.dtype)[0]
            tick = cast(Tick, unit) if unit in ("ms", "us", "ns") else "s"  # As Parquet would hold.
            days = _from_array(array / np.timedelta64(1, "D"), missing)
            return days._replace(notation=Notation(tick=tick))
        case "c":
            raise InputError("Complex data not supported: a rule cannot order such numbers")
    items = array.tolist()
    if missing is not None:
        for row in np.flatnonzero(missing).tolist():
            items[row] = None
    # NumPy makes text of every cell of a mixed table, so its text may well be numbers.
    return _from_objects(items, maybe_numbers=array.dtype.kind in "SU")


def _from_moments(array: NDArray[Any], missing: NDArray[np.bool_] | None) -> Cells:
    missing = np.isnat(array) if missing is None else missing | np.isnat(array)
    microseconds = np.where(missing, 0, array.astype("datetime64[us]").view(np.int64))
    days, time_of_day = np.divmod(microseconds, MICROSECONDS_PER_DAY)
    if time_of_day.any():
        return Cells("datetime", Values(microseconds, mask_or_none(missing)))
    return Cells("date", Values(days, mask_or_none(missing)))


def _from_pandas(array: Any, pandas: Any) -> Cells:
    """Read directly: through narwhals, a small frame would take longer to read than to fit."""
    dtype = array.dtype
    if isinstance(array, pandas.arrays.ArrowStringArray) and len(array):
        words, codes = _encoded(array.__arrow_array__())
        return spread(_from_distinct(words), codes)
    if isinstance(dtype, np.dtype) or type(array) is pandas.arrays.NumpyExtensionArray:
        return _from_array(np.asarray(array))
    if dtype.kind in "biuf":
        plain = getattr(dtype, "numpy_dtype", None) or dtype.subtype
        return _from_array(array.to_numpy(plain, na_value=plain.type(0)), np.asarray(array.isna()))
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return _from_array(array.tz_convert(None).to_numpy())
    if isinstance(dtype, pandas.PeriodDtype):
        tick = PERIOD_TICKS.get(array.freqstr.lstrip("0123456789"))
        return _from_array(array.to_timestamp().to_numpy())._replace(notation=Notation(tick=tick))
    if isinstance(dtype, pandas.CategoricalDtype) and dtype.ordered:
        ranks = dtype.categories.tolist()
        return spread(from_ranks(ranks, ranks), array.codes, array.codes < 0)
    if isinstance(dtype, pandas.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "ordered"):
        return _from_series(array.__arrow_array__())
    try:
        codes, distinct = array.factorize()
    except (TypeError, NotImplementedError):  # Nested cells, which are refused by name below.
        return _from_objects(array.tolist())
    read = from_words if isinstance(dtype, pandas.CategoricalDtype) else _from_distinct
    return spread(read(np.asarray(distinct, dtype=object).tolist()), codes, codes < 0)


def _from_series(native: Any) -> Cells:
    import narwhals as nw

    if type(native).__module__.startswith("pyarrow") and not hasattr(native, "chunks"):
        native = sys.modules["pyarrow"].chunked_array([native])
    series = nw.from_native(native, series_only=True)
    dtype, stored = series.dtype, getattr(series.to_native(), "type", None)
    if getattr(getattr(stored, "value_type", stored), "extension_name", "").startswith(
        "pandas."
    ):  # Periods and intervals.
        return read_cells(series.to_native().to_pandas())
    if dtype == nw.String and len(series) <= _FEW_ROWS:
        return _from_objects(series.to_list())
    missing = series.is_null().to_numpy() if series.null_count() else None
    if missing is not None and missing.all():
        return empty_cells(len(series))
    if dtype == nw.Int128:
        return _from_objects(series.to_list())
    if dtype.is_integer() or dtype == nw.Boolean:
        zero = False if dtype == nw.Boolean else 0
        filled = series if missing is None else series.fill_null(zero)
        return _from_array(filled.to_numpy(), missing)
    if dtype.is_float() or dtype in (nw.Date, nw.Datetime, nw.Duration):
        if getattr(dtype, "time_zone", None):
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return _from_array(series.to_numpy(), missing)
    if dtype in (nw.String, nw.Categorical, nw.Enum) and len(series):
        ranks = dtype.categories if isinstance(dtype, nw.Enum) else None
        if getattr(stored, "ordered", False):
            ranks = series.to_native().combine_chunks().dictionary.to_pylist()
        text = series if dtype == nw.String and stored is None else series.cast(nw.String)
        words, codes = _encoded(text.to_arrow() if stored is None else text.to_native())
        distinct = from_ranks(words, ranks) if ranks else from_words(words)
        return spread(distinct._replace(untyped=dtype == nw.String), codes)
    return _from_objects(series.to_list())


def _encoded(text: Any) -> tuple[list[str | None], NDArray[Any]]:
    """The distinct words of Arrow text, in one piece or in chunks, and each row's index in them."""
    encoded = text.dictionary_encode("encode")
    encoded = encoded.combine_chunks() if hasattr(encoded, "chunks") else encoded
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def _from_objects(items: list[Any], maybe_numbers: bool = False) -> Cells:
    index: dict[Any, int] = defaultdict(count().__next__)  # A new item takes the next code.
    try:
        codes = np.fromiter(map(index.__getitem__, items), np.intp, len(items))
    except TypeError as error:
        raise UnusableCell(
            f"each cell of the argument must be a string, a number or a date ({error})"
        ) from None
    return spread(_from_distinct(list(index), maybe_numbers), codes)


def _from_distinct(items: list[Any], maybe_numbers: bool = False) -> Cells:
    types = set(map(type, items))
    if types == {float}:
        return _from_array(np.array(items))
    if types != {str}:
        items = [None if _is_missing(item) else item for item in items]
        types = set(map(type, items)) - {type(None)}
    if types == {str} and not maybe_numbers:
        return from_words(items)._replace(untyped=True)

    def only(*kinds: type) -> bool:
        return all(issubclass(found, kinds) for found in types)

    if not types:
        return empty_cells(len(items))
    if only(bool, np.bool_):
        return _filled(items, np.bool_)
    if only(dt.date, np.datetime64):
        return _filled(list(map(_in_utc, items)), "datetime64[us]")
    if only(dt.timedelta, np.timedelta64):
        return _filled(items, "timedelta64[us]")
    if only(numbers.Real, Decimal, np.bool_):
        return from_numbers(items)
    if any(issubclass(found, complex | np.complexfloating) for found in types):
        return _from_array(np.zeros(0, dtype=complex))
    if maybe_numbers or not only(str, bytes):  # Numbers with a "?" among them are numbers.
        words = [None if item is None or is_blank(text_of(item)) else item for item in items]
        read = [None if word is None else number_in(text_of(word)) for word in words]
        if read.count(None) == words.count(None):
            return from_numbers(read)
    return from_words(items)._replace(untyped=True)


def from_numbers(items: Sequence[Any]) -> Cells:
    """Integers stay exact wherever 64 bits can hold them."""
    present = [item for item in items if item is not None]
    if all(isinstance(item, numbers.Integral) or _is_whole_decimal(item) for item in present):
        low, high = min(present, default=0), max(present, default=0)
        for width in (np.int64, np.uint64):
            if np.iinfo(width).min <= low and high <= np.iinfo(width).max:
                return _filled(items, width)
    return _filled(items, np.float64)


def from_words(items: Sequence[Any]) -> Cells:
    """Categories, sorted."""
    words = _words(items)
    return _coded(words, sorted({word for word in words if word is not None}))


def from_ranks(items: Sequence[Any], ranks: Sequence[Any]) -> Cells:
    """Categories that run as `ranks` do, from the lowest. All of those are kept, used or not."""
    categories = [word for word in dict.fromkeys(_words(ranks)) if word is not None]
    return _coded(_words(items), categories)._replace(ranked=True)


def _words(items: Sequence[Any]) -> list[str | None]:
    return [item if item is None or type(item) is str else text_of(item) for item in items]


def _coded(words: Sequence[str | None], categories: Sequence[str]) -> Cells:
    index: dict[str | None, int] = {word: code for code, word in enumerate(categories)}
    codes = np.array([index.get(word, 0) for word in words], np.int32)
    missing = np.array([word is None for word in words]) if None in words else None
    return Cells("category", Values(codes, missing), tuple(categories))


def _filled(items: Sequence[Any], dtype: Any) -> Cells:
    missing = np.array([item is None for item in items], dtype=np.bool_)
    return _from_array(np.array([0 if item is None else item for item in items], dtype), missing)


def _is_missing(item: Any) -> bool:
    return item is None or type(item).__name__ == "NAType" or bool(item != item)


def _is_whole_decimal(item: Any) -> bool:
    return isinstance(item, Decimal) and item.is_finite() and item == item.to_integral_value()


def _in_utc(item: Any) -> Any:
    return item.astimezone(dt.UTC).replace(tzinfo=None) if getattr(item, "tzinfo", None) else item
