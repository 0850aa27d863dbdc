"""An analysis in words."""

from typing import Any

from rulecast.display.grid import grid

SHOWN_CLASSES = 5


def describe(summary: dict[str, Any]) -> str:
    """The text of `Analysis.summary()`."""
    sections = [
        _result(summary),
        _more_data(summary),
        _duplicates(summary),
        _suspects(summary["suspects"]),
        _diagnostics(summary["diagnostics"], summary["rows"]),
        [f"Distance: {summary['metric']}, after these steps", *_indented(summary["encoding"])],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections)


def _result(summary: dict[str, Any]) -> list[str]:
    tried = [entry["k"] for entry in summary["by_k"]]
    error, spread, baseline = (
        summary[key] for key in ("error", "standard_error", "baseline_error")
    )
    classes = sorted(summary["by_class"], key=lambda entry: -entry["error"])
    worst = [f"{entry['label']!r} {entry['error']:.1%}" for entry in classes[:SHOWN_CLASSES]]
    if len(classes) > SHOWN_CLASSES:
        worst.append(f"and {len(classes) - SHOWN_CLASSES} more")
    lines = [
        f"The mean over all ways to train on {summary['train_size']:,} of the"
        f" {summary['rows']:,} rows and test on the rest.",
        f"Always naming the commonest class errs on {baseline:.1%}.",
        f"By class, worst first: {', '.join(worst)}.",
    ]
    if summary["optimism"] >= 0.001:
        lines.insert(1, f"Picking the best k flatters it: add about {summary['optimism']:.1%}.")
    if error + summary["optimism"] + 2 * spread >= baseline:
        lines.append("kNN is not clearly better than naming the commonest class.")
    if len(tried) > 1 and summary["best_k"] == max(tried):
        lines.append("The best k is the largest that was tried: a larger one may do better.")
    if summary["duplicates"]["flatter"]:
        lines.append("Repeated rows may flatter this error: see Duplicates.")
    return [
        f"Best k: {summary['best_k']} (tried {min(tried)} to {max(tried)})",
        f"Error to expect: {error:.1%} (standard error about {spread:.1%})",
        *_indented([*lines, *summary["notes"]]),
    ]


def _more_data(summary: dict[str, Any]) -> list[str]:
    more = summary["more_data"]
    return [
        "More data: " + ("likely to help" if more["helps"] else "no clear sign that it would help"),
        f"  From {more['half_size']:,} to {summary['train_size']:,} training rows, the error goes"
        f" from {more['error_at_half']:.1%} to {summary['error']:.1%}.",
    ]


def _duplicates(summary: dict[str, Any]) -> list[str]:
    found, lines = summary["duplicates"], []
    if found["repeats"]:
        lines.append(f"Rows that repeat another, label included: {found['repeats']:,}.")
        lines.append(
            f"If they are copies, and not separate cases, expect {found['error_without']:.1%}."
            if found["flatter"]
            else f"Without them the error is {found['error_without']:.1%}."
        )
    if found["conflicts"]:
        lines.append(f"Rows whose values also appear under another label: {found['conflicts']:,}.")
    verdict = "they flatter the error" if found["flatter"] else "they do not flatter the error"
    return [f"Duplicates: {verdict if lines else 'none'}", *_indented(lines)]


def _suspects(suspects: list[dict[str, Any]]) -> list[str]:
    cells = [
        [str(row["row"]), f"{row['score']:.0%}", repr(row["label"]), repr(row["suggested"])]
        for row in suspects
        if row["score"] > 0.5
    ]
    if not cells:
        return ["Suspect labels: none listed"]
    header = ["row", "misclassified", "label", "neighbours say"]
    return ["Suspect labels (row 1 is the first below the header)", *_table([header, *cells])]


def _diagnostics(found: dict[str, Any], rows: int) -> list[str]:
    scope = f"a random {found['rows']:,} of {rows:,} rows" if found["sampled"] else "all rows"
    margin = "none" if found["median_margin"] is None else f"{found['median_margin']:.2f}"
    cells = [["figure", "kind", "mean ε", "risk", "assumption"]]
    for name, figure in found["figures"].items():
        held = f"{figure['assumption']}: held for {figure['held']:.0%} of rows"
        kind = f"bound on {figure['of']} ε" if figure["of"] else figure["kind"]
        numbers = f"{figure['mean']:.4f}", f"{figure['risk']:.1%}"
        cells.append([name, kind, *numbers, held if figure["assumption"] else ""])
    lines = [
        f"Median margin: {margin}. Covered at 95% stability: {found['covered_at_95']:.0%} of rows.",
        f"Distances to other classes lean right for {found['right_asymmetric']:.0%} of rows.",
        "ε is the chance that a row of another class displaces a row's own neighbour.",
        "Risk is the mean of 1 - stability. It is not the error, nor a bound on it.",
    ]
    title = f"Distance diagnostics at k = {found['k']}, on {scope}"
    return [title, *_indented(lines), *_table(cells)]


def _table(rows: list[list[str]]) -> list[str]:
    return _indented(grid(rows, "<" * len(rows[0])))


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]
