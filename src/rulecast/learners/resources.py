"""What every fit runs within: its threads, its random numbers and its progress bar."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs

from rulecast.threads import ALONE, Threads

QUIET_SECONDS = 1.0  # A shorter fit shows no bar.


class Resources(NamedTuple):
    random: np.random.Generator
    threads: Threads
    progress: Callable[[float], None]  # Takes the share of the work that is done.


@contextmanager
def resources(random: np.random.Generator, n_jobs: int | None, bar: bool) -> Iterator[Resources]:
    with ExitStack() as stack:
        threads = ALONE
        if (size := effective_n_jobs(n_jobs)) > 1:
            threads = Threads(size, stack.enter_context(ThreadPoolExecutor(size - 1)))
        yield Resources(random, threads, _Bar(stack) if bar else lambda _: None)


class _Bar:
    """Appears on a terminal or in a notebook once a fit turns out to be long."""

    def __init__(self, stack: ExitStack) -> None:
        self.stack, self.start = stack, time.monotonic()
        self.display: Any = None

    def __call__(self, done: float) -> None:
        if self.display is None and time.monotonic() - self.start > QUIET_SECONDS:
            from rich.console import Console
            from rich.progress import Progress

            console = Console(stderr=True)
            hidden = not (console.is_terminal or console.is_jupyter)
            self.display = Progress(console=console, transient=True, disable=hidden)
            self.task = self.display.add_task("Searching for rules", total=1)
            if not hidden:
                self.stack.enter_context(self.display)
        if self.display is not None:
            self.display.update(self.task, completed=done)
