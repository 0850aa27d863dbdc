"""Nearest neighbours: their exact error over all splits, and what distances say about it."""

from rulecast.neighbors.analysis import Analysis, analyze
from rulecast.neighbors.classifier import NeighborsClassifierCV, load
from rulecast.neighbors.cross_validation import (
    CompleteCV,
    LearningCurve,
    complete_cv,
    learning_curve,
)
from rulecast.neighbors.density_ratio import DensityRatioClassifier
from rulecast.neighbors.diagnostics import (
    Diagnostics,
    Figure,
    class_probabilities,
    distance_diagnostics,
)
from rulecast.neighbors.prototypes import Prototypes, select_prototypes
from rulecast.neighbors.suspects import Suspects, suspect_rows

__all__ = [
    "Analysis",
    "CompleteCV",
    "DensityRatioClassifier",
    "Diagnostics",
    "Figure",
    "LearningCurve",
    "NeighborsClassifierCV",
    "Prototypes",
    "Suspects",
    "analyze",
    "class_probabilities",
    "complete_cv",
    "distance_diagnostics",
    "learning_curve",
    "load",
    "select_prototypes",
    "suspect_rows",
]
