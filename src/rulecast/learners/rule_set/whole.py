"""The last step of a set's path on a large table: finished on all the rows, and forecast."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.learners.figures import Measured, measured_unchecked
from rulecast.learners.rule_set.finishing import Finisher
from rulecast.learners.rule_set.weighing import Voter
from rulecast.learners.task import Task
from rulecast.rules.conditions import bulk_of
from rulecast.rules.coverage import all_hold
from rulecast.rules.rule import AnyRule
from rulecast.search.blocks import Among, Block
from rulecast.search.chance import Shuffler
from rulecast.search.choice import Choice
from rulecast.search.firings import firings_of, held_by
from rulecast.search.lanes import BITS, EVERY_LANE, WIDTH, Masks
from rulecast.search.passes import AllRows
from rulecast.search.pool import Pool, Stage
from rulecast.search.sample import Sample, draw_sample
from rulecast.search.target import Floats

# To choose a condition flatters a model as much as to fit some weights: this share of the
# condition's `Grid.cost`, which is about 5 for a threshold on one of 20 fine columns.
LUCK = 0.25
# Past so many samples of rows, a draft takes this share of one for each label.
TALL, DRAFT = 4, 0.12


class Ending(NamedTuple):
    """A stage with all that it speaks of. The task has the sample on which it is judged."""

    task: Task
    pool: Pool
    choices: list[Choice]
    stage: Stage
    rules: list[AnyRule]


def for_a_draft(task: Task) -> Task:
    """The task on a second sample, so that the first can judge a model that owes it no more than
    other rows. Where the table is far larger, the draft needs fewer rows: all of them finish it.
    """
    sample, (random, threads, _) = task.sample, task.resources
    if not task.combed or sample.times is not None:
        return task
    tall = task.examples.rows > TALL * sample.table.rows and not sample.bins.many.any()
    tall &= task.examples.groups is None
    share = min(DRAFT * sample.target.labels, 1.0) if tall else 1.0
    sample = draw_sample(task.examples, random, threads, task.settings.correction.checked, share)
    return task._replace(sample=sample, shuffler=Shuffler(sample, random, threads))


def finished(
    task: Task,
    judge: Sample,
    pool: Pool,
    choices: Sequence[Choice],
    stage: Stage,
    found: Sequence[Measured],
) -> Ending | None:
    """Carry on from the sample's best stage. None, if neither has a rule."""
    rows, known, voters = task.all_rows(), {}, []
    for place, weight in zip(stage.members, stage.weights, strict=True):
        rule, counted = found[place]
        known[counted.label, rule.conditions] = rule
        voters.append(Voter(counted.label, rule.conditions, weight))
        if choices[place].lists:  # As in the search, no row has a say in its own category's place.
            differs = (choices[place].cover ^ _lanes(voters[-1], task.sample, rows)) & 1 > 0
            voters[-1].flipped = tuple(np.sort(rows.ids(_drawn(task.sample)[differs])).tolist())
    task, sample = task._replace(sample=judge), judge
    finisher = Finisher(task, rows, stage.default, voters)
    finisher.play()
    if not (voters := finisher.voters) and not stage.members:
        return None
    labels, covers = sample.target.labels, [_lanes(one, sample, rows) for one in voters]
    entries = [*range(labels), *(one.label for one in voters)]
    weights = _weights(finisher, sample)
    del finisher, rows  # Their codes are most of the fit's memory.
    keys = [(one.label, one.conditions) for one in voters]
    new = [key for key in keys if key not in known]
    measured = measured_unchecked(task, new, voting=True)
    known |= {key: one.rule for key, one in zip(new, measured, strict=True)}

    own = weights[:, 0].tolist()
    chosen = [_choice(one, cover) for one, cover in zip(voters, covers, strict=True)]
    if sample.times is not None:  # Only the true reruns know what time costs, so they stay.
        assert stage.pooled is not None
        reruns = labels + np.flatnonzero(stage.pooled[labels:, 1:].any(axis=1))
        weights[:, 1:] = 0
        weights[:labels, 1:] = stage.pooled[:labels, 1:]
        weights = np.vstack([weights, stage.pooled[reruns] * (BITS > 1)])
        entries, covers = [*entries, *pool.labels[reruns]], [*covers, *pool.covers[reruns]]
    vote = sample.target.vote(sample.weights, sample.real, sample.folds, len(covers))
    vote.pool.labels[:] = entries
    vote.pool.covers[labels:] = np.reshape(covers, (-1, len(sample.real)))
    for entry, wanted in enumerate(weights.astype(np.float32)):
        vote.move(np.array([entry]), wanted - vote.pool.weights[[entry]])
    stated = tuple(own[:labels]), tuple(own[labels:])
    last = Stage(len(voters), vote.assess()[1], *stated, vote.pool.weights.copy())
    last = last._replace(members=tuple(range(len(voters))))
    return Ending(task, vote.pool, chosen, last, [known[key] for key in keys])


def _drawn(sample: Sample) -> NDArray[np.intp]:
    return sample.drawn[sample.order]


def _lanes(voter: Voter, sample: Sample, rows: AllRows) -> Masks:
    covered = all_hold(voter.conditions, sample.table)[sample.order]
    if voter.flipped:
        covered ^= np.isin(rows.ids(_drawn(sample)), voter.flipped)
    return np.asarray(covered * EVERY_LANE, np.uint16)


def _choice(voter: Voter, cover: Masks) -> Choice:
    """As far as a stage reads it: its label and its cover."""
    lengths = np.full(WIDTH, len(voter.conditions))
    return Choice(voter.label, 0.0, np.empty((0, 0), np.int32), lengths, cover, cover, {})


@dataclass(frozen=True)
class Pulls:
    """Rules by lanes: the sum of the gradients of the rows that each lane holds out.

    A last line has the sum of those rows' curvatures.
    """

    rules: tuple[Among, ...]
    keys: NDArray[np.int64]  # Sorted: of those rows' groups, or else of the rows themselves.
    testing: Masks

    def __call__(self, block: Block) -> Floats:
        groups, ids = block.facts.groups, block.facts.ids
        rows, places = block.find(self.keys, ids if groups is None else groups)
        pulls, firings = np.zeros((len(self.rules) + 1, WIDTH)), firings_of(block, self.rules)
        for start in range(0, len(rows), 4096):
            own, lanes = rows[start : start + 4096], self.testing[places[start : start + 4096]]
            held = (lanes[:, None] & BITS.astype(np.uint16) > 0) * block.slopes[own, None]
            pulls[:-1] += held_by(firings, own, len(self.rules)) @ held.real.copy()
            pulls[-1] += held.imag.sum(axis=0)
        return pulls


def _weights(finisher: Finisher, sample: Sample) -> Floats:
    """Entries by lanes: the weights, less the pull of the rows that each lane holds out, with the
    rest of their groups.

    One Newton step takes that pull back. It is lengthened, for those rows' say in the conditions.
    """
    comb, voters = finisher.comb, finisher.voters
    groups = comb.rows.groups(_drawn(sample))
    keys = comb.rows.ids(_drawn(sample)) if groups is None else groups
    keys, first = np.unique(keys, return_index=True)
    # A row had no say in a long list of categories.
    chosen = [part for one in voters for part in one.conditions if bulk_of(part) == 1]
    luck = 1 + LUCK * sum(map(comb.grid.cost, chosen)) / max(len(voters), 1)
    weights = np.zeros((comb.labels + len(voters), WIDTH))
    for tier in finisher.tiers:
        asked = Pulls(tier.rules, keys, sample.folds.testing[first])
        (pulls,) = comb.rows.summed([asked], finisher.scales.loss(tier))
        gradients = pulls[:-1] / finisher.scales.variance
        # The sample is no fair share of a class.
        gradients[:, 1:] -= gradients[:, 1:].mean(axis=1, keepdims=True)
        signs = np.array([1, *(comb.sign(one.label) for one in tier.voters)])
        entries = [tier.labels[-1], *(comb.labels + voters.index(one) for one in tier.voters)]
        # A step of t costs the held-out rows t + share t²/2 times what their own pull gained them.
        share = pulls[-1, 1:].mean() / tier.curvature[1][0, 0]
        steps = 2 * luck / (1 + np.sqrt(1 + 2 * share * luck)) * tier.inverse @ gradients
        weights[entries] = signs[:, None] * (tier.weights[:, None] - steps)
    return weights
