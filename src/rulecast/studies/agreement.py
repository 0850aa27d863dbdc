"""Do the observable and the unobservable criterion agree? Figures 1, 2, 3, 5 and 6."""

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.figure import Figure

from rulecast.studies.drawing import add_legend, panels, plot_band
from rulecast.studies.records import Records, band, field, grouped, mean, pearson, where
from rulecast.studies.result import Result
from rulecast.studies.study_run import StudyRun
from rulecast.studies.synthetic import POSITIONS
from rulecast.studies.thesis import FEWEST, LOWEST, WHOLE, Q, Repeats, Setting, compare_criteria

# The thesis names no criterion. The figures use the first. Under p - n, corrections only shift
# the criterion, so the correlation within a subsample is 1 by construction.
CRITERIA = ("gain", "precision", "sqrt")
SIDES = ("observable", "unobservable")
TICKS = (-1, 0, 0.5, 0.9, 0.99, 0.999, 1)
SOURCES = {
    "subsample": {"label": "corrections from the subsample", "color": "tab:blue"},
    "zero": {"label": "control: zero corrections", "color": "tab:orange"},
    "random": {"label": "control: random corrections", "color": "tab:green"},
}
MARKERS = {0.0: "D", 0.1: "o", 0.5: "s"}
COLOURS = dict(zip(POSITIONS, ("tab:blue", "tab:green", "tab:red"), strict=True))
LENGTHS = (20, 32, 48, 80, 120, 180, 260, 400)
# Each figure's panels: a method, and a setting whose length is left open.
FIGURES = {
    "2": [(Q, Setting(0, position=position)) for position in POSITIONS],
    "3": [(method, Setting(0)) for method in (WHOLE, LOWEST, FEWEST)],
    "5": [(method, Setting(0, noise=0.2)) for method in (WHOLE, LOWEST, FEWEST)],
    "6": [(method, Setting(0, dimension=3)) for method in (WHOLE, LOWEST, FEWEST)],
}


def scatter(run: StudyRun) -> Result:
    """Figure 1: the two criteria at L = K = 60, by noise level and position."""
    settings = [Setting(120, noise, position) for noise in MARKERS for position in POSITIONS]
    records = where(_compare(run, settings, CRITERIA), method=Q)
    summary = []
    for (criterion,), part in grouped(records, "criterion").items():
        levels = {f"{noise:.0%}": where(part, noise=noise) for noise in MARKERS} | {"all": part}
        for noise, level in levels.items():
            sources = {source: where(level, source=source) for source in SOURCES}
            summary.append(
                {"criterion": criterion, "noise": noise}
                | {
                    f"r, {source}": pearson(*(field(group, f"first_{side}") for side in SIDES))
                    for source, group in sources.items()
                }
                | {
                    side: mean(field(sources["subsample"], f"mean_{side}"))
                    for side in (*SIDES, "hidden")
                }
                | {"uncorrected": mean(field(sources["zero"], "mean_observable"))}
            )
    figure = _draw_scatter(where(records, criterion=CRITERIA[0]))
    return Result(run.name, records, summary, {"figure-1": figure})


def correlation(run: StudyRun) -> Result:
    """Figures 2, 3, 5 and 6: the correlation of the two criteria against length."""
    lengths = LENGTHS[:2] if run.quick else LENGTHS
    kinds = dict.fromkeys(setting for parts in FIGURES.values() for _, setting in parts)
    settings = [kind._replace(length=length) for kind in kinds for length in lengths]
    records = _compare(run, settings, CRITERIA[:1])
    names = (*Setting._fields, "method", "source")
    bands = [
        dict(zip(names, key, strict=True))
        | dict(zip(("median", "low", "high"), band(values).tolist(), strict=True))
        | {"undefined": int(np.isnan(values).sum())}
        for key, group in grouped(records, *names).items()
        for values in [field(group, "correlation")]
    ]
    summary = [
        {"figure": number, "sample": setting.describe(), "method": method, "S": length}
        | {one["source"]: "{median:.3f} ({low:.3f})".format(**one) for one in group}
        for number, parts in FIGURES.items()
        for method, setting in parts
        for (length,), group in grouped(_panel(bands, method, setting), "length").items()
        if length in (120, lengths[-1])
    ]
    figures = {f"figure-{number}": _draw_bands(records, number) for number in FIGURES}
    return Result(run.name, records, summary, figures, {"correlation-bands": bands})


def _compare(run: StudyRun, settings: Iterable[Setting], criteria: Sequence[str]) -> Records:
    counts = Repeats.of(run)
    numbers = range(counts.supersamples)
    tasks = [(setting, number, counts, criteria) for setting in settings for number in numbers]
    return run.gather(compare_criteria, tasks)


def _panel(records: Records, method: str, setting: Setting) -> Records:
    _, noise, position, dimension = setting
    return where(records, method=method, noise=noise, position=position, dimension=dimension)


def _draw_scatter(records: Records) -> Figure:
    title = "Figure 1. Predicted information gain at L = K = 60, with corrections from Q"
    figure, (axes,) = panels(title, 1, len(SOURCES), sharex=True, sharey=True)
    for axis, (source, style) in zip(axes, SOURCES.items(), strict=True):
        axis.axline((0, 0), slope=1, color="0.7", linewidth=1)
        groups = grouped(where(records, source=source), "position", "noise")
        for (position, noise), group in sorted(groups.items()):
            axis.plot(
                *(field(group, f"first_{side}") for side in SIDES),
                MARKERS[noise],
                color=COLOURS[position],
                markersize=4,
                fillstyle="none",
                label=f"{noise:.0%} noise, {position}",
            )
        axis.set(title=style["label"], xlabel="observable")
    axes[0].set_ylabel("unobservable")
    add_legend(figure, len(POSITIONS))
    return figure


def _draw_bands(records: Records, number: str) -> Figure:
    title = f"Figure {number}. Correlation of the two criteria: median and 95% band"
    figure, axes = panels(title, 2, 3, sharex=True, sharey="row", height_ratios=(5, 1))
    figure.set_figheight(5)
    for (upper, lower), (method, setting) in zip(axes.T, FIGURES[number], strict=True):
        shown = _panel(records, method, setting)
        for source, style in SOURCES.items():
            plot_band(upper, where(shown, source=source), "correlation", style)
        plot_band(lower, where(shown, source="subsample"), "clipped", {"color": "0.3"})
        upper.set_title(f"{method}\n{setting.describe()}")
        # All that tells the curves apart lies close to 1, so the scale stretches there.
        upper.set_yscale(
            "function", functions=(lambda r: -np.log(1.001 - r), lambda y: 1.001 - np.exp(-y))
        )
        upper.set_ylim(-1, 1)
        upper.set_yticks(TICKS, map(str, TICKS))
        lower.set(xlabel="length of the supersample", ylim=(-0.1, 1.1))
    axes[0, 0].set_ylabel("correlation")
    axes[1, 0].set_ylabel("share\nclipped")
    add_legend(figure)
    return figure
