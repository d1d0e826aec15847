"""Summing up a custom metric that declares no scale. Its range is known only once every score is in."""

from collections.abc import Sequence

from msgspec.structs import replace

from rubricate.analysis.gates import parse_gate
from rubricate.core.errors import UsageError
from rubricate.core.score import UNDECLARED, Scale, Score
from rubricate.metrics.metric import Metric
from rubricate.run.job import Job
from rubricate.run.output import write_results
from rubricate.run.review import Review, RunSummary
from rubricate.storage.places import Place


def undeclared_metrics(metrics: Sequence[Metric], gates: Sequence[str], *, has_baseline: bool) -> list[str]:
    """Their names. A verdict that would rest on a guessed range or direction is refused."""
    names = [metric.full_name for metric in metrics if metric.scale == UNDECLARED]
    for name in names:
        if has_baseline or any(parse_gate(gate).metric.lower() == name for gate in gates):
            raise UsageError(
                f"A gate or a baseline needs the range and direction of {name}. Give the metric a scale, "
                "such as scale=(1, 5), or scale=(0, 1, 0) if 0 is best."
            )
    return names


def fit_scales(
    job: Job, names: Sequence[str], scores: list[Score], findings: RunSummary, slices: Sequence[str], out: Place | None
) -> None:
    """Gives these metrics' scores the range that was seen, sums the run up again, and writes `out`."""
    for name in names:
        own = [score for score in scores if score.metric == name]
        seen = [0.0, 1.0, *(score.score for score in own if score.score is not None)]
        scale = Scale(min(seen), max(seen), max(seen))
        for score in own:
            score.scale = scale
        findings.notes.append(
            f"{name} declares no scale, so higher is taken as better, and its intervals assume that scores stay "
            f"within {scale.low:g} to {scale.high:g}. Set its scale if that is wrong."
        )
    review = Review(job.plan.scales, job.rows.candidates, job.columns, slices=slices)
    review.add(scores)
    again = review.findings()
    findings.comparisons, findings.causes, findings.worst = again.comparisons, again.causes, again.worst
    findings.summary_metrics = [
        replace(one, pass_rate=None) if one.metric_name in names else one for one in again.summary_metrics
    ]
    if out:
        findings.notes += write_results(out, scores, complete=findings.complete)
