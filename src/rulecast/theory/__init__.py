"""The combinatorial theory of overfitting: families of classifiers, exact values and bounds."""

from rulecast.theory.conjunctions import Conjunction, Conjunctions
from rulecast.theory.criteria import CRITERIA, informativeness
from rulecast.theory.family import Family
from rulecast.theory.lattices import MonotoneChain, MonotoneLattice, UnimodalChain
from rulecast.theory.matrix import ErrorMatrix, Sets
from rulecast.theory.measure import Overfitting
from rulecast.theory.predicted import (
    Corrections,
    RankedSubset,
    corrections,
    count_corrections,
    predicted_informativeness,
    rank_subsets,
)

__all__ = [
    "CRITERIA",
    "Conjunction",
    "Conjunctions",
    "Corrections",
    "ErrorMatrix",
    "Family",
    "MonotoneChain",
    "MonotoneLattice",
    "Overfitting",
    "RankedSubset",
    "Sets",
    "UnimodalChain",
    "corrections",
    "count_corrections",
    "informativeness",
    "predicted_informativeness",
    "rank_subsets",
]
