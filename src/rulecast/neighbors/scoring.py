"""A kNN model's answers for the rows of a file, written to another."""

from collections.abc import Sequence

import numpy as np

from rulecast.applying.queries import Scored, with_answers
from rulecast.neighbors.analysis import Analysis
from rulecast.neighbors.features import new_rows
from rulecast.neighbors.model import NeighborsModel
from rulecast.sql.names import Names, Outline
from rulecast.table.database import connect
from rulecast.table.io.exporting import export
from rulecast.table.io.open_table import open_table
from rulecast.table.reading import Reading
from rulecast.writing import PathLike


def score_file(
    model: NeighborsModel,
    source: PathLike,
    output: PathLike,
    keep: Sequence[str] | None,
    verbatim: bool,
    reading: Reading,
) -> Scored:
    """As `rulecast.score`, but the model's columns are held in memory."""
    with open_table(source, reading) as file:
        model.require_width(file.names, len(file.names))
        table = new_rows(model.table, file)
        columns, classes, shares = model.table.columns, model.classes.tolist(), model.shares(table)
        answers = [np.array(classes)[shares.argmax(axis=1)], *shares.T]
        names = Names(Outline(columns, classes))
        return with_answers(file, table, columns, names, answers, output, keep, verbatim)


def write_probabilities(analysis: Analysis, output: PathLike) -> None:
    """Each training row's number from 1, its label, and its probabilities by formula (4)."""
    import pyarrow

    classes, chances = analysis.cv.classes.tolist(), analysis.class_probabilities()
    names = Names(Outline((), classes)).probabilities
    rows = {"row": np.arange(len(chances)) + 1, "label": np.array(classes)[analysis.labels]}
    table = pyarrow.table(rows | dict(zip(names, chances.T.copy(), strict=True)))
    with connect() as connection:
        export(connection, connection.from_arrow(table), output)
