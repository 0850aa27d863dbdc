"""Cells of text in aligned columns."""

from collections.abc import Sequence

from rich.cells import cell_len

from rulecast.printing import printable


def grid(rows: Sequence[Sequence[str]], alignments: str) -> list[str]:
    """A line for each row. Each column's alignment is `<` or `>`."""
    cells = [[printable(cell).replace("\n", "\\n") for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, width: int, alignment: str) -> str:
        space = " " * (width - cell_len(cell))
        return cell + space if alignment == "<" else space + cell

    return ["  ".join(map(padded, row, widths, alignments)).rstrip() for row in cells]
