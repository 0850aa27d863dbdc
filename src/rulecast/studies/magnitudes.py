"""How large the corrections are: from Q against from EOF (Figure 4), and against length."""

import math

import numpy as np
from matplotlib.figure import Figure

from rulecast.studies.drawing import add_legend, panels, plot_band
from rulecast.studies.records import Records, field, grouped, mean, pearson, where
from rulecast.studies.result import Result
from rulecast.studies.study_run import StudyRun
from rulecast.studies.thesis import (
    LAYERS,
    LOWEST,
    TYPES,
    WHOLE,
    Q,
    Repeats,
    Setting,
    printed_corrections,
)

FORMULAS = (*LAYERS, WHOLE)
# Figure 4's own setting, then each change that is said to lower EOF's corrections below Q's.
VARIATIONS = (
    Setting(100),
    Setting(400),
    Setting(100, noise=0.04),
    Setting(100, position="uniform"),
    Setting(100, position="peripheral"),
)
LENGTHS = (30, 60, 120, 240, 480, 960, 1920)
CURVES = {
    WHOLE: "tab:red",
    Q: "tab:blue",
    LOWEST: "tab:orange",
    "sampled mean": "tab:green",
    "sampled median": "tab:olive",
}
STRUCTURE = {"connectivity": "tab:purple", "inferiority": "tab:brown", "rules": "tab:gray"}
GRAPH_LAYERS = 5


def eof(run: StudyRun) -> Result:
    """Figure 4: the corrections from Q against those from EOF."""
    counts = Repeats.of(run)
    tasks = [(one, number, counts) for one in VARIATIONS for number in range(counts.supersamples)]
    records = run.gather(_both_corrections, tasks)
    summary = [
        {"sample": setting.describe(), "S": setting.length}
        | {method: mean(field(group, method)) for method in (Q, *FORMULAS)}
        for setting in VARIATIONS
        for group in [where(records, **setting._asdict())]
    ]
    shown = where(records, **VARIATIONS[0]._asdict())
    return Result(run.name, records, summary, {"figure-4": _draw_eof(shown)})


def length(run: StudyRun) -> Result:
    """The corrections against the sample's length, bounded and sampled."""
    lengths, samples, splits = (LENGTHS[:2], 2, 50) if run.quick else (LENGTHS, 20, 1000)
    kinds = [Setting(0, noise=0.0), Setting(0), Setting(0, position="uniform")]
    tasks = [
        (kind._replace(length=size), number, splits)
        for kind in kinds
        for size in lengths
        for number in range(samples)
    ]
    records = run.gather(_at_length, tasks)
    parts = {
        kind.describe(): where(records, noise=kind.noise, position=kind.position) for kind in kinds
    }
    summary = []
    for title, part in parts.items():
        for name in (*CURVES, *STRUCTURE):
            means = [mean(field(where(part, length=size), name)) for size in lengths]
            slope = np.polyfit(np.log(lengths), np.log(means), 1)[0] if min(means) > 0 else math.nan
            summary.append(
                {"sample": title, "figure": name}
                | {f"L = {lengths[at]}": means[at] for at in (0, 1, -1)}
                | {"exponent": float(slope)}
            )
    return Result(run.name, records, summary, {"length": _draw_length(parts)})


def _both_corrections(
    setting: Setting, supersample: int, counts: Repeats, random: np.random.Generator
) -> Records:
    whole = setting.draw(random)
    samples = [whole, *(whole.halves(random)[0] for _ in range(counts.subsamples))]
    return [
        setting._asdict()
        | {"supersample": supersample, "rows": len(sample.y), "errors": errors}
        | {method: pair[place] for method, pair in found.items()}
        for sample in samples
        for found in [printed_corrections(sample.family())]
        for place, errors in enumerate(TYPES)
    ]


def _at_length(setting: Setting, number: int, splits: int, random: np.random.Generator) -> Records:
    """Each correction, as the mean over the two types of error, and the graph's lowest layers."""
    family = setting.draw(random).family()
    sampled = family.simulate_for(0.5, TYPES, ties="random", splits=splits, random_state=random)
    graph = family.to_matrix(GRAPH_LAYERS + 1)  # The top layer's edges lead to one more.
    lowest = graph.error_counts < family.fewest_errors + GRAPH_LAYERS
    return [
        setting._asdict()
        | {"sample": number}
        | {method: mean(pair) for method, pair in printed_corrections(family).items()}
        | {
            "sampled mean": mean([one.expected_overfitting for one in sampled]),
            "sampled median": mean([one.epsilon(0.5) for one in sampled]),
            "connectivity": mean(graph.upper_connectivity[lowest]),
            "inferiority": mean(graph.inferiority[lowest]),
            "rules": int(lowest.sum()),
        }
    ]


def _draw_eof(records: Records) -> Figure:
    title = f"Figure 4. Corrections from Q and from EOF: {VARIATIONS[0].describe()}"
    figure, (axes,) = panels(title, 1, len(FORMULAS), sharex=True)
    for axis, method in zip(axes, FORMULAS, strict=True):
        axis.axline((0, 0), slope=1, color="0.7", linewidth=1, label="equal corrections")
        for (rows,), group in grouped(records, "rows").items():
            axis.plot(field(group, Q), field(group, method), ".", label=f"{rows} objects")
        agreement = pearson(field(records, Q), field(records, method))
        axis.set(title=f"{method}: r = {agreement:.2f}", xlabel="from Q")
    axes[0].set_ylabel("from EOF")
    add_legend(figure)
    return figure


def _draw_length(parts: dict[str, Records]) -> Figure:
    title = "Corrections and the graph against length: median and 95% band"
    figure, axes = panels(title, 2, len(parts), sharex=True, sharey="row")
    for column, (name, part) in zip(axes.T, parts.items(), strict=True):
        for axis, curves in zip(column, (CURVES, STRUCTURE), strict=True):
            for curve, colour in curves.items():
                plot_band(axis, part, curve, {"label": curve, "color": colour})
        column[0].set_title(name)
        column[0].set_yscale("symlog", linthresh=1e-3, linscale=0.3)  # A median can be zero.
        column[1].set(xlabel="length", yscale="log")
    axes[0, 0].set(ylabel="correction", ylim=(0, None))
    axes[1, 0].set_ylabel(f"in the lowest {GRAPH_LAYERS} layers")
    add_legend(figure)
    return figure
