"""Models and rows made by hand, so that most tests need no fit."""

from dataclasses import replace
from html.parser import HTMLParser

import numpy as np

from rulecast.rules.conditions import Membership, Threshold
from rulecast.rules.model import AccuracyForecast, Step
from rulecast.rules.rule import Figures, Forecast, Rule
from rulecast.rules.rule_set import RuleSet
from rulecast.table.schema import Column

MARKUP = '</title><script>document.title="run"</script><img src=x>{{ 7*7 }}$\\frac$ 年齢'


def rows(count=600, seed=0, risk=0.8, classes=("bad", "good")):
    """The first class has probability `risk` where debt is above 0.7, and 0.1 elsewhere."""
    draw = np.random.default_rng(seed)
    X = {"debt": draw.random(count), "age": draw.integers(18, 80, count)}
    first = draw.random(count) < np.where(X["debt"] > 0.7, risk, 0.1)
    return X, np.where(first, classes[0], draw.choice(classes[1:], count))


def model_with(count, classes=("bad", "good")):
    """A set of so many rules, whose training figures are those of `rows()`."""
    X, y = rows(classes=classes)
    debt, age = Column("debt", "number", 0), Column("age", "integer", 1)
    rates = tuple(float(np.mean(y == label)) for label in classes)
    rules = []
    for index in range(count):
        conditions = (Threshold(debt, ">", round(0.7 - index / 500, 3)),)
        conditions += (Threshold(age, "<=", 30 + 7 * index % 45),) * (index > 0)
        code = index % len(classes)
        rule = Rule(conditions, classes[code], round(3 / (1 + index), 3), base_rate=rates[code])
        covered = rule.covers(X)
        precision, coverage = float(np.mean(y[covered] == rule.label)), float(covered.mean())
        interval = (max(precision - 0.1, 0.0), min(precision + 0.06, 1.0))
        forecast = Forecast(max(precision - 0.02, 0.0), coverage, interval)
        train = Figures(precision, coverage, int(covered.sum()))
        rules.append(replace(rule, train=train, forecast=forecast))
    default = (0.0,) + (2.0,) * (len(classes) - 1)
    path = tuple(
        Step(
            size,
            max(2 * size - 1, 0),
            AccuracyForecast(0.8 - 0.1 / (1 + size), (0.68, 0.84)),
            default,
            tuple(rule.weight for rule in rules[:size]),
        )
        for size in range(count + 1)
    )
    fitted = {"target": "status", "forecast": path[-1].forecast, "path": path}
    return RuleSet((debt, age), classes, default, tuple(rules), rates, len(y), **fitted)


def awkward():
    """A model and rows in which every word that a user can choose is markup, and long."""
    word = MARKUP + "x" * 150
    column = Column(word, "category", 0, (word, "plain"))
    rule = replace(model_with(1).rules[0], conditions=(Membership(column, (word,)),), label=word)
    model = replace(
        model_with(1),
        columns=(column,),
        classes=(word, "good"),
        rules=(rule, rule),
        path=(),
        target=word + "!",
        notes=(word,),
        parameters={word: [word]},
    )
    return model, {word: [word, "plain", "unseen"] * 40}, [word, "good", "good"] * 40


class Page(HTMLParser):
    """A page's tags, and the words of each section."""

    def __init__(self, path):
        super().__init__()
        self.tags, self._words, self._section = [], {}, "head"
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "section":
            self._section = dict(attributes)["id"]

    def handle_data(self, data):
        self._words.setdefault(self._section, []).extend(data.split())

    def __getitem__(self, section):
        return " ".join(self._words[section])

    @property
    def plots(self):
        return [attributes["alt"] for tag, attributes in self.tags if tag == "img"]
