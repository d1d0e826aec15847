"""What all of a run's calls to its targets share: the stored answers, the limits and the counts."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext

from rubricate.core.functions import function_name
from rubricate.core.text import option, plural
from rubricate.core.value import digest, to_json
from rubricate.judges.calls.cache import cache_folder
from rubricate.judges.settings import JudgeSettings
from rubricate.judges.spec import main_judge
from rubricate.targets.caller import OneTargetAtATime
from rubricate.targets.model import ModelTarget
from rubricate.targets.questions import Questions
from rubricate.targets.settings import AnswerSettings, app_concurrency
from rubricate.targets.store import AnswerStore
from rubricate.targets.transcript import Transcript, decode_transcript

DRY_RUN_TURNS = 4
FIRST_QUESTIONS = 10  # if the app fails on all of these, the run stops


class Coordinator:
    """One serves every Answerer of a run. On Ray those are in other processes, so all that they call is async.

    With `repeats`, a question may come twice in the run, so answers are kept until its end even with no cache.
    """

    def __init__(
        self,
        questions: Questions,
        settings: AnswerSettings,
        judge: JudgeSettings,
        *,
        gates_latency: bool = False,
        repeats: bool = False,
    ) -> None:
        self._targets, self._has_scenarios = questions.targets, questions.has_scenarios
        self._settings, self._judge = settings, judge
        self._looks_up = settings.resume or repeats
        # An app that blocks the event loop would add its time to its rivals'.
        may_block = any(target.runs_on_loop for target in self._targets.values())
        self._apart = OneTargetAtATime() if gates_latency and may_block else None
        self._store = AnswerStore(cache_folder(judge.cache), scratch=repeats)
        player = settings.user or main_judge(judge.judge)
        played = (player if isinstance(player, str) else function_name(player), settings.max_turns)
        self._keys = {  # of the apps' runs in the store; a model's replies are in the cache
            name: digest(name, target.identity, questions.digest, questions.has_scenarios and played)
            for name, target in self._targets.items()
            if not isinstance(target, ModelTarget)
        }
        self._slots = {name: asyncio.Semaphore(app_concurrency(settings, judge)) for name in self._keys}
        self._runs: dict[str, int | None] = {}
        self._answered: set[str] = set()
        self._first: defaultdict[str, dict[str | None, bool]] = defaultdict(dict)  # whether each of them has failed
        self._counts: Counter[str] = Counter()

    async def begin(self) -> None:
        """Call it once the targets have started. Only the first call counts."""
        for name in self._keys.keys() - self._runs.keys():
            if not self._judge.dry_run:
                self._runs[name] = self._store.begin(self._keys[name], resume=self._settings.resume)
            elif self._settings.resume:
                self._runs[name] = self._store.find(self._keys[name])

    def close(self) -> None:
        self._store.close()

    async def stored(self, name: str, place: str) -> bytes | None:
        """The transcript to go on from, if there is one."""
        if not (self._looks_up and (stored := self._store.get(self._runs.get(name), place))):
            return None
        transcript = decode_transcript(stored)
        if transcript.replies:
            self._answered.add(name)
        if not transcript.finished and self._targets[name].forgets_on_exit:
            self._counts["restarted"] += 1
            return None
        if self._settings.resume:
            self._counts.update(("failures" if transcript.failure else "reused", transcript.stop_reason or ""))
        return stored

    def slot(self, name: str) -> AbstractAsyncContextManager[None]:
        """Held for a whole conversation. A model has none, since the router paces it."""
        return self._slots.get(name) or nullcontext()

    @asynccontextmanager
    async def calling(self, name: str, place: str, question_id: str | None, goes_on: bool) -> AsyncIterator[None]:
        """Held for one call. `goes_on` is for any turn but the first."""
        if len(self._first[name]) < FIRST_QUESTIONS:
            self._first[name].setdefault(question_id, False)
        if goes_on and self._targets[name].remembers:
            self._store.drop(self._runs[name], place)  # if this turn is cut short, the session is spoilt
        self._counts["calls"] += name in self._keys
        async with self._apart.admit(name) if self._apart else nullcontext():
            yield

    async def record(self, name: str, place: str, transcript: Transcript) -> None:
        """Call it after each turn."""
        if transcript.replies:
            self._answered.add(name)
        self._counts["max_turns"] += transcript.stop_reason == "max_turns"
        # A passing failure is not kept, so that a resumed run tries again from here.
        if name in self._runs and not self._judge.dry_run and (transcript.finished or not transcript.failure):
            self._store.put(self._runs[name], place, to_json(transcript))

    async def is_broken_after_failing(self, name: str, question_id: str | None) -> bool:
        """It goes by the questions that were asked first, since failures often come back before answers do."""
        first = self._first[name]
        if question_id in first:
            first[question_id] = True
        if is_broken := name not in self._answered and sum(first.values()) == FIRST_QUESTIONS:
            self._store.forget(self._keys.get(name, ""))
        return is_broken

    async def latency(self, key: bytes, measured: float | None) -> float | None:
        return self._store.latency(key, measured)

    @property
    def can_resume(self) -> bool:
        return self._judge.cache is not False and any(self._runs.get(name) for name in self._answered)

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
