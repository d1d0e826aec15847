"""The parts of a result, in the shapes of Google's SDK."""

from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, PrivateAttr

from rubricate.core.errors import UsageError
from rubricate.core.score import Score
from rubricate.google.types.evals import RubricVerdict
from rubricate.google.types.shape import OpenShape, Raw, Shape


class EvalCaseMetricResult(Shape):
    """One score. A custom function may return one."""

    metric_name: str | None = None
    score: float | None = None
    explanation: str | None = None
    rubric_verdicts: tuple[RubricVerdict, ...] = ()
    raw_output: list[str] | None = None
    error_message: str | None = None


class MetricResult(EvalCaseMetricResult):
    """One score of a run. It also has every attribute of the Score itself, such as `sentences` and `case`."""

    id: str
    candidate: str
    status: str
    grade: float | None = None
    no_response: bool = False
    notes: tuple[str, ...] = ()
    _score: Score = PrivateAttr()

    @classmethod
    def of(cls, score: Score) -> Self:
        result = cls(**{name: getattr(score, name) for name in cls.__pydantic_fields__})
        result._score = score
        return result

    def __getattr__(self, name: str) -> Any:
        if name in Score.__struct_fields__:
            return getattr(self._score, name)
        return super().__getattr__(name)  # type: ignore[misc]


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


class ResponseCandidateResult(Shape):
    response_index: int
    metric_results: Annotated[dict[str, MetricResult], AfterValidator(lambda results: MetricResults(results))]


class EvalCaseResult(Shape):
    eval_case_index: int
    response_candidate_results: list[ResponseCandidateResult]


class AggregatedMetricResult(OpenShape):
    """The summary of one metric for one candidate. It has every field that `--json` gives a summary."""

    metric_name: str
    candidate: str
    num_cases_total: int
    num_cases_valid: int
    num_cases_error: int
    num_cases_abstained: int = 0
    num_cases_not_applicable: int = 0
    num_cases_no_response: int = 0
    mean_score: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    mean_range: tuple[float, float] | None = None
    stdev_score: float | None = None
    pass_rate: float | None = None
    weighted_mean_score: float | None = None
    scale: Raw = None


class EvaluationRunMetadata(Shape):
    candidate_names: list[str] | None = None
    dataset_name: str | None = None
    dataset_id: str | None = None
    creation_timestamp: datetime | None = None


class EvaluateDatasetOperation(Shape):
    name: str | None = None  # the results file
    metadata: dict[str, Raw] | None = None
    done: bool | None = None
    error: dict[str, Raw] | None = None
    response: Raw = None  # the EvaluationResult
