"""A run's result, in the shapes of Google's SDK."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import groupby
from typing import TYPE_CHECKING, Any

from rubricate.analysis.means import Summary
from rubricate.core.score import Score
from rubricate.data.cases import ReadOptions
from rubricate.google.types import (
    AggregatedMetricResult,
    EvalCaseResult,
    EvaluationDataset,
    EvaluationRunMetadata,
    ResponseCandidateResult,
)
from rubricate.google.types.results import MetricResult
from rubricate.google.types.shape import Raw, Shape

if TYPE_CHECKING:
    from rubricate.result import EvaluationResult


class ResultModel(Shape):
    """What a result dumps."""

    eval_case_results: list[EvalCaseResult]
    summary_metrics: list[AggregatedMetricResult]
    win_rates: Raw = None
    evaluation_dataset: list[EvaluationDataset]
    metadata: EvaluationRunMetadata
    agent_info: Raw = None


def as_model(result: "EvaluationResult") -> ResultModel:
    return ResultModel(**{name: getattr(result, name) for name in ResultModel.model_fields})


def case_results(scores: Sequence[Score]) -> list[EvalCaseResult]:
    """The scores come by row, then candidate, then metric."""
    results = []
    for index, (_, row) in enumerate(groupby(scores, lambda score: score.row_name)):
        candidates = [
            ResponseCandidateResult(response_index=place, metric_results={s.metric: MetricResult.of(s) for s in own})
            for place, (_, own) in enumerate(groupby(row, lambda score: score.candidate))
        ]
        results.append(EvalCaseResult(eval_case_index=index, response_candidate_results=candidates))
    return results


def summaries(found: Sequence[Summary]) -> list[AggregatedMetricResult]:
    return [AggregatedMetricResult.model_validate(one) for one in found]


def datasets(sources: Mapping[str, Any], read: ReadOptions) -> list[EvaluationDataset]:
    return [
        EvaluationDataset.of(source, read).model_copy(update={"candidate_name": name, "allow_media": read.allow_media})
        for name, source in sources.items()
    ]


def metadata(names: list[str], time: datetime) -> EvaluationRunMetadata:
    return EvaluationRunMetadata(candidate_names=names, creation_timestamp=time)
