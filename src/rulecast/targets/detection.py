"""A whole model's figures for its classes, from what it flags and how the reruns fared."""

import math
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.rules.detection import ClassForecast, Flags
from rulecast.rules.intervals import REACH, share_interval
from rulecast.rules.model import AccuracyForecast
from rulecast.rules.rule import Interval
from rulecast.search.forecast import drawn_to_own
from rulecast.search.sample import Sample
from rulecast.search.target import Floats
from rulecast.table.schema import Label

RARE = 0.3  # A class is rare below this part of an even share.
FEW_CLASSES = 5  # Past so many, only the whole model is forecast class by class, and not its path.
# The variance of a forecast, in units of that of a plain count on as many rows.
SPREAD, FLAGGED_SPREAD, AUC_SPREAD = 1.25, 1.15, 0.85
DRIFT = 0.5  # Of the change in the reruns' share flagged once held out, the part that is real.
REGAINED = 0.1  # Of the reruns' overfit, by a quarter more rows: it falls as their root.
OWN_SHARE = 0.3  # Of a small difference between the model and its reruns, the part that is real.
_FIELDS = [field.name for field in fields(Flags) if not field.name.startswith("gain")]


def reckoned(sums: Floats, totals: Floats, share: Any, mean: Any) -> tuple[Any, Any]:
    """The share of new rows to be flagged, and their precision, given the model's own in training.

    The last axes of `sums` are the training and the held-out rows, the flagged weight and its
    cases, and the lanes. `totals` is the same, of all the rows.
    """
    rate = totals[..., 0, 1, 0] / totals[..., 0, 0, 0]
    flagged, precision = _one_side(sums, totals, share, mean)
    rest = np.clip((rate - share * mean) / np.maximum(1 - share, 1e-12), 0, 1)
    missed = (1 - flagged) * _one_side(totals - sums, totals, 1 - share, rest)[1]
    # Where most cases are caught, the few that are missed are the surer count.
    trust = np.clip(flagged * precision / (rate + 1e-300), 0, 1) ** 2 * (1 - precision)
    others = np.clip((rate - missed) / np.maximum(flagged, 1e-12), 0, 1)
    return flagged, precision + trust * (others - precision)


def _one_side(sums: Floats, totals: Floats, share: Any, mean: Any) -> tuple[Any, Any]:
    rate = totals[..., 0, 1, :1] / totals[..., 0, 0, :1]
    every, own = totals[..., 1:].sum(axis=-1), sums[..., 1:].sum(axis=-1)
    rows, all_cases, weight, cases = every[..., 0], every[..., 1], own[..., 0], own[..., 1]
    # The reruns' rows may hold more cases than all do, as those of later periods can.
    others = np.maximum(weight - cases, 0) * (1 - rate) * rows / (rows - all_cases + 1e-9)
    cases = cases * rate * rows / (all_cases + 1e-9)
    (weight, held_weight), (hits, held_hits), (rows, held_rows) = (
        (one[..., 0], one[..., 1]) for one in (cases + others, cases, rows)
    )
    # One row like those in training keeps the ratios finite where the reruns flag next to nothing.
    trained = (hits + mean) / (weight + 1)
    held = (held_hits + trained) / (held_weight + 1)
    held = held + REGAINED * (trained - held)
    expected = weight * held_rows / rows
    flagged = share * ((held_weight + 1) / (expected + 1)) ** DRIFT
    left = np.maximum(held_rows - np.array([held_weight, expected]), 0) + 1
    left = (1 - share) * (left[0] / left[1]) ** DRIFT
    variance = held * (1 - held) / (share * totals[..., 0, 0, 0] + 1)
    return flagged / (flagged + left), between(held, trained, mean, variance)


def between(held: Any, trained: Any, own: Any, variance: Any) -> Any:
    """The reruns' held-out figure, plus a part of what the model has over them in training."""
    return OWN_SHARE * (held + own - trained) + (1 - OWN_SHARE) * drawn_to_own(
        held, trained, own, variance
    )


class Outlook(NamedTuple):
    """For each class: the share of new rows that a model gives it, its precision and its AUC."""

    shares: Sequence[float]
    precisions: Sequence[float]
    areas: Sequence[float]


class Census:
    """The classes' shares of a sample, and the independent rows that stand behind each."""

    def __init__(self, sample: Sample, only: int | None, aimed: bool) -> None:
        target: Any = sample.target
        self.names: list[Label] = target.names
        self.rates: list[float] = target.base_rates.tolist()
        real = sample.real.astype(float)
        self.count(*(np.bincount(target.strata, one, target.labels) for one in (real, real**2)))
        self.label = rarest(target.base_rates) if only is None else only
        self.aimed = aimed
        self.leading = aimed or self.rates[self.label] < RARE / target.labels

    def count(self, weights: NDArray[Any], squares: NDArray[Any]) -> None:
        """From each class's sum of weights, and of their squares."""
        # A weight above 1 stands for rows that were not searched, and tells nothing of them.
        self.rows, self.other_rows = (
            np.minimum(weight, weight**2 / np.maximum(square, 1e-300)).tolist()
            for weight, square in (
                (weights, squares),
                (weights.sum() - weights, squares.sum() - squares),
            )
        )

    def flags(self, label: int, flagged: float, precision: float) -> dict[str, Any]:
        """The fields of `Flags`, but for the gain."""
        rate, others = self.rates[label], self.other_rows[label]
        hits, own = _hits(flagged, precision, rate), self._of_class(label, flagged, precision)
        if 1e-12 < flagged < 1 - 1e-12:
            share = _stated(flagged, self._evidence(label, hits / flagged) / FLAGGED_SPREAD)
            alarms = min((flagged - hits) / (1 - rate), 1)
            specificity = _stated(1 - alarms, others / FLAGGED_SPREAD)
        else:
            share, specificity = _certain(flagged), _certain(1 - flagged)
        rest = self._among(label, 1 - flagged, rate - hits, 1)  # The search moves it little.
        return dict(zip(_FIELDS, (*share, *own, *specificity, *rest), strict=True))

    def _of_class(self, label: int, flagged: float, precision: float) -> tuple[Any, ...]:
        """The recall and the precision, each followed by its interval."""
        rate = self.rates[label]
        hits = _hits(flagged, precision, rate)
        if not rate:
            recall: Any = None, None
        elif 1e-12 < flagged < 1 - 1e-12:
            recall = _stated(hits / rate, self.rows[label] / SPREAD)
        else:
            recall = _certain(flagged)
        return *recall, *self._among(label, flagged, hits, SPREAD)

    def _among(self, label: int, share: float, of_class: float, spread: float) -> tuple[Any, Any]:
        if share < 1e-12:
            return None, None
        mean = min(of_class / share, 1.0)
        return _stated(mean, share * self._evidence(label, 1 - mean) / spread)

    def _evidence(self, label: int, mixed: float) -> float:
        """The rows in all, were they as dense as a mix of so many cases and the rest others."""
        rate, cases, others = self.rates[label], self.rows[label], self.other_rows[label]
        return float(1 / (mixed * rate / (cases or 1) + (1 - mixed) * (1 - rate) / others))

    def completed(self, forecast: Any, outlook: Outlook, whole: bool) -> AccuracyForecast:
        """A forecast of accuracy, with all the other figures."""
        shares, precisions, areas = outlook
        listed = self.names if whole or len(self.names) <= FEW_CLASSES else ()
        by_class = [
            ClassForecast(name, *self._of_class(label, shares[label], precisions[label]))
            for label, name in enumerate(listed)
        ]
        return AccuracyForecast(
            forecast.accuracy,
            forecast.interval,
            *self.auc(areas),
            tuple(by_class),
            self.names[self.label],
            self.leading,
            self.aimed,
            **self.flags(self.label, shares[self.label], precisions[self.label]),
        )

    def point(self, flagged: float, precision: float, **gain: Any) -> Flags:
        return Flags(**self.flags(self.label, flagged, precision), **gain)

    def auc(self, areas: Sequence[float]) -> tuple[float, Interval]:
        """The mean over the classes, in Wilson's interval for a share of as much variance.

        The variance is Hanley and McNeil's. Wilson's ends hold where the area is 1, too.
        """
        labels = [self.label] if len(areas) == 2 else [k for k, n in enumerate(self.rows) if n]
        if all(abs(areas[label] - 0.5) < 1e-9 for label in labels):
            return 0.5, (0.5, 0.5)
        area = smoothed = variance = 0.0
        for label in labels:
            own = min(max(areas[label], 0.0), 1.0)
            few, many = sorted((self.rows[label], self.other_rows[label]))
            area += own / len(labels)
            own = (own * few + 0.25) / (few + 0.5)
            smoothed += own / len(labels)
            scatter = 1 + few * (1 - own) / (2 - own) + many * own / (1 + own)
            variance += own * (1 - own) * scatter / (few * many) / len(labels) ** 2
        doubt = REACH**2 * AUC_SPREAD * variance / (smoothed * (1 - smoothed))
        reach = math.sqrt(doubt * area * max(1 - area, 0) + doubt**2 / 4)
        low, high = ((area + doubt / 2 + side) / (1 + doubt) for side in (-reach, reach))
        if 1 - area < doubt / 2:  # About one row out of place, which only a rerun may have missed.
            high = 1.0
        return area, (min(max(low, 0.0), area), max(high, area))


def rarest(totals: NDArray[Any]) -> int:
    """Of the classes that have any rows; of equals, the last."""
    return len(totals) - 1 - int(np.where(totals > 0, totals, np.inf)[::-1].argmin())


def area_under_roc(cases: Floats, others: Floats) -> Any:
    """From the weight of each kind of row at each score, in rising order along the last axis."""
    below = others.cumsum(axis=-1) - others / 2
    pairs = cases.sum(axis=-1) * others.sum(axis=-1)
    return ((cases * below).sum(axis=-1) + 0.5e-300) / (pairs + 1e-300)


def _hits(flagged: float, precision: float, rate: float) -> float:
    """The share of all rows that are flagged rightly, as far as the class's own share allows."""
    return min(max(flagged * min(precision, 1), flagged + rate - 1, 0), rate)


def _certain(share: float) -> tuple[float, Interval]:
    """To flag none or all leaves no doubt."""
    return float(round(share)), (float(round(share)),) * 2


def _stated(share: float, rows: float) -> tuple[float, Interval]:
    """Near 0 and 1 the interval is drawn inward, as a third of a row each way would draw it."""
    low, high = share_interval((share * rows + 1 / 3) / (rows + 2 / 3), rows + 0.5)
    return share, (min(low, share), max(high, share))
