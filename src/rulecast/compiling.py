"""The one place that says how kernels are compiled."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, inline: str = "never") -> Function:
    """Compile on first use, release the GIL, and keep the machine code for later runs."""
    compiled = numba.njit(
        function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, inline=inline
    )
    if not numba.config.DISABLE_JIT:
        with suppress(RuntimeError):  # No folder can be written: compile in each process.
            compiled.enable_caching()
    return cast(Function, compiled)


def pasted(function: Function) -> Function:
    """A kernel whose source goes into its callers: each level of calls compiles all below again."""
    return kernel(function, inline="always")


def inner(function: Function) -> Function:
    """Part of a kernel. It may not allocate, and so need not count references to its arrays."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(function, error_model="numpy", forceinline=True, **options))


class _Notice(event.Listener):  # type: ignore[misc]
    """Explains the pause the first time that one of our kernels is not in the cache."""

    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].__module__.startswith("rulecast"):
            self.given = True
            print("rulecast: compiling, for the first run only...", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        """Nothing to add."""


event.register("numba:compile", _Notice())
