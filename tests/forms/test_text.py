import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulecast.display.names import describe_label, quote
from rulecast.rules.conditions import Absence, Membership, Threshold
from rulecast.rules.listing import Rules
from rulecast.rules.rule import Rule
from rulecast.table.schema import Column
from tests.forms.examples import AGE, INCOME, JOB, OPENED, OWNER, RULE_LIST, RULE_SET, SEEN


@pytest.mark.parametrize(
    ("condition", "text"),
    [
        (Threshold(AGE, "<=", 2**53 + 1), "age <= 9007199254740993"),
        (Threshold(INCOME, ">", 0.1 + 0.2), '"net income" > 0.30000000000000004'),
        (Threshold(INCOME, "<", float("inf"), True), '("net income" < inf or missing)'),
        (Threshold(OPENED, ">", 19753), "opened > 2024-01-31"),
        (Threshold(SEEN, ">=", 3_600_000_000), "seen >= 1970-01-01T01:00:00"),
        (Membership(OWNER, ("true",)), "owner is true"),
        (Membership(JOB, ("missing",), negated=True), 'job is not "missing"'),
        (Membership(JOB, ("clerk", "part time")), 'job in (clerk, "part time")'),
        (Absence(JOB), "job is missing"),
        (Absence(JOB, missing=False), "job is not missing"),
    ],
)
def test_conditions(condition, text):
    assert str(condition) == text


@pytest.mark.parametrize(
    ("low", "high", "text"),
    [(True, False, "20 <= age < 35"), (True, True, "(20 <= age < 35 or missing)")],
)
def test_an_interval_takes_missing_values_only_if_both_ends_do(low, high, text):
    rule = Rule((Threshold(AGE, "<", 35, high), Threshold(AGE, ">=", 20, low)), 1)
    assert str(rule) == f"if {text} then 1"


def test_labels_of_different_types_print_differently():
    labels = [1, "1", True, "true"]
    assert list(map(describe_label, labels)) == ["1", '"1"', "true", '"true"']


@settings(derandomize=True, deadline=None)
@given(st.text())
def test_quoting_loses_nothing_and_hides_control_codes(text):
    quoted = quote(text)
    assert (json.loads(quoted) if quoted.startswith('"') else quoted) == text
    assert quoted.splitlines() == [quoted]
    assert "\x1b" not in quoted


def test_all_but_the_rules_is_comment():
    model = replace(RULE_SET, notes=("two\nlines",))
    code = [line.partition("#")[0].partition("|")[0] for line in str(model).splitlines()]
    assert " ".join(" ".join(code).split()) == (
        "1. if 20 < age <= 35 and owner is false then bad, weight 1.204"
        ' 2. if (job not in (clerk, "part time") or missing) and opened > 2024-01-31'
        ' then good, weight 0.5 3. if "net income" is missing then bad, weight 2'
        " default score: 0 for class bad, 0.85 for class good"
    )


def test_a_model_shows_its_figures():
    for shown in (str(RULE_LIST), RULE_LIST._repr_html_()):
        for part in ("bad 30.0%", "78%", "75%", "58% to 80%", "otherwise good", "left out"):
            assert part in shown
    assert "75% 70% to 80%" in " ".join(RULE_SET.describe_path().split())


def test_uncorrected_figures_are_not_called_forecasts():
    text = str(replace(RULE_SET, correction="none"))
    assert "training, uncorrected" in text
    assert "forecast" not in text.lower().replace("no forecast", "")


def test_rules_are_a_sequence():
    found = replace(RULE_SET.rules[0], weight=None, p_value=0.004)
    rules = Rules([found, found])
    assert (len(rules), rules[0], rules[:1]) == (2, found, [found])
    assert "2.3 |   0.004" in str(rules)
    assert not Rules([])
    assert "No rules\n\n# Because." in str(Rules([], ["Because."]))
    assert str(Rules(RULE_SET.rules, RULE_SET.notes, RULE_SET)) == str(RULE_SET)


def test_users_text_is_not_html():
    column = Column("<script>", "category", 0, ("<img>",))
    page = Rules([Rule((Membership(column, ("<img>",)),), "<i>")], ["<b>"])._repr_html_()
    assert "&lt;script&gt;" in page
    assert not any(tag in page for tag in ("<script", "<img", "<i>", "<b>"))
