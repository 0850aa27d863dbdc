"""The columns of figures that stand beside rules, in text and in notebooks alike."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rulecast.rules.rule import Rule


class Block(NamedTuple):
    """Columns under one title: each a heading, and a cell for each rule."""

    title: str
    columns: dict[str, list[str]]


def percent(share: float) -> str:
    """One decimal, but never 0% or 100% for a share that is neither."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def span(interval: Iterable[float]) -> str:
    return " to ".join(map(percent, interval))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def figure_blocks(rules: Sequence[Rule], correction: str) -> list[Block]:
    """The figures that at least one of the rules has."""
    trained, forecasts = [rule.train for rule in rules], [rule.forecast for rule in rules]
    training = {
        "precision": [percent(one.precision) if one else "" for one in trained],
        "coverage": [percent(one.coverage) if one else "" for one in trained],
    }
    forecast = {
        "precision": [percent(one.precision) if one else "" for one in forecasts],
        "90% interval": [span(one.precision_interval) if one else "" for one in forecasts],
        "coverage": [percent(one.coverage) if one else "" for one in forecasts],
    }
    if all(rule.weight is None and rule.probabilities is None for rule in rules):
        forecast["lift"] = ["" if rule.lift is None else f"{rule.lift:.2f}" for rule in rules]
    chance = {"p-value": ["" if rule.p_value is None else f"{rule.p_value:.2g}" for rule in rules]}
    blocks = [Block("training", training), Block("forecast", forecast), Block("", chance)]
    if correction == "none":
        blocks[:2] = [Block("training, uncorrected", forecast | training)]
    return filled(blocks)


def filled(blocks: Iterable[Block]) -> list[Block]:
    """The blocks less their empty columns, and less those that then have none."""
    kept = [
        Block(title, {heading: cells for heading, cells in columns.items() if any(cells)})
        for title, columns in blocks
    ]
    return [block for block in kept if block.columns]
