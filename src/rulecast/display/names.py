"""A user's names, categories and classes, written so that they read back as they were."""

import json
import re
from collections.abc import Iterable

import numpy as np

from rulecast.display.numbers import exact
from rulecast.printing import printable
from rulecast.table.schema import Label

WORD = re.compile(r"[^\W\d]\w*(?:[.-]\w+)*")
KEYWORDS = frozenset(
    {"always", "and", "default", "else", "false", "if", "in", "inf", "is", "missing", "nan"}
    | {"not", "null", "or", "otherwise", "then", "true", "weight"}
)


def quote(text: str) -> str:
    """A name or a category: bare if it is one plain word, and a JSON string if not."""
    if WORD.fullmatch(text) and text.lower() not in KEYWORDS:
        return text
    return printable(json.dumps(text, ensure_ascii=False))


def describe_label(label: Label) -> str:
    if isinstance(label, str):
        return quote(label)
    return str(bool(label)).lower() if isinstance(label, bool | np.bool_) else exact(label)


def by_class(classes: Iterable[Label], numbers: Iterable[str]) -> str:
    """Such as `bad 20, good 1`. Classes that are numbers themselves are `for_classes`."""
    labels = list(classes)
    if not all(isinstance(label, str) for label in labels):
        return for_classes(labels, numbers)
    pairs = zip(labels, numbers, strict=True)
    return ", ".join(f"{describe_label(label)} {number}" for label, number in pairs)


def for_classes(classes: Iterable[Label], numbers: Iterable[str]) -> str:
    """Such as `20 for class bad, 1 for class good`."""
    pairs = zip(classes, numbers, strict=True)
    return ", ".join(f"{number} for class {describe_label(label)}" for label, number in pairs)
