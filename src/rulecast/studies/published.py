"""The rule set beside the errors in A. A. Ivakhnenko's dissertation (MIPT, 2010)."""

import numpy as np
from matplotlib.figure import Figure

from rulecast.errors import InputError
from rulecast.studies.drawing import add_legend, panels
from rulecast.studies.records import Record, Records, field, mean, percent_interval, where
from rulecast.studies.result import Result
from rulecast.studies.study_run import StudyRun
from rulecast.studies.tables import ENDING, Labelled, load, table_paths
from rulecast.studies.trials import fit, folds_of, measure

# Test error in %, over 10 folds. WV is weighted voting and DL a decision list. MC corrects by
# sampled splits, and SC by the bound. The liver table is known as bupa.
METHODS = ("WV", "WV + MC", "WV + SC", "DL", "DL + MC", "DL + SC")
ERRORS = {
    "australian": (14.9, 13.9, 14.1, 15.1, 14.5, 14.4),
    "heart": (20.1, 19.5, 19.3, 20.5, 19.8, 19.5),
    "hepatitis": (19.0, 18.3, 18.1, 19.5, 18.7, 18.6),
    "labor": (14.0, 13.2, 13.4, 14.7, 13.8, 13.6),
    "bupa": (32.3, 30.7, 30.2, 35.8, 32.8, 32.3),
}
VARIANTS = {"default": {}, "none": {"correction": "none"}}


def published(run: StudyRun) -> Result:
    """The default rule set, and an uncorrected one, over 10 × 10 folds."""
    paths = table_paths(run.data) if run.data else {}
    names = [name for name in ERRORS if name in paths]
    if not names:
        files = ", ".join(name + ENDING for name in ERRORS)
        raise InputError(f"this study needs a folder that holds one or more of {files}")
    repeats, folds = (1, 5) if run.quick else (10, 10)
    tables = {name: load(name, paths[name]) for name in names}
    tasks = [
        ({"table": name, "repeat": repeat, "fold": fold}, *parts)
        for name, table in tables.items()
        for repeat in range(repeats)
        for fold, parts in enumerate(folds_of(table, folds, run.seed * repeats + repeat))
    ]
    records = run.gather(_try, tasks)
    summary = []
    for name in names:
        default, plain = (where(records, table=name, variant=variant) for variant in VARIANTS)
        error = percent_interval(field(default, "error"), 1 / (folds - 1), len(tables[name].y))
        best, method = min(zip(ERRORS[name], METHODS, strict=True))
        summary.append(
            {
                "table": name,
                "error": error.mean,
                "low": error.low,
                "high": error.high,
                "conditions": mean(field(default, "conditions")),
                "uncorrected": mean(field(plain, "error")),
                "best published": best,
                "by": method,
                "matched": round(error.mean, 1) <= best,  # To the published table's precision.
            }
        )
    return Result(run.name, records, summary, {"published": _draw(summary)})


def _try(task: Record, train: Labelled, test: Labelled, _: np.random.Generator) -> Records:
    return [
        task | {"variant": variant} | measure(fit("set", train, **parameters), test)
        for variant, parameters in VARIANTS.items()
    ]


def _draw(summary: Records) -> Figure:
    figure, ((axis,),) = panels("Held-out error beside the published errors", 1, 1)
    names, heights = [row["table"] for row in summary], np.arange(len(summary))
    axis.hlines(heights, field(summary, "low"), field(summary, "high"))
    axis.plot(field(summary, "error"), heights, "o", label="default rule set, 95% interval")
    axis.plot(field(summary, "uncorrected"), heights, "x", label="with no correction")
    errors = np.ravel([ERRORS[name] for name in names])
    axis.plot(errors, heights.repeat(len(METHODS)) + 0.25, "k|", label="the six published methods")
    axis.set_yticks(heights, names)
    axis.set(xlabel="error, %", ylim=(len(names) - 0.4, -0.5))
    add_legend(figure, 3)
    return figure
