import errno
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from rulecast.errors import InputError
from rulecast.rules import storage
from tests.forms.examples import RULE_SET

LOANS = Path(__file__).parents[2] / "examples" / "loans.csv"


def caused(error, cause):
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("fault", "status", "line"),
    [
        (InputError("two\nlines \x1b[31m[red]"), 1, "two lines \\u001b[31m[red]"),
        (OSError(errno.ENOSPC, "No space left", "out.csv"), 1, "out.csv: No space left"),
        (KeyboardInterrupt(), 130, "interrupted"),
        (caused(SystemError(), caused(SystemError(), KeyboardInterrupt())), 130, "interrupted"),
    ],
)
def test_a_fault_is_one_line(rulecast, monkeypatch, fault, status, line):
    def fail(path):
        raise fault

    monkeypatch.setattr(storage, "load", fail)
    assert rulecast("show model.json") == (status, "", f"Error: {line}\n")


def test_show_prints_text_as_text_and_json_as_a_model(rulecast):
    model = replace(RULE_SET, notes=("[bold]\x1b]0;title\x07",))
    storage.save(model, "model.json")
    assert "[bold]\\u001b]0;title\\u0007" in rulecast("show model.json").out
    assert storage.loads(rulecast("show model.json --json").out.encode()) == model
    assert [
        step["rules"] for step in json.loads(rulecast("show model.json --path --json").out)
    ] == [0, 1]


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], ["numpy"]),
        (["show", "model.json"], ["numba", "sklearn", "duckdb", "pandas", "scipy"]),
        (["fit", str(LOANS), "--target", "status", "--max-rules", "1"], ["sklearn", "pandas"]),
    ],
)
def test_quick_commands_import_nothing_heavy(tmp_path, arguments, unwanted):
    storage.save(RULE_SET, tmp_path / "model.json")
    command = [sys.executable, "-X", "importtime", "-m", "rulecast", *arguments]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint(unwanted)


@pytest.mark.parametrize("line", ["neighbors a.csv -t y", "bound a.csv -t y"])
def test_no_threads_is_a_bad_option(rulecast, line):
    ran = rulecast(f"{line} --jobs 0")
    assert ran.status == 2
    assert "-1 for all" in ran.err
