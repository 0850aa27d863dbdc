"""The studies by name."""

from importlib import import_module
from numbers import Integral
from pathlib import Path

from rulecast.errors import InputError
from rulecast.studies.result import Result
from rulecast.theory.measure import check_count
from rulecast.writing import PathLike

# Each is the function of that name in this module. They load matplotlib, so they load late.
_HOMES = {
    "scatter": "agreement",
    "correlation": "agreement",
    "eof": "magnitudes",
    "length": "magnitudes",
    "tightness": "tightness",
    "learners": "learners",
    "published": "published",
}
STUDIES = tuple(_HOMES)
_READ_TABLES = ("tightness", "learners", "published")


def run_study(
    name: str,
    data: PathLike | None = None,
    *,
    quick: bool = False,
    n_jobs: int | None = None,
    random_state: int = 0,
    progress: bool = True,
) -> Result:
    """Run one of `STUDIES`.

    Parameters
    ----------
    name : str
        A key of `STUDIES`.
    data : path, optional
        A folder of real tables, as gzipped CSV with the class last. "published" needs it;
        "tightness" and "learners" add its tables to their synthetic ones.
    quick : bool, default=False
        A size that takes seconds, and is too small to conclude anything from.
    n_jobs : int, optional
        Workers of joblib's active backend. The result does not depend on them.
    random_state : int or Generator, default=0
        The seed.
    progress : bool, default=True
        Whether to show a bar on a terminal or in a notebook.

    Returns
    -------
    Result
        The measurements and the figures.
    """
    from rulecast.studies.study_run import StudyRun

    if name not in STUDIES:
        raise InputError(f"there is no study {name!r}; there are {', '.join(STUDIES)}")
    if data is not None and name not in _READ_TABLES:
        raise InputError(f"the study {name!r} makes its own data, so it takes no folder")
    if not (n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs != 0)):
        raise InputError(f"n_jobs must be a count of workers, or -1 for all, not {n_jobs!r}")
    check_count("random_state", random_state, least=0)
    study = getattr(import_module(f"rulecast.studies.{_HOMES[name]}"), name)
    folder = None if data is None else Path(data)
    result: Result = study(StudyRun(name, quick, folder, random_state, n_jobs, progress))
    return result
