"""`find_rules`: the best distinct rules for one class, with no model around them."""

from collections.abc import Iterable, Mapping
from typing import Any

from rulecast.learners.notes import notes_on, why_none
from rulecast.learners.subgroups import subgroups
from rulecast.models.lazy_input import opened
from rulecast.models.options import Options
from rulecast.models.outcomes import read_either
from rulecast.models.training import prepared
from rulecast.rules.listing import Rules
from rulecast.rules.rule import Direction
from rulecast.rules.spans import with_spans
from rulecast.table.schema import Label


def find_rules(
    X: Any,
    y: Any,
    label: Label | None = None,
    *,
    direction: Direction | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    max_rules: int | None = 10,
    max_conditions: int = 3,
    max_total_conditions: int | None = None,
    min_coverage: float = 0.0,
    min_precision: float | None = None,
    guaranteed: bool = False,
    alert_budget: float | None = None,
    max_p_value: float = 0.05,
    criterion: str = "newton",
    correction: str = "resample",
    beam_width: int = 10,
    derived: Mapping[str, str] | None = None,
    ignore: Iterable[str | int] | None = None,
    keep: Iterable[str | int] | None = None,
    time: str | int | None = None,
    missing: Any = None,
    monotone: Mapping[str | int, int] | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> Rules[Any]:
    """Find the best distinct rules for one class, or the segments where a number is high or low.

    Parameters
    ----------
    X : table
        A data frame, an Arrow table or an array, as it is: no encoding or imputing is needed.
        Or a lazy frame, as in `RuleSetClassifier.fit`.
    y : array-like of shape (n_rows,)
        Each row's class or number. Without `label` or `direction`, fractions are a number, and
        whole numbers of many values are refused, as they could be either.
    label : class, optional
        The class to make rules for. By default, the rarest.
    direction : {"high", "low"}, optional
        Take `y` as a number, and find the rows where its mean is so. By default, "high".
    sample_weight, groups : array-like of shape (n_rows,), optional
        As in `RuleSetClassifier.fit`.
    max_rules : int or None, default=10
        The most rules to return.
    max_conditions : int, default=3
        The most conditions in one rule.
    max_total_conditions : int, optional
        The most conditions in all rules together.
    min_coverage : float, default=0
        The least share of the rows that a rule covers.
    min_precision : float, optional
        The least precision, which a rule's whole forecast interval must reach. For classes only.
    guaranteed : bool, default=False
        Whether `min_precision` is judged on each rule's `guaranteed_precision` instead.
    alert_budget : float, optional
        The largest share of the rows that the rules cover together.
    max_p_value : float, default=0.05
        Leave out the rules whose `p_value` is higher.
    criterion, correction : str
        As in `RuleSetClassifier`. A number takes "newton", and "resample" or "none".
    beam_width : int, default=10
        How many rules of each length the search keeps.
    derived, ignore, keep, time, missing, n_jobs, random_state
        As in `RuleSetClassifier`.
    monotone : dict, optional
        Columns whose higher values only raise (+1) or lower (-1) the odds of `label`, or the
        number.

    Returns
    -------
    Rules
        The best first, by predicted informativeness. No two share more than 60% of their rows. Each
        has a `forecast`, a `lift`, and a `p_value`: the chance that the same search finds as strong
        a rule when `y` is shuffled. If there is none, `notes` says why.

    Examples
    --------
    >>> import numpy as np, rulecast as rc
    >>> X = np.random.default_rng(0).integers(10, size=(500, 3))
    >>> print(rc.find_rules(X, X[:, 0] > 6, label=True)[0])
    if x0 > 6 then true
    >>> print(rc.find_rules(X, np.where(X[:, 1] > 2, 40, 10), direction="low")[0])
    if x1 <= 2 then low
    """
    options = Options(
        max_rules=max_rules,
        max_conditions=max_conditions,
        max_total_conditions=max_total_conditions,
        min_coverage=min_coverage,
        min_precision=min_precision,
        guaranteed=guaranteed,
        alert_budget=alert_budget,
        max_p_value=max_p_value,
        label=label,
        direction=direction,
        criterion=criterion,
        correction=correction,
        beam_width=beam_width,
        derived=derived,
        ignore=ignore,
        keep=keep,
        time=time,
        missing=missing,
        monotone=monotone,
        n_jobs=n_jobs,
        random_state=random_state,
    )
    numeric = True if direction else None if label is None else False
    with (
        opened(X, options, numeric, y=y, sample_weight=sample_weight, groups=groups) as (X, given),
        prepared(X, options=options, read_target=read_either, one_label=True, **given) as task,
    ):
        task = task.to_comb()
        rules = subgroups(task, max_p_value)
        notes = (*([] if rules else [why_none(task, max_p_value)]), *notes_on(task, rules))
        return Rules(with_spans(rules, task.sample.table), notes, None, correction, task.dependence)
