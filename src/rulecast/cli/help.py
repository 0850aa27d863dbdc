"""`--help`, in sections by purpose.

Typer has sections only in its Rich output, which starts slowly and reads brackets as markup.
"""

from collections.abc import Mapping
from typing import Any

from typer.core import TyperCommand, TyperGroup

_WIDEST_TERM = 26  # Longer ones get a line of their own.

# Each is the function `command` of the module of that name.
COMMANDS = {
    "Make a model": {
        "fit": "Learn rules from a table, each with a forecast.",
        "find": "Find segments where a class is common, or a number high or low.",
        "rules": "Make a model of rules that you wrote or edited.",
        "show": "Print a model, or take one of another size from it.",
    },
    "Use it": {
        "predict": "Add a prediction to each row of a file.",
        "explain": "Show why a row got its prediction.",
        "sql": "Print the model as a query.",
    },
    "Check it, and keep it up to date": {
        "report": "Write one HTML file for a reviewer.",
        "compare": "Compare a new model with the one in use.",
        "audit": "Test the forecasts on newer rows.",
        "refresh": "Update a model with as few changes as will do.",
    },
    "Theory and research": {
        "bound": "Print proven floors, or bound how much a search overfits.",
        "neighbors": "Fit and analyse a nearest-neighbour model.",
        "study": "Rerun an experiment on the theory or the learners.",
    },
}

_LEARNING = {
    "Size of the model": "--max-rules --max-conditions --max-total-conditions --min-coverage",
    "Which columns the rules may use": "--ignore --keep --derive --monotone",
    "Weights, groups and time": "--weight --groups --no-groups --time --no-time",
    "The search (the defaults suit most tables)": "--criterion --correction --beam-width",
}
_WEIGHTS = {"Weights and groups": "--weight --no-weight --groups --no-groups"}
_AUDITING = {"Periods": "--by --every", "When to raise an alarm": "--alpha --tolerance"} | _WEIGHTS
_REASONS = {"Reasons for a flag": "--reasons --label --wording"}

# An option that no section names is one of its command's main options, which come first.
SECTIONS = {
    "fit": {
        "Flag one class, for an aim": "--label --alert-budget --min-recall --min-precision"
        " --guaranteed --gain --class-cost --baseline"
    }
    | _LEARNING,
    "find": {"What a rule must reach": "--min-precision --guaranteed --max-p-value --alert-budget"}
    | _LEARNING,
    "rules": {
        "Rules in SQL": "--label --otherwise --dialect",
        "Groups and time in --data": "--groups --no-groups --time --no-time",
    },
    "predict": {"Columns of the output": "--keep --bare --rules --verbatim"} | _REASONS,
    "explain": _REASONS,
    "sql": _REASONS,
    "compare": {"Groups": "--groups --no-groups"},
    "report": _AUDITING,
    "audit": _AUDITING,
    "refresh": {"A new aim": "--alert-budget --min-recall --min-precision --gain"} | _WEIGHTS,
    "bound": {
        "The search to bound, on DATA": "--target --label --features --signs --criterion"
        " --max-thresholds",
        "The bound, on DATA": "--confidence --failure --train-size --splits --plot",
    },
    "neighbors": {
        "Columns and distance": "--ignore --keep --scaling --equal-weights --metric",
        "Cross-validation": "--max-k --train-size --ties --groups --no-groups",
    },
}
_LAST_SECTIONS = {
    "Reading the table (if it is misread, or an error asks)": "--missing --text --order --decimal"
    " --date-order --encoding --delimiter --header --footer --sheet",
    "General": "--json --jobs --seed --help",
}


class SectionedCommand(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        arguments, options = [], {}
        for parameter in self.get_params(ctx):
            if parameter.param_type_name == "argument":
                arguments.append(parameter.get_help_record(ctx))
            else:
                options[max(parameter.opts, key=len)] = parameter.get_help_record(ctx)
        sections = {
            title: [options.pop(flag) for flag in flags.split() if flag in options]
            for title, flags in (SECTIONS.get(self.name or "", {}) | _LAST_SECTIONS).items()
        }
        _write(formatter, {"Arguments": arguments, "Main options": [*options.values()]} | sections)


class SectionedGroup(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        _write(formatter, {title: [*lines.items()] for title, lines in COMMANDS.items()})


def _write(formatter: Any, sections: Mapping[str, list[Any]]) -> None:
    """The descriptions start in the same column in every section."""
    widest = max(len(term) for lines in sections.values() for term, _ in lines)
    for title, lines in sections.items():
        if lines:
            with formatter.section(title):
                formatter.write_dl(
                    [(term.ljust(min(widest, _WIDEST_TERM)), text) for term, text in lines]
                )
