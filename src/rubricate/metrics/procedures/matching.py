"""The reference-match procedure: is the response a valid answer, given one that is known to be right?"""

from collections.abc import Sequence
from dataclasses import dataclass

from rubricate.core.case import Case
from rubricate.core.question import Judge, Parts, Question, QuestionKind, slots_schema
from rubricate.core.references import REFERENCES_VERSION, shown_reference
from rubricate.core.rubric import Rubric
from rubricate.core.score import Score
from rubricate.core.value import digest
from rubricate.metrics.metric import Metric, Procedure
from rubricate.metrics.procedures.verdicts import abstention
from rubricate.metrics.prompting import fence, join, prompt, prompts_digest
from rubricate.metrics.prompting.rendering import Renderer

_SCHEMA = slots_schema(1, ("yes", "no"))


@dataclass(frozen=True)
class ReferenceMatch(Procedure):
    def kinds(self, rubrics: Sequence[Rubric] | None) -> set[QuestionKind]:
        return {"answer_matches"}

    def fingerprint(self) -> str:
        return digest(prompts_digest("judge_match", "close_judging"), REFERENCES_VERSION)

    async def grade(self, metric: Metric, case: Case, rubrics: Sequence[Rubric], judge: Judge) -> Score:
        renderer = Renderer()
        material = join(renderer.request(case, context=False), fence("response", case.response))
        answer = await judge.ask(
            Question(
                kind="answer_matches",
                instructions=prompt("judge_match"),
                material=material,
                media=renderer.media,
                task=join(fence("reference", shown_reference(case.reference)), prompt("close_judging")),
                schema=_SCHEMA,
                parts=Parts(prompt=case.prompt or "", response=case.response, reference=case.reference or ""),
                metric=metric.full_name,
                judge_model=metric.judge_model,
            )
        )
        slot = answer.data["c1"]
        if slot["verdict"] is None:
            return abstention("the match", slot["evidence"])
        return Score(score=float(slot["verdict"] == "yes"), explanation=slot["evidence"])
