"""Rules as an HTML table, for notebooks."""

from collections.abc import Iterable, Sequence
from html import escape

from rulecast.rules import text
from rulecast.rules.figures import figure_blocks
from rulecast.rules.model import Model
from rulecast.rules.rule import Rule

_LEFT = ' style="text-align:left"'
# These classes stop a notebook from reading the dollar signs in a value as mathematics.
_FRAME = '<div class="rulecast tex2jax_ignore mathjax_ignore">{}</div>'


def model_html(model: Model) -> str:
    below = [*text.model_legend(model), *model.notes]
    table = _table(model.rules, model.correction, model)
    default = _paragraph(text.describe_default(model).split("\n"))
    return _FRAME.format(_paragraph(text.summary(model)) + table + default + _paragraph(below))


def rules_html(rules: Sequence[Rule], notes: Sequence[str], correction: str) -> str:
    below = _paragraph([*text.legend(rules, correction), *notes])
    return _FRAME.format(_paragraph(text.rules_summary(rules)) + _table(rules, correction) + below)


def _paragraph(lines: Iterable[str]) -> str:
    return f"<p>{'<br>'.join(map(escape, lines))}</p>"


def _table(rules: Sequence[Rule], correction: str, model: Model | None = None) -> str:
    if not rules:
        return ""
    blocks = figure_blocks(rules, correction)
    titles = "".join(
        f'<th colspan="{len(columns)}" style="text-align:center">{title}</th>'
        for title, columns in blocks
    )
    headings = "".join(f"<th>{heading}</th>" for block in blocks for heading in block.columns)
    rows = []
    for place, rule in enumerate(rules):
        cells = (column[place] for block in blocks for column in block.columns.values())
        figures = "".join(f'<td style="white-space:nowrap">{escape(cell)}</td>' for cell in cells)
        chances = text.describe_chances(model, rule.label, rule.probabilities) if model else ""
        words = escape(text.describe_rule(rule) + chances)
        rows.append(f"<tr><th>{place + 1}</th><td{_LEFT}>{words}</td>{figures}</tr>")
    return (
        f'<table><thead><tr><th colspan="2"></th>{titles}</tr>'
        f"<tr><th></th><th{_LEFT}>rule</th>{headings}</tr></thead>"
        f"<tbody>{''.join(rows)}</tbody></table>"
    )
