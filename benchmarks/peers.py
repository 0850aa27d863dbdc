"""Each peer as a function of a raw frame, with the least preprocessing that it needs.

They live in the `bench` extra. mlrl-boomer needs Python 3.12 or later.
"""

import numpy as np
import pandas as pd


def _text_columns(X):
    return list(X.select_dtypes(exclude=["number", "bool"]))


def for_lightgbm(X):
    """It refuses names that hold brackets or commas."""
    X = X.astype(dict.fromkeys(_text_columns(X), "category"))
    return X.set_axis([f"x{place}" for place in range(X.shape[1])], axis=1)


def lightgbm(X, y, threads):
    from lightgbm import LGBMClassifier

    X = for_lightgbm(X) if isinstance(X, pd.DataFrame) else X
    return LGBMClassifier(n_jobs=threads, verbose=-1).fit(X, y)


def lightgbm_cross_validated(X, y, threads):
    from lightgbm import LGBMClassifier
    from sklearn.model_selection import cross_val_score

    X = for_lightgbm(X)
    return cross_val_score(LGBMClassifier(n_jobs=threads, verbose=-1), X, y, cv=5)


def ripper(X, y):
    """One rule set for two classes, and one for each of more."""
    from wittgenstein import RIPPER

    X, classes = X.astype(dict.fromkeys(_text_columns(X), object)), np.unique(y)
    for label in classes[len(classes) == 2 :]:
        RIPPER(random_state=0).fit(X, y == label, pos_class=True)


def _numbers(X):
    X = pd.get_dummies(X, dtype=float)
    return X.fillna(X.median()).fillna(0).to_numpy()


def rulefit(X, y):
    from imodels import RuleFitClassifier

    RuleFitClassifier(random_state=0).fit(_numbers(X), y == y[0])


def _tests(X, y):
    """Up to 60 yes-or-no columns, which boosting picks, for the learners that take no others."""
    from licketysplit import ThresholdGuessBinarizer

    guesser = ThresholdGuessBinarizer(
        n_estimators=20, max_depth=2, random_state=0, column_elimination=False
    )
    return np.asarray(guesser.fit_transform(_numbers(X), y == y[0]))


def fastsparse(X, y, conditions):
    import fastsparsegams

    tests, signs = np.asfortranarray(_tests(X, y), float), np.where(y == y[0], 1.0, -1.0)
    return fastsparsegams.fit(tests, signs, loss="Exponential", max_support_size=conditions)


def lickety(X, y, conditions):
    from licketysplit import LicketySPLITClassifier

    depth = int(np.log2(conditions + 1))
    return LicketySPLITClassifier(depth_budget=depth).fit(_tests(X, y), y == y[0])


def boomer(X, y, threads, **options):
    from mlrl.boosting import BoomerClassifier

    nominal = [X.columns.get_loc(name) for name in _text_columns(X)]
    codes = {name: X[name].astype("category").cat.codes for name in _text_columns(X)}
    X = X.assign(**{name: code.where(code >= 0) for name, code in codes.items()})
    labels = pd.get_dummies(y, drop_first=len(set(y)) == 2).to_numpy(np.uint8)
    parallel = "false" if threads == 1 else f"true{{num_preferred_threads={threads}}}"
    model = BoomerClassifier(
        parallel_rule_refinement=parallel, parallel_statistic_update="false", **options
    )
    model.fit(X.to_numpy(np.float32), labels, nominal_feature_indices=nominal)


def subgroups(X, y, label, depth, width):
    import pysubgroup as ps

    data = X.astype(dict.fromkeys(_text_columns(X), object)).assign(target_=y == label)
    task = ps.SubgroupDiscoveryTask(
        data,
        ps.BinaryTarget("target_", True),
        ps.create_selectors(data, ignore=["target_"]),
        qf=ps.WRAccQF(),
        result_set_size=width,
        depth=depth,
    )
    return ps.BeamSearch(beam_width=width).execute(task)
