"""Gets each question its answer: one turn, or a scenario played to its end."""

import uuid
from collections.abc import Mapping
from contextlib import AsyncExitStack
from functools import partial
from typing import Self

from msgspec.structs import replace

from rubricate.core.case import Case
from rubricate.core.conversation import Step
from rubricate.core.errors import JudgeError, RubricateError, UsageError
from rubricate.core.question import Answer, Question
from rubricate.core.text import option
from rubricate.core.value import digest
from rubricate.judges.calls.cache import cache_key
from rubricate.judges.router import JudgeRouter
from rubricate.judges.settings import JudgeSettings
from rubricate.judges.spec import EXAMPLE_JUDGE, main_judge, settings_for
from rubricate.targets import user
from rubricate.targets.base import AppReply, Request, Session, Target, TransientError
from rubricate.targets.caller import NoAnswerInTimeError, TargetCaller
from rubricate.targets.coordinator import DRY_RUN_TURNS, FIRST_QUESTIONS, Coordinator
from rubricate.targets.model import ModelTarget
from rubricate.targets.questions import Questions, visible_row
from rubricate.targets.settings import DEFAULT_TIMEOUT, AnswerSettings, app_concurrency
from rubricate.targets.transcript import Transcript, decode_transcript

_USER = ""  # the simulated user's name among the router's guests; no target has it
_WAITS = ("pending", "budget", "interrupted")  # nobody's fault, so these keep their kind


def guests(targets: Mapping[str, Target], settings: AnswerSettings, judge: JudgeSettings) -> dict[str, JudgeSettings]:
    """The models that the router asks besides its judges."""
    limits = {
        "concurrency": settings.target_concurrency or judge.concurrency,
        "timeout": settings.target_timeout or judge.timeout,
    }
    found = {
        name: replace(one.settings(judge), **limits) for name, one in targets.items() if isinstance(one, ModelTarget)
    }
    if settings.user is not None and settings.user != main_judge(judge.judge):
        found[_USER] = settings_for(settings.user, judge)
    return found


class Answerer:
    """Use it in `async with`, inside that of a router that was given its `guests`. Making one calls nothing."""

    def __init__(
        self,
        questions: Questions,
        settings: AnswerSettings,
        judge: JudgeSettings,
        router: JudgeRouter,
        coordinator: Coordinator,
    ) -> None:
        self._settings, self._judge, self._router, self.coordinator = settings, judge, router, coordinator
        self._user = _USER if _USER in guests({}, settings, judge) else None
        if questions.has_scenarios and not (provider := router.provider(self._user)).serves("generate"):
            raise UsageError(
                f"The data has scenarios, and {provider.spec} cannot play their user. "
                f"Name a model that can, such as:\n  {option('user', EXAMPLE_JUDGE)}"
            )
        timeout = settings.target_timeout or judge.timeout or DEFAULT_TIMEOUT
        self._apps = {name for name, target in questions.targets.items() if not isinstance(target, ModelTarget)}
        self._concurrency = app_concurrency(settings, judge) if self._apps else 0
        self._callers = {
            name: TargetCaller(target, timeout if name in self._apps else None)
            for name, target in questions.targets.items()
        }

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as closing:
            for name, caller in self._callers.items():
                if isinstance(caller.target, ModelTarget):
                    caller.target.ask = partial(self._ask_model, name)
                if not self._judge.dry_run:
                    closing.push_async_callback(caller.target.close)
                    await caller.target.start()
            await self.coordinator.begin()
            self._closing = closing.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._closing.aclose()

    @property
    def rows_in_flight(self) -> int:
        """Enough to keep both the apps and the judge busy."""
        return self._router.rows_in_flight + self._concurrency

    async def answer(self, name: str, question: Case) -> Case:
        """A failure is in the case. Raises RubricateError only if the run should end."""
        if question.conversation.gaps:
            return question
        caller, place = self._callers[name], digest(question.id, question.attempt or 1)
        stored = await self.coordinator.stored(name, place)
        transcript = decode_transcript(stored) if stored else Transcript(Session(str(uuid.uuid4())))
        if not transcript.finished:
            async with self.coordinator.slot(name):
                try:
                    await self._play(name, place, question, transcript)
                finally:
                    caller.target.end(transcript.session)
        return transcript.case(question)

    async def _play(self, name: str, place: str, question: Case, transcript: Transcript) -> None:
        while not (transcript.finished or transcript.failure):
            if transcript.awaits_app:
                await self._app_turn(name, place, question, transcript)
            else:
                await self._user_turn(question, transcript)
            await self.coordinator.record(name, place, transcript)

    async def _app_turn(self, name: str, place: str, question: Case, transcript: Transcript) -> None:
        caller, is_app = self._callers[name], name in self._apps
        request = Request(
            transcript.conversation(question), visible_row(question), transcript.session, question.attempt or 1
        )
        if is_app and isinstance(stopped := self._router.stopped, JudgeError):
            transcript.failure = stopped.kind, f"The app was not asked, as its answer could not be judged. {stopped}"
            return
        try:
            if is_app and self._judge.dry_run:
                reply = _placeholder(question, transcript.session)
            else:
                async with self.coordinator.calling(name, place, question.id, bool(transcript.replies)):
                    reply = await caller.reply(request)
        except JudgeError as error:
            waits = not is_app and error.kind in _WAITS
            transcript.failure = (error.kind if waits else "app_error"), str(error)
            transcript.finished = not isinstance(error, TransientError | NoAnswerInTimeError)
            if not waits and await self.coordinator.is_broken_after_failing(name, question.id):
                message = (
                    f"The target {name} failed on each of its first {FIRST_QUESTIONS} questions. The last: {error}"
                )
                raise RubricateError(message) from error
            return
        transcript.replies.append(reply)
        if question.plan and not transcript.stop_reason and len(transcript.replies) >= self._settings.max_turns:
            transcript.stop_reason = "max_turns"
        transcript.finished = bool(not question.plan or transcript.stop_reason or reply.about.gaps)

    async def _user_turn(self, question: Case, transcript: Transcript) -> None:
        asked = user.next_message(question.plan or "", transcript.conversation(question), question.attempt or 1)
        try:
            answer = await self._router.ask_once(asked, self._user)
        except JudgeError as error:
            waits = error.kind in _WAITS
            transcript.failure = (
                (error.kind, str(error)) if waits else ("user_error", f"The simulated user failed. {error}")
            )
            return
        data = answer.data
        if not answer.exchanges:  # a dry run's placeholder
            done = len(transcript.replies) >= DRY_RUN_TURNS
            data = {"message": "" if done else "A placeholder message. " * 5, "done": done, "gave_up": False}
        transcript.stop_reason = user.stop_reason(data)
        if message := data["message"].strip():
            transcript.messages.append(message)
        else:
            transcript.finished = True

    async def _ask_model(self, name: str, question: Question) -> Answer:
        answer = await self._router.ask_once(question, name)
        key = await cache_key(self._router.provider(name).identity(question), question, 0)
        if not answer.exchanges:  # a dry run's placeholder, which must differ as answers would
            return Answer({"text": f"{answer.data['text']}{key.hex()}"})
        return replace(answer, seconds=await self.coordinator.latency(key, answer.seconds))


def _placeholder(question: Case, session: Session) -> AppReply:
    """For a dry run. Each is different, or the calls that judge them would count once."""
    text = f"{'This stands in for one sentence of the answer, and is about as long as such a sentence is. ' * 8}"
    return AppReply((Step(f"{text}It is {session.id}."),), question.context or (text * 3,))
