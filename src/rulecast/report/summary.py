"""What a report's first screen says of a model, as plain text."""

from collections.abc import Iterator, Sequence
from typing import Any

from rulecast.display.names import describe_label, quote
from rulecast.display.numbers import counted, exact, percent, percent_down
from rulecast.rules.model import AccuracyForecast, ClassModel, Model, Stated
from rulecast.rules.rule import AnyRule, Rule
from rulecast.rules.scorecard import Scorecard

MOST_CLASSES = 8  # Of more, the commonest are shown.
LEADING_RULES = 6  # In all, and at least one for each class that is shown.
# These say the same as recall and precision, from the other side. The table by class has them.
MINOR_FIGURES = ("specificity", "rate among rows not flagged")


def facts(model: Model) -> list[tuple[str, str]]:
    """What is predicted, to what end, and from what kind of rows."""
    what = "a class" if model.classes else "a number"
    target = what if model.target is None else f"{quote(model.target)}, {what}"
    size = [counted(len(model.rules), "rule")]
    size += [counted(sum(rule.size for rule in model.rules), "condition")]
    source = f", from {counted(model.rows, 'row')}" if model.rows else ""
    found = {
        "Predicts": target,
        "Classes" if model.classes else "In training": _outcomes(model),
        "Aim": "; ".join(_aims(model)),
        "Decision": model.last_lines()[0] if isinstance(model, Scorecard) else "",
        "Costs": _costs(model),
        **dict(_rows(model)),
        "Size": f"{', '.join(size)} on {counted(len(model.used_columns), 'column')}{source}",
    }
    return [(name, text) for name, text in found.items() if text]


def figures(model: Model) -> list[Stated]:
    """The forecasts that suit the model's aim."""
    stated = model.forecast.stated() if model.forecast else []
    aims, forecast = model.parameters, model.forecast
    if aims.get("class_weight") and isinstance(forecast, AccuracyForecast) and not forecast.leading:
        # Costs trade accuracy for one class's recall.
        name = "" if forecast.label is None else describe_label(forecast.label)
        own = (Stated(f"{key} of {name}", *forecast.shown(key)) for key in ("recall", "precision"))
        stated = [*(one for one in own if one.value), *stated]
    kept = [one for one in stated if one.name not in MINOR_FIGURES or aims.get("min_recall")]
    return [one for one in kept if one.name != "AUC" or not getattr(model.forecast, "aimed", 0)]


def by_weight(model: Model) -> list[int]:
    """The rules' places, the weightiest first. In a list, that is by the rows decided well."""

    def weight(rule: AnyRule) -> float:
        if rule.importance is not None:
            return rule.importance
        if model.ordered and rule.forecast:
            return rule.forecast.coverage * (rule.forecast.value - (rule.base or 0))
        return abs(rule.weight or 0)

    return sorted(range(len(model.rules)), key=lambda place: -weight(model.rules[place]))


def leading_rules(model: Model) -> list[tuple[str, list[int]]]:
    """A heading for each class, or each direction, and the places of its weightiest rules."""
    rules: Sequence[Any] = model.rules
    order = by_weight(model)
    if isinstance(model, ClassModel) and not isinstance(model, Scorecard):
        groups = {
            f"For {describe_label(label)}": [at for at in order if rules[at].label == label]
            for label in _classes_shown(model)
        }
    else:
        what = (
            f"the risk of {describe_label(model.label)}"
            if isinstance(model, Scorecard)
            else "the number"
        )
        groups = {
            title: [at for at in order if (rules[at].weight > 0) == rising]
            for title, rising in ((f"Raising {what}", True), ("Lowering it", False))
        }
    groups = {title: places for title, places in groups.items() if places}
    most = max(LEADING_RULES // max(len(groups), 2), 1)
    return [(title, places[:most]) for title, places in groups.items()]


def gist(rule: AnyRule) -> str:
    """A rule's answer and its main figures, in a line."""
    said = (
        []
        if rule.weight is None
        else [rule.phrases()[-1].removeprefix("then ").rpartition(", ")[2]]
    )
    if forecast := rule.forecast:
        said += [
            f"{rule.figure} {rule.shown(forecast.value)} on {percent(forecast.coverage)} of rows"
        ]
    if isinstance(rule, Rule) and rule.guaranteed_precision:
        said += [f"proven floor {percent_down(rule.guaranteed_precision)}"]
    return "; ".join(said)


def _classes_shown(model: Model) -> list[Any]:
    rates = dict(zip(model.classes, model.base_rates, strict=True))
    shown = set(sorted(rates, key=lambda label: -rates[label])[:MOST_CLASSES])
    return [label for label in model.classes if label in shown]


def _outcomes(model: Model) -> str:
    if not model.classes:
        return model.baseline() if model.rows else ""
    rates, shown = dict(zip(model.classes, model.base_rates, strict=True)), _classes_shown(model)
    words = [describe_label(one) + f" {percent(rates[one])}" * bool(model.rows) for one in shown]
    more = [f"and {len(rates) - len(shown)} more"] * (len(rates) > len(shown))
    return ", ".join(words + more) + " of the training rows" * bool(model.rows)


def _aims(model: Model) -> Iterator[str]:
    aims, forecast = model.parameters, model.forecast
    label = getattr(forecast, "label", None)
    label = aims.get("label") if label is None else label
    name = "the class" if label is None else describe_label(label)
    phrases = {
        "alert_budget": "flag at most {} of the rows as {}",
        "min_recall": "catch at least {} of {}",
        "min_precision": "a precision of at least {} for {}",
    }
    for key, phrase in phrases.items():
        if isinstance(share := aims.get(key), int | float):
            yield phrase.format(f"{100 * share:g}%", name)
    if aims.get("guaranteed"):
        yield "judged on each rule's proven floor"
    if getattr(forecast, "gain", None) is not None:
        by = f", by {quote(model.gain_column)}" if model.gain_column else ""
        yield f"the most gain from flagging {name}{by}"


def _costs(model: Model) -> str:
    given = model.parameters.get("class_weight")
    if given == "balanced":
        return "balanced: each class counts as much in all"
    pairs = given if isinstance(given, list) else []
    if not pairs and not getattr(model.forecast, "aimed", False):
        pairs = list(zip(model.classes, getattr(model, "costs", ()), strict=False))
    return ", ".join(f"missing {describe_label(one)} costs {exact(cost)}" for one, cost in pairs)


def _rows(model: Model) -> Iterator[tuple[str, str]]:
    def by(name: str | None) -> str:
        return "" if name is None else f", by {quote(name)}"

    found = model.dependence
    if model.weighted:
        yield "Weights", f"all shares and means are of weighted rows{by(model.weights_column)}"
    if found.groups:
        yield "Groups", f"{found.groups:,}{by(found.groups_column)}, each held out whole"
    if found.copies:
        yield "Copies", f"{counted(found.copies, 'row')} repeat others, and add no evidence"
    if found.in_time:
        order = by(found.time_column) or ", by the order of the rows"
        yield "Time", f"the forecasts are for the next period{order}"
