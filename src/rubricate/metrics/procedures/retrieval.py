"""Measures of the retrieved context, over the grounding and checklist procedures. Neither reads the response."""

from collections.abc import Sequence
from dataclasses import dataclass

from rubricate.core.case import Case
from rubricate.core.question import Judge, QuestionKind
from rubricate.core.references import REFERENCES_VERSION, right_answers
from rubricate.core.rubric import Rubric
from rubricate.core.score import Score, Sentence
from rubricate.core.value import digest
from rubricate.metrics.metric import Metric
from rubricate.metrics.procedures.asking import together
from rubricate.metrics.procedures.checklist import Checklist
from rubricate.metrics.procedures.grounding import Grounding, score_sentences
from rubricate.metrics.procedures.verdicts import abstention
from rubricate.metrics.prompting.rendering import Renderer


@dataclass(frozen=True)
class ContextRecall(Grounding):
    """The share of the reference's claims that the context supports. Of several references, the best one counts."""

    lenient = False

    def fingerprint(self) -> str:
        return digest(super().fingerprint(), REFERENCES_VERSION)

    def is_silent(self, metric: Metric, case: Case) -> bool:
        return False

    async def grade(self, metric: Metric, case: Case, rubrics: Sequence[Rubric], judge: Judge) -> Score:
        if not case.context:
            return _nothing_retrieved()
        answers = right_answers(case.reference or "")
        scores = list(map(_recall, await together([self.label(metric, case, one, judge) for one in answers])))
        best = max(scores, key=lambda score: score.score or 0)
        # A reference that went undecided might have done better.
        return best if best.score == 1 else next((score for score in scores if score.score is None), best)


@dataclass(frozen=True, kw_only=True)
class ContextRelevance(Checklist):
    """The share of passages that bear on the prompt. Each is a criterion."""

    uses_rubrics = False
    lenient = False

    def kinds(self, rubrics: Sequence[Rubric] | None) -> set[QuestionKind]:
        return {self._kind()}

    def is_silent(self, metric: Metric, case: Case) -> bool:
        return False

    async def grade(self, metric: Metric, case: Case, rubrics: Sequence[Rubric], judge: Judge) -> Score:
        if not case.context:
            return _nothing_retrieved()
        criteria = [Rubric.of(f"This passage is relevant: {one}", type="irrelevant_passage") for one in case.context]
        return await super().grade(metric, case, criteria, judge)

    def _material(self, renderer: Renderer, case: Case) -> str:
        return renderer.request(case, context=False)


def _nothing_retrieved() -> Score:
    return Score(score=0.0, explanation="The context is empty: nothing was retrieved.")


def _recall(sentences: tuple[Sentence, ...]) -> Score:
    """A sentence that claims nothing is left out, as any context would hold it."""
    claims = tuple(one for one in sentences if one.label != "no_rad")
    score = score_sentences(claims) if claims else abstention("the reference", "it found no claim there to look for.")
    score.sentences = sentences
    if score.score is not None:
        found = sum(one.label == "supported" for one in claims)
        score.explanation = f"The context holds {found} of the reference's {len(claims)} claims."
    return score
