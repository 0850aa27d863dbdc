"""The last step of a set's path on a large table: finished on all the rows, and forecast."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.learners.figures import Measured, measured_unchecked
from rulecast.learners.rule_set.finishing import Finisher
from rulecast.learners.rule_set.weighing import Voter
from rulecast.learners.task import Task
from rulecast.rules.rule import AnyRule
from rulecast.search.chance import Shuffler
from rulecast.search.choice import Choice
from rulecast.search.lanes import BITS, EVERY_LANE, WIDTH, Masks
from rulecast.search.pool import Pool, Stage
from rulecast.search.sample import Sample, draw_sample
from rulecast.search.target import Floats

LUCK = 3.5  # To choose a condition flatters a model as much as to fit so many weights.
TALL, DRAFT = (
    4,
    0.12,
)  # Past so many samples of rows, a draft takes this share of one for each label.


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
    tall = task.examples.table.rows > TALL * sample.table.rows and not sample.bins.many.any()
    tall &= task.examples.groups is None
    share = min(DRAFT * sample.target.labels, 1.0) if tall else 1.0
    sample = draw_sample(task.examples, random, threads, True, share)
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
    sample, known = task.sample, {}
    drawn, voters = sample.drawn[sample.order], []
    for place, weight in zip(stage.members, stage.weights, strict=True):
        rule, counted = found[place]
        cover = np.unpackbits(counted.cover, bitorder="little")
        if choices[place].lists:  # As in the search, no row has a say in its own category's place.
            cover[drawn] = choices[place].cover & 1
        known[counted.label, rule.conditions] = rule
        bits, listing = np.packbits(cover, bitorder="little"), bool(choices[place].lists)
        voters.append(Voter(counted.label, rule.conditions, bits, weight, fixed=listing))
    task, sample, drawn = task._replace(sample=judge), judge, judge.drawn[judge.order]
    rows, testing = _held_out(task)
    finisher = Finisher(task, stage.default, voters, rows)
    finisher.play()
    if not (voters := finisher.voters) and not stage.members:
        return None
    labels, covers = sample.target.labels, [_lanes(one, drawn) for one in voters]
    entries = [*range(labels), *(one.label for one in voters)]
    weights = _weights(finisher, rows, testing)
    del finisher  # Its grid is most of the fit's memory.
    keys = [(one.label, one.conditions) for one in voters]
    new = [key for key in keys if key not in known]
    known |= {key: one.rule for key, one in zip(new, measured_unchecked(task, new), strict=True)}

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
    vote.pool.covers[labels:] = np.reshape(covers, (-1, len(drawn)))
    for entry, wanted in enumerate(weights.astype(np.float32)):
        vote.move(np.array([entry]), wanted - vote.pool.weights[[entry]])
    stated = tuple(own[:labels]), tuple(own[labels:])
    last = Stage(len(voters), vote.assess()[1], *stated, vote.pool.weights.copy())
    last = last._replace(members=tuple(range(len(voters))))
    return Ending(task, vote.pool, chosen, last, [known[key] for key in keys])


def _lanes(voter: Voter, drawn: NDArray[np.intp]) -> Masks:
    return np.asarray((voter.cover[drawn >> 3] >> (drawn & 7) & 1) * EVERY_LANE, np.uint16)


def _choice(voter: Voter, cover: Masks) -> Choice:
    """As far as a stage reads it: its label and its cover."""
    lengths = np.full(WIDTH, len(voter.conditions))
    return Choice(voter.label, 0.0, np.empty((0, 0), np.int32), lengths, cover, cover, {})


def _held_out(task: Task) -> tuple[NDArray[np.intp], Masks]:
    """The rows that the sample's lanes hold out, with the rest of their groups, and those lanes."""
    sample, groups = task.sample, task.examples.groups
    drawn = sample.drawn[sample.order]
    if groups is None:
        return drawn, sample.folds.testing
    lanes = np.zeros(groups.max() + 1, np.uint16)
    lanes[groups[drawn]] = sample.folds.testing
    rows = np.flatnonzero(lanes[groups])
    return rows, lanes[groups[rows]]


def _weights(finisher: Finisher, rows: NDArray[np.intp], testing: Masks) -> Floats:
    """Entries by lanes: the weights, less the pull of the rows that each lane holds out.

    One Newton step takes that pull back. It is lengthened, for those rows' say in the conditions.
    """
    labels, voters = finisher.comb.labels, finisher.voters
    held = (testing[:, None] & BITS.astype(np.uint16) > 0).astype(np.float32)
    held[:, 1:] -= held[:, 1:].mean(
        axis=1, keepdims=True
    )  # The sample is no fair share of a class.
    luck = 1 + LUCK * sum(len(one.conditions) for one in voters) / max(len(voters), 1)
    weights, places = (
        np.zeros((labels + len(voters), WIDTH)),
        {one: at for at, one in enumerate(voters)},
    )
    for tier in finisher.tiers:
        own = [places[one] for one in tier.voters]
        pulls = held * tier.misfits[:, None]
        gradients = np.array(
            [pulls.sum(axis=0), *((_lanes(one, rows) & 1) @ pulls for one in tier.voters)]
        )
        signs = np.array([1, *(finisher.comb.sign(one.label) for one in tier.voters)])
        entries = [tier.labels[-1], *(labels + at for at in own)]
        weights[entries] = signs[:, None] * (
            tier.weights[:, None] - luck * tier.inverse @ gradients
        )
    return weights
