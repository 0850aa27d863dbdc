"""A guarantee's summary as text."""

import textwrap
from collections.abc import Iterator
from typing import Any

from rulecast.display.numbers import percent

HEADINGS = {"all": "all errors", "misses": "misses", "false_alarms": "false alarms"}


def describe(summary: dict[str, Any]) -> str:
    return "\n".join(_lines(summary))


def _lines(summary: dict[str, Any]) -> Iterator[str]:
    p, n, rows = summary["covered_positives"], summary["covered_negatives"], summary["rows"]
    positives, level = summary["positives"], f"{100 * summary['confidence']:.10g}%"
    yield f"Best of {summary['rules']:,} rules by {summary['criterion']}, on all {rows:,} rows:"
    yield f"  {summary['rule']}"
    yield (
        f"  covers {p:,} of the {positives:,} rows of that class and {n:,} of the "
        f"{rows - positives:,} others: {percent((positives - p + n) / rows)} errors"
    )
    yield ""
    yield (
        f"Learn the rule on {summary['train_size']:,} random rows and test it on the other "
        f"{summary['test_size']:,}."
    )
    yield f"In at least {level} of splits, test error exceeds training error by at most:"
    yield f"{'':14}{'guaranteed':>12}{'order statistic':>18}{'sampled':>10}"
    for name, heading in HEADINGS.items():
        kinds = "bound", "order_statistic", "sampled"
        bound, order, sampled = (summary[kind][name]["epsilon"] for kind in kinds)
        proven = _upwards(order) if order < 1 else "none"
        yield f"  {heading:12}{_upwards(bound):>12}{proven:>18}{sampled:>10.2%}"
    yield (
        "The order statistic proves the same from the sampled splits, with a"
        f" {100 * summary['failure']:.10g}% chance to fail."
        if summary["order_statistic"]["all"]["epsilon"] < 1
        else "The order statistic proves nothing here: sample more --splits."
    )
    bound, sampled = summary["bound"]["all"], summary["sampled"]["all"]
    yield (
        f"The mean excess is at most {_upwards(bound['expected_overfitting'])}; sampled, "
        f"{sampled['expected_overfitting']:.2%} ± {sampled['expected_overfitting_se']:.2%}."
    )
    yield f"Errors are shares of all of a part's rows. {summary['splits']:,} splits were sampled."
    yield ""
    yield "What the guarantee assumes:"
    for sentence in summary["assumptions"]:
        yield textwrap.fill(sentence, 88, initial_indent="- ", subsequent_indent="  ")


def _upwards(share: float) -> str:
    """A bound is rounded up, so that the printed figure is a bound too."""
    return f"{-((1e-9 - 10_000 * share) // 1) / 100 + 0.0:.2f}%"
