"""The one place that says how kernels are compiled."""

import hashlib
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event, serialize
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
_IMPORT = re.compile(r"^from (rulecast[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: Function, inline: str = "never") -> Function:
    """Compile on first use, release the GIL, and keep the machine code for later runs."""
    compiled = numba.njit(
        function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, inline=inline
    )
    if not numba.config.DISABLE_JIT:
        with suppress(RuntimeError):  # No folder can be written: compile in each process.
            compiled._cache = _SourceCache(function)
    return cast(Function, compiled)


def pasted(function: Function) -> Function:
    """A kernel whose source goes into its callers: each level of calls compiles all below again."""
    return kernel(function, inline="always")


def inner(function: Function) -> Function:
    """Part of a kernel. It may not allocate, and so need not count references to its arrays.

    Unlike a kernel, it is not compiled again for each constant that it is given.
    """
    options = {"no_cfunc_wrapper": True, "_nrt": False}
    return cast(
        Function, register_jitable(error_model="numpy", forceinline=True, **options)(function)
    )


@cache
def _source(module: str) -> str:
    """The text of one of our modules or packages, or none if there is no such file."""
    path = module.replace(".", "/").removeprefix("rulecast")
    for name in (f"{path}.py", f"{path}/__init__.py"):
        if (file := files("rulecast") / name.lstrip("/")).is_file():
            return file.read_text("utf-8")
    return ""


@cache
def _imports(module: str) -> list[str]:
    """Our modules that this one imports at its top, which is all that its kernels can see."""
    found = []
    for origin, names in _IMPORT.findall(_source(module)):
        is_package = (files("rulecast") / "/".join(origin.split(".")[1:])).is_dir()
        found += [origin, *(f"{origin}.{name}" for name in re.findall(r"\w+", names) if is_package)]
    return found


@cache
def _closure(module: str) -> list[str]:
    """A module, and all that it imports, directly or not."""
    modules = [module]
    for one in modules:
        modules += [other for other in _imports(one) if other not in modules]
    return modules


@cache
def _digest(module: str) -> str:
    return hashlib.sha256("".join(map(_source, _closure(module))).encode()).hexdigest()[:16]


class _SourceCache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's own cache watches a kernel's file alone, and misses a change to a callee elsewhere.

    The digest is in the file's name, since a stale index may name types that no longer exist.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self.module, digest = function.__module__, _digest(function.__module__)
        name = f"{self._impl.filename_base}.{digest}"
        self._cache_file = caching.IndexDataCacheFile(self.cache_path, name, digest)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Also deletes what was compiled from older source, in this folder."""
        named = re.findall(rb"rulecast\.[\w.]+", serialize.dumps(signature))
        if any(name.decode() not in _closure(self.module) for name in named):
            return  # It takes a caller's type, which its digest misses. The caller's code holds it.
        super().save_overload(signature, compiled)
        package = self.module.rpartition(".")[0]
        for file in Path(self.cache_path).glob("*.nb[ic]"):
            if _digest(f"{package}.{file.name.partition('.')[0]}") not in file.name:
                with suppress(OSError):  # Another process may be at it too.
                    file.unlink()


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
