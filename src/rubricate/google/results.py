"""A run's result, in the shapes of Google's SDK."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import groupby
from typing import Any

from msgspec.structs import asdict

from rubricate.analysis.summary import Summary
from rubricate.core.score import Score
from rubricate.data.cases import ReadOptions
from rubricate.google.types import EvalCaseResult, EvaluationDataset, EvaluationRunMetadata, ResponseCandidateResult
from rubricate.google.types.results import MetricResult, MetricResults
from rubricate.google.types.shape import Shape
from rubricate.google.types.summaries import AggregatedMetricResult


class ResultModel(Shape):
    eval_case_results: Any = None
    summary_metrics: Any = None
    win_rates: Any = None
    evaluation_dataset: Any = None
    metadata: Any = None
    agent_info: Any = None


def as_model(result: Any) -> ResultModel:
    return ResultModel(**{name: getattr(result, name) for name in ResultModel.__annotations__})


def case_results(scores: Sequence[Score]) -> list[EvalCaseResult]:
    return [
        EvalCaseResult(
            index,
            [
                ResponseCandidateResult(position, MetricResults({s.metric: MetricResult.of(s) for s in own}))
                for position, (_, own) in enumerate(groupby(row, lambda score: score.candidate))
            ],
        )
        for index, (_, row) in enumerate(groupby(scores, lambda score: score.id))
    ]


def summaries(found: Sequence[Summary]) -> list[AggregatedMetricResult]:
    return [AggregatedMetricResult(**asdict(one)) for one in found]


def datasets(sources: Mapping[str, Any], read: ReadOptions) -> list[EvaluationDataset]:
    return [EvaluationDataset(eval_dataset_df=source, candidate_name=name) for name, source in sources.items()]


def metadata(names: list[str], time: datetime) -> EvaluationRunMetadata:
    return EvaluationRunMetadata(candidate_names=names, creation_timestamp=time)
