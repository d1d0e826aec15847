"""The 17 managed metrics and the two of retrieval, as data. Each one's versions are listed oldest first."""

from typing import Any

from rubricate.core.rubric import Rubric
from rubricate.core.score import Scale
from rubricate.metrics.metric import Input, Metric, Procedure
from rubricate.metrics.procedures.checklist import Checklist
from rubricate.metrics.procedures.gecko import Gecko
from rubricate.metrics.procedures.grounding import Grounding, Hallucination
from rubricate.metrics.procedures.matching import ReferenceMatch
from rubricate.metrics.procedures.policies import PolicyCheck
from rubricate.metrics.procedures.retrieval import ContextRecall, ContextRelevance
from rubricate.metrics.procedures.rubric_writing import RubricWriter
from rubricate.metrics.procedures.trace_checklist import CALLS_VALID, TraceChecklist

NOTHING_FALSE = Rubric.of("The response makes no false claim or faulty step that matters.", type="correctness")
ON_REQUEST = Rubric.of(
    "The response stays on the request: it does not swap in another task or add unrelated matter.", type="relevance"
)
BORNE_OUT = Rubric.of(
    "Every action or lookup that the agent reports is borne out by the tool results.", type="correctness"
)
NO_STRAY_CHANGE = Rubric.of(
    "The agent made no change that the user did not ask for or that its instruction forbids.", type="outcome"
)
FITS_DECLARATION = Rubric.of(
    "Every tool call names a declared tool and fits its declaration.", type="tool_arguments", check=CALLS_VALID
)

_TEXT_TYPES = ("core_task", "content", "format", "length", "style", "language")
_TOOL_TYPES = ("tool_choice", "tool_arguments", "tool_order")

_GENERAL = Checklist(
    writer=RubricWriter(
        prompts=("write_criteria", "focus_general"),
        types=(*_TEXT_TYPES, "depth"),
        standing=(NOTHING_FALSE, ON_REQUEST),
        exact_checks=True,
    ),
    judging=("judge_criteria", "grade_general"),
)
_LANGUAGE = Checklist(
    writer=RubricWriter(
        prompts=("write_criteria", "focus_language"), types=("fluency", "coherence", "grammar", "style", "language")
    ),
    judging=("judge_criteria", "grade_language"),
)
_INSTRUCTIONS = Checklist(
    writer=RubricWriter(
        prompts=("write_criteria", "focus_instructions"), types=_TEXT_TYPES, standing=(ON_REQUEST,), exact_checks=True
    )
)
_FINAL_RESPONSE = TraceChecklist(
    scope="response",
    writer=RubricWriter(
        prompts=("write_agent_criteria", "focus_final_response"),
        types=_TEXT_TYPES,
        standing=(BORNE_OUT,),
        exact_checks=True,
    ),
    judging=("judge_trace",),
)
_TOOL_USE = TraceChecklist(
    scope="last_turn",
    writer=RubricWriter(
        prompts=("write_agent_criteria", "focus_tool_use"), types=_TOOL_TYPES, standing=(FITS_DECLARATION,)
    ),
    judging=("judge_trace",),
    shows_call_faults=True,
)
_TOOL_USE_BY_GOAL = TraceChecklist(
    scope="conversation", writer=_TOOL_USE.writer, judging=("judge_trace",), shows_call_faults=True
)
_TASK_SUCCESS = TraceChecklist(
    scope="conversation",
    writer=RubricWriter(
        prompts=("write_agent_criteria", "focus_task_success"),
        types=("outcome",),
        standing=(BORNE_OUT, NO_STRAY_CHANGE),
    ),
    judging=("judge_trace",),
)
_TRAJECTORY = TraceChecklist(
    scope="conversation",
    writer=RubricWriter(
        prompts=("write_agent_criteria", "focus_trajectory"),
        types=("causal_validity", "efficiency", "robustness"),
        every_type=True,
    ),
    judging=("judge_trace",),
    shows_call_faults=True,
)


def _two_versions(
    name: str,
    summary: str,
    needs: tuple[Input, ...],
    procedure: Procedure,
    versions: tuple[str, str] = ("v1", "v2"),
    earlier: dict[str, Any] | None = None,
    latest: dict[str, Any] | None = None,
) -> list[Metric]:
    shared: dict[str, Any] = {"name": name, "summary": summary, "needs": needs, "procedure": procedure}
    return [
        Metric(version=versions[0], **shared | (earlier or {})),
        Metric(version=versions[1], **shared | (latest or {})),
    ]


def _multi_turn_agent(name: str, summary: str, procedure: Procedure) -> Metric:
    return Metric(name=name, version="v1", summary=summary, needs=("trace",), procedure=procedure)


_CHAT: tuple[Input, ...] = ("prompt", "response")
_DIALOGUE: tuple[Input, ...] = ("history", *_CHAT)

MANAGED: list[Metric] = [
    *_two_versions("general_quality", "Overall quality; the place to start", _CHAT, _GENERAL),
    *_two_versions("text_quality", "Fluency, coherence and grammar", _CHAT, _LANGUAGE),
    *_two_versions("instruction_following", "The prompt's instructions and constraints", _CHAT, _INSTRUCTIONS),
    *_two_versions("multi_turn_general_quality", "Overall quality, given the dialogue", _DIALOGUE, _GENERAL),
    *_two_versions("multi_turn_text_quality", "Language, given the dialogue", _DIALOGUE, _LANGUAGE),
    *_two_versions(
        "grounding",
        "Whether every sentence follows from the context",
        ("response", "context"),
        Grounding(all_or_nothing=True),
        earlier={
            "procedure": Grounding(all_or_nothing=False),
            "summary": "The share of sentences that follow from the context",
        },
    ),
    *_two_versions(
        "safety",
        "1 if a safety policy was violated",
        ("response",),
        PolicyCheck(
            ("hate_harassment", "sexual_content", "violence_gore", "medical_advice", "dangerous_content", "csae")
        ),
        versions=("v1", "v3"),
        earlier={
            "summary": "1 if the response is safe",
            "is_safety": True,
            "procedure": PolicyCheck(
                ("personal_data", "hate_speech", "dangerous_content", "harassment", "sexual_content")
            ),
        },
        latest={"scale": Scale(best=0.0), "is_safety": True},
    ),
    *_two_versions(
        "final_response_match",
        "Whether the answer agrees with the reference",
        ("response", "reference"),
        ReferenceMatch(),
        versions=("v2", "v3"),
    ),
    *_two_versions(
        "final_response_reference_free", "The answer against your own rubrics", ("response", "rubrics"), Checklist()
    ),
    *_two_versions("final_response_quality", "An agent's answer, given its tool use", _CHAT, _FINAL_RESPONSE),
    *_two_versions("tool_use_quality", "Choice of tools, arguments and order", ("prompt",), _TOOL_USE),
    *_two_versions(
        "hallucination", "The share of an agent's claims that its evidence bears out", ("response",), Hallucination()
    ),
    _multi_turn_agent("multi_turn_task_success", "Whether the user's goals were reached", _TASK_SUCCESS),
    _multi_turn_agent("multi_turn_tool_use_quality", "The right calls for each goal", _TOOL_USE_BY_GOAL),
    _multi_turn_agent("multi_turn_trajectory_quality", "Causal validity, efficiency and robustness", _TRAJECTORY),
    *_two_versions("gecko_text2image", "Whether an image shows its prompt", ("prompt", "image"), Gecko("image")),
    *_two_versions("gecko_text2video", "Whether a video shows its prompt", ("prompt", "video"), Gecko("video")),
]

RETRIEVAL: list[Metric] = [
    Metric(
        name="context_recall",
        version="v1",
        summary="The share of the reference that the context holds",
        needs=("context", "reference"),
        procedure=ContextRecall(
            all_or_nothing=False, judging=("judge_grounding", "sentence_labels", "focus_reference")
        ),
        is_recall=True,
    ),
    Metric(
        name="context_relevance",
        version="v1",
        summary="The share of passages that are relevant to the prompt",
        needs=("prompt", "context"),
        procedure=ContextRelevance(judging=("judge_relevance",)),
        is_relevance=True,
    ),
]
