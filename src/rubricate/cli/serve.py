"""rubricate serve"""

import asyncio
import os
from typing import Any

import click

from rubricate.cli.judging import judging_options
from rubricate.google.server.access import TOKEN_VARIABLE
from rubricate.google.server.intake import MEGABYTE, Intake
from rubricate.google.server.judges import Judges
from rubricate.google.server.listening import allow_many_connections, serve
from rubricate.run.config import judge_settings


@click.command("serve", context_settings={"show_default": True})
@click.option("--host", default="127.0.0.1", help=f"Anything but loopback needs a token in ${TOKEN_VARIABLE}.")
@click.option("--port", default=8080, type=click.IntRange(0, 65535), help="The port, or 0 for a free one.")
@click.option(
    "--allow-judge",
    "allowed",
    multiple=True,
    metavar="[NAME=]SPEC",
    help="A model that requests may name, as a judge or to generate responses. Repeatable.",
)
@click.option("--max-body", default=64, type=click.IntRange(min=1), metavar="MB", help="The largest request.")
@click.option("--max-queue", default=2000, type=click.IntRange(min=1), metavar="N", help="The most requests at once.")
@judging_options(deferred=False)
def command(host: str, port: int, allowed: tuple[str, ...], max_body: int, max_queue: int, **options: Any) -> None:
    """Answer Google's evaluation API, so that its SDK can use your judge. Prints the address once it is ready."""
    allow_many_connections()  # first, since pacing goes by this limit
    judges = Judges(judge_settings(options), allowed)

    def announce(address: str) -> None:
        click.echo(f"Listening on {address}")
        click.echo(f"The judge is {judges.default.fingerprint}. Ctrl-C stops the server.", err=True)

    intake = Intake(max_body * MEGABYTE, max_queue)
    asyncio.run(serve(host, port, os.environ.get(TOKEN_VARIABLE), judges, intake, announce))
