"""The types of Google's evaluation SDK, under the same names."""

from importlib import import_module
from typing import Any

from rubricate.google.types import evals
from rubricate.google.types.config import (
    AutoraterConfig,
    EvalRunInferenceConfig,
    EvaluateDatasetConfig,
    EvaluateMethodConfig,
    RubricContentType,
    RubricGenerationConfig,
)
from rubricate.google.types.content import (
    Blob,
    Content,
    FileData,
    FunctionCall,
    FunctionDeclaration,
    FunctionResponse,
    Part,
    Tool,
)
from rubricate.google.types.dataset import EvalCase, EvaluationDataset, ResponseCandidate
from rubricate.google.types.evals import (
    AgentConfig,
    AgentData,
    AgentEvent,
    AgentInfo,
    ConversationTurn,
    Event,
    Importance,
    Message,
    Rubric,
    RubricContent,
    RubricContentProperty,
    RubricGroup,
)
from rubricate.google.types.losses import (
    FailedRubric,
    GenerateLossClustersResponse,
    LossAnalysisConfig,
    LossAnalysisResult,
    LossCluster,
    LossExample,
    LossTaxonomyEntry,
)
from rubricate.google.types.metrics import (
    CodeExecutionMetric,
    LLMMetric,
    Metric,
    MetricPromptBuilder,
    PrebuiltMetric,
    PromptTemplate,
    RubricMetric,
    StepBasedLLMMetric,
)
from rubricate.google.types.results import (
    EvalCaseMetricResult,
    EvalCaseResult,
    EvaluateDatasetOperation,
    EvaluationRunMetadata,
    ResponseCandidateResult,
    RubricVerdict,
)

__all__ = [
    "AgentConfig",
    "AgentData",
    "AgentEvent",
    "AgentInfo",
    "AutoraterConfig",
    "Blob",
    "CodeExecutionMetric",
    "Content",
    "ConversationTurn",
    "EvalCase",
    "EvalCaseMetricResult",
    "EvalCaseResult",
    "EvalRunInferenceConfig",
    "EvaluateDatasetConfig",
    "EvaluateDatasetOperation",
    "EvaluateMethodConfig",
    "EvaluationDataset",
    "EvaluationRunMetadata",
    "Event",
    "FailedRubric",
    "FileData",
    "FunctionCall",
    "FunctionDeclaration",
    "FunctionResponse",
    "GenerateLossClustersResponse",
    "Importance",
    "LLMMetric",
    "LossAnalysisConfig",
    "LossAnalysisResult",
    "LossCluster",
    "LossExample",
    "LossTaxonomyEntry",
    "Message",
    "Metric",
    "MetricPromptBuilder",
    "Part",
    "PrebuiltMetric",
    "PromptTemplate",
    "ResponseCandidate",
    "ResponseCandidateResult",
    "Rubric",
    "RubricContent",
    "RubricContentProperty",
    "RubricContentType",
    "RubricGenerationConfig",
    "RubricGroup",
    "RubricMetric",
    "RubricVerdict",
    "StepBasedLLMMetric",
    "Tool",
    "evals",
]

# These bring in the whole run, so they are imported on first use.
_HOMES = {"EvaluationResult": "rubricate.result", "AggregatedMetricResult": "rubricate.google.types.summaries"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
