"""The one place that says how kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the machine code for later runs."""
    compiled = numba.njit(function, nogil=True, error_model="numpy")
    if not numba.config.DISABLE_JIT:
        with suppress(RuntimeError):  # No folder can be written: compile in each process.
            compiled.enable_caching()
    return cast(Function, compiled)
