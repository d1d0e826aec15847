"""rubricate view"""

import click

from rubricate.viewer.server import view


@click.command("view")
@click.argument("results", nargs=-1)
@click.option("--port", default=0, type=click.IntRange(0, 65535), metavar="N", help="The port. Default: a free one.")
def command(results: tuple[str, ...], port: int) -> None:
    """Serve this project's runs, or the RESULTS named, to read and to label. Prints the address to open."""
    with view(*results, port=port) as viewer:
        click.echo(viewer.address)
        click.echo("Open that address in a browser, and keep it to yourself. Ctrl-C stops the viewer.", err=True)
        viewer.wait()
