"""The Judge that metrics ask: a main judge, and perhaps one for rubrics and one for close calls."""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Self

from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.question import Answer, Question, QuestionKind
from rubricate.core.score import Usage
from rubricate.core.text import option
from rubricate.judges import spec
from rubricate.judges.calls.answering import AnsweringModels
from rubricate.judges.calls.breaker import CircuitBreaker
from rubricate.judges.calls.cache import Cache, cache_folder
from rubricate.judges.calls.cached_judge import CachedJudge, ReplySource
from rubricate.judges.calls.caller import Caller
from rubricate.judges.calls.pacing import MOST_IN_FLIGHT, ModelPacer, Pacer, Pacing, connection_ceiling
from rubricate.judges.calls.shared_replies import SharedReplies
from rubricate.judges.cost.budget import Budget, Caps, worst_case
from rubricate.judges.cost.dry_run import DryRun
from rubricate.judges.cost.estimate import Estimate
from rubricate.judges.providers.base import Provider
from rubricate.judges.providers.function import FunctionProvider
from rubricate.judges.settings import JudgeSettings
from rubricate.judges.voting import doubtful, overrule, settle, vote

if TYPE_CHECKING:
    from rubricate.judges.batch import Batch

_MOST_THREADS = 128


def is_hosted(provider: Provider) -> bool:
    return not provider.in_process and not isinstance(provider, FunctionProvider)


def default_pacing(provider: Provider, settings: JudgeSettings, judges: int = 1) -> Pacer:
    if provider.in_process:
        return Pacer(settings.concurrency) if settings.concurrency else ModelPacer()
    ceiling = connection_ceiling(judges)
    if isinstance(provider, FunctionProvider) and not provider.is_async:
        ceiling = min(ceiling, _MOST_THREADS)
    return Pacer(settings.concurrency, ceiling, settings.timeout)


def _settled(judge: CachedJudge, answer: Answer) -> Answer:
    """A judge in this process decides by thresholds, which already say where a close call falls."""
    return settle(answer) if judge.provider.in_process else answer


class JudgeRouter:
    """Sends each question to the judge whose role it is. Use it in `async with`.

    Making one checks the settings, and reads no key, loads no model and writes no file.
    `budget` and `pacing` replace the router's own, where several routers must keep to one cap and one rate limit.
    `guests` are models that do not judge, such as one under test. They share the cache, caps, batch and dry run.
    A Ray worker's router takes the `providers` of the driver's.
    """

    def __init__(
        self,
        settings: JudgeSettings,
        *,
        budget: Budget | None = None,
        pacing: Callable[[Provider], Pacing] | None = None,
        guests: Mapping[str, JudgeSettings] | None = None,
        providers: tuple[spec.Roles, dict[str, Provider]] | None = None,
    ) -> None:
        spec.check_settings(settings)
        roles, invited = self.providers = providers or (
            spec.providers(settings),
            {name: spec.providers(own).main for name, own in (guests or {}).items()},
        )
        self.usage = Usage()
        # Both must agree for two runs to be comparable. A judge_name is the user's word that the judge is the same.
        self.fingerprint = settings.judge_name or spec.describe(roles, settings)
        self.address = None if settings.judge_name else spec.address(roles)
        own_settings = {invited[name]: own for name, own in (guests or {}).items()}
        self._providers = list(dict.fromkeys(provider for provider in (*roles, *own_settings) if provider))
        self._settings = settings
        self.breaker = CircuitBreaker()
        self._dry_run = DryRun() if settings.dry_run else None
        self._cache, self._scratch = Cache(cache_folder(settings.cache)), Cache(None)
        self._closing = AsyncExitStack()

        caps_cost = settings.max_cost is not None
        if budget is None and (caps_cost or settings.max_calls is not None):
            budget = Caps(settings.max_calls, settings.max_cost)
        if caps_cost:
            for provider in self._providers:
                worst_case(provider, Question(kind="generate", material="", task="", schema=None), 1)
        self.budget, self.batch = budget, self._open_batch(settings, budget)

        self.pacings: dict[Provider, Pacing] = {}
        self._callers: list[Caller] = []
        self._required: set[Provider] = set()
        judges: dict[Provider | None, CachedJudge] = {}
        for provider in self._providers:
            own = own_settings.get(provider, settings)
            unnamed = isinstance(provider, FunctionProvider) and not provider.named
            cache = self._scratch if unnamed else self._cache
            models = AnsweringModels(provider.spec, cache, vouched=bool(own.judge_name))
            source: ReplySource
            if self.batch and is_hosted(provider):
                source = partial(self.batch.obtain, provider, models)
            else:
                paced = pacing(provider) if pacing else default_pacing(provider, own, len(self._providers))
                caller = Caller(
                    provider,
                    pacing=paced,
                    budget=budget,
                    caps_cost=caps_cost,
                    timeout=own.timeout,
                    outage_wait=settings.outage_wait,
                    breaker=self.breaker,
                    usage=self.usage,
                )
                source = caller.obtain
                self._callers.append(caller)
                self.pacings[provider] = paced
            replies = SharedReplies(cache, models, self.breaker)
            judges[provider] = CachedJudge(provider, source, replies, models, self.usage)
        self.judges = list(judges.values())
        self._guests = {name: judges[provider] for name, provider in invited.items()}
        self._main, self._rubric, self._second = judges[roles.main], judges.get(roles.rubric), judges.get(roles.second)

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as closing:
            for resource in (self._cache, self._scratch, self._dry_run):
                if resource:
                    closing.callback(resource.close)
            for provider in self._providers:
                closing.push_async_callback(provider.close)
            if self.batch:
                await closing.enter_async_context(self.batch)
            self._closing = closing.pop_all()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        await self._closing.__aexit__(kind, error, traceback)

    def require(self, metric_name: str, kinds: Iterable[QuestionKind], *, standard: bool = False) -> None:
        """Raises UsageError if no judge of the router serves one of these kinds of question, or reads a standard."""
        for kind in kinds:
            provider = self._judge_for(kind, metric_name).provider
            self._required.add(provider)
            if provider.spec == "builtin" and standard:
                raise UsageError(
                    f"The built-in judge reads no prompts, so it can neither learn nor follow a standard for "
                    f"{metric_name}. Name a judge that can, such as:\n  {option('judge', spec.EXAMPLE_JUDGE)}"
                )

    async def ask(self, question: Question) -> Answer:
        judge = self._judge_for(question.kind, "this metric")
        second = self._second
        if second and (second is judge or not second.provider.serves(question.kind)):
            second = None
        votes = 1 if judge.provider.in_process else self._settings.votes
        if self._dry_run:
            return await self._dry_run.ask(judge, second, question, votes)
        try:
            answer = _settled(judge, await vote(judge.ask, question, votes))
        except JudgeError as error:
            # From a judge that abstains, "I cannot take this" is an abstention on every slot.
            if second and judge.provider.can_abstain and error.kind in ("unsupported", "too_long"):
                return _settled(second, await second.ask(question))
            raise
        return overrule(answer, _settled(second, await second.ask(question))) if second and doubtful(answer) else answer

    def provider(self, guest: str | None = None) -> Provider:
        """A guest's, or else the main judge's."""
        return (self._main if guest is None else self._guests[guest]).provider

    async def ask_once(self, question: Question, guest: str | None = None) -> Answer:
        """Asks a guest, or else the main judge, with no vote and no second opinion."""
        judge = self._main if guest is None else self._guests[guest]
        return await (self._dry_run.ask(judge, None, question, 1) if self._dry_run else judge.ask(question))

    @property
    def rows_in_flight(self) -> int:
        """How many rows to keep in flight now, so that the judge is never idle."""
        rows = 2 * max((pacing.concurrency for pacing in self.pacings.values()), default=16) + 16
        rows += self.refused_waiting
        for provider in () if self._settings.concurrency else self._required:
            rows = min(rows, provider.rows_in_flight or rows)
        # Near a cap, finish the rows that have begun rather than write rubrics for rows that will get no verdict.
        return rows if self.breaker.error else max(1, int(min(rows, self.calls_left() / 2)))

    @property
    def refused_waiting(self) -> int:
        """Questions that wait after a 429, each of which holds a row."""
        return min(sum(caller.refused_waiting for caller in self._callers), MOST_IN_FLIGHT)

    @property
    def stopped(self) -> JudgeError | UsageError | None:
        """Why calls have ended, if they have. The cache still answers."""
        return self.breaker.error

    @property
    def estimate(self) -> Estimate | None:
        """What the questions asked so far would cost. None unless this is a dry run."""
        return self._dry_run.estimate(self.usage.cached) if self._dry_run else None

    def notes(self) -> list[str]:
        """What the user should know. Those on a batch are complete only after the router has been left."""
        notes = [note for judge in self.judges for note in judge.provider.notes() + judge.models.notes()]
        notes += [note for caller in self._callers for note in caller.notes()]
        if self._settings.votes > 1 and self._main.provider.in_process:
            notes.append(f"{self._main.provider.spec} always gives the same reply, so it was asked only once.")
        if isinstance(self.stopped, JudgeError) and self.stopped.kind == "interrupted":
            notes.append(str(self.stopped))  # a cache can fail on the last write, where no row would say so
        return notes + (self.batch.notes() if self.batch else [])

    def calls_left(self) -> float:
        """About how many the caps allow."""
        settings, usage = self._settings, self.usage
        left = math.inf if settings.max_calls is None else settings.max_calls - usage.calls
        if settings.max_cost is not None and usage.cost:
            return min(left, (settings.max_cost - usage.cost) * usage.calls / usage.cost)
        return left

    def _judge_for(self, kind: QuestionKind, metric_name: str) -> CachedJudge:
        for judge in (self._rubric if kind == "write_criteria" else None, self._main, self._second):
            if judge and judge.provider.serves(kind):
                return judge
        name = self._main.provider.spec
        raise UsageError(
            f"{'The built-in judge' if name == 'builtin' else name} cannot serve {metric_name}. "
            f"Name a judge that can, such as:\n  {option('judge', spec.EXAMPLE_JUDGE)}"
        )

    def _open_batch(self, settings: JudgeSettings, budget: Budget | None) -> "Batch | None":
        if settings.batch is None or settings.dry_run:
            return None
        if not (hosted := [provider for provider in self._providers if is_hosted(provider)]):
            raise UsageError(
                f"{option('batch')} writes requests for a hosted model, "
                f"and {self._providers[0].spec} runs in this process. "
                f"Name the model that will answer them, such as {option('judge', spec.EXAMPLE_JUDGE)}. "
                "No key is needed."
            )
        if (folder := Path(settings.batch).expanduser()).is_file():
            raise UsageError(
                f"{option('batch')} takes a folder, which holds requests.jsonl and responses.jsonl. {folder} is a file."
            )
        from rubricate.judges.batch import Batch

        return Batch(
            folder,
            self._cache,
            submit_to=hosted if settings.batch_submit else (),
            budget=budget,
            caps_cost=settings.max_cost is not None,
            breaker=self.breaker,
            usage=self.usage,
        )
