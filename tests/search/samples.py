import numpy as np
import pandas as pd

from rulecast.models.options import Options
from rulecast.models.outcomes import read_classes
from rulecast.models.training import prepared
from rulecast.search.finder import Finder, Shape


def sample_of(seed, criterion="newton", classes=2, groups=None, extra=0, **options):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "smooth": random.normal(size=90),
            "tied": random.integers(5, size=90),
            "holed": np.where(random.random(90) < 0.2, np.nan, random.integers(9, size=90)),
            "word": random.choice(["a", "b", None], 90),
            "flag": random.random(90) < 0.4,
        }
    )
    y = np.where(random.random(90) < 0.3, X.tied > 2, random.integers(classes, size=90))
    for place in range(extra):  # Numbers and words, with few values and with many.
        column = random.integers(1 + place, size=90)
        X[f"extra{place}"] = column if place % 4 else [f"w{code % 11}" for code in column]
    options = Options(criterion=criterion, random_state=seed, **options)
    with prepared(X, y, None, groups, options, read_classes) as task:
        return task.sample, task.settings


def search(sample, settings, longest, width=1, ridge=2.0):
    finder, everywhere = Finder(sample, settings.criterion), sample.everywhere()
    finder.aim_at(sample.target.values(1), everywhere)
    return finder.grow(1, everywhere, Shape(longest, width), ridge, settings.limits.fence())
