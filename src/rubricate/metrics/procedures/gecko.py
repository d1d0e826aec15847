"""Gecko: questions drawn from the prompt, then answered from the image or video by a judge that never sees it."""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import Literal

from rubricate.core.case import Case
from rubricate.core.errors import JudgeError
from rubricate.core.question import Json, Judge, Parts, Question, QuestionKind, slots, slots_schema
from rubricate.core.rubric import Rubric, RubricVerdict
from rubricate.core.score import Score
from rubricate.core.value import Value
from rubricate.metrics.metric import Metric, Procedure
from rubricate.metrics.procedures.gecko_questions import write_questions
from rubricate.metrics.procedures.verdicts import score_verdicts
from rubricate.metrics.prompting import fence, numbered, prompt, prompts_digest

NONE_OF_THESE = "none of these"
_YES_NO = {"yes": "yes", "no": "no"}
_SPELLINGS = _YES_NO | {"true": "yes", "false": "no"}
_MAY_MOVE = ("video/", "image/gif", "image/webp", "image/apng")


class Gecko(Procedure):
    uses_rubrics = True
    writes_rubrics = True

    def __init__(self, medium: Literal["image", "video"]):
        self.medium = medium

    def kinds(self, rubrics: Sequence[Rubric] | None) -> set[QuestionKind]:
        return {"look"} if rubrics else {"write_criteria", "look"}

    def check_input(self, metric: Metric, case: Case) -> None:
        wanted, fitting = ("an image", ("image/",)) if self.medium == "image" else ("a video", _MAY_MOVE)
        if not case.answer.media and case.response.strip():
            raise ValueError(f"the response is text, and should be {wanted}: a file's path, or inline data")
        for media in case.answer.media:
            if not media.mime_type.lower().startswith(fitting):
                raise ValueError(f"the response is {media.mime_type}, and should be {wanted}")

    def check_rubrics(self, rubrics: Sequence[Rubric]) -> None:
        try:
            for rubric in rubrics:
                _pose(rubric)
        except JudgeError as error:
            raise ValueError(str(error)) from None

    async def write_rubrics(self, metric: Metric, case: Case, judge: Judge) -> tuple[Rubric, ...]:
        return await write_questions(metric, case, judge, video=self.medium == "video")

    async def grade(self, metric: Metric, case: Case, rubrics: Sequence[Rubric], judge: Judge) -> Score:
        posed = [_pose(rubric) for rubric in rubrics]
        answer = await judge.ask(
            Question(
                kind="look",
                media=case.answer.media,
                material="",
                task=f"{prompt('gecko_look')}\n\n{fence('questions', numbered([one.line for one in posed]))}",
                schema=_schema(posed),
                parts=Parts(items=tuple(r.description for r in rubrics), choices=tuple(one.choices for one in posed)),
                metric=metric.full_name,
                judge_model=metric.judge_model,
            )
        )
        score = score_verdicts([one.verdict(slot) for one, slot in zip(posed, slots(answer.data), strict=True)])
        if case.turn.media:
            score.notes += ("The prompt's own images are not used: the questions come from its words.",)
        return score

    def fingerprint(self) -> str:
        video = ["gecko_write_video"] if self.medium == "video" else []
        return prompts_digest("gecko_write", "close_writing", "gecko_look", *video)


class _Posed(Value, frozen=True):
    """A rubric as the judge meets it."""

    rubric: Rubric
    options: dict[str, str]  # what the judge may say, and what that means
    expected: str

    @property
    def choices(self) -> tuple[str, ...]:
        return () if self.options == _YES_NO else tuple(self.options.values())

    @property
    def line(self) -> str:
        listed = (f"({letter}) {text}" for letter, text in self.options.items() if self.choices)
        return " ".join([self.rubric.description, *listed])

    def verdict(self, slot: Json) -> RubricVerdict:
        if slot["verdict"] is None:
            return RubricVerdict(self.rubric, None, slot["evidence"])
        seen = self.options[slot["verdict"]]
        reasoning = f'Answered "{seen}"; expected "{self.expected}". {slot["evidence"]}'.strip()
        return RubricVerdict(self.rubric, seen == self.expected, reasoning, close=slot["confidence"] == "close")


def _pose(rubric: Rubric) -> _Posed:
    def unusable(cause: str) -> JudgeError:
        return JudgeError("bad_input", f"The question {rubric.description!r} {cause}.")

    if rubric.check is not None:
        raise unusable("has a check, and checks cannot read an image or video")
    choices = {choice.strip().casefold(): choice.strip() for choice in rubric.choices if choice.strip()}
    expected = (rubric.expected or "").strip().casefold()
    if choices.keys() <= _SPELLINGS.keys():
        if (expected or "yes") not in _SPELLINGS:
            raise unusable(f"expects {rubric.expected!r}, so it needs choices that include it")
        return _Posed(rubric, _YES_NO, _SPELLINGS[expected or "yes"])
    # The way out keeps a judge from guessing the colour of something that is not there.
    way_out = choices.pop(NONE_OF_THESE, NONE_OF_THESE)
    if expected not in (*choices, NONE_OF_THESE):
        raise unusable(f"needs an expected answer that is one of its choices: {', '.join(choices.values())}")
    if len(choices) >= len(ascii_uppercase):
        raise unusable(f"has more than {len(ascii_uppercase) - 1} choices")
    # Sorted, because whoever writes choices tends to put the right one first.
    in_order = [*(choices[key] for key in sorted(choices)), way_out]
    return _Posed(rubric, dict(zip(ascii_uppercase, in_order, strict=False)), choices.get(expected, way_out))


def _schema(posed: Sequence[_Posed]) -> Json:
    """Each slot offers just its own question's answers, and tells nothing of which is right."""
    schema: Json = slots_schema(len(posed), tuple(_YES_NO)) | {"$defs": {}}
    for number, one in enumerate(posed, 1):
        name = f"choice{len(one.choices)}" if one.choices else "c"
        schema["$defs"][name] = slots_schema(1, tuple(one.options))["$defs"]["c"]
        schema["properties"][f"c{number}"] = {"$ref": f"#/$defs/{name}"}
    return schema
