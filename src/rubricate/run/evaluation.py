"""One whole run, from a checked job to its findings. The command line and the Python API both end up here."""

from collections.abc import Callable, Sequence

from rubricate.analysis.pairs import Scores
from rubricate.core.score import Score
from rubricate.judges.router import JudgeRouter
from rubricate.judges.settings import JudgeSettings
from rubricate.run.job import Job
from rubricate.run.output import ResultsFile
from rubricate.run.ray import grade_on_ray
from rubricate.run.review import Review, RunSummary
from rubricate.storage.places import Place


async def run_job(
    job: Job,
    settings: JudgeSettings,
    *,
    gates: Sequence[str] = (),
    baseline: Scores | None = None,
    slices: Sequence[str] = (),
    out: Place | None = None,
    ray: str | None = None,
    on_row: Callable[[list[Score]], None] = lambda scores: None,
) -> RunSummary:
    review = Review(job.plan.scales, job.rows.candidates, job.columns, gates=gates, baseline=baseline, slices=slices)
    if baseline is not None:
        review.check_judge(JudgeRouter(settings).fingerprint, (name for name, kinds in job.plan.kinds.items() if kinds))
    if settings.dry_run:
        async with JudgeRouter(settings) as panel:
            await job.grade(panel, lambda placeholders: None)
        return RunSummary(summary_metrics=[], estimate=panel.estimate, notes=job.notes + panel.notes())

    file = ResultsFile(out) if out else None

    def deliver(scores: list[Score]) -> None:
        if file:
            file.add(scores)
        review.add(scores)
        on_row(scores)

    try:
        if ray is None:
            async with JudgeRouter(settings) as panel:
                await job.grade(panel, deliver)
        else:
            panel = await grade_on_ray(job, settings, ray, deliver)
        findings = review.findings()
        file_notes = file.notes(file.finish(complete=findings.complete)) if file else []
    except BaseException as error:
        if file and (partial := file.abandon()):
            resumes = "" if settings.cache is False else " The same command goes on from the cache."
            error.add_note(f"The rows finished so far are in {partial}.{resumes}")
        raise

    findings.usage = panel.usage
    findings.notes += job.notes + panel.notes() + file_notes
    return findings
