import re

import pytest
from typer.main import get_command

from rulecast.cli import app
from rulecast.cli.help import SECTIONS

COMMANDS = get_command(app).commands


def flags_in(text):
    return re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_is_listed_once_and_only_a_few_come_first(rulecast, name):
    text = rulecast(f"{name} --help").out
    flags = [flag for one in COMMANDS[name].params for flag in one.opts if flag.startswith("--")]
    assert sorted(flags_in(text)) == sorted([*flags, "--help"])
    assert set(" ".join(SECTIONS.get(name, {}).values()).split()) <= set(flags)
    assert len(flags_in(text.partition("Main options:")[2].partition("\n\n")[0])) <= 6


def test_every_command_is_listed_with_a_whole_sentence(rulecast):
    listed = re.findall(r"^  ([a-z]+)  +[A-Z].*\w\.$", rulecast("--help").out, re.MULTILINE)
    assert listed == list(COMMANDS)
