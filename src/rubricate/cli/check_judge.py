"""rubricate check-judge"""

import asyncio
import sys
from typing import Any

import click

from rubricate.cli.judging import judging_options
from rubricate.core.value import to_json
from rubricate.report.judge_check import describe_check
from rubricate.run.config import judge_settings
from rubricate.run.judge_check import check_judge

UNFIT = 1


@click.command("check-judge")
@judging_options(deferred=False)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(as_json: bool, **options: Any) -> None:
    """Try a judge on clear cases, and on every kind of question. The cache is not used.

    Exits 0 for a judge that is fit to use, 1 for one that answers badly, and 2 for one that cannot be reached.
    """
    check = asyncio.run(check_judge(judge_settings(options)))
    click.echo(to_json(check) if as_json else "\n".join(describe_check(check)))
    sys.exit(0 if check.fit else UNFIT)
