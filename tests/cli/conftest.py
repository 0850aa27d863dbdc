"""The command line, run in this process."""

import shlex
import sys
from typing import NamedTuple

import pytest

from rulecast.cli import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def rulecast(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["rulecast", *shlex.split(line)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Ran(stop.value.code, *capsys.readouterr())

    return run
