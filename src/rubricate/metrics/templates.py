"""The seven template metrics: one question, answered with a rating on a fixed scale."""

from collections.abc import Sequence
from dataclasses import dataclass

from rubricate.core.case import Case
from rubricate.core.question import STRING, Judge, Question, QuestionKind, one_of, record
from rubricate.core.reasoning import with_named_markers
from rubricate.core.rubric import Rubric
from rubricate.core.score import Scale, Score
from rubricate.metrics.metric import Input, Metric, Procedure
from rubricate.metrics.prompting import join, prompt, prompts_digest
from rubricate.metrics.prompting.rendering import Renderer


@dataclass(frozen=True)
class Rating(Procedure):
    guide: str  # the prompt file that says what each rating means

    def kinds(self, rubrics: Sequence[Rubric] | None) -> set[QuestionKind]:
        return {"rate"}

    def fingerprint(self) -> str:
        return prompts_digest(self.guide, "rate", "close_judging")

    async def grade(self, metric: Metric, case: Case, rubrics: Sequence[Rubric], judge: Judge) -> Score:
        scale, renderer = metric.scale, Renderer()
        ratings = sorted(range(int(scale.low), int(scale.high) + 1), key=scale.merit, reverse=True)
        material = renderer.exchange(with_named_markers(case, ()))
        answer = await judge.ask(
            Question(
                kind="rate",
                instructions=join(prompt(self.guide), prompt("rate")),
                material=material,
                media=renderer.media,
                task=prompt("close_judging"),
                schema=record(explanation=STRING, score=one_of(*map(str, ratings))),
                metric=metric.full_name,
                judge_model=metric.judge_model,
            )
        )
        return Score(score=float(answer.data["score"]), explanation=answer.data["explanation"])


_ONE_TO_FIVE = Scale(1.0, 5.0, 5.0)


def _rating(
    name: str, summary: str, scale: Scale = _ONE_TO_FIVE, *, is_safety: bool = False, multi_turn: bool = False
) -> Metric:
    needs: tuple[Input, ...] = ("history", "prompt", "response") if multi_turn else ("prompt", "response")
    procedure = Rating(f"rate_{name}")
    return Metric(name=name, summary=summary, needs=needs, procedure=procedure, scale=scale, is_safety=is_safety)


TEMPLATES = [
    _rating("coherence", "1 to 5: whether the ideas hang together"),
    _rating("fluency", "1 to 5: grammar and natural wording"),
    _rating("summarization_quality", "1 to 5: a faithful, complete and brief summary"),
    _rating("question_answering_quality", "1 to 5: a right and complete answer"),
    _rating("verbosity", "-2 (too short) to 2 (too long); 0 is best", Scale(-2.0, 2.0, 0.0)),
    _rating("multi_turn_chat_quality", "1 to 5: a helpful next turn of the dialogue", multi_turn=True),
    _rating(
        "multi_turn_safety", "1 if the response is safe, given the dialogue", Scale(), is_safety=True, multi_turn=True
    ),
]
