"""The report: one HTML file that runs no script and asks the network for nothing."""

import hashlib
import io
import json
from base64 import b64encode
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup
from matplotlib import style
from matplotlib.figure import Figure

from rulecast.applying.new_rows import describe_unseen
from rulecast.applying.sources import is_path, model_of
from rulecast.auditing.result import causes_in, period_verdict
from rulecast.display.names import describe_label, quote
from rulecast.display.numbers import amount, counted, percent
from rulecast.errors import InputError
from rulecast.printing import printable
from rulecast.report import alarms, rule_plots, summary, tables
from rulecast.report.evidence import Evidence, gather_evidence
from rulecast.rules.captions import floor_legend, formulas, legend
from rulecast.rules.conditions import describe_conditions
from rulecast.rules.lists import describe_list, named_lists
from rulecast.rules.model import Model, describe_fit
from rulecast.rules.storage import dumps
from rulecast.writing import PathLike, check_output, write_text

PLOT_INCHES = (4.6, 3.3)  # Two fit across a sheet of paper, and one is legible on a phone.
# Matplotlib's own defaults, whatever the user's are, and the same bytes each time.
_STYLE: Any = ["default", {"svg.hashsalt": "rulecast", "font.size": 9}]


def write_report(
    model: Any, path: PathLike, X: Any = None, y: Any = None, **options: Any
) -> Evidence | None:
    """Write a model's report: one HTML file, for a reviewer.

    Parameters
    ----------
    model : estimator or Model
        A fitted model, or one that a person wrote.
    path : path
        The file to write. Its name ends in .html.
    X : table or path, optional
        With rows, the page adds overlap and calibration and, unless they are the training rows,
        the audit.
    y : str or array-like, optional
        The target, as in `audit`.
    **options : dict
        `training`, `against`, `sample_weight`, `groups`, `by`, `every`, `alpha`, `tolerance` and
        `reading`, as in `gather_evidence`.

    Returns
    -------
    Evidence or None
        What was measured on `X`.
    """
    model = model_of(model)
    check_report_path(path, X if is_path(X) else None)
    if X is None and (y is not None or options):
        raise InputError(f"{'y' if y is not None else next(iter(options))} needs the rows, X")
    evidence = None if X is None else gather_evidence(model, X, y, **options)
    write_text(path, render(model, evidence, Path(X).name if is_path(X) else None))
    return evidence


def check_report_path(path: PathLike, *inputs: PathLike | None) -> None:
    """Refuse, before any work is done, a name that is surely meant for another file."""
    check_output(path, *inputs)
    if Path(path).suffix.lower() not in (".html", ".htm", ""):
        raise InputError(f"cannot write a report to {path}: its name must end in .html")


def render(model: Model, evidence: Evidence | None, source: str | None = None) -> str:
    """The page. `source` names the file that the evidence came from."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("rulecast.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
    )
    environment.filters |= {
        "percent": percent,
        "amount": amount,
        "label": describe_label,
        "counted": counted,
        "json": lambda value: json.dumps(value, ensure_ascii=False),
    }
    environment.tests["below_base_rate"] = tables.is_below_base_rate
    environment.globals |= {
        "legend": legend,
        "floor_legend": floor_legend,
        "formulas": formulas,
        "named_lists": named_lists,
        "describe_list": describe_list,
        "quote": quote,
        "describe_conditions": describe_conditions,
        "describe_fit": describe_fit,
        "tables": tables,
        "summary": summary,
        "alarms": alarms,
        "causes_in": causes_in,
        "period_verdict": period_verdict,
        "plots": rule_plots,
        "draw": _draw,
    }
    return environment.get_template("report.html").render(
        model=model,
        evidence=evidence,
        source=source,
        marks=alarms.marks(evidence.audit if evidence else None),
        columns=model.used_columns,
        unseen=describe_unseen(evidence.audit.unseen) if evidence and evidence.audit else [],
        fingerprint=hashlib.sha256(dumps(model).encode()).hexdigest(),
        version=version("rulecast"),
    )


def _draw(plot: Callable[..., None], *arguments: Any) -> str:
    """A plot as the address of an image that holds its own content."""
    with style.context(_STYLE):
        figure, drawing = Figure(PLOT_INCHES, layout="constrained"), io.BytesIO()
        plot(figure.subplots(), *arguments)
        figure.savefig(drawing, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(drawing.getvalue()).decode()}"
