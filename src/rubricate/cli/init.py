"""rubricate init"""

import os
from importlib.resources import files
from pathlib import Path

import click

from rubricate.core.errors import UsageError

# The project file is last, so that a folder is a project only once it is whole.
_FILES = {
    "questions.jsonl": "what the app is asked",
    "app.py": "a small app, to replace with yours",
    "metrics.py": "two metrics that need no judge",
    "rubricate.toml": "the options of a run",
}


@click.command("init")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
def command(folder: Path) -> None:
    """Write a small working project into FOLDER, or here. It needs no key, and replaces no file."""
    if taken := [str(folder / name) for name in _FILES if os.path.lexists(folder / name)]:
        raise UsageError(
            f"Nothing was written, since it would replace {', '.join(taken)}. "
            "Name a new folder, as in `rubricate init evals`."
        )
    folder.mkdir(parents=True, exist_ok=True)
    for name, purpose in _FILES.items():
        with (folder / name).open("xb") as file:
            file.write(files(__package__).joinpath("starter", name).read_bytes())
        click.echo(f"Wrote {folder / name}: {purpose}")
    click.echo(f"Next{'' if folder == Path() else f', in {folder}'}: rubricate run")
