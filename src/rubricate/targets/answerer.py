"""Gets each question its answer: one turn, or a scenario played to its end."""

import uuid
from collections import Counter
from collections.abc import Mapping
from contextlib import AsyncExitStack, nullcontext
from functools import partial
from typing import Self

import msgspec
from msgspec.structs import replace

from rubricate.core.case import Case
from rubricate.core.conversation import Step
from rubricate.core.errors import JudgeError, RubricateError, UsageError
from rubricate.core.functions import function_name
from rubricate.core.question import Answer, Question
from rubricate.core.text import option, plural
from rubricate.core.value import digest, to_json
from rubricate.judges.calls.cache import cache_folder, cache_key
from rubricate.judges.router import JudgeRouter
from rubricate.judges.settings import JudgeSettings
from rubricate.judges.spec import EXAMPLE_JUDGE, main_judge, settings_for
from rubricate.targets import user
from rubricate.targets.base import AppReply, Request, Session, Target, TransientError
from rubricate.targets.caller import FIRST_QUESTIONS, NoAnswerInTimeError, OneTargetAtATime, TargetCaller
from rubricate.targets.model import ModelTarget
from rubricate.targets.questions import Questions, visible_row
from rubricate.targets.settings import DEFAULT_CONCURRENCY, DEFAULT_TIMEOUT, AnswerSettings
from rubricate.targets.store import AnswerStore
from rubricate.targets.transcript import Transcript

DRY_RUN_TURNS = 4

_USER = ""  # the simulated user's name among the router's guests; no target has it
_WAITS = ("pending", "budget", "interrupted")  # nobody's fault, so these keep their kind
_decode = msgspec.json.Decoder(Transcript).decode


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
        *,
        gates_latency: bool = False,
    ) -> None:
        # An app that blocks the event loop would add its time to its rivals'.
        may_block = any(target.runs_on_loop for target in questions.targets.values())
        self._apart = OneTargetAtATime() if gates_latency and may_block else None
        self._settings, self._judge, self._router = settings, judge, router
        self._user = _USER if _USER in guests({}, settings, judge) else None
        if questions.has_scenarios and not (provider := router.provider(self._user)).serves("generate"):
            raise UsageError(
                f"The data has scenarios, and {provider.spec} cannot play their user. "
                f"Name a model that can, such as:\n  {option('user', EXAMPLE_JUDGE)}"
            )
        self._has_scenarios = questions.has_scenarios
        self._store = AnswerStore(cache_folder(judge.cache))
        self._concurrency = settings.target_concurrency or min(
            judge.concurrency or DEFAULT_CONCURRENCY, DEFAULT_CONCURRENCY
        )
        timeout = settings.target_timeout or judge.timeout or DEFAULT_TIMEOUT
        player = settings.user or main_judge(judge.judge)
        played = (player if isinstance(player, str) else function_name(player), settings.max_turns)
        self._callers: dict[str, TargetCaller] = {}
        self._keys: dict[str, str] = {}  # of the apps' runs in the store; a model's replies are in the cache
        for name, target in questions.targets.items():
            if isinstance(target, ModelTarget):
                target.ask = partial(self._ask_model, name)
                self._callers[name] = TargetCaller(target, None, None)
            else:
                self._callers[name] = TargetCaller(target, self._concurrency, timeout)
                self._keys[name] = digest(name, target.identity, questions.digest, questions.has_scenarios and played)
        self._runs: dict[str, int | None] = {}
        self._counts: Counter[str] = Counter()

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as closing:
            closing.callback(self._store.close)
            for caller in () if self._judge.dry_run else self._callers.values():
                closing.push_async_callback(caller.target.close)
                await caller.target.start()
            for name, key in self._keys.items():
                if not self._judge.dry_run:
                    self._runs[name] = self._store.begin(key, resume=self._settings.resume)
                elif self._settings.resume:
                    self._runs[name] = self._store.find(key)
            self._closing = closing.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._closing.aclose()

    @property
    def rows_in_flight(self) -> int:
        """Enough to keep both the apps and the judge busy."""
        return self._router.rows_in_flight + (self._concurrency if self._keys else 0)

    @property
    def can_resume(self) -> bool:
        return any(run and self._callers[name].has_answered for name, run in self._runs.items())

    async def answer(self, name: str, question: Case) -> Case:
        """A failure is in the case. Raises RubricateError only if the run should end."""
        if question.conversation.gaps:
            return question
        caller, place = self._callers[name], digest(question.id, question.attempt or 1)
        transcript = self._resumed(name, place)
        if not transcript.finished:
            async with caller.slot:
                try:
                    await self._play(name, place, question, transcript)
                finally:
                    caller.target.end(transcript.session)
        self._counts[transcript.stop_reason or ""] += 1
        return transcript.case(question)

    def notes(self) -> list[str]:
        counts, resume = self._counts, option("resume")
        notes = []
        if self._judge.dry_run and self._keys:
            notes.append("No app was called, so its answers are taken to be about 800 characters long.")
        if self._judge.dry_run and self._has_scenarios:
            notes.append(f"A scenario is taken to last {plural(min(DRY_RUN_TURNS, self._settings.max_turns), 'turn')}.")
        elif counts["max_turns"]:
            cut = plural(counts["max_turns"], "conversation")
            notes.append(f"Ended by {option('max_turns')} rather than by the user, and graded as they stood: {cut}.")
        if self._settings.resume and self._keys:
            reused, calls = plural(counts["reused"], "answer"), plural(counts["calls"], "time")
            notes.append(f"Reused {reused} from the last run of the same questions, and asked the app {calls}.")
        if counts["failures"]:
            notes.append(
                f"The app's failures that stand from that run: {counts['failures']:,}. Drop {resume} to retry."
            )
        if counts["restarted"]:
            notes.append(
                f"Unfinished conversations that were played again from the start: {counts['restarted']:,}. A function "
                "that takes session_id loses its sessions with the process; one that takes only `messages` goes on."
            )
        if self._judge.batch and counts["calls"] and not self._settings.resume:
            notes.append(
                f"The app was called {plural(counts['calls'], 'time')}, and will be again in each round of the batch "
                f"that lacks {resume}. Add that, so that it acts once and the requests stay those that were answered."
            )
        return notes

    def _resumed(self, name: str, place: str) -> Transcript:
        if self._settings.resume and (stored := self._store.get(self._runs.get(name), place)):
            transcript, caller = _decode(stored), self._callers[name]
            caller.has_answered |= bool(transcript.replies)
            if transcript.finished or not caller.target.forgets_on_exit:
                self._counts["failures" if transcript.failure else "reused"] += 1
                return transcript
            self._counts["restarted"] += 1
        return Transcript(Session(str(uuid.uuid4())))

    async def _play(self, name: str, place: str, question: Case, transcript: Transcript) -> None:
        while not (transcript.finished or transcript.failure):
            if transcript.awaits_app:
                await self._app_turn(name, place, question, transcript)
            else:
                await self._user_turn(question, transcript)
            # A passing failure is not kept, so that a resumed run tries again from here.
            if name in self._runs and not self._judge.dry_run and (transcript.finished or not transcript.failure):
                self._store.put(self._runs[name], place, to_json(transcript))

    async def _app_turn(self, name: str, place: str, question: Case, transcript: Transcript) -> None:
        caller, is_app = self._callers[name], name in self._keys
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
                if is_app and caller.target.remembers and transcript.replies:
                    self._store.drop(self._runs[name], place)  # if this turn is cut short, the session is spoilt
                self._counts["calls"] += is_app
                async with self._apart.admit(name) if self._apart else nullcontext():
                    reply = await caller.reply(request, question.id)
        except JudgeError as error:
            waits = not is_app and error.kind in _WAITS
            transcript.failure = (error.kind if waits else "app_error"), str(error)
            transcript.finished = not isinstance(error, TransientError | NoAnswerInTimeError)
            if not waits and caller.is_broken_after_failing(question.id):
                self._store.forget(self._keys.get(name, ""))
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
        return replace(answer, seconds=self._store.latency(key, answer.seconds))


def _placeholder(question: Case, session: Session) -> AppReply:
    """For a dry run. Each is different, or the calls that judge them would count once."""
    text = f"{'This stands in for one sentence of the answer, and is about as long as such a sentence is. ' * 8}"
    return AppReply((Step(f"{text}It is {session.id}."),), question.context or (text * 3,))
