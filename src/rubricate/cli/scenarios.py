"""rubricate scenarios"""

import asyncio
from typing import Any

import click

from rubricate.cli.judging import judging_options
from rubricate.cli.paths import EXISTING_FILE
from rubricate.cli.project import with_project
from rubricate.core.text import one_line, plural
from rubricate.report.wording import describe_estimate, describe_usage
from rubricate.run.scenarios import DEFAULT_COUNT, draft_scenarios


@click.command("scenarios")
@click.option("--system", type=EXISTING_FILE, help="A text file with the agent's instruction.")
@click.option("--tools", type=EXISTING_FILE, help="A JSON file of its tool declarations.")
@click.option("--target", metavar="FILE.py:NAME", help="An ADK agent, in place of --system and --tools.")
@click.option("--count", type=int, default=DEFAULT_COUNT, show_default=True, help="How many to write, up to 100.")
@click.option("--guidelines", metavar="TEXT", help="What to test, and facts to use, such as the ids in your test data.")
@click.option("--out", default="scenarios.jsonl", show_default=True, help="A new .jsonl, .csv or .xlsx file.")
@judging_options()
def command(**options: Any) -> None:
    """Draft scenarios for a simulated user, to edit and then pass to `run --target`."""
    scenarios = asyncio.run(draft_scenarios(with_project(options, ("system", "tools"))))
    if scenarios.estimate:
        click.echo("\n".join(describe_estimate(scenarios.estimate)))
        return
    click.echo(f"Wrote {plural(len(scenarios), 'scenario')} to {options['out']}. Check their facts against your data.")
    for line in filter(None, (*scenarios.notes, describe_usage(scenarios.usage))):
        click.echo(one_line(line), err=True)
