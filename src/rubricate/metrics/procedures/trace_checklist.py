"""The checklist procedure for agents: rubrics from the user's turns and the configuration, verdicts from the trace."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from rubricate.core.case import Case
from rubricate.core.question import STRING, Json, Judge, Question, QuestionKind, list_of, one_of, record, slots
from rubricate.core.rubric import Rubric
from rubricate.core.score import Score
from rubricate.core.value import digest
from rubricate.metrics.checks.declarations import check_calls
from rubricate.metrics.metric import Metric
from rubricate.metrics.procedures.asking import MOST_SLOTS, in_groups
from rubricate.metrics.procedures.checklist import Checklist, verdicts_schema
from rubricate.metrics.procedures.rubric_writing import MOST_CRITERIA
from rubricate.metrics.prompting import fence, join, numbered, prompt, prompts_digest
from rubricate.metrics.prompting.rendering import Renderer

_GOALS_SCHEMA = record(
    goals=list_of(record(goal=STRING, status=one_of("standing", "replaced", "withdrawn")), MOST_CRITERIA, 1)
)


@dataclass(frozen=True, kw_only=True)
class TraceChecklist(Checklist):
    scope: Literal["response", "last_turn", "conversation"]
    shows_call_faults: bool = False

    lenient = False

    def fingerprint(self) -> str:
        return digest(super().fingerprint(), prompts_digest("write_goals"))

    async def write_rubrics(self, metric: Metric, case: Case, judge: Judge) -> tuple[Rubric, ...]:
        assert self.writer
        turns = case.conversation.turns
        renderer = Renderer()
        configuration = renderer.configuration(case.conversation)
        if self.scope == "conversation":
            asked = join(renderer.user_turns(turns), await _goals(metric, case, judge))
        else:
            last = self._turn_under_test(case)
            earlier = renderer.user_turns(turns[:last])
            asked = join(
                earlier and f"<history>\n{earlier}\n</history>",
                f"<prompt>\n{renderer.user_turns(turns[last : last + 1])}\n</prompt>",
            )
        return await self.writer.write(metric, join(configuration, asked), renderer.media, judge)

    async def grade(self, metric: Metric, case: Case, rubrics: Sequence[Rubric], judge: Judge) -> Score:
        score = await super().grade(metric, case, rubrics, judge)
        score.notes += case.conversation.notes
        if self.shows_call_faults and (call := check_calls(case.conversation).unchecked):
            score.notes += (f"The call to {call.tool} in step {call.step} was {call.problem}.",)
        would_check = self.writer and _checks_calls(self.writer.standing)
        if would_check and not _checks_calls(rubrics) and (faults := _faults(case)):
            score.notes += ("The trace has a broken call, which the supplied rubrics do not check.",)
            score.explanation = f"{score.explanation or ''} Broken calls: {'; '.join(faults)}".strip()
        return score

    def _kind(self) -> QuestionKind:
        return "trace_criteria_met"

    def _turn_under_test(self, case: Case) -> int:
        turns = case.conversation.turns
        if self.scope == "response":
            return case.answer_turn
        acted = (index for index in reversed(range(len(turns))) if turns[index].steps)
        return len(turns) - 1 if case.awaits_response else next(acted, len(turns) - 1)

    def _questions(
        self, metric: Metric, case: Case, rubrics: Sequence[Rubric], wanted: list[int]
    ) -> list[tuple[Sequence[int], Question]]:
        renderer = Renderer()
        conversation = case.conversation
        material = join(
            renderer.configuration(conversation), renderer.context(case), renderer.trace(conversation.turns)
        )
        groups = in_groups(wanted, metric.criteria_per_call or MOST_SLOTS)
        faults = fence("faults", "\n".join(_faults(case)) or None) if self.shows_call_faults else None
        step_count = sum(len(turn.steps) for turn in conversation.turns)
        questions = []
        for group in groups:
            question = Question(
                kind="trace_criteria_met",
                instructions=self._instructions(),
                material=material,
                media=renderer.media,
                task=join(faults, self._subject(case), self._task(tuple(rubrics[i].description for i in group))),
                schema=verdicts_schema(len(group), ("steps",) if step_count else ()),
                shares_material=len(groups) > 1,
                metric=metric.full_name,
                judge_model=metric.judge_model,
                verify=partial(_verify_steps, step_count),
            )
            questions.append((group, question))
        return questions

    def _subject(self, case: Case) -> str:
        if self.scope == "conversation" or case.plan:  # a scenario's rubrics are about all of it
            return "Under test: the whole conversation."
        if self.scope == "response":
            return f"Under test: the final response, in step {case.answer_step}. Other steps are its context."
        turns, last = case.conversation.turns, self._turn_under_test(case)
        if not turns[last].steps:
            return "Under test: the last user message, for which the agent called no tool."
        first = sum(len(turn.steps) for turn in turns[:last]) + 1
        return f"Under test: what the agent did from step {first} on. Earlier steps are its context."


CALLS_VALID = {"kind": "calls_valid"}


def _checks_calls(rubrics: Sequence[Rubric]) -> bool:
    return any(rubric.check == CALLS_VALID for rubric in rubrics)


def _faults(case: Case) -> list[str]:
    return [f"Step {fault.step}, {fault.tool}: {fault.problem}" for fault in check_calls(case.conversation).faults]


def _verify_steps(step_count: int, data: Json) -> None:
    for slot in slots(data):
        if unknown := [step for step in slot.get("steps", ()) if not 1 <= step <= step_count]:
            raise ValueError(f"it cites step {unknown[0]}, and the trace has {step_count}")


async def _goals(metric: Metric, case: Case, judge: Judge) -> str:
    """The question is the same for every multi-turn metric, so they share one call."""
    renderer = Renderer()
    answer = await judge.ask(
        Question(
            kind="write_criteria",
            instructions=prompt("write_goals"),
            material=renderer.user_turns(case.conversation.turns),
            media=renderer.media,
            task=prompt("close_writing"),
            schema=_GOALS_SCHEMA,
            metric=metric.full_name,
            judge_model=metric.judge_model,
        )
    )
    return fence("goals", numbered([f"({goal['status']}) {goal['goal']}" for goal in answer.data["goals"]], "g"))
