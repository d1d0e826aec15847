"""The checklist procedure: write criteria for a prompt, then decide each one for a response."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from statistics import fmean
from typing import ClassVar

from msgspec.structs import replace

from rubricate.core.case import Case
from rubricate.core.errors import JudgeError
from rubricate.core.question import Answer, Json, Judge, Parts, Question, QuestionKind, slots_schema
from rubricate.core.reasoning import with_named_markers
from rubricate.core.rubric import Rubric, RubricVerdict
from rubricate.core.score import Score
from rubricate.core.value import digest, to_text
from rubricate.metrics import checks
from rubricate.metrics.metric import Metric, Procedure
from rubricate.metrics.procedures.asking import MOST_SLOTS, in_groups, slots_by_item, together
from rubricate.metrics.procedures.close_calls import DOUBT_NOTE, read_verdict, with_leniency
from rubricate.metrics.procedures.rubric_writing import RubricWriter
from rubricate.metrics.procedures.verdicts import score_verdicts
from rubricate.metrics.prompting import fence, join, numbered, prompt, prompts_digest
from rubricate.metrics.prompting.rendering import Renderer

TOP_GRADE = 100  # on a coarser scale, replies of much the same quality tie too often
_NO_ATTEMPT = 0.05
# A scenario's rubrics are about all of it.
_WHOLE_CONVERSATION = "Under test: the assistant's replies in <history> and <response>, taken together."


@cache
def verdicts_schema(count: int, cites: tuple[str, ...] = ()) -> Json:
    grade = {"type": "integer", "minimum": 0, "maximum": TOP_GRADE}
    return slots_schema(count, ("yes", "no"), cites=cites, grade=grade)


@dataclass(frozen=True, kw_only=True)
class Checklist(Procedure):
    writer: RubricWriter | None = None
    judging: tuple[str, ...] = ("judge_criteria",)

    uses_rubrics = True
    lenient: ClassVar[bool] = True  # about close calls

    @property
    def writes_rubrics(self) -> bool:  # type: ignore[override]
        return self.writer is not None

    def kinds(self, rubrics: Sequence[Rubric] | None) -> set[QuestionKind]:
        if rubrics is None:
            return {"write_criteria", self._kind()}
        return set() if all(rubric.check for rubric in rubrics) else {self._kind()}

    def fingerprint(self) -> str:
        judging = prompts_digest(*self.judging, "close_judging")
        prompts = digest(self.writer and self.writer.fingerprint(), judging, checks.VERSION)
        return with_leniency(prompts, self.lenient)

    async def write_rubrics(self, metric: Metric, case: Case, judge: Judge) -> tuple[Rubric, ...]:
        assert self.writer
        renderer = Renderer()
        # Candidates may have retrieved different contexts, and must still get the same rubrics.
        material = renderer.request(case, context=False)
        return await self.writer.write(metric, material, renderer.media, judge)

    async def grade(self, metric: Metric, case: Case, rubrics: Sequence[Rubric], judge: Judge) -> Score:
        verdicts = {index: _decide_in_code(rubric, case) for index, rubric in enumerate(rubrics) if rubric.check}
        if 0 < len(verdicts) < len(rubrics):
            # A check in doubt goes to the judge, unless the rubric is all checks and so promises to need none.
            verdicts = {index: verdict for index, verdict in verdicts.items() if verdict.verdict is not None}
        grades, judged = [], {}
        if remaining := [index for index in range(len(rubrics)) if index not in verdicts]:
            shown = with_named_markers(case, (rubrics[index].description for index in remaining))
            asked = self._questions(metric, shown, rubrics, remaining)
            answers: list[Answer] = await together([judge.ask(question) for _, question in asked])
            judged = slots_by_item([group for group, _ in asked], answers)
            grades = [one.data["grade"] / TOP_GRADE for one in answers if one.data.get("grade") is not None]
        grade = fmean(grades) if grades else None

        def decided(lenient: bool) -> list[RubricVerdict]:
            return [verdicts.get(i) or read_verdict(one, judged[i], lenient=lenient) for i, one in enumerate(rubrics)]

        counted = decided(self.lenient)
        if grade is not None and grade <= _NO_ATTEMPT and _is_no_attempt(as_judged := decided(lenient=False)):
            counted = _without_credit(as_judged)
        score = score_verdicts(counted, grade)
        score.notes = (DOUBT_NOTE,) if True in [verdict.doubtful for verdict in counted] else ()
        return score

    def _kind(self) -> QuestionKind:
        return "criteria_met"

    def _questions(
        self, metric: Metric, case: Case, rubrics: Sequence[Rubric], wanted: list[int]
    ) -> list[tuple[Sequence[int], Question]]:
        """Each question, with the indexes of the rubrics that its slots stand for."""
        renderer = Renderer()
        material = self._material(renderer, case)
        groups = in_groups(wanted, metric.criteria_per_call or MOST_SLOTS)
        questions = []
        for group in groups:
            criteria = tuple([rubrics[index].description for index in group])
            question = Question(
                kind="criteria_met",
                instructions=self._instructions(),
                material=material,
                media=renderer.media,
                task=join(case.plan and _WHOLE_CONVERSATION, self._task(criteria)),
                schema=verdicts_schema(len(group)),
                parts=Parts(items=criteria, prompt=case.prompt or "", response=case.response),
                shares_material=len(groups) > 1,
                metric=metric.full_name,
                judge_model=metric.judge_model,
            )
            questions.append((group, question))
        return questions

    def _material(self, renderer: Renderer, case: Case) -> str:
        return renderer.exchange(case)

    def _instructions(self) -> str:
        return join(*map(prompt, self.judging))

    @staticmethod
    @lru_cache(maxsize=16)  # rows often have the same criteria
    def _task(criteria: tuple[str, ...]) -> str:
        return join(fence("criteria", numbered(criteria)), prompt("close_judging"))


def _decide_in_code(rubric: Rubric, case: Case) -> RubricVerdict:
    if case.answer.markers:
        case = with_named_markers(case, [rubric.description, to_text(rubric.check)], or_request=False)
    try:
        result = checks.run_check(rubric.check, case)
    except JudgeError as error:
        raise JudgeError(error.kind, f"Criterion {rubric.description!r}: {error}") from error
    reasoning = f"Checked in code ({checks.describe_check(rubric.check)}): {result.measured}"
    return RubricVerdict(rubric, result.passed, reasoning, measured=result.measured, steps=result.steps)


def _is_no_attempt(verdicts: list[RubricVerdict]) -> bool:
    judged = [verdict for verdict in verdicts if verdict.measured is None]
    return all(v.verdict is False for v in judged) and any(v.evaluated_rubric.type == "core_task" for v in judged)


def _without_credit(verdicts: list[RubricVerdict]) -> list[RubricVerdict]:
    """A reply such as "Sure:" keeps every word limit and ban. Checks give it no credit, just as the judge gave none."""
    void = "The judge found no real attempt at the task, so this earns nothing. "
    return [replace(v, verdict=False, reasoning=void + v.reasoning) if v.verdict and v.passed else v for v in verdicts]
