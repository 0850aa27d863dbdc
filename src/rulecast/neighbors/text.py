"""An analysis in words."""

from typing import Any

from rulecast.display.grid import grid

SHOWN_CLASSES = 5
SHOWN_WEIGHTS = 8


def describe(summary: dict[str, Any]) -> str:
    """The text of `Analysis.summary()`."""
    sections = [
        _result(summary),
        _more_data(summary),
        _duplicates(summary),
        _suspects(summary),
        _diagnostics(summary["diagnostics"], summary["rows"]),
        _distance(summary),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections)


def _result(summary: dict[str, Any]) -> list[str]:
    tried = [entry["k"] for entry in summary["by_k"]]
    error, spread, baseline = (
        summary[key] for key in ("expected_error", "standard_error", "baseline_error")
    )
    classes = sorted(summary["by_class"], key=lambda entry: -entry["error"])
    worst = [f"{entry['label']!r} {entry['error']:.1%}" for entry in classes[:SHOWN_CLASSES]]
    if len(classes) > SHOWN_CLASSES:
        worst.append(f"and {len(classes) - SHOWN_CLASSES} more")
    lines = [
        f"Over {'a sample of the' if summary['sampling_error'] > 1e-9 else 'all'} ways to train on"
        f" {summary['train_size']:,} of the {summary['groups'] or summary['rows']:,}"
        f" {_units(summary)} and test on the rest, it errs on {summary['error']:.1%}.",
        f"Always naming the commonest class errs on {baseline:.1%}.",
        f"By class, worst first: {', '.join(worst)}.",
    ]
    if summary["optimism"] >= 0.0005:
        chosen = "the distance and k" if summary["distances_tried"] else "k"
        lines.insert(1, f"Choosing {chosen} flatters that by about {summary['optimism']:.1%}.")
    if error + 2 * spread >= baseline:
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
        f"  From {more['half_size']:,} to {summary['train_size']:,} training {_units(summary)}, the"
        f" error goes from {more['error_at_half']:.1%} to {summary['error']:.1%}.",
    ]


def _units(summary: dict[str, Any]) -> str:
    return "groups" if summary["groups"] else "rows"


def _duplicates(summary: dict[str, Any]) -> list[str]:
    found, lines = summary["duplicates"], []
    if found["repeats"]:
        lines.append(f"Rows that repeat another, label included: {found['repeats']:,}.")
    if found["error_without"] is not None:
        lines.append(
            f"If they are copies, and not separate cases, expect {found['error_without']:.1%}."
            if found["flatter"]
            else f"Without them the error over all splits is {found['error_without']:.1%}."
        )
    if found["near_copies"]:
        lines.append(f"Rows that nearly repeat another: {found['near_copies']:,}.")
    if found["conflicts"]:
        lines.append(f"Rows whose values also appear under another label: {found['conflicts']:,}.")
    verdict = "they flatter the error" if found["flatter"] else "they do not flatter the error"
    if summary["groups"]:
        verdict = "those within a group do not flatter the error"
    return [f"Duplicates: {verdict if lines or summary['groups'] else 'none'}", *_indented(lines)]


def _suspects(summary: dict[str, Any]) -> list[str]:
    classes = [entry["label"] for entry in summary["by_class"]]
    cells = [
        [
            *(str(row["row"]), f"{row['score']:.2f}", repr(row["label"]), repr(row["suggested"])),
            f"{row['class_probabilities'][classes.index(row['label'])]:.1%}",
        ]
        for row in summary["suspects"]
        if row["suggested"] != row["label"]
    ]
    if not cells:
        return ["Suspect labels: none listed"]
    header = ["row", "score", "label", "neighbours say", "label's probability by formula (4)"]
    return ["Suspect labels (row 1 is the first below the header)", *_table([header, *cells])]


def _distance(summary: dict[str, Any]) -> list[str]:
    lines = list(summary["encoding"])
    if weights := summary["weights"]:
        shown = [f"{name!r} {weight:g}" for name, weight in weights.items()][:SHOWN_WEIGHTS]
        rest = f" and {len(weights) - len(shown):,} more" if len(weights) > len(shown) else ""
        lines.append(f"Weighted, the heaviest first: {', '.join(shown)}{rest}.")
    if tried := summary["distances_tried"]:
        errors = "; ".join(f"{name} {error:.1%}" for name, error in tried.items())
        lines.append(f"Errors of the scalings tried: {errors}.")
    return [f"Distance: {summary['metric']}, after these steps", *_indented(lines)]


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
