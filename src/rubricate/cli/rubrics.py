"""rubricate rubrics"""

import asyncio
import pickle
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import click

from rubricate.analysis.rubric_quality import RubricQuality
from rubricate.cli import INCOMPLETE
from rubricate.cli.judging import judging_options
from rubricate.cli.project import with_project
from rubricate.cli.reading import reading_options
from rubricate.core.text import one_line
from rubricate.data.rubric_files.book import RubricEntry
from rubricate.data.rubric_files.writing import rubrics_output, write_rubrics
from rubricate.judges.router import JudgeRouter
from rubricate.judges.settings import JudgeSettings
from rubricate.report.progress import progress_bar
from rubricate.report.wording import describe_estimate, describe_usage
from rubricate.run.config import DEFAULT_METRIC, RunConfig, name_candidates
from rubricate.run.prepare import PreparedRun
from rubricate.run.rubric_writing import Written, write_rubrics_for
from rubricate.storage.outputs import check_outputs, has_content
from rubricate.storage.places import marked


@click.command("rubrics")
@click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "-m", "--metric", "metrics", multiple=True, metavar="METRIC", help=f"Repeatable. Default: {DEFAULT_METRIC}."
)
@click.option("--guidelines", metavar="TEXT", help="Steers the rubrics that the judge writes.")
@click.option("--out", required=True, type=click.Path(path_type=Path), help="A .jsonl, .csv or .xlsx file.")
@judging_options()
@reading_options
def command(data: tuple[Path, ...], metrics: tuple[str, ...], out: Path, **options: Any) -> None:
    """Write rubrics for the prompts in DATA, to edit and then pass to `run --rubrics`. Needs no responses."""
    options = with_project(options, ["guidelines"])
    config = RunConfig.of(name_candidates(data), metrics or [DEFAULT_METRIC], options)
    # A part of the rubrics must not replace the whole.
    partial = Path(marked(out, "partial")) if has_content(out) else out
    check_outputs([rubrics_output(path) for path in dict.fromkeys((out, partial))], config.inputs)

    with PreparedRun(config, grades=False) as run, tempfile.TemporaryFile() as draft:
        written = _Written(draft)
        router = asyncio.run(_write(run, config.judge, written))
        if router.estimate:
            click.echo("\n".join(describe_estimate(router.estimate)))
            return
        if written.count:
            path = partial if written.failed else out
            check_outputs([rubrics_output(path)])  # it may have been edited while the judge worked
            write_rubrics(path, written)
            click.echo(f"Wrote {written.count:,} of {written.count + written.failed:,} rubrics to {path}.")
    notes = (*run.reading.sentences(), *written.quality.notes(), *router.notes())
    for line in filter(None, (written.first_failure, *notes, describe_usage(router.usage))):
        click.echo(one_line(line), err=True)
    sys.exit(INCOMPLETE if written.failed else 0)


async def _write(run: PreparedRun, settings: JudgeSettings, written: "_Written") -> JudgeRouter:
    with progress_bar(run.count) as advance:

        def deliver(row: list[Written]) -> None:
            written.add(row)
            advance()

        async with JudgeRouter(settings) as router:
            await write_rubrics_for(run, router, deliver)
    return router


class _Written:
    """Entries wait on disk until it is known where they should go."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.count = self.failed = 0
        self.quality = RubricQuality()
        self.first_failure: str | None = None

    def add(self, row: list[Written]) -> None:
        for entry, error in row:
            if error:
                self.failed += 1
                self.first_failure = self.first_failure or f"No rubrics for row {entry.id}: {error}"
            else:
                self.count += 1
                self.quality.add(entry.rubrics)
                pickle.dump(entry, self._file)

    def __iter__(self) -> Iterator[RubricEntry]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self.count))
