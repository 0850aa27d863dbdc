import numpy as np
import pandas as pd

from rulecast.models.training import prepare
from rulecast.search.sample import draw_sample
from rulecast.threads import ALONE

OPTIONS = {"correction": "resample", "max_conditions": 3, "min_coverage": 0}
OPTIONS |= dict.fromkeys(["ignore", "keep", "monotone", "max_rules", "max_total_conditions"])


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
    training = prepare(X, y, None, groups, OPTIONS | {"criterion": criterion} | options)
    return draw_sample(training.examples, random, ALONE, True), training.settings
