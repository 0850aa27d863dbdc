"""Every public name has a numpydoc docstring, and no two classes share a name."""

import ast
import dataclasses
import inspect
import re
from collections import Counter
from importlib import import_module
from pathlib import Path

import pytest

import rulecast

PACKAGES = ["rulecast", "rulecast.theory", "rulecast.neighbors", "rulecast.studies"]


def public_names():
    for package in map(import_module, PACKAGES):
        for name in package.__all__:
            if callable(found := getattr(package, name)):
                yield name, found
            for base in getattr(found, "__mro__", ()):
                for member, value in vars(base).items():
                    ours = getattr(getattr(value, "fget", value), "__module__", "")
                    if not member.startswith("_") and str(ours).startswith("rulecast"):
                        yield f"{name}.{member}", getattr(found, member)


NAMES = dict(public_names())


def entries(docstring, section):
    """The names under a heading, each of which must have a description."""
    body = re.search(rf"^{section}\n-+\n(.*?)(?=\n\n\w[\w ]*\n-+\n|\Z)", docstring, re.M | re.S)
    heads = re.findall(r"^(\S[^:\n]*)(?:: .*)?\n    \S", body[1], re.M) if body else []
    return {name.strip(" *") for head in heads for name in head.split(",")}


@pytest.mark.parametrize("name", NAMES)
def test_the_docstring_names_every_parameter_and_the_result(name):
    found = NAMES[name]
    docstring = inspect.getdoc(found)
    assert docstring
    if not callable(found) or (inspect.isclass(found) and issubclass(found, Exception)):
        return
    signature = inspect.signature(found)
    frozen = dataclasses.is_dataclass(found) and found.__dataclass_params__.frozen
    section = "Attributes" if frozen or hasattr(found, "_fields") else "Parameters"
    assert entries(docstring, section) == set(signature.parameters) - {"self"}
    if not inspect.isclass(found) and signature.return_annotation is not None:
        assert re.search(r"^Returns\n-+\n\S.*\n    \S", docstring, re.M)


def test_no_two_classes_share_a_name():
    names = Counter(
        node.name
        for path in Path(rulecast.__file__).parent.rglob("*.py")
        for node in ast.parse(path.read_text(encoding="utf-8")).body
        if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []
