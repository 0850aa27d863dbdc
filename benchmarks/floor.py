"""How often the floor fails, and how far it lies under a rule's true precision.

Simulated tables have a known law, so the truth is exact. On tables of pure noise, three
adversaries search for the rule whose floor is highest. From each real table of 4,000 rows or more,
the training rows are drawn and the rest are the truth, for rules that cover 30 of them.
"""

import argparse
import time
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import beta

from benchmarks.forecast import LEARNERS, covers, draw, large_tables, learn
from benchmarks.tables import markdown
from rulecast.floors.precision import Counted, floors
from rulecast.rules.conditions import Membership, Threshold
from rulecast.table.frames import as_table
from rulecast.table.schema import Values

RULES = 6
SHOPS = dict(zip("abcdef", (0.3, 0.25, 0.2, 0.12, 0.08, 0.05), strict=True))
MISSING = 0.1  # Of the column x1.
STEPS = {"x0": (0.3, 0.7), "x1": (0.5,), "x2": (0.4,), "x3": (0.8,)}


def chance(x, strength):
    """P(y = 1) for columns that broadcast together. It changes only at `STEPS`."""
    score = 1.0 * (x["x0"] > 0.7) - (x["x0"] <= 0.3) + 1.5 * ((x["x1"] > 0.5) & (x["x2"] > 0.4))
    return expit(strength * (score + (x["x3"] > 0.8) - 1.0 * np.isin(x["shop"], ["b", "d"]) - 0.3))


def simulated(rows, strength, random):
    """Seven uniform columns and one of categories."""
    X = pd.DataFrame(random.random((rows, 7))).add_prefix("x")
    X["x1"] = X.x1.mask(random.random(rows) < MISSING)
    X["shop"] = random.choice(list(SHOPS), rows, p=list(SHOPS.values()))
    return X, (random.random(rows) < chance(X, strength)).to_numpy().astype(int)


def true_precision(rule, earlier, strength):
    """An exact sum over the boxes into which the law's steps and the rules cut the columns."""
    conditions = [one for other in (rule, *earlier) for one in other.conditions]
    names = sorted({*STEPS, "shop", *(one.column.name for one in conditions)})
    points, masses = {}, []
    for axis, name in enumerate(names):
        cells, mass = np.array(list(SHOPS)), np.array(list(SHOPS.values()))
        if name != "shop":
            cuts = [getattr(one, "value", 0) for one in conditions if one.column.name == name]
            edges = np.unique(np.clip([0, 1, *cuts, *STEPS.get(name, ())], 0, 1))
            cells, mass = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
        if name == "x1":
            cells, mass = np.append(cells, np.nan), np.append(mass * (1 - MISSING), MISSING)
        shape = (-1,) + (1,) * axis
        points[name] = cells.reshape(shape)
        masses.append(mass.reshape(shape))

    def holds(condition):
        cells = points[condition.column.name]
        if condition.column.ordered:
            flat = cells.ravel()
            return condition.covers(Values(flat, np.isnan(flat))).reshape(cells.shape)
        return np.isin(cells, condition.categories) != condition.negated

    def region(rule):
        return reduce(np.logical_and, map(holds, rule.conditions))

    mass = reduce(np.multiply, [*masses, region(rule), *(~region(one) for one in earlier)])
    ones = (mass * chance(points, strength)).sum() / mass.sum()
    return ones if rule.label else 1 - ones


def uncorrected(hits, rows):
    """Clopper and Pearson's limit, as if the rule had been written before the rows were seen."""
    return beta.ppf(0.05, hits, rows - hits + 1) if hits else 0.0


def judged(rules, truths):
    for place, (rule, truth) in enumerate(zip(rules, truths, strict=True), 1):
        if truth is not None:
            hits = round(rule.train.precision * rule.train.rows)
            yield {
                "place": place,
                "gap": truth - rule.guaranteed_precision,
                "plain gap": truth - uncorrected(hits, rule.train.rows),
            }


def simulation(size, draws):
    for name, strength in (("strong", 2.5), ("weak", 1.0), ("noise, no correction", 0.0)):
        options = {} if strength else {"correction": "none"}
        for seed in range(draws):
            X, y = simulated(size, strength, np.random.default_rng([seed, size]))
            for learner in LEARNERS:
                rules = list(learn(learner, X, y, seed, max_rules=RULES, **options)[0])
                truths = [
                    true_precision(rule, rules[:index] * (learner == "list"), strength)
                    for index, rule in enumerate(rules)
                ]
                facts = {"table": name, "learner": learner, "seed": seed}
                yield from (facts | row for row in judged(rules, truths))


def real(folder, size, draws):
    for name, X, y, _ in large_tables(folder):
        for seed in range(draws if len(y) >= 4000 else 0):
            train, rest = draw(len(y), size, seed)
            for learner in LEARNERS:
                rules = learn(learner, X.iloc[train], y[train], seed, max_rules=RULES)[0]
                if any(rule.why_no_floor for rule in rules):  # The draw holds copies.
                    continue
                truths = [
                    np.mean(y[rest][covered] == rule.label) if covered.sum() >= 30 else None
                    for rule, covered in zip(
                        rules, covers(learner, rules, X.iloc[rest]), strict=True
                    )
                ]
                facts = {"table": name, "learner": learner, "seed": seed}
                yield from (facts | row for row in judged(rules, truths))


def counted(table, labels, rules, ordered):
    """Rules, as pairs of conditions and a class, with their counts."""
    waiting = np.ones(table.rows, dtype=bool)
    for conditions, label in rules:
        masks = [one.covers(table.values[one.column.name]) for one in conditions]
        cover = np.all([waiting, *masks], axis=0)
        waiting &= ~cover if ordered else True
        rows, hits = int(cover.sum()), int((labels[cover] == label).sum())
        yield Counted(tuple(conditions), label, rows, hits, np.packbits(cover, bitorder="little"))


def best_corners(table, labels, most=20):
    """Of all rules `a <= s and b <= t` on columns of 0 to 99, those that stand out the most."""
    found = []
    for index, first in enumerate(table.columns):
        for second in table.columns[:index]:
            cells = table.values[first.name].data * 100 + table.values[second.name].data
            rows, hits = (
                np.bincount(cells, weights, 10_000).reshape(100, 100).cumsum(0).cumsum(1)
                for weights in (None, labels)
            )
            scores = (2 * hits - rows) / np.sqrt(rows + 1)
            s, t = divmod(int(np.abs(scores).argmax()), 100)
            conditions = Threshold(first, "<=", s), Threshold(second, "<=", t)
            found.append((abs(scores[s, t]), (conditions, int(scores[s, t] > 0))))
    return [rule for _, rule in sorted(found, key=lambda pair: -pair[0])[:most]]


def codes_by_luck(table, labels):
    (column,) = table.columns
    codes = table.values[column.name].data
    luck = np.bincount(codes, 2 * labels - 1) / np.sqrt(np.bincount(codes))
    return column, [column.categories[code] for code in np.argsort(-luck)]


def best_codes(table, labels):
    """The luckiest 1, 2, 4... codes, and all but the unluckiest."""
    column, codes = codes_by_luck(table, labels)
    sizes = [2**power for power in range(int(np.log2(len(codes))))]
    return [((Membership(column, tuple(codes[:size])),), 1) for size in sizes] + [
        ((Membership(column, tuple(codes[-size:]), negated=True),), 1) for size in sizes
    ]


def carved_list(table, labels):
    """Early rules take the unlucky codes away, so that a short last rule looks precise."""
    column, codes = codes_by_luck(table, labels)
    unlucky = [((Membership(column, (code,)),), 0) for code in codes[: len(codes) // 2 : -1]]
    return [*unlucky, ((Membership(column, (codes[-1],), negated=True),), 1)]


def adversaries(size, draws):
    """Every rule's true precision is one half."""
    for seed in range(draws):
        random = np.random.default_rng([seed, size])
        labels, numbers = random.integers(2, size=size), random.integers(100, size=(size, 6))
        codes = {"code": [f"c{code}" for code in random.integers(size // 4, size=size)]}
        for search, X in ((best_corners, numbers), (best_codes, codes), (carved_list, codes)):
            table, ordered = as_table(X), search is carved_list
            rules = list(counted(table, labels, search(table, labels), ordered))
            found = floors(table, labels, len(table.columns), rules, ordered)
            yield {
                "table": "noise",
                "learner": search.__name__.replace("_", " "),
                "seed": seed,
                "gap": 0.5 - max(found),
                "plain gap": 0.5 - max(uncorrected(one.hits, one.rows) for one in rules),
            }


def summary(rows):
    """A fit fails if any of its floors is above the truth."""
    for (table, learner), part in rows.groupby(["table", "learner"], sort=False):
        worst = part.groupby("seed")[["gap", "plain gap"]].min()
        yield {
            "table": table,
            "search": learner,
            "fits": len(worst),
            "floor fails": int((worst["gap"] < 0).sum()),
            "uncorrected fails": int((worst["plain gap"] < 0).sum()),
            "points under the truth": 100 * part["gap"].mean(),
        }


def time_share(X, y, learner, repeats=20):
    """The floors' CPU time over that of the whole fit, which includes them."""
    rules = learn(learner, X, y)[0]
    table, (classes, labels) = as_table(X), np.unique(y, return_inverse=True)
    pairs = [(rule.conditions, classes.tolist().index(rule.label)) for rule in rules]
    counts = list(counted(table, labels, pairs, learner == "list"))
    seconds = np.zeros(2)
    for _ in range(repeats):
        start = time.process_time()
        learn(learner, X, y)
        middle = time.process_time()
        floors(table, labels, X.shape[1], counts, learner == "list")
        seconds += middle - start, time.process_time() - middle
    return seconds[1] / seconds[0]


def times(folder, size):
    for _, X, y, _ in large_tables(folder):
        for rows, repeats in ((size, 5), (len(y), 1)):
            train = draw(len(y), rows, 0)[0]
            yield {"rows": "all" if rows == len(y) else f"{rows:,}"} | {
                learner: 100 * time_share(X.iloc[train], y[train], learner, repeats)
                for learner in LEARNERS
            }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="real tables")
    parser.add_argument("--rows", type=int, default=1200)
    parser.add_argument("--draws", type=int, default=200, help="a real table gets a tenth")
    arguments = parser.parse_args()
    size, draws = arguments.rows, arguments.draws
    exact = pd.DataFrame([*simulation(size, draws), *adversaries(size, draws)])
    print(markdown(pd.DataFrame(summary(exact)), 1), "\n")
    if arguments.folder:
        rows = pd.DataFrame(real(arguments.folder, size, max(draws // 10, 1)))
        totals = pd.DataFrame(summary(rows))
        gaps = totals.pivot(index="table", columns="search", values="points under the truth")
        gaps.loc["mean"] = gaps.mean()
        print(markdown(gaps[list(LEARNERS)].reset_index(), 1), "\n")
        print(totals[["fits", "floor fails", "uncorrected fails"]].sum().to_string(), "\n")
        places = 100 * rows[rows.learner == "list"].groupby("place")["gap"].mean()
        print("A list's rules in turn:", ", ".join(f"{gap:.0f}" for gap in places), "\n")
        shares = pd.DataFrame(times(arguments.folder, size)).groupby("rows").median()
        print("Median percent of a default fit's CPU time:\n")
        print(markdown(shares.reset_index(), 1))


if __name__ == "__main__":
    main()
