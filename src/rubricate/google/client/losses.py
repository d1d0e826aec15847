"""A run's causes of failure, as Google's loss clusters."""

from datetime import UTC, datetime
from typing import Any

from rubricate import options
from rubricate.analysis.scales import pick_metric
from rubricate.core.errors import UsageError
from rubricate.google import types
from rubricate.google.client.config import unused_notes
from rubricate.google.convert import announce
from rubricate.google.types.losses import find_clusters
from rubricate.google.types.results import MetricResult
from rubricate.result import EvaluationResult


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
            clusters = find_clusters(scores, config.max_top_cluster_count, lambda s: MetricResult.of(s).to_json_dict())
            used = config.model_copy(update={"metric": name, "candidate": who})
            results.append(types.LossAnalysisResult(config=used, analysis_time=now, clusters=clusters))
    return types.GenerateLossClustersResponse(analysis_time=now, results=results)
