import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rulecast

CALLER = """
from rulecast.compiling import kernel
from rulecast.probe import middle

@kernel
def answer():
    return middle.passed_on()
"""
MIDDLE = """
from rulecast.compiling import kernel
from rulecast.probe.callee import (
    value,
)

@kernel
def passed_on():
    return value()
"""
CALLEE = "from rulecast.compiling import inner\n@inner\ndef value():\n    return {}\n"


@pytest.fixture
def probe(tmp_path):
    """A folder of three modules in a copy of the package, each calling the next."""
    junk = shutil.ignore_patterns("__pycache__")
    folder = shutil.copytree(Path(rulecast.__file__).parent, tmp_path / "rulecast", ignore=junk)
    (folder := folder / "probe").mkdir()
    sources = {"__init__": "", "caller": CALLER, "middle": MIDDLE, "callee": CALLEE.format(1)}
    for name, source in sources.items():
        (folder / f"{name}.py").write_text(source)
    return folder


def run(probe, **variables):
    """The kernel's answer, and whether it was compiled."""
    script = "from rulecast.probe.caller import answer; print(answer())"
    variables |= {"PYTHONPATH": str(probe.parents[1]), "NUMBA_CACHE_DIR": ""}
    done = subprocess.run(
        [sys.executable, "-B", "-c", script],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        check=True,
    )
    return int(done.stdout), "compiling" in done.stderr


def test_an_edit_to_a_callee_compiles_again_and_no_other_edit_does(probe):
    assert run(probe) == (1, True)
    first = set((probe / "__pycache__").iterdir())
    (probe.parent / "cli" / "fit.py").write_text("# Changed.")
    assert run(probe) == (1, False)

    (probe / "__pycache__" / "removed.kernel-7.py311.nbi").touch()
    (probe / "callee.py").write_text(CALLEE.format(2))
    assert run(probe) == (2, True)
    second = set((probe / "__pycache__").iterdir())
    assert len(second) == len(first) > 0
    assert not first & second


def test_a_callers_type_can_be_renamed_after_a_callee_was_compiled_for_it(probe):
    first = "from rulecast.compiling import kernel\n@kernel\ndef first(pair):\n    return pair[0]"
    (probe / "middle.py").write_text(first)
    for name in ("Old", "Newer"):
        (probe / "caller.py").write_text(
            "from collections import namedtuple\nfrom rulecast.probe.middle import first\n"
            f"{name} = namedtuple('{name}', 'a b')\nanswer = lambda: first({name}(3, 4))"
        )
        assert run(probe)[0] == 3


@pytest.mark.skipif(sys.platform != "linux", reason="The user's cache folder is set as on Linux.")
def test_kernels_run_where_no_folder_can_be_written(probe):
    (blocked := probe / "__pycache__").touch()  # A file in a folder's place stops root too.
    assert run(probe, XDG_CACHE_HOME=str(blocked)) == (1, True)
