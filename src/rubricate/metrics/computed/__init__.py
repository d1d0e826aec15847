"""Metrics that code computes, with no judge."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from rubricate.core.case import Case
from rubricate.core.json import decode_cell
from rubricate.core.question import Judge, QuestionKind
from rubricate.core.references import REFERENCES_VERSION, same_json
from rubricate.core.rubric import Rubric
from rubricate.core.score import Score
from rubricate.metrics.computed import call_matching, overlap
from rubricate.metrics.computed.call_matching import NamedCall, NamedCalls, in_expected_order, named_call, read_calls
from rubricate.metrics.metric import Metric, Procedure
from rubricate.metrics.prompting.placeholders import column


class Computed(Procedure):
    waits = False

    def kinds(self, rubrics: Sequence[Rubric] | None) -> set[QuestionKind]:
        return set()

    def fingerprint(self) -> str:
        return f"computed 2, references {REFERENCES_VERSION}"

    async def grade(self, metric: Metric, case: Case, rubrics: Sequence[Rubric], judge: Judge) -> Score:
        return Score(score=self.compute(case))

    @abstractmethod
    def compute(self, case: Case) -> float: ...


@dataclass(frozen=True)
class TextOverlap(Computed):
    measure: Callable[[str, str], float]
    library: str | None = None

    def check_input(self, metric: Metric, case: Case) -> None:
        if self.library:
            overlap.require(self.library)

    def compute(self, case: Case) -> float:
        response = case.response
        # The same JSON is the same answer, however it is spaced and ordered.
        return max(self.measure(one if same_json(response, one) else response, one) for one in case.references)


class _OnCalls(Computed):
    def is_silent(self, metric: Metric, case: Case) -> bool:
        return False  # it measures calls, and making none is an answer


@dataclass(frozen=True)
class ToolCallMatch(_OnCalls):
    """The calls of the turn under test, or else those that its response spells out as JSON."""

    measure: Callable[[NamedCalls, NamedCalls], float]

    def check_input(self, metric: Metric, case: Case) -> None:
        if case.awaits_response and not case.turn.steps:
            raise ValueError("the row has no response.")
        _expected("the reference", case.reference)

    def compute(self, case: Case) -> float:
        made = [named_call(one.name, one.arguments) for step in case.turn.steps for one in step.calls]
        if not made:
            try:
                made = read_calls(case.response, by_model=True)
            except ValueError:
                if '"tool_calls"' in case.response:  # a broken attempt at a call; prose is no call at all
                    return 0.0
        return self.measure(made, _expected("the reference", case.reference))


class _OnTrajectory(_OnCalls):
    async def grade(self, metric: Metric, case: Case, rubrics: Sequence[Rubric], judge: Judge) -> Score:
        score = Score(score=self.compute(case))
        if column(case, "predicted_trajectory") is None and not _trajectory(case, ()):
            score.notes = ("The row has no predicted_trajectory and no tool call, so the agent made none.",)
        return score


@dataclass(frozen=True)
class TrajectoryMatch(_OnTrajectory):
    measure: Callable[[NamedCalls, NamedCalls], float]

    def check_input(self, metric: Metric, case: Case) -> None:
        _trajectory(case, self._reference(case))

    def reads_reference(self, metric: Metric) -> bool:
        return True

    def compute(self, case: Case) -> float:
        expected = self._reference(case)
        return self.measure(_trajectory(case, expected), expected)

    def _reference(self, case: Case) -> list[NamedCall]:
        return _expected("the column reference_trajectory", column(case, "reference_trajectory"))


@dataclass(frozen=True)
class SingleToolUse(_OnTrajectory):
    tool: str | None = None  # None: each row names it

    def fingerprint(self) -> str:
        return f"{super().fingerprint()} {self.tool}"

    def reads_reference(self, metric: Metric) -> bool:
        return not self.tool

    def check_input(self, metric: Metric, case: Case) -> None:
        self.compute(case)

    def compute(self, case: Case) -> float:
        if not (tool := self.tool or column(case, "tool_name")):
            raise ValueError("name the tool, as in trajectory_single_tool_use:search, or in a column tool_name.")
        return float(any(one.name == tool for one in _trajectory(case, ())))


def _expected(what: str, text: str | None) -> list[NamedCall]:
    calls = _calls_in(what, text)
    if not all(one.name for one in calls):
        raise ValueError(f"{what} has a call with no name.")
    return calls


def _calls_in(what: str, text: str | None) -> list[NamedCall]:
    if text is None:
        raise ValueError(f"{what} is missing or empty.")
    try:
        return read_calls(decode_cell(text))
    except ValueError as error:
        raise ValueError(f"{what} {error}.") from None


def _trajectory(case: Case, expected: NamedCalls) -> list[NamedCall]:
    """The column predicted_trajectory, or else the calls of the row's trace."""
    listed = column(case, "predicted_trajectory")
    steps = [step for _, step in case.conversation.numbered_steps()]
    # A trace with no call looks like any other row, so only a column with a like name tells of a mistake.
    misnamed = any("traj" in name.lower() and "reference" not in name.lower() for name in case.columns)
    if listed is not None or not steps or (misnamed and not any(step.calls for step in steps)):
        return _calls_in("the column predicted_trajectory", listed)
    parallel = ([named_call(one.name, one.arguments) for one in step.calls] for step in steps)
    return [one for calls in parallel for one in in_expected_order(calls, expected)]


def _text(name: str, summary: str, measure: Callable[[str, str], float], library: str | None = None) -> Metric:
    return Metric(name=name, summary=summary, needs=("response", "reference"), procedure=TextOverlap(measure, library))


def _tool(name: str, summary: str, measure: Callable[[NamedCalls, NamedCalls], float]) -> Metric:
    return Metric(name=name, summary=summary, needs=("reference",), procedure=ToolCallMatch(measure))


def _path(name: str, summary: str, measure: Callable[[NamedCalls, NamedCalls], float]) -> Metric:
    return Metric(name=f"trajectory_{name}", summary=summary, needs=(), procedure=TrajectoryMatch(measure))


COMPUTED = [
    _text("exact_match", "Whether the response is the reference", overlap.exact_match),
    _text("bleu", "Sentence BLEU, from 0 to 1", overlap.bleu, "sacrebleu"),
    _text("rouge_1", "Words shared with the reference", partial(overlap.rouge_n, 1)),
    _text("rouge_2", "Pairs of words shared with the reference", partial(overlap.rouge_n, 2)),
    _text("rouge_l", "The longest sequence of words shared with the reference", overlap.rouge_l),
    _text("rouge_l_sum", "ROUGE-L, taking each line as a sentence", overlap.rouge_l_sum),
    _tool("tool_call_valid", "Whether the tool calls are well formed", call_matching.valid),
    _tool("tool_name_match", "Whether the reference's tools were called", call_matching.names_match),
    _tool("tool_parameter_key_match", "The share of parameter names that match", call_matching.keys_match),
    _tool("tool_parameter_kv_match", "The share of parameter values that match", call_matching.values_match),
    _path("exact_match", "Just the calls of reference_trajectory, in order", call_matching.exact_match),
    _path("in_order_match", "The calls of reference_trajectory, in order", call_matching.in_order_match),
    _path("any_order_match", "The calls of reference_trajectory, in any order", call_matching.any_order_match),
    _path("precision", "The share of calls that reference_trajectory has", call_matching.precision),
    _path("recall", "The share of reference_trajectory that was called", call_matching.recall),
    Metric(
        name="trajectory_single_tool_use",
        summary="Whether a tool, added as :NAME, was called",
        needs=(),
        procedure=SingleToolUse(),
    ),
]
