"""How far the bounds lie above the true probability of overfitting."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.special import bdtri

from rulecast.studies.drawing import add_legend, panels
from rulecast.studies.precisions import PRECISIONS, Search, precisions
from rulecast.studies.records import Records, field, grouped
from rulecast.studies.result import Result
from rulecast.studies.study_run import StudyRun
from rulecast.studies.tables import Labelled, small_tables
from rulecast.studies.thesis import Setting
from rulecast.table.frames import as_table
from rulecast.theory import (
    Conjunctions,
    Family,
    MonotoneChain,
    MonotoneLattice,
    Overfitting,
    UnimodalChain,
)
from rulecast.theory.columns import feature_of
from rulecast.theory.measure import Floats

CURVES: dict[str, dict[str, Any]] = {
    "true": {"label": "exact, or from sampled splits", "color": "tab:green", "linewidth": 3},
    "SC": {"label": "splitting-connectivity bound", "color": "tab:blue"},
    "VC": {"label": "Vapnik-Chervonenkis bound", "color": "tab:red", "linestyle": "--"},
    "order": {"label": "order statistic of 1,000 splits", "color": "tab:orange"},
}
RISKS = {"median": 0.5, "95%": 0.05}
MOST_EXACT = 20  # Objects, of a sample whose splits are all tried.
LEAST_SHOWN = 1e-3
COLUMNS = 4
PROVING_SPLITS, FAILURE = 1000, 0.001  # As in `rulecast bound`.


def tightness(run: StudyRun) -> Result:
    """Q(ε) against its bounds, and the best rule's precision against its floors."""
    scale, splits = (2, 200) if run.quick else (10, 10_000)
    # The closed forms need a height of the test size, so a fifth of the objects are for testing.
    shape = 20 * scale, 2 * scale, 4 * scale
    sources: list[tuple[str, Any]] = [
        ("monotone chain", MonotoneChain(*shape)),
        ("unimodal chain", UnimodalChain(*shape)),
        ("lattice, 2 axes", MonotoneLattice(*shape, 2)),
        ("lattice, 3 axes", MonotoneLattice(*shape, 3)),
        ("2 features, 10% noise", Setting(10 + scale)),
        ("2 features, no noise", Setting(20 * scale, noise=0.0)),
        ("2 features, 10% noise", Setting(20 * scale)),
        ("3 features, 10% noise", Setting(20 * scale, dimension=3)),
    ]
    tables = small_tables(run.data)[: 2 if run.quick else None]
    sources += [(table.name, table) for table in tables]
    records = run.gather(_measure, [(name, source, splits) for name, source in sources])
    families = grouped(records, "family", "length", "kind")
    summary = [
        {"family": name, "L": length, "rules": group[0]["rules"], "truth": kind}
        | {
            f"{curve} {level}": _least_deviation(group, curve, risk)
            for level, risk in RISKS.items()
            for curve in CURVES
        }
        | {figure: group[0][figure] for figure in PRECISIONS}
        | {"violations": _violations(group)}
        for (name, length, kind), group in families.items()
    ]
    return Result(run.name, records, summary, {"tightness": _draw(families)})


def _measure(name: str, source: Any, splits: int, random: np.random.Generator) -> Records:
    """The curves, at every deviation where one of them steps."""
    search = _search(source, random)
    family, truth = _truth(source, search, splits, random)
    size = truth.sizes.train
    drawn = family.simulate(size, splits=PROVING_SPLITS, random_state=random)
    bounds = family.bounds(size), family.vc_bounds(size)
    steps = np.unique(np.concatenate([one.deviations.values for one in (truth, *bounds)]))
    curves = [truth.probability(steps), *(one.probability(steps) for one in bounds)]
    curves.append(_proven_probability(drawn, steps))
    shared = {"family": name, "length": family.length, "rules": family.size, "kind": truth.kind}
    shared |= precisions(search, max(splits // 100, 5), random)
    return [
        shared | dict(zip(("eps", "standard_error", *CURVES), values, strict=True))
        for values in np.column_stack([steps, truth.probability_se(steps), *curves]).tolist()
    ]


def _proven_probability(sampled: Overfitting, steps: Floats) -> Floats:
    """The least η at which the order statistic lies below each step: a binomial limit."""
    reached = np.round(sampled.probability(steps) * PROVING_SPLITS)
    limits: Floats = bdtri(reached, PROVING_SPLITS, FAILURE)
    return np.where(reached < PROVING_SPLITS, limits, 1.0)


def _truth(
    source: Any, search: Search | None, splits: int, random: np.random.Generator
) -> tuple[Family, Overfitting]:
    if search is None:
        return source.to_matrix(), source.closed_form(source.length - source.height)
    family = search.family()
    if family.length <= MOST_EXACT:
        return family, family.exact(0.5)
    return family, family.simulate(0.5, splits=splits, random_state=random)


def _search(source: Any, random: np.random.Generator) -> Search | None:
    """A real table's is on the two features that gain most alone, each with its better sign."""
    if isinstance(source, MonotoneLattice | UnimodalChain):
        return None
    if isinstance(source, Setting):
        X, y = source.draw(random)
        drawn = Labelled("", as_table(X), y.astype(np.int64))
        return Search(drawn, [one.name for one in drawn.X.columns], ["<="] * source.dimension)
    features = []
    for column in source.X.columns:
        _, missing = source.X.values[column.name]
        if missing is None or not missing.all():
            names = [f"{column.name}={category}" for category in column.categories]
            merits = [_merit(source, name) for name in names or [column.name]]
            features.append(max(merits, key=lambda one: one[0]))
    _, signs, chosen = zip(*sorted(features, key=lambda one: -one[0])[:2], strict=True)
    return Search(source, chosen, signs)


def _merit(table: Labelled, name: str) -> tuple[float, str, str]:
    ranks = feature_of(table.X, name).ranks
    rule = Conjunctions(ranks, table.y, n_jobs=1).best("gain")
    return rule.score, rule.signs[0], name


def _least_deviation(records: Records, curve: str, risk: float) -> float:
    """ε(η): the last step that more than a share `risk` of splits reach."""
    return float(field(records, "eps")[field(records, curve) > risk + 1e-12].max())


def _violations(records: Records) -> int:
    """Steps at which the truth exceeds the bound by more than sampling or rounding explains."""
    slack = 3 * field(records, "standard_error") + 1e-9
    return int(np.sum(field(records, "true") - slack > field(records, "SC")))


def _draw(families: dict[tuple[Any, ...], Records]) -> Figure:
    rows = math.ceil(len(families) / COLUMNS)
    figure, axes = panels("The probability of overfitting and its bounds", rows, COLUMNS)
    for axis, ((name, length, kind), records) in zip(axes.flat, families.items(), strict=False):
        for curve, style in CURVES.items():
            axis.step(field(records, "eps"), field(records, curve), where="pre", **style)
        axis.set_title(f"{name}\nL = {length}, {kind}", parse_math=False)
        end = 1.05 * max(_least_deviation(records, "VC", LEAST_SHOWN), 0.01)
        axis.set(xlim=(0, end), xlabel="ε", yscale="log", ylim=(LEAST_SHOWN, 1.4))
    for axis in axes[:, 0]:
        axis.set_ylabel("Q(ε)")
    for axis in axes.flat[len(families) :]:
        axis.remove()
    add_legend(figure, len(CURVES))
    return figure
