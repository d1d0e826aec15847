"""Answering a dataset's cases with a target, without grading."""

from collections import Counter
from collections.abc import Iterable
from contextlib import closing

from msgspec.structs import replace

from rubricate.core.case import Case, row_number
from rubricate.core.score import Usage
from rubricate.core.value import Value
from rubricate.judges.cost.estimate import Estimate
from rubricate.judges.router import JudgeRouter
from rubricate.judges.settings import JudgeSettings
from rubricate.run.streaming import stream
from rubricate.run.targets import to_target
from rubricate.targets.answerer import Answerer, guests
from rubricate.targets.coordinator import Coordinator
from rubricate.targets.questions import Questions, as_question
from rubricate.targets.settings import AnswerSettings

_DEFAULTS = AnswerSettings()


class Answers(Value, frozen=True, kw_only=True):
    cases: list[Case]  # in the order given, each with its tries together; one that failed has `app_error`
    name: str  # the target's
    usage: Usage  # of a model, and of the simulated user
    estimate: Estimate | None  # of a dry run, whose answers are placeholders
    notes: list[str]  # on the questions and the answers
    model_notes: list[str]  # on the calls to a model, and to the simulated user


async def answer_cases(
    cases: Iterable[Case], target: object, judge: JudgeSettings, settings: AnswerSettings = _DEFAULTS
) -> Answers:
    """`target` is one of anything that a run takes as one. A scenario is played by `settings.user`, else by the judge.

    Raises UsageError before any call for bad input, and RubricateError if the app fails on every first question.
    """
    made = to_target(target)
    questions = Questions({made.name: made})
    asked: list[Case] = []
    samples: Counter[str] = Counter()
    for number, case in enumerate(cases, 1):
        question = as_question(case if case.id is not None else replace(case, id=row_number(number), numbered=True))
        questions.add(question)
        for _ in range(settings.tries):
            samples[question.prompt_key] += 1  # to a model, a question that comes again is a new sample
            asked.append(replace(question, attempt=samples[question.prompt_key]))
    router = JudgeRouter(judge, guests=guests(questions.targets, settings, judge))
    coordinator = Coordinator(questions, settings, judge)
    answerer = Answerer(questions, settings, judge, router, coordinator)
    answered: list[Case] = []

    def deliver(case: Case) -> None:
        answered.append(replace(case, attempt=len(answered) % settings.tries + 1 if settings.tries > 1 else None))

    with closing(coordinator):
        async with router, answerer:
            await stream(asked, lambda one: answerer.answer(made.name, one), deliver, lambda: answerer.rows_in_flight)
    return Answers(
        cases=answered,
        name=made.name,
        usage=router.usage,
        estimate=router.estimate,
        notes=questions.notes + coordinator.notes(),
        model_notes=router.notes(),
    )
