"""The grounding procedure: a label for each sentence of a response, against a context or against a trace."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from typing import ClassVar

from msgspec.structs import replace

from rubricate.core.case import Case
from rubricate.core.errors import JudgeError
from rubricate.core.question import Json, Judge, Parts, Question, QuestionKind, slots, slots_schema
from rubricate.core.rubric import Rubric, RubricVerdict
from rubricate.core.score import Score, Sentence
from rubricate.core.sentences import CLAIMS_VERSION, split_claims
from rubricate.core.value import digest, to_text
from rubricate.metrics.metric import Metric, Procedure
from rubricate.metrics.procedures.asking import MOST_SLOTS, in_groups, slots_by_item, together
from rubricate.metrics.procedures.close_calls import DOUBT_NOTE, is_open, with_leniency
from rubricate.metrics.procedures.verdicts import abstention
from rubricate.metrics.prompting import fence, join, numbered, prompt, prompts_digest
from rubricate.metrics.prompting.passages import Passages
from rubricate.metrics.prompting.rendering import Renderer

SOUND_LABELS = ("supported", "no_rad")
_UNCITED_LABELS = ("no_rad", "unsupported")


@dataclass(frozen=True)
class Grounding(Procedure):
    all_or_nothing: bool
    judging: tuple[str, ...] = ("judge_grounding", "sentence_labels")

    lenient: ClassVar[bool] = True  # about close calls

    def kinds(self, rubrics: Sequence[Rubric] | None) -> set[QuestionKind]:
        return {"sentences_supported"}

    def fingerprint(self) -> str:
        prompts = digest(prompts_digest(*self.judging, "close_judging"), CLAIMS_VERSION)
        return with_leniency(prompts, self.lenient)

    def explain_silence(self, reason: str) -> str:
        return "[]"

    async def grade(self, metric: Metric, case: Case, rubrics: Sequence[Rubric], judge: Judge) -> Score:
        sentences = await self.label(metric, case, case.response, judge)
        failed = any(sentence_passed(sentence) is False for sentence in sentences)
        score = score_sentences(sentences)
        if self.all_or_nothing and failed:
            # One bad sentence settles it, whatever the judge left undecided.
            score = Score(score=0.0, grade=score.grade, sentences=sentences)
        score.notes = _doubt_notes(sentences)
        score.explanation = to_text(
            [_explain(s) | {"excerpt": s.supporting_excerpt or s.contradicting_excerpt} for s in sentences]
        )
        return score

    async def label(self, metric: Metric, case: Case, text: str, judge: Judge) -> tuple[Sentence, ...]:
        """Each sentence of `text`, held against the case's context."""
        passages = Passages()
        renderer = Renderer(passages.mark)
        context = renderer.context(case) or fence("context", "(empty)")
        asked = Renderer()
        question = Question(
            kind="sentences_supported",
            instructions=join(*map(prompt, self.judging)),
            material=join(context, asked.request(case, context=False)),
            media=asked.media,
            task=prompt("close_judging"),
            schema=None,
            parts=Parts(prompt=case.prompt or "", response=text, passages=tuple(passages.texts)),
            metric=metric.full_name,
            judge_model=metric.judge_model,
        )
        claims = [(None, claim) for claim in split_claims(text)]
        return await _label(claims, question, passages, judge, self.lenient)


@dataclass(frozen=True)
class Hallucination(Procedure):
    def kinds(self, rubrics: Sequence[Rubric] | None) -> set[QuestionKind]:
        return {"claims_supported"}

    def fingerprint(self) -> str:
        prompts = digest(prompts_digest("judge_hallucination", "sentence_labels", "close_judging"), CLAIMS_VERSION)
        return with_leniency(prompts, lenient=True)

    def explain_silence(self, reason: str) -> str:
        return "[]"

    async def grade(self, metric: Metric, case: Case, rubrics: Sequence[Rubric], judge: Judge) -> Score:
        conversation, final = case.conversation, case.answer_step
        texts = {
            number: step.text
            for number, step in conversation.numbered_steps()
            if step.text and (number == final or metric.evaluate_intermediate_nl_responses)
        }
        claims = [(step, sentence) for step, text in texts.items() for sentence in split_claims(text)]
        # Each call lists its own part of a long answer. The whole of it in each would cost its length squared.
        listed = texts if len(claims) > MOST_SLOTS else ()
        passages = Passages()
        renderer = Renderer(passages.mark)
        # What the user says afterwards cannot have been the agent's evidence.
        turns = conversation.turns[: case.answer_turn + 1]
        material = join(renderer.configuration(conversation), renderer.context(case), renderer.trace(turns, listed))
        question = Question(
            kind="claims_supported",
            instructions=join(prompt("judge_hallucination"), prompt("sentence_labels")),
            material=material,
            media=renderer.media,
            task=prompt("close_judging"),
            schema=None,
            metric=metric.full_name,
            judge_model=metric.judge_model,
        )
        sentences = await _label(claims, question, passages, judge, lenient=True)
        score = score_sentences(sentences)
        score.notes = conversation.notes + _doubt_notes(sentences)
        score.rubric_verdicts = tuple(map(_as_verdict, sentences))
        events = ((texts[step or 0], tuple(said)) for step, said in groupby(sentences, lambda s: s.step))
        score.explanation = to_text([_explain_event(text, said) for text, said in events])
        return score


async def _label(
    claims: Sequence[tuple[int | None, str]], question: Question, passages: Passages, judge: Judge, lenient: bool
) -> tuple[Sentence, ...]:
    """Asks `question` about each sentence, given with the step that said it."""
    if not claims:
        raise JudgeError("bad_input", "The response has no text to label.")
    groups = in_groups(range(len(claims)))
    two_sided = question.kind == "claims_supported"

    def about(indexes: Sequence[int]) -> Question:
        group = [claims[index] for index in indexes]
        before = claims[max(0, indexes[0] - len(group)) : indexes[0]]
        shown = [f"(step {step}) {text}" if step else text for step, text in group]
        return replace(
            question,
            # What came just before says what "it" and "they" stand for.
            task=join(
                fence("history", "\n".join(text for _, text in before) or None),
                fence("sentences", numbered(shown)),
                question.task,
            ),
            schema=_schema(len(group), two_sided, bool(passages.texts or question.media)),
            parts=replace(question.parts, items=tuple(text for _, text in group)),
            shares_material=len(groups) > 1,
            # An image can be evidence, and has no number to cite.
            verify=None if question.media else partial(_verify_citations, passages),
        )

    labelled = slots_by_item(groups, await together([judge.ask(about(group)) for group in groups])).values()
    sentences = []
    for (step, text), slot in zip(claims, labelled, strict=True):
        supporting, contradicting = _citations(slot)
        sentences.append(
            Sentence(
                text,
                slot["verdict"],
                slot["evidence"],
                supporting_excerpt=passages.excerpt(supporting or ()),
                contradicting_excerpt=passages.excerpt(contradicting or ()),
                step=step,
                steps=passages.steps([*(supporting or ()), *(contradicting or ())]),
                doubtful=lenient and is_open(slot) and slot["verdict"] not in SOUND_LABELS,
            )
        )
    return tuple(sentences)


@cache
def _schema(count: int, two_sided: bool, has_evidence: bool) -> Json:
    labels = ("supported", *_UNCITED_LABELS, "contradictory", *(["disputed"] if two_sided else []))
    cites = ("passages", "against") if two_sided else ("passages",)
    return slots_schema(count, labels if has_evidence else _UNCITED_LABELS, cites=cites)


def _citations(slot: Json) -> tuple[list[int] | None, list[int] | None]:
    """The passages for and against a sentence. None where its label calls for none."""
    match slot["verdict"]:
        case "supported":
            return slot["passages"], None
        case "contradictory":
            return None, slot.get("against") or slot["passages"]
        case "disputed":
            return slot["passages"], slot["against"]
    return None, None


def _verify_citations(passages: Passages, data: Json) -> None:
    for number, slot in enumerate(slots(data), 1):
        if any(cited is not None and not passages.known(cited) for cited in _citations(slot)):
            raise ValueError(f"c{number} is labelled {slot['verdict']} but cites no passage that exists")


def score_sentences(sentences: tuple[Sentence, ...]) -> Score:
    if undecided := [sentence for sentence in sentences if sentence.label is None]:
        first = undecided[0]
        score = abstention(f"{len(undecided)} of {len(sentences)} sentences", f"{first.sentence} ({first.rationale})")
        score.sentences = sentences
        return score
    share = sum(bool(sentence_passed(sentence)) for sentence in sentences) / len(sentences)
    # The grade goes by the labels alone, so that a doubt still breaks a tie.
    grade = sum(sentence.label in SOUND_LABELS for sentence in sentences) / len(sentences)
    return Score(score=share, grade=grade, sentences=sentences)


def _doubt_notes(sentences: tuple[Sentence, ...]) -> tuple[str, ...]:
    return (DOUBT_NOTE,) if any(sentence.doubtful for sentence in sentences) else ()


def sentence_passed(sentence: Sentence) -> bool | None:
    return None if sentence.label is None else (sentence.label in SOUND_LABELS) != sentence.doubtful


def _as_verdict(sentence: Sentence) -> RubricVerdict:
    return RubricVerdict(
        Rubric.of(sentence.sentence, type="claim"),
        sentence_passed(sentence),
        f"{sentence.label or 'undecided'}: {sentence.rationale}",
        steps=tuple(sorted({*sentence.steps, sentence.step or 0})),
        close=sentence.doubtful,
        doubtful=sentence.doubtful,
    )


def _explain(sentence: Sentence) -> Json:
    explained: Json = {"sentence": sentence.sentence, "label": sentence.label, "rationale": sentence.rationale}
    return explained | ({"doubtful": True} if sentence.doubtful else {})


def _explain_event(text: str, sentences: tuple[Sentence, ...]) -> Json:
    explanation = [
        _explain(s) | {"supporting_excerpt": s.supporting_excerpt, "contradicting_excerpt": s.contradicting_excerpt}
        for s in sentences
    ]
    return {"response": text, "score": score_sentences(sentences).score, "explanation": explanation}
