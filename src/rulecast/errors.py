"""What the library says of input that it cannot use, or can use only with doubt."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The data, a file or an option cannot be used. The message names the cause."""


class DataWarning(UserWarning):
    """New rows differ from the training rows in a way that may spoil their predictions."""


@contextmanager
def about_column(name: str) -> Iterator[None]:
    """Put a column's name before an `InputError` from the block."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"column {name!r}: {error}") from None
