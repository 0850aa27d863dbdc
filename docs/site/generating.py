"""What the site adds to the Markdown pages: navigation, the API and each command's help."""

import inspect
from fnmatch import fnmatchcase
from importlib import import_module

from typer.testing import CliRunner

from rulecast import cli
from rulecast.cli.help import COMMANDS

# Patterns for the ends of the pages' paths, in reading order. The last takes any new page.
NAVIGATION = {
    "Start here": "tutorial forecasts",
    "Guides": "guides/*",
    "Make a model": "learners policies scorecards numbers own-rules",
    "Your data": "input files dependence",
    "Use and check a model": "sql report compare audit refresh",
    "Theory": "floor theory studies neighbors",
    "Reference": "reference commands api model-format limits",
    "The project": "benchmarks performance architecture CHANGELOG *",
}
PACKAGES = ["rulecast", "rulecast.theory", "rulecast.neighbors", "rulecast.studies"]


def navigation(app):
    left = sorted(app.env.found_docs - {app.config.root_doc})
    for caption, patterns in NAVIGATION.items():
        pages = []
        for pattern in patterns.split():
            pages += [page for page in left if fnmatchcase(f"/{page}", f"*/{pattern}")]
            left = [page for page in left if page not in pages]
        if pages:
            yield "\n".join(["```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```"])


def commands(app):
    for title, names in COMMANDS.items():
        yield f"## {title}"
        for name in names:
            ran = CliRunner().invoke(
                cli.app, [name, "--help"], prog_name="rulecast", catch_exceptions=False
            )
            yield f"### rulecast {name}\n\n```text\n{ran.output}```"


def api(app):
    for package in map(import_module, PACKAGES):
        yield f"## {package.__name__}"
        for name in package.__all__:
            yield described(f"{package.__name__}.{name}", getattr(package, name))


def described(name, value):
    if inspect.isclass(value):
        directive = f".. autoclass:: {name}\n   :members: {', '.join(own_members(value))}"
    elif callable(value):
        directive = f".. autofunction:: {name}"
    else:
        directive = f".. py:data:: {name}\n\n   ``{', '.join(value)}``"
    return f"```{{eval-rst}}\n{directive}\n```"


def own_members(kind):
    """Methods and properties, inherited ones too, but not those of scikit-learn or of tuples."""
    return [
        name
        for name, member in inspect.getmembers(kind)
        if not name.startswith("_")
        and str(getattr(getattr(member, "fget", member), "__module__", "")).startswith("rulecast")
    ]


def extend(app, page, source):
    additions = {"README": navigation, "docs/site/commands": commands, "docs/site/api": api}
    if page in additions:
        source[0] = "\n\n".join([source[0], *additions[page](app)])


def setup(app):
    app.connect("source-read", extend)
