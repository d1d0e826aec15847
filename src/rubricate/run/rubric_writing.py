"""Writing rubrics for a dataset's prompts, without grading."""

from collections.abc import Callable

from msgspec.structs import replace

from rubricate.core.errors import JudgeError, UsageError
from rubricate.data.rubric_files.book import RubricEntry
from rubricate.judges.router import JudgeRouter
from rubricate.metrics.metric import Metric
from rubricate.metrics.procedures.asking import together
from rubricate.run.grader import Grader
from rubricate.run.prepare import PreparedRun
from rubricate.run.row import Row
from rubricate.run.streaming import stream

# The rubrics for one row and metric, and why there are none if there are none.
Written = tuple[RubricEntry, JudgeError | None]


async def write_rubrics_for(run: PreparedRun, router: JudgeRouter, deliver: Callable[[list[Written]], None]) -> None:
    """Delivers each row's rubrics, one entry a metric, in input order."""
    for metric in run.plan.metrics:
        if not metric.procedure.writes_rubrics:
            raise UsageError(f"{metric.full_name} does not write rubrics. Name an adaptive metric.")
    run.check_judges(router)
    grader = Grader(run.plan, router, router.fingerprint)

    async def write(row: Row, metric: Metric) -> Written:
        case = next(filter(None, row.cases.values()))
        entry = RubricEntry(row.id, metric.full_name, case.prompt_key, case.prompt, ())
        try:
            return replace(entry, rubrics=await grader.write_rubrics(row, metric)), None
        except JudgeError as error:
            return entry, error

    async def write_all(row: Row) -> list[Written]:
        return await together([write(row, metric) for metric in run.plan.metrics])

    await stream(run, write_all, deliver, lambda: router.rows_in_flight)
