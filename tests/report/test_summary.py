"""The first screen, and how an alarm is followed through the page."""

import re
from pathlib import Path

import numpy as np
import pytest

import rulecast as rc
from tests.report.cases import Page, model_with, rows
from tests.upkeep.cases import fitted, loans, newer


@pytest.fixture
def report(tmp_path):
    def write(model, *data, **options):
        write.evidence = rc.write_report(model, tmp_path / "report.html", *data, **options)
        page = Page(tmp_path / "report.html")
        anchors = {one["id"] for _, one in page.tags if "id" in one}
        assert {one["href"][1:] for tag, one in page.tags if tag == "a"} <= anchors
        return page

    return write


def test_the_first_screen_says_what_the_model_is_for(report):
    X, y = loans()
    X = X.assign(day=np.datetime64("2024-01-01") + np.arange(len(y)) // 20)
    model = rc.RuleSetClassifier(class_weight={"bad": 3}, time="day")
    model.fit(X, y, (1 + X.age % 2).rename("w"), (X.index.to_series() // 2).rename("who"))
    summary, rates = report(model)["summary"], model.model_.base_rates
    for piece in (
        "Predicts y, a class",
        f"bad {rates[0]:.1%}, good {rates[1]:.1%}",
        "missing bad costs 3",
        "weighted rows, by w",
        "Groups 2,000, by who",
        "next period, by day",
        f"Forecast recall of bad {model.forecast_.shown('recall')[0]}",
    ):
        assert piece in summary
    for label in {rule.label for rule in model.rules_}:
        own = [
            (rule.importance, -at) for at, rule in enumerate(model.rules_, 1) if rule.label == label
        ]
        assert f"For {label} {-max(own)[1]}. if" in summary


def test_a_policy_leads_with_its_aim_and_a_number_with_its_error(report):
    summary = report(fitted("policy"), *newer("policy", senior=6))["summary"]
    for piece in ("flag at most 30% of the rows as bad", "Forecast recall", "proven floor"):
        assert piece in summary
    assert re.search(
        r"Audit: Alarm\. Degraded: recall.*Worst new segment: [^.]*years > 16", summary
    )
    summary = report(fitted("number"), *newer("number"))["summary"]
    for piece in ("Audit: No alarm", "a number", "Forecast RMSE", "Raising the number"):
        assert piece in summary
    assert "Too few rows" in report(fitted("set"), *loans(20))["summary"]


def test_a_rule_that_failed_in_december_alone_says_so_wherever_it_appears(report):
    model, (X, y) = model_with(1), rows(12_000, seed=1)
    days = np.datetime64("2024-01-01") + np.arange(12_000) * 366 // 12_000
    spoiled = (days >= np.datetime64("2024-12-01")) & (np.arange(12_000) % 2 == 0)
    page = report(model, X, np.where(spoiled, "good", y), by=days)
    found = report.evidence.audit
    assert (found.rules[0].verdict, len(found.failed_periods)) == ("holds", 1)
    december = found.periods[-1].rules[0]
    assert "Periods, the worst first: 2024-12" in page["summary"]
    for section in ("summary", "rules", "audit"):
        assert f"{december.verdict} in 2024-12" in page[section]
    figures = f"precision {december.rule.shown(december.value)} on {december.labelled} rows"
    assert f"2024-12: {december.verdict}, with {figures}" in page["audit"]
    assert re.findall(r"2024-\d\d", page["audit"].partition("By period")[2])[0] == "2024-12"


@pytest.mark.parametrize("kind", ["set", "list --label bad --alert-budget 0.3"])
def test_a_weighted_model_has_one_training_accuracy_and_new_labels_are_audited(rulecast, kind):
    X, y = loans()
    table = X.assign(y=y, w=X.years % 4 * np.where(y == "bad", 1, 3))
    table.to_csv("old.csv", index=False)
    table.assign(y=y.mask((X.age > 70) & (X.debt < 10), "bad")).to_csv("changed.csv", index=False)
    rulecast(f"fit old.csv -t y --weight w --model {kind} -o model.json --report fit.html")
    assert "training rows" in rulecast("report model.json old.csv -o later.html").out
    accuracy = np.average(rc.load("model.json").predict(X) == y, weights=table.w)
    for name in ("fit.html", "later.html"):
        assert f"Training rows: {accuracy:.1%}" in Page(Path(name))["summary"]
    assert "newer rows, and an alarm" in rulecast("report model.json changed.csv -o c.html").out


def test_a_scorecard_shows_its_points_its_cut_off_and_its_risks(report):
    card = fitted("card")
    page = report(card, *newer("card"))
    for piece in (f"predict bad from {card.cut_off_} point", "the risk of bad", "No alarm"):
        assert piece in page["summary"]
    assert all(f" {100 * band.risk:g}% " in page["rules"] for band in card.risks_)
    assert "whole points" in page["method"]
    assert "A refresh." in report(rc.refresh(card, *loans(seed=1, senior=4), pin=1))["method"]


def test_a_comparison_is_shown(report):
    old, (X, y) = "if debt > 10 then bad\notherwise good", loans(seed=1)
    page, found = (
        report(fitted("policy"), X, y, against=old),
        rc.compare(old, fitted("policy"), X, y),
    )
    assert f"{found.swapped_in.rows:,} rows swapped in" in page["summary"]
    assert f"recall {found.recall.old:.1%} {found.recall.new:.1%}" in page["comparison"]
    assert "if debt > 10 then bad" in page["comparison"]
