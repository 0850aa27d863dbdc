"""Forecasts."""
import numpy as np
from rulecast.rules.rule import Forecast
from rulecast.rules.model import AccuracyForecast

def forecast_rules(outcome, tallies, settings):
    return [Forecast(t.precision, t.coverage, (t.precision, t.precision)) for t in tallies]

def forecast_accuracy(stage, rows):
    return AccuracyForecast(stage.held_accuracy, (0., 1.))
