"""A run's causes of failure, as Google's loss clusters."""

from datetime import UTC, datetime
from typing import Any

from rubricate import options, types
from rubricate.analysis.causes import Cause, Example, find_causes
from rubricate.analysis.scales import pick_metric
from rubricate.client.config import unused_notes
from rubricate.core.errors import UsageError
from rubricate.core.score import Score
from rubricate.result import EvaluationResult
from rubricate.types.conversion import announce
from rubricate.types.results import MetricResult


def loss_clusters(
    result: EvaluationResult, metric: Any, candidate: str | None, config: Any
) -> types.GenerateLossClustersResponse:
    config = types.LossAnalysisConfig.model_validate(config or {})
    announce(unused_notes(config, used=("metric", "candidate", "max_top_cluster_count")))
    metrics = list(dict.fromkeys(score.metric for score in result.scores))
    candidates = list(dict.fromkeys(score.candidate for score in result.scores))
    if metric := metric or config.metric:
        metrics = [pick_metric(metric if isinstance(metric, str) else options.metric(metric).full_name, metrics)]
    if candidate := candidate or config.candidate:
        if candidate not in candidates:
            raise UsageError(f"No candidate here is called {candidate!r}. They are: {', '.join(candidates)}.")
        candidates = [candidate]

    now, results = datetime.now(UTC), []
    for name in metrics:
        for who in candidates:
            scores = {score.id: score for score in result.scores if (score.metric, score.candidate) == (name, who)}
            causes = find_causes(scores.values())[: config.max_top_cluster_count]
            clusters = [_cluster(number, cause, scores) for number, cause in enumerate(causes, 1)]
            used = config.model_copy(update={"metric": name, "candidate": who})
            results.append(types.LossAnalysisResult(config=used, analysis_time=now, clusters=clusters))
    return types.GenerateLossClustersResponse(analysis_time=now, results=results)


def _cluster(number: int, cause: Cause, scores: dict[str, Score]) -> types.LossCluster:
    count, rows = sum(cause.counts.values()), sum(cause.rows.values())
    description = f"{cause.name} ({count:,} in {rows:,} judged rows)"
    return types.LossCluster(
        cluster_id=f"cluster_{number}",
        item_count=count,
        taxonomy_entry=types.LossTaxonomyEntry(
            l1_category=cause.metric, l2_category=cause.name, description=description
        ),
        examples=[_example(example, scores[example.id]) for example in cause.examples],
    )


def _example(example: Example, score: Score) -> types.LossExample:
    failed = (one.evaluated_rubric for one in score.rubric_verdicts if one.verdict is False)
    rubric_id = next((one.rubric_id for one in failed if one.description.startswith(example.text.rstrip("…"))), None)
    return types.LossExample(
        evaluation_item=example.id,
        evaluation_result=MetricResult.of(score).to_json_dict(),
        failed_rubrics=[types.FailedRubric(rubric_id=rubric_id, classification_rationale=example.evidence)],
    )
