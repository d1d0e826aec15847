"""One whole run, from its config to its summary and files. Every door ends up here."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from rubricate.analysis.gates import require_baseline
from rubricate.analysis.sides import Sides
from rubricate.analysis.summary import RunSummary, SummaryBuilder
from rubricate.core.errors import UsageError
from rubricate.core.installing import require_extra
from rubricate.core.score import RunRecord, Score
from rubricate.core.text import option
from rubricate.core.threads import in_thread
from rubricate.core.value import to_plain
from rubricate.data.results_writer import ResultsWriter, results_output
from rubricate.judges.router import JudgeRouter
from rubricate.report.files import Reports, report_outputs
from rubricate.report.progress import progress_bar
from rubricate.run.config import RunConfig
from rubricate.run.grader import Grader
from rubricate.run.history import PROJECT_FILE, RUNS_FOLDER, RunKeeper
from rubricate.run.prepare import PreparedRun
from rubricate.run.record import opening_record
from rubricate.run.row import Row, answered, own_scores
from rubricate.run.streaming import stream
from rubricate.storage.outputs import check_outputs

if TYPE_CHECKING:
    from rubricate.run.ray.job import GradedShard
    from rubricate.targets.answerer import Answerer

OnRow = Callable[[list[Score]], None]


async def run(config: RunConfig, on_row: OnRow | None = None) -> RunSummary:
    """`on_row` gets each row's scores in input order, a saved baseline's included. Raises UsageError for bad input."""
    invited = {}
    if config.targets:
        from rubricate.targets.answerer import Answerer, guests
        from rubricate.targets.coordinator import Coordinator

        invited = guests(config.targets, config.answering, config.judge)
    router = JudgeRouter(config.judge, guests=invited)
    # Reading may take long, and the caller's loop may have other work.
    with await in_thread(lambda: _prepare(config)) as prepared, ExitStack() as closing:
        builder = prepared.summary_builder()
        if builder.gates_latency and not config.targets:
            raise UsageError(f"A gate on latency needs an app to time. Name one with {option('target')}.")
        prepared.check_judges(router)
        answerer = None
        if config.targets:
            asked = prepared.questions, config.answering, config.judge
            coordinator = Coordinator(*asked, gates_latency=builder.gates_latency, repeats=config.ray is not None)
            closing.callback(coordinator.close)
            answerer = Answerer(*asked, router, coordinator)
        if config.judge.dry_run:
            prepared.notes += [f"This run uses {PROJECT_FILE}."] * config.in_project
            await _grade(prepared, router, answerer, lambda placeholders: None)
            return RunSummary(sides=prepared.sides, estimate=router.estimate, notes=prepared.notes + router.notes())
        return await _grade_and_write(config, prepared, router, answerer, builder, on_row)


def _prepare(config: RunConfig) -> PreparedRun:
    results = [results_output(config.out)] if config.out else []
    check_outputs([*results, *report_outputs(config.reports)], config.inputs)
    if config.baseline is None and not config.awaited_baseline and len(config.candidates) < 2:
        require_baseline(config.gates)
    return PreparedRun(config)


async def _grade(prepared: PreparedRun, router: JudgeRouter, answerer: "Answerer | None", deliver: OnRow) -> None:
    async with router:
        grader = Grader(prepared.plan, router, router.fingerprint, router.address)
        if answerer is None:
            await stream(prepared, grader.grade, deliver, lambda: router.rows_in_flight)
            return

        async def answer_and_grade(row: Row) -> list[Score]:
            return await grader.grade(await answered(row, prepared.sides, answerer))

        async with answerer:
            await stream(prepared, answer_and_grade, deliver, lambda: answerer.rows_in_flight)
        prepared.notes += answerer.coordinator.notes()


async def _grade_and_write(
    config: RunConfig,
    prepared: PreparedRun,
    router: JudgeRouter,
    answerer: "Answerer | None",
    builder: SummaryBuilder,
    on_row: OnRow | None,
) -> RunSummary:
    judge = router.fingerprint if any(prepared.plan.kinds.values()) else None
    record = opening_record(config, judge, prepared.own_count)
    own = _OwnScores(prepared.sides, record)
    media = dict.fromkeys(prepared.sides.saved, prepared.baseline_media)
    with ExitStack() as stack:
        reports = stack.enter_context(Reports(config.reports, prepared.sides, config.slices, media))
        writer = ResultsWriter(config.out, config.inputs) if config.out else None
        keeper = _start_keeping(record, config.baseline, prepared.notes) if config.in_project else None
        try:
            with progress_bar(prepared.count, shown=config.progress) as advance:

                def write(row: list[Score]) -> None:
                    if (scores := own.pick(row)) and writer:
                        writer.add(scores)
                    if scores and keeper:
                        keeper.add(scores)

                def show(row: list[Score]) -> None:
                    reports.add(row)
                    if on_row:
                        on_row(row)

                def deliver(row: list[Score]) -> None:
                    write(row)
                    builder.add(row)
                    show(row)
                    advance()

                def deliver_shard(shard: "GradedShard") -> None:
                    write(shard.first)
                    if writer and shard.last:
                        writer.add_encoded(shard.between)
                    if keeper and shard.last:
                        keeper.add_encoded(shard.between, shard.tally)
                    write(shard.last)
                    builder.merge(shard.builder)
                    for row in shard.rows:
                        show(row)
                    for _ in range(shard.count):
                        advance()

                if config.ray is None:
                    await _grade(prepared, router, answerer, deliver)
                else:
                    require_extra("Grading on Ray", "ray", "ray", "cryptography")
                    from rubricate.run.ray.driver import Driver
                    from rubricate.run.ray.job import Job

                    job = Job(config, prepared, router, wants_rows=bool(on_row) or "html" in config.reports)
                    await Driver(job, prepared, router, answerer, deliver_shard).run(config.ray)
            summary = builder.finish()
            summary.usage = router.usage
            summary.record = own.close(
                usage=router.usage,
                finished=True,
                complete=not builder.own_failures,
                decisions=to_plain(summary.decisions),
                gate_results=to_plain(summary.gates),
            )
            summary.notes += prepared.notes + router.notes()
            summary.notes += writer.finish(complete=summary.record.complete) if writer else []
            if keeper:
                keeper.close(summary.record, summary.summary_metrics)
        except BaseException as error:
            record = own.close(usage=router.usage, finished=False, complete=False)
            if keeper:
                keeper.abandon(record)
                error.add_note(f"This run used {PROJECT_FILE}, and is kept as {keeper.id}, incomplete.")
            if writer and (partial := writer.abandon()):
                resumes = "" if config.judge.cache is False else " The same command goes on from the cache."
                error.add_note(f"The rows finished so far are in {partial}.{resumes}")
            if answerer and answerer.coordinator.can_resume:
                error.add_note(f"With {option('resume')}, the app is not asked again for the answers that it gave.")
            raise
        reports.write(summary)
    return summary


def _start_keeping(record: RunRecord, baseline: object, notes: list[str]) -> RunKeeper | None:
    """Adds a note that says so. A checkout that cannot be written to can still be run."""
    try:
        keeper = RunKeeper(record)
    except OSError as error:
        notes.append(f"This run used {PROJECT_FILE}, and could not be kept: {error.filename}: {error.strerror}.")
        return None
    is_kept = isinstance(baseline, Path) and baseline.parent == RUNS_FOLDER
    against = f" Its baseline is {record.settings['baseline']}." if is_kept else ""
    notes.append(f"This run used {PROJECT_FILE}, and is kept as {keeper.id}.{against}")
    return keeper


class _OwnScores:
    """Picks the run's own scores from each row, and puts its record on the first and the last of them."""

    def __init__(self, sides: Sides, record: RunRecord) -> None:
        self._sides, self._record = sides, record
        self._last: Score | None = None

    def pick(self, row: list[Score]) -> list[Score]:
        if scores := own_scores(row, self._sides):
            if self._last is None:
                scores[0].run = self._record
            self._last = scores[-1]
        return scores

    def close(self, **outcome: Any) -> RunRecord:
        record = replace(self._record, **outcome)
        if self._last:
            self._last.run = record
        return record
