"""`rulecast bound`."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rulecast.cli import options
from rulecast.errors import InputError
from rulecast.table.reading import Reading
from rulecast.writing import atomic_path

if TYPE_CHECKING:
    from rulecast.rules.conditions import Condition
    from rulecast.theory import Conjunction, Overfitting
    from rulecast.theory.columns import Feature

HEADINGS = {"all": "all errors", "misses": "misses", "false_alarms": "false alarms"}


@options.reads_table
def command(
    data: options.DataFile,
    target: options.Target,
    label: Annotated[str, typer.Option(metavar="CLASS", help="The class that the rule is for.")],
    features: Annotated[
        list[str],
        typer.Option(
            metavar="A,B",
            help="Numbers, dates or two-valued columns; COLUMN=VALUE for one category of many.",
        ),
    ],
    signs: Annotated[
        str | None,
        typer.Option(metavar="<=,>=", help="Each feature's direction; by default, any."),
    ] = None,
    confidence: Annotated[float, typer.Option(help="The share of splits covered.")] = 0.95,
    train_size: options.TrainSize = 0.5,
    criterion: Annotated[
        str, typer.Option(metavar="NAME", help="What makes a rule best, such as gain or fisher.")
    ] = "accuracy",
    max_thresholds: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Keep this many quantiles of each feature."),
    ] = None,
    splits: Annotated[int, typer.Option(metavar="N", min=2, help="Splits to sample.")] = 1000,
    plot: options.Plot = None,
    jobs: options.Jobs = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    *,
    reading: Reading,
) -> None:
    """The best rule on a few features, and a guarantee on how much it overfits."""
    options.check_plot(plot, data)
    if not 0 < confidence < 1:
        raise InputError(f"--confidence must lie between 0 and 1, such as 0.95, not {confidence:g}")

    import numpy as np

    from rulecast.rules.rule import Rule
    from rulecast.rules.text import describe_label, describe_rule
    from rulecast.table.files import read_table
    from rulecast.table.target import class_named, encode_target, labels_of
    from rulecast.theory import Conjunctions
    from rulecast.theory.columns import feature_of
    from rulecast.theory.weights import COUNTED

    table = read_table(data, reading=reading)
    classes, codes = encode_target(labels_of(table, target))
    chosen = class_named(label, classes.tolist())
    positive = codes == classes.tolist().index(chosen)
    names = [name for word in features for name in _split(word, list(table.values))]
    columns = [feature_of(table, name) for name in names]
    if any(feature.column.name == target for feature in columns):
        raise InputError(f"the target {target!r} cannot be a feature too")

    family = Conjunctions(
        np.column_stack([feature.ranks for feature in columns]),
        positive,
        None if signs is None else [sign.strip() for sign in signs.split(",")],
        max_thresholds=max_thresholds,
        n_jobs=jobs,
    )
    size = options.count_or_share(train_size)
    types = list(COUNTED)
    bounds = family.bounds_for(size, types, criterion=criterion)
    sampled = family.simulate_for(
        size, types, criterion=criterion, splits=splits, random_state=seed
    )
    best = family.best(criterion)
    text = describe_rule(Rule(tuple(_conditions(best, columns)), chosen))
    summary = {
        "rule": text if best.p + best.n else f"never {describe_label(chosen)}",
        "label": chosen,
        "features": names,
        "signs": family.signs,
        "criterion": criterion,
        "max_thresholds": max_thresholds,
        "rules": family.size,
        "layers": bounds[0].layers,
        "rows": table.rows,
        "positives": int(positive.sum()),
        "covered_positives": best.p,
        "covered_negatives": best.n,
        "missing": {one.column.name: int(np.isnan(one.ranks).sum()) for one in columns},
        "confidence": confidence,
        "train_size": bounds[0].sizes.train,
        "test_size": bounds[0].sizes.test,
        "splits": splits,
        "bound": {name: _figures(one, confidence) for name, one in zip(types, bounds, strict=True)},
        "sampled": {
            name: _figures(one, confidence) for name, one in zip(types, sampled, strict=True)
        },
    }
    summary["assumptions"] = list(_assumptions(summary))
    if as_json:
        options.say_json(summary)
    else:
        options.say("\n".join(_lines(summary)))
    if plot is not None:
        from rulecast.report.theory_plots import overview

        with atomic_path(plot) as draft:
            overview(family, bounds[0], sampled[0]).savefig(draft)


def _split(word: str, columns: Sequence[str]) -> list[str]:
    """Names between commas, unless the whole word is a column's name."""
    names = [word] if word in columns else word.split(",")
    return [name if name in columns else name.strip() for name in names]


def _conditions(rule: "Conjunction", features: Sequence["Feature"]) -> Iterator["Condition"]:
    from rulecast.rules.conditions import Absence, Membership, Threshold

    for feature, sign, rank in zip(features, rule.signs, rule.thresholds, strict=True):
        if rank is None:
            continue
        column, value = feature.column, feature.values[int(rank)].item()
        if rank == (len(feature.values) - 1 if sign == "<=" else 0):
            yield Absence(column, missing=False)
        elif feature.category is None:
            yield Threshold(column, "<=" if sign == "<=" else ">=", value)
        elif value or len(column.categories) > 2:
            yield Membership(column, (feature.category,), negated=not value)
        else:
            yield Membership(column, tuple(set(column.categories) - {feature.category}))


def _figures(result: "Overfitting", confidence: float) -> dict[str, float]:
    figures = {
        "epsilon": result.epsilon(1 - confidence),
        "expected_overfitting": result.expected_overfitting,
        "ccv": result.ccv,
    }
    if result.splits:
        figures["expected_overfitting_se"] = result.expected_overfitting_se
        figures["ccv_se"] = result.ccv_se
    return figures


def _assumptions(summary: dict[str, Any]) -> Iterator[str]:
    yield (
        f"It is about the splits of these {summary['rows']:,} rows, and the best rule of each "
        "training part. It is no promise about other rows, or about the rule above."
    )
    yield "The features were chosen without a look at the labels."
    yield "The learner tries every rule of the family. A greedy search is not covered."
    if any(sign != "any" for sign in summary["signs"]):
        yield "The directions were chosen without a look at the labels."
    if summary["max_thresholds"]:
        yield f"The family has at most {summary['max_thresholds']:,} thresholds on each feature."
    yield "Each line holds alone. Two lines together may fail twice as often."
    for name, count in summary["missing"].items():
        if count:
            yield f"{name!r} is missing in {count:,} rows, which meet no condition on it."


def _lines(summary: dict[str, Any]) -> Iterator[str]:
    from rulecast.rules.figures import percent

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
    yield f"{'':14}{'guaranteed':>12}{'sampled':>10}"
    for name, heading in HEADINGS.items():
        bound, sampled = summary["bound"][name]["epsilon"], summary["sampled"][name]["epsilon"]
        yield f"  {heading:12}{_upwards(bound):>12}{sampled:>10.2%}"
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
