"""What a study hands back, and its files."""

import csv
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rulecast.studies.records import Records
from rulecast.table.guarding import guarded
from rulecast.writing import PathLike, atomic_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Result:
    """Every measurement, a short summary, and the figures. Tables are lists of dicts.

    Attributes
    ----------
    name : str
        The study's.
    records : list of dict
        Every measurement.
    summary : list of dict
        The table that is printed.
    figures : dict
        Matplotlib figures, by name.
    details : dict
        Tables too long to print, by name.
    """

    name: str
    records: Records
    summary: Records
    figures: dict[str, "Figure"]
    details: dict[str, Records] = field(default_factory=dict)

    def save(self, folder: PathLike) -> list[Path]:
        """Write each table as CSV and each figure as PNG.

        Parameters
        ----------
        folder : path
            Where to write them.

        Returns
        -------
        list of Path
            The files written.
        """
        Path(folder).mkdir(parents=True, exist_ok=True)
        tables = {self.name: self.records, f"{self.name}-summary": self.summary, **self.details}
        paths = []
        for name, records in tables.items():
            paths.append(Path(folder, f"{name}.csv"))
            with atomic_path(paths[-1]) as draft:
                _write_csv(records, draft)
        for name, figure in self.figures.items():
            paths.append(Path(folder, f"{name}.png"))
            with atomic_path(paths[-1]) as draft:
                figure.savefig(draft)
        return paths

    def __repr__(self) -> str:
        """The summary, as a Markdown table."""
        lines = [list(self.summary[0]), *([*map(_shown, row.values())] for row in self.summary)]
        widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _write_csv(records: Records, path: Path) -> None:
    names = list(dict.fromkeys(name for record in records for name in record))
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(names)
        writer.writerows([_cell(record.get(name)) for name in names] for record in records)


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return guarded(value)  # A table is named after its file, and that name is no formula.
    return None if value != value else value


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.3f}"
    return str(value)
