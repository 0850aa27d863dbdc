"""Numbered rules with figures beside them, as text and as a notebook's table."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

from rich.cells import cell_len

from rulecast.printing import printable

_RULE_WIDTH = 56
_LEFT = ' style="text-align:left"'
# These classes stop a notebook from reading the dollar signs in a value as mathematics.
_FRAME = '<div class="rulecast tex2jax_ignore mathjax_ignore">{}</div>'


class SheetBlock(NamedTuple):
    """Columns under one title: each a heading, and a cell for each rule."""

    title: str
    columns: dict[str, list[str]]


def filled(blocks: Iterable[SheetBlock]) -> list[SheetBlock]:
    """The blocks less their empty columns, and less those that then have none."""
    kept = [
        SheetBlock(title, {heading: cells for heading, cells in columns.items() if any(cells)})
        for title, columns in blocks
    ]
    return [block for block in kept if block.columns]


class Sheet(NamedTuple):
    above: Sequence[str]
    rules: Sequence[Sequence[str]]  # Each in phrases, between which a line may break.
    blocks: Sequence[SheetBlock]
    last_lines: Sequence[str]
    below: Sequence[str]

    def text(self) -> str:
        """All but the rules and the last lines is a comment, or stands behind a `|`."""
        table = [*self._lines(), *self.last_lines]
        paragraphs = (_comments(self.above), table, _comments(self.below))
        return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)

    def html(self) -> str:
        above, below = _paragraph(self.above), _paragraph(self.below)
        last = _paragraph(self.last_lines)
        if "" in self.last_lines:  # They hold a table of their own, which is aligned by spaces.
            last = f"<pre>{escape(chr(10).join(self.last_lines))}</pre>"
        return _FRAME.format(above + self._table() + last + below)

    def _lines(self) -> list[str]:
        """Each rule on a few lines, with its figures beside the first."""
        digits = len(str(len(self.rules)))
        wrapped = [_wrapped(rule, f"{at:>{digits}}.") for at, rule in enumerate(self.rules, 1)]
        if not self.blocks:
            return [line for lines in wrapped for line in lines]
        beside = ["".join(parts) for parts in zip(*map(_block_lines, self.blocks), strict=True)]
        width = min(_RULE_WIDTH, max(cell_len(line) for lines in wrapped for line in lines))
        table = []
        for lines, figures in zip([[""], [""], *wrapped], beside, strict=True):
            # A line too long for the column leaves the figures to one that fits.
            fitting = next((at for at, line in enumerate(lines) if cell_len(line) <= width), 0)
            lines[fitting] += " " * (width - cell_len(lines[fitting])) + figures.rstrip()
            table += lines
        return table

    def _table(self) -> str:
        if not self.rules:
            return ""
        titles = "".join(
            f'<th colspan="{len(columns)}" style="text-align:center">{title}</th>'
            for title, columns in self.blocks
        )
        headings = "".join(f"<th>{name}</th>" for block in self.blocks for name in block.columns)
        rows = []
        for place, phrases in enumerate(self.rules):
            cells = (column[place] for block in self.blocks for column in block.columns.values())
            figures = "".join(f'<td style="white-space:nowrap">{escape(one)}</td>' for one in cells)
            words = escape(" ".join(phrases))
            rows.append(f"<tr><th>{place + 1}</th><td{_LEFT}>{words}</td>{figures}</tr>")
        return (
            f'<table><thead><tr><th colspan="2"></th>{titles}</tr>'
            f"<tr><th></th><th{_LEFT}>rule</th>{headings}</tr></thead>"
            f"<tbody>{''.join(rows)}</tbody></table>"
        )


def _wrapped(phrases: Sequence[str], number: str) -> list[str]:
    lines = [f"{number} {phrases[0]}"]
    for phrase in phrases[1:]:
        if cell_len(f"{lines[-1]} {phrase}") <= _RULE_WIDTH:
            lines[-1] += f" {phrase}"
        else:
            lines.append(f"{' ' * len(number)} {phrase}")
    return lines


def _block_lines(block: SheetBlock) -> list[str]:
    columns = [[heading, *cells] for heading, cells in block.columns.items()]
    aligned = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    lines = ["  ".join(row) for row in zip(*aligned, strict=True)]
    width = max(len(block.title), len(lines[0]))
    return [f" | {line:<{width}}" for line in (block.title, *lines)]


def _comments(sentences: Sequence[str]) -> list[str]:
    return [f"# {line}" for text in sentences for line in printable(text).split("\n")]


def _paragraph(lines: Sequence[str]) -> str:
    return f"<p>{'<br>'.join(map(escape, lines))}</p>" if lines else ""
