"""The thesis's open question: when does predicted informativeness give better rules?"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from rulecast.studies.drawing import add_legend, panels
from rulecast.studies.records import Record, Records, field, grouped, interval, mean, where
from rulecast.studies.result import Result
from rulecast.studies.study_run import StudyRun
from rulecast.studies.synthetic import make_conjunction
from rulecast.studies.tables import Labelled, small_tables
from rulecast.studies.trials import LEARNERS, fit, folds_of, measure
from rulecast.table.frames import as_table

CORRECTIONS = ("none", "resample", "bound", "expected")
# Without a correction nothing stops the search. To tell better rules from fewer rules, CUT is
# that model cut back to as many rules as "resample" kept.
CUT, DEFAULT = "none, cut", "default"
# The defaults do more than correct, so the corrections are compared on the plain learners.
PLAIN: dict[str, Record] = {"set": {"criterion": "gain"}, "list": {"guided": False}}
COLOURS = {
    "resample": "tab:blue",
    "bound": "tab:orange",
    "expected": "tab:red",
    CUT: "tab:gray",
    DEFAULT: "tab:green",
}
BASELINES = ("none", CUT, "resample")
MEASURES = {
    "error": "held-out error, points",
    "rules": "rules",
    "conditions": "conditions",
    "forecast_error": "forecast error, points",
    "forecast_bias": "forecast bias, points",
    "theory_error": "error of the theory's precision, points",
    "theory_bias": "bias of the theory's precision, points",
}
DRAWN = ("error", "conditions", "forecast_error")
FACTORS: dict[str, tuple[Any, ...]] = {
    "truth": ("box", "plane"),
    "rows": (60, 240, 960),
    "noise": (0.0, 0.1, 0.3),
    "irrelevant": (0, 20),
}
DIMENSION = 3
TEST_ROWS = 5000


def learners(run: StudyRun) -> Result:
    """The four corrections in the rule set and the rule list, on the same samples."""
    repeats, folds = (1, 2) if run.quick else (2, 5)
    tables = small_tables(run.data)[: 2 if run.quick else None]
    cells = [dict(zip(FACTORS, one, strict=True)) for one in itertools.product(*FACTORS.values())]
    if run.quick:
        cells = where(cells, rows=60, noise=0.1)
    tasks: list[tuple[Any, ...]] = [
        ({"data": "synthetic", **cell, "trial": trial}, None)
        for cell in cells
        for trial in range(repeats)
    ]
    tasks += [
        ({"data": "real", "table": table.name, "trial": trial}, parts)
        for table in tables
        for trial, parts in enumerate(folds_of(table, folds, run.seed))
    ]
    records = run.gather(_compare, tasks)
    pairs = list(paired_intervals(records, folds))
    summary = [
        {"data": data, "model": model, "correction": correction}
        | {name: where(group, measure=name)[0]["mean"] for name in MEASURES}
        | {
            f"error less {base}": _described(where(group, measure="error", baseline=base)[0])
            for base in ("none", "resample")
        }
        for (data, model, correction), group in grouped(
            where(pairs, factor="all"), "data", "model", "correction"
        ).items()
    ]
    figures = {
        f"learners-{data}": _draw(group, data) for (data,), group in grouped(pairs, "data").items()
    }
    return Result(run.name, records, summary, figures, {"learners-pairs": pairs})


def _compare(
    task: Record, parts: tuple[Labelled, Labelled] | None, random: np.random.Generator
) -> Records:
    train, test = parts or _synthetic(task, random)
    records = []
    for model in LEARNERS:
        plain = PLAIN[model]
        fitted = {name: fit(model, train, correction=name, **plain) for name in CORRECTIONS}
        fitted[CUT] = fitted["none"].smaller(max_rules=len(fitted["resample"].rules_))
        fitted[DEFAULT] = fit(model, train)
        records += [
            task | {"model": model, "correction": name} | measure(one, test)
            for name, one in fitted.items()
        ]
    return records


def _synthetic(task: Record, random: np.random.Generator) -> tuple[Labelled, Labelled]:
    """A box, which one rule describes, or a slanted plane, which no few rules do."""
    rows = task["rows"] + TEST_ROWS
    if task["truth"] == "box":
        X, y = make_conjunction(
            rows,
            DIMENSION,
            noise=task["noise"],
            n_irrelevant=task["irrelevant"],
            random_state=random,
        )
    else:
        X = random.random((rows, DIMENSION + task["irrelevant"]))
        y = (X[:, :DIMENSION].mean(axis=1) < 0.5) ^ (random.random(rows) < task["noise"])
    whole = Labelled(task["truth"], as_table(X), y.astype(np.int64))
    return whole.take(np.arange(task["rows"])), whole.take(np.arange(task["rows"], rows))


def paired_intervals(records: Records, folds: int) -> Iterator[Record]:
    """Paired 95% intervals for each correction less each baseline: in all, and at each level."""
    for (data, model), part in grouped(records, "data", "model").items():
        slices = {("all", ""): part}
        for factor in FACTORS if data == "synthetic" else ["table"]:
            slices |= {(factor, level): one for (level,), one in grouped(part, factor).items()}
        for (factor, level), chosen in slices.items():
            variants = {name: one for (name,), one in grouped(chosen, "correction").items()}
            for correction, baseline, name in itertools.product(variants, BASELINES, MEASURES):
                values = field(variants[correction], name)
                gaps = values - field(variants[baseline], name)
                if data == "real" and factor == "all":  # Tables are independent; folds are not.
                    gaps = np.array([mean(table) for table in gaps.reshape(-1, folds)])
                gap = interval(gaps, 1 / (folds - 1) if factor == "table" else 0)
                yield {
                    "data": data,
                    "factor": factor,
                    "level": level,
                    "model": model,
                    "correction": correction,
                    "baseline": baseline,
                    "measure": name,
                    "mean": mean(values),
                    "difference": gap.mean,
                    "low": gap.low,
                    "high": gap.high,
                }


def _described(pair: Record) -> str:
    if pair["correction"] == pair["baseline"]:
        return ""
    return "{difference:.1f} ± {margin:.1f}".format(
        **pair, margin=pair["high"] - pair["difference"]
    )


def _draw(pairs: Records, data: str) -> Figure:
    title = f"Each correction less no correction, on {data} tables: paired 95% intervals"
    figure, axes = panels(title, len(LEARNERS), len(DRAWN), sharey=True, sharex="col")
    levels = list(grouped(pairs, "factor", "level"))
    figure.set_figheight(2.5 + 0.62 * len(levels))
    for row, model in zip(axes, LEARNERS, strict=True):
        for axis, name in zip(row, DRAWN, strict=True):
            axis.axvline(0, color="0.3", linewidth=1)
            for place in range(0, len(levels), 2):
                axis.axhspan(place - 0.5, place + 0.5, color="0.95", zorder=0)
            shown = where(pairs, model=model, measure=name, baseline="none")
            for place, (correction, colour) in enumerate(COLOURS.items()):
                if part := where(shown, correction=correction):
                    heights = np.arange(len(part)) + 0.17 * (place - 2)
                    axis.hlines(heights, field(part, "low"), field(part, "high"), colour, lw=1)
                    axis.plot(field(part, "difference"), heights, ".", c=colour, label=correction)
            axis.set(title=f"Rule {model}: {MEASURES[name]}", ylim=(len(levels) - 0.5, -0.5))
        names = [f"{factor} {level}".removeprefix("table ").strip() for factor, level in levels]
        row[0].set_yticks(range(len(levels)), names, parse_math=False)
    add_legend(figure, len(COLOURS))
    return figure
