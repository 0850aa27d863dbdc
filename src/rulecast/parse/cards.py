"""A scorecard, from a draft of its items, its cut-off and its table of risks."""

from collections.abc import Sequence
from itertools import pairwise

from rulecast.parse.building import class_fields, class_in
from rulecast.parse.drafts import Draft, DraftBand, Place
from rulecast.parse.matching import Schema
from rulecast.rules.risks import DECIMALS, Band
from rulecast.rules.scorecard import MAX_POINTS, Item, Scorecard, default_for
from rulecast.table.schema import Label
from rulecast.table.words import some_of


def build_card(draft: Draft, schema: Schema, known: Sequence[Label]) -> Scorecard:
    assert draft.cut_off
    *named, least = draft.cut_off
    label, other = (class_in(one, known, draft.end) for one in named)
    if len(known) > 2:
        raise draft.end.error(f"a scorecard is for two classes, and there are {some_of(known)}")
    if label == other:
        raise draft.end.error("a scorecard names two different classes")
    items = []
    for rule in draft.rules:
        if rule.points is None:
            raise rule.place.error("an item ends with its points, as in `then 2 points`")
        items.append(Item((), label, float(_whole(rule.points, rule.place, MAX_POINTS))))
    classes = tuple(sorted((label, other), key=lambda one: (type(one) is str, one)))
    cut_off = _whole(least, draft.end, MAX_POINTS * max(len(items), 1) + 1)
    return Scorecard(
        **class_fields(draft, schema, items, classes),
        default=default_for(cut_off, classes.index(label)),
        label=label,
        risks=_bands(draft.bands),
    )


def _whole(points: float, place: Place, most: int) -> int:
    if abs(points) > most or points != int(points):
        raise place.error(f"points must be a whole number within ±{most:,}")
    return int(points)


def _bands(written: Sequence[DraftBand]) -> tuple[Band, ...]:
    for before, band in pairwise(written):
        if before.last is None or band.first != before.last + 1:
            raise band.place.error("each line's totals must start where those above it end")
    for band in written:
        if band.percent > 100:
            raise band.place.error("a risk must lie between 0% and 100%")
        if band.last is not None and band.last < band.first:
            raise band.place.error("the totals must run from the lowest to the highest")
    return tuple(Band(band.first, round(band.percent / 100, DECIMALS)) for band in written)
