"""A run's causes of failure, as Google's loss clusters."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from rubricate.analysis.causes import Example, find_causes
from rubricate.analysis.labelled_run import pick_candidate
from rubricate.analysis.scales import pick_metric
from rubricate.core.score import Score
from rubricate.google import types
from rubricate.google.notes import announce, unused_notes
from rubricate.google.types.results import MetricResult


def loss_clusters(
    scores: Sequence[Score], metric: str | None, candidate: str | None, config: Any
) -> types.GenerateLossClustersResponse:
    config = types.LossAnalysisConfig.model_validate(config or {})
    announce(unused_notes(config, used=("metric", "candidate", "max_top_cluster_count")))
    metrics = list(dict.fromkeys(score.metric for score in scores))
    candidates = list(dict.fromkeys(score.candidate for score in scores))
    if metric := metric or config.metric:
        metrics = [pick_metric(metric, metrics)]
    if candidate := candidate or config.candidate:
        candidates = [pick_candidate(candidate, candidates)]

    now, results = datetime.now(UTC), []
    for name in metrics:
        for who in candidates:
            own = {score.row_name: score for score in scores if (score.metric, score.candidate) == (name, who)}
            clusters = find_clusters(own, config.max_top_cluster_count, lambda s: MetricResult.of(s).to_json_dict())
            used = config.model_copy(update={"metric": name, "candidate": who})
            results.append(types.LossAnalysisResult(config=used, analysis_time=now, clusters=clusters))
    return types.GenerateLossClustersResponse(analysis_time=now, results=results)


def find_clusters(
    scores: Mapping[str, Score], most: int | None, shown: Callable[[Score], dict[str, Any]]
) -> list[types.LossCluster]:
    """For one metric and candidate, whose scores are given by id. `shown` gives an example's result."""

    def example(found: Example) -> types.LossExample:
        score = scores[found.id]
        failed = (one.evaluated_rubric for one in score.rubric_verdicts if one.passed is False)
        rubric = next((one for one in failed if one.description.startswith(found.text.removesuffix("…"))), None)
        reason = types.FailedRubric(
            rubric_id=rubric.rubric_id if rubric else None, classification_rationale=found.evidence
        )
        return types.LossExample(evaluation_item=found.id, evaluation_result=shown(score), failed_rubrics=[reason])

    clusters = []
    for number, cause in enumerate(find_causes(scores.values())[: most if most and most > 0 else None], 1):
        count, rows = sum(cause.counts.values()), sum(cause.rows.values())
        description = f"{cause.name} ({count:,} in {rows:,} judged rows)"
        entry = types.LossTaxonomyEntry(l1_category=cause.metric, l2_category=cause.name, description=description)
        examples = list(map(example, cause.examples))
        clusters.append(
            types.LossCluster(cluster_id=f"cluster_{number}", item_count=count, taxonomy_entry=entry, examples=examples)
        )
    return clusters
