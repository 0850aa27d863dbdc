"""What every fit runs within: its threads, its random numbers and its progress bar."""

import numbers
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs

from rulecast.errors import InputError
from rulecast.search.outcome import Progress
from rulecast.threads import ALONE, Threads

QUIET_SECONDS = 1.0  # A shorter fit shows no bar.


class Run(NamedTuple):
    random: np.random.Generator
    threads: Threads
    progress: Progress


@contextmanager
def running(options: Mapping[str, Any]) -> Iterator[Run]:
    n_jobs, random_state = options["n_jobs"], options["random_state"]
    if not (n_jobs is None or (isinstance(n_jobs, numbers.Integral) and n_jobs != 0)):
        raise InputError(f"n_jobs must be a count of threads, or -1 for all, not {n_jobs!r}")
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    try:
        # Spawned, so that the draws do not follow data that was made with the same seed.
        random = np.random.default_rng(random_state).spawn(1)[0]
    except (TypeError, ValueError):
        raise InputError(
            f"random_state must be a seed of 0 or more, not {random_state!r}"
        ) from None
    with ExitStack() as stack:
        threads = ALONE
        if (size := effective_n_jobs(n_jobs)) > 1:
            # As many as asked for, since the caller mostly waits while the pool searches.
            threads = Threads(size, stack.enter_context(ThreadPoolExecutor(size)))
        yield Run(random, threads, _Bar(stack) if options.get("progress") else lambda _: None)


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
