"""The parts of a result with the methods of Google's SDK. Each one is the run's own value, subclassed."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, TypeVar

from msgspec.structs import asdict

from rubricate.core import rubric
from rubricate.core.errors import UsageError
from rubricate.core.score import Score
from rubricate.core.value import Value
from rubricate.google.types.shape import Dumps, Shape

T = TypeVar("T")


def _recast(kind: type[T], value: Any, **changes: Any) -> T:
    return kind(**asdict(value) | changes)


class DumpsFields(Dumps):
    __slots__ = ()

    def _dumped(self) -> Iterable[str]:
        return list(self.__struct_fields__)  # type: ignore[attr-defined]


class EvaluatedRubric(DumpsFields, rubric.Rubric, frozen=True):
    pass


class RubricVerdict(DumpsFields, rubric.RubricVerdict, frozen=True):
    pass


class MetricResult(Dumps, Score, kw_only=True):
    @classmethod
    def of(cls, score: Score) -> "MetricResult":
        verdicts = tuple(
            _recast(RubricVerdict, one, evaluated_rubric=_recast(EvaluatedRubric, one.evaluated_rubric))
            for one in score.rubric_verdicts
        )
        return _recast(cls, score, rubric_verdicts=verdicts)

    def _dumped(self) -> Iterable[str]:
        googles = ("metric_name", "score", "explanation", "rubric_verdicts", "raw_output", "error_message")
        return (*googles, "id", "candidate", "status", "grade", "no_response", "notes")


class EvalCaseMetricResult(Shape):
    """What a custom function may return."""

    metric_name: str | None = None
    score: float | None = None
    explanation: str | None = None
    error_message: str | None = None


class MetricResults(dict[str, MetricResult]):
    """Also answers to a metric's other names, since the key in Google's results depends on the SDK's release."""

    def __missing__(self, name: str) -> MetricResult:
        from rubricate.metrics.catalog import find_metric

        try:
            result = super().get(find_metric(str(name)).full_name)
        except UsageError:
            result = None
        if result is None:
            raise KeyError(name)
        return result

    def get(self, name: str, default: Any = None) -> Any:
        try:
            return self[name]
        except KeyError:
            return default


class ResponseCandidateResult(DumpsFields, Value, frozen=True):
    response_index: int
    metric_results: MetricResults


class EvalCaseResult(DumpsFields, Value, frozen=True):
    eval_case_index: int
    response_candidate_results: list[ResponseCandidateResult]


class EvaluationRunMetadata(Shape):
    candidate_names: list[str] | None = None
    dataset_name: str | None = None
    dataset_id: str | None = None
    creation_timestamp: datetime | None = None


class EvaluateDatasetOperation(Shape):
    name: str | None = None  # the results file
    metadata: dict[str, Any] | None = None
    done: bool | None = None
    error: dict[str, Any] | None = None
    response: Any = None  # the EvaluationResult
