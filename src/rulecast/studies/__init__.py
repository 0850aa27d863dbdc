"""The thesis's experiments, and the question that it leaves open."""

from rulecast.studies.catalogue import STUDIES, run_study
from rulecast.studies.result import Result
from rulecast.studies.synthetic import make_conjunction

__all__ = ["STUDIES", "Result", "make_conjunction", "run_study"]
