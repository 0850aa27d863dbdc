"""The one error that the command line prints as a single line, without a traceback."""


class InputError(ValueError):
    """The data, a file or an option cannot be used. The message names the cause."""
