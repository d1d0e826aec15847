"""rubricate init"""

import os
from importlib.resources import files
from pathlib import Path

import click

from rubricate.core.errors import UsageError
from rubricate.data.labels import LABELS_FILE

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
    _merge_labels_by_union(folder / ".gitattributes")
    click.echo(f"Next{'' if folder == Path() else f', in {folder}'}: rubricate run")


def _merge_labels_by_union(path: Path) -> None:
    """Adds a line for git, so that two people's labels merge without a conflict."""
    rule, text = f"{LABELS_FILE} merge=union".encode(), path.read_bytes() if path.exists() else b""
    if rule not in text:
        with path.open("ab") as file:
            file.write((b"\n" if text and not text.endswith(b"\n") else b"") + rule + b"\n")
        click.echo(f"Wrote a line in {path}: git merges everyone's labels")
