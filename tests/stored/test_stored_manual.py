"""The examples of 0.1.0's manual, with the files that they use, as they were released. They must keep working."""

import shlex
from pathlib import Path

import click
import pytest
from doc_examples import blocks, examples, run_examples

from rubricate.cli import main

MANUAL = Path(__file__).parent / "manual-0.1.0"
PAGES = sorted(MANUAL.glob("*.md"))
NOT_RUN = [
    line
    for page in PAGES
    for mark, _, _, code in blocks(page)
    for line in code.replace("\\\n", "").splitlines()
    if mark == "not run" and line.startswith("rubricate ")
]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, simulator, tmp_path, monkeypatch):
    run_examples(page, MANUAL / "examples", simulator(), tmp_path, monkeypatch)


@pytest.mark.parametrize("line", NOT_RUN)
def test_commands_that_need_a_service_or_a_model_still_have_their_options(line):
    _, name, *arguments = shlex.split(line, comments=True)
    command = main.get_command(click.Context(main), name)
    command.make_parser(click.Context(command)).parse_args(arguments)  # raises for an unknown option
