"""Batch mode: a cache miss is put aside instead of sent, and a later run takes in its reply."""

import math
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.question import Json, Question
from rubricate.core.score import Usage
from rubricate.core.text import option
from rubricate.judges.batch.files import RequestsFile, ResponsesFile
from rubricate.judges.batch.ledger import Ledger
from rubricate.judges.batch.submission import Submission
from rubricate.judges.calls.answering import AnsweringModels
from rubricate.judges.calls.breaker import CircuitBreaker
from rubricate.judges.calls.cache import Cache
from rubricate.judges.cost import tokens
from rubricate.judges.cost.budget import Budget, worst_case
from rubricate.judges.cost.prices import charge
from rubricate.judges.providers.base import Provider, Reply
from rubricate.judges.providers.hosted.batches import BatchRequest
from rubricate.judges.providers.hosted.wire import Fallback
from rubricate.judges.replies import read_reply

BATCH_SHARE = 0.5  # of the list price

_FINAL = ("refused", "blocked", "too_long")  # asking again would only keep the run from ever ending


class Batch:
    """A batch folder. Use it in `async with`: entering takes replies in, and leaving hands on the requests."""

    def __init__(
        self,
        folder: Path,
        cache: Cache,
        *,
        submit_to: Sequence[Provider],
        budget: Budget | None,
        caps_cost: bool,
        breaker: CircuitBreaker,
        usage: Usage,
    ) -> None:
        self._folder, self._submit_to, self._budget, self._caps_cost = folder, submit_to, budget, caps_cost
        self._breaker, self._usage, self._cache = breaker, usage, cache
        self._ledger_path = folder / "ledger.sqlite"
        self._responses = ResponsesFile(folder)
        self._outbox: RequestsFile | Submission = RequestsFile(folder)
        self._taken = self._unusable = self._unclaimed = self._conflicts = self._corrected = 0
        self._other_models: dict[str, str] = {}  # for each judge, the first that answered in its place
        self._first_unusable = ""

    async def __aenter__(self) -> Self:
        with self._ledger_errors(), ExitStack() as on_failure:
            self._ledger = Ledger(self._ledger_path)
            on_failure.callback(self._ledger.close)
            self._ledger.take_in(self._responses)
            if self._submit_to:
                self._outbox = Submission(self._folder, self._ledger, self._submit_to, self._breaker)
                await self._outbox.collect()
            for custom_id in self._ledger.answered_twice():
                with suppress(ValueError):  # an id that is not ours
                    self._cache.remove(bytes.fromhex(custom_id))  # it may hold the one that was corrected
            on_failure.pop_all()
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                with self._ledger_errors():
                    self._unclaimed = self._ledger.unclaimed()
                    await self._outbox.finish()
        finally:
            self._ledger.close()
            self._outbox.close()

    async def obtain(
        self, provider: Provider, models: AnsweringModels, key: bytes, question: Question
    ) -> tuple[Reply, Json]:
        """A reply that was taken in. Without a good one, the question joins the next batch and is pending."""
        custom_id = key.hex()
        with self._ledger_errors():
            good, failures = self._read(provider, models, custom_id, question)
            if good:
                return good
            request = self._next_request(provider, custom_id, question, failures)
            why = f" The last try failed. {failures[-1]}" if failures else ""
            if batch_id := self._ledger.batch_of(custom_id):
                raise JudgeError("pending", f"Waiting for the batch {batch_id}.{why}")
            if not self._ledger.is_wanted(custom_id):
                await self._request(provider, request)
        raise JudgeError("pending", f"Waiting for a batch's reply.{why}")

    def _read(
        self, provider: Provider, models: AnsweringModels, custom_id: str, question: Question
    ) -> tuple[tuple[Reply, Json] | None, list[JudgeError]]:
        """The good reply of the latest round that has one, unless another of that round differs; and the failures."""
        rounds: dict[int, list[tuple[Reply, Json]]] = {}
        failures = []
        corrected = False
        for reply, round_, is_new in self._ledger.replies(custom_id):
            if is_new:
                self._count(provider, question, reply)
            elif not (reply.failure or models.accepts(provider.identity(question), reply.model)):
                continue
            try:
                data = read_reply(reply, question)
            except JudgeError as error:
                failures.append(error)
                self._unusable += is_new
                self._first_unusable = self._first_unusable or (str(error) if is_new else "")
            else:
                rounds.setdefault(round_, []).append((reply, data))
                corrected = is_new and len(rounds) > 1
        if not rounds:
            return None, failures
        first, *others = rounds[max(rounds)]
        if any(data != first[1] for _, data in others):
            self._conflicts += 1
            return None, [JudgeError("malformed", f"The request {custom_id} has replies that differ. Keep only one.")]
        self._corrected += corrected
        if (model := first[0].model) and provider.model(question).lower() not in model.lower():
            self._other_models.setdefault(provider.spec, model)
        return first, failures

    def _next_request(
        self, provider: Provider, custom_id: str, question: Question, failures: list[JudgeError]
    ) -> BatchRequest:
        """The request, changed as its failures call for. Raises one that no change can get past."""
        max_tokens = tokens.first_max_tokens(provider, question)
        fallbacks: set[Fallback] = set()
        for failure in failures:
            if failure.kind in _FINAL:
                raise failure
            if failure.kind == "cut_off":
                max_tokens = tokens.raised(question, max_tokens)
            elif failure.kind == "bad_input":
                # A round takes up to a day, so all that the server may have meant is given up at once.
                words = str(failure).lower()
                named = {one for one in self._outbox.fallbacks(provider) if re.search(one.complaint, words)}
                if named <= fallbacks:
                    advice = f"To ask again, name another folder with {option('batch', 'DIR')}."
                    raise JudgeError("bad_input", f"{failure} {advice}")
                fallbacks |= named
        return BatchRequest(custom_id, question, max_tokens, frozenset(fallbacks))

    def notes(self) -> list[str]:
        notes = [f"Batch replies taken in: {self._taken:,}."] if self._taken else []
        if self._unusable:
            notes.append(f"Of those, failed or unusable: {self._unusable:,}. The first: {self._first_unusable}")
        if self._corrected:
            notes.append(f"Batch replies that replace earlier ones: {self._corrected:,}.")
        if self._conflicts:
            notes.append(f"Requests with replies that differ, of which none was used: {self._conflicts:,}.")
        for spec, model in self._other_models.items():
            notes.append(f"Batch replies for {spec} came from another model, {model}. The results record it.")
        if self._unclaimed:
            notes.append(
                f"Batch replies that this run did not need: {self._unclaimed:,}. "
                "They answer other data, metrics or judge settings, or questions that the cache already held."
            )
        return notes + self._responses.notes() + self._outbox.notes()

    def _count(self, provider: Provider, question: Question, reply: Reply) -> None:
        self._taken += 1
        self._usage.calls += 1
        charge(self._usage, provider, question, reply, share=BATCH_SHARE)

    async def _request(self, provider: Provider, request: BatchRequest) -> None:
        self._breaker.check()
        if self._budget:
            # Nothing is known of the real cost until the batch returns, so the worst case counts as spent.
            cost = worst_case(provider, request.question, request.max_tokens) * BATCH_SHARE if self._caps_cost else 0.0
            try:
                await self._budget.settle(await self._budget.reserve(cost, cost), cost)
            except JudgeError as error:
                self._breaker.set(error, math.inf)
                raise
        await self._outbox.add(provider, request)
        self._ledger.want(request.custom_id)

    @contextmanager
    def _ledger_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise UsageError(
                f"Cannot use {self._ledger_path} ({error}). Check that the disk has space. If the file is damaged, "
                f"name another folder with {option('batch', 'DIR')}."
            ) from None
