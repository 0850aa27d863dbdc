"""Plain sentences for an aim that the data cannot meet, and for a model that lacks one."""

from rulecast.display.names import describe_label
from rulecast.learners.limits import Limits
from rulecast.rules.detection import Flags
from rulecast.rules.model import AccuracyForecast

FEW_FOUND = 0.1  # A model that finds less of a rare class is of little use as it stands.


def unmet(limits: Limits, reached: Flags, nearest: Flags | None = None) -> tuple[str, ...]:
    """`reached` is what the model does. If that is all or nothing, `nearest` is the next best."""
    aims = {
        "alert_budget": limits.alert_budget if limits.budgeted else 0,
        "min_precision": limits.min_precision,
        "min_recall": limits.min_recall,
    }
    aim = " with ".join(f"{name}={value:g}" for name, value in aims.items() if value)
    if not reached.flagged and nearest:
        return (
            f"{aim} cannot be met, so nothing is flagged. The nearest choice {_does(nearest)}.",
        )
    if not reached.flagged and reached.gain is not None and not limits.min_recall:
        return (
            "Nothing is flagged, since no choice of rows is forecast to gain more than it loses.",
        )
    if reached.least("recall") < limits.min_recall:
        but = "" if limits.strict else " without flagging nearly every row"
        return (f"{aim} cannot be met{but}. This model is the nearest: it {_does(reached)}.",)
    if limits.min_recall and reached.flagged == 1:
        short = f" Short of that, the nearest choice {_does(nearest)}." if nearest else ""
        return (f"{aim} can be met only by flagging every row.{short}",)
    if reached.flagged and reached.gain_interval and reached.gain_interval[0] < 0:
        return ("The gain's interval reaches below 0, so these flags may lose more than they win.",)
    return ()


def aimless(forecast: object) -> tuple[str, ...]:
    """What to do about a model that is made for accuracy, and so passes over a rare class."""
    if not isinstance(forecast, AccuracyForecast) or forecast.label is None:
        return ()
    if not forecast.leading or (forecast.recall or 0) >= FEW_FOUND:
        return ()
    label = describe_label(forecast.label)
    finds = (
        f"finds only {forecast.shown('recall')[0]} of" if forecast.flagged else "flags no row as"
    )
    return (
        f"This model {finds} {label}, since a rare class is seldom the likeliest. To flag more, fit"
        " with an aim: alert_budget, min_recall, min_precision or gain. `rulecast show --path`"
        " lists what a rule set catches for each share flagged.",
    )


def _does(point: Flags) -> str:
    figures = [(key, *point.shown(key)) for key in ("recall", "precision")]
    stated = " and ".join(f"a {key} of {value} ({ends})" for key, value, ends in figures if value)
    return f"flags {point.shown('flagged')[0]} of the rows, with {stated}"
