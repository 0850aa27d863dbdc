"""What every study runs within: its size, its seed, its workers and its progress bar."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import track

from rulecast.studies.records import Records


@dataclass(frozen=True)
class StudyRun:
    name: str
    quick: bool
    data: Path | None
    seed: int
    n_jobs: int | None
    progress: bool

    def gather(self, work: Callable[..., Records], tasks: Sequence[tuple[Any, ...]]) -> Records:
        """The records of `work(*task, random)` for every task, in order.

        Each task has its own generator and carries its own data, so the result is the same on any
        number of workers, and they need no shared files.
        """
        generators = np.random.default_rng(self.seed).spawn(len(tasks))
        parts = Parallel(self.n_jobs, return_as="generator")(
            delayed(work)(*task, random) for task, random in zip(tasks, generators, strict=True)
        )
        console = Console(stderr=True)
        shown = self.progress and (console.is_terminal or console.is_jupyter)
        if shown:
            parts = track(parts, self.name, len(tasks), console=console, transient=True)
        return [record for part in parts for record in part]
