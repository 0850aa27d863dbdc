"""The rows that no rule covers, as one more rule: of no condition, with the default's answer."""

from dataclasses import replace

from rulecast.rules.intervals import REACH, share_interval
from rulecast.rules.model import ClassModel, Model
from rulecast.rules.rule import AnyRule, Forecast, MeanFigures, MeanForecast, MeanRule, Rule
from rulecast.rules.rule_sum import RuleSum
from rulecast.table.schema import Table

# A list measures its default on these very rows. Where rules add up, the default also serves all
# the other rows, and so misses these by a standard deviation of about:
LOG_ODDS_MISFIT = 0.35
ERROR_MISFIT = 0.25  # As a share of the model's RMSE.


def rest_of(model: Model, coverage: float, evidence: float) -> AnyRule:
    """`evidence` is that of all training rows. An unmeasured default has no forecast."""
    measured = model.path or model.ordered or not model.rules
    measured = measured or getattr(model, "measured_default", ())
    known = measured and model.calibrated and evidence and all(one.forecast for one in model.rules)
    if known and model.ordered:
        coverage = max(1 - sum(one.forecast.coverage for one in model.rules if one.forecast), 0.0)
    # The search chose which rows to leave, so they count for half.
    rows = max(evidence * coverage / (2 if model.rules else 1), 1)
    if isinstance(model, ClassModel):
        bare, row = replace(model, rules=()), Table((), {}, 1)
        (code,), (chances,) = bare.predict_codes(row), bare.probabilities(row)
        share = float(chances[code])
        if model.rules and not model.ordered:
            rows = 1 / (1 / rows + share * (1 - share) * LOG_ODDS_MISFIT**2)
        forecast = Forecast(share, coverage, share_interval(share, rows)) if known else None
        return Rule((), model.classes[code], forecast=forecast, base_rate=model.base_rates[code])
    assert isinstance(model, RuleSum)
    (mean,) = model.default
    if not (known and model.forecast):
        return MeanRule((), mean, base_mean=model.mean)
    rows = 1 / (1 / rows + ERROR_MISFIT**2 * bool(model.rules))
    reach = REACH * model.forecast.rmse / rows**0.5
    return MeanRule(
        (),
        mean,
        train=MeanFigures(mean, coverage, round(rows)),
        forecast=MeanForecast(mean, coverage, (mean - reach, mean + reach)),
        base_mean=model.mean,
    )
