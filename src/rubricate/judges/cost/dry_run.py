"""What a run would send and cost, found without calling anything."""

from rubricate.core.question import Answer, Question
from rubricate.judges.calls.cache import Cache
from rubricate.judges.calls.cached_judge import CachedJudge
from rubricate.judges.cost import tokens
from rubricate.judges.cost.estimate import Estimate
from rubricate.judges.cost.prices import price
from rubricate.judges.providers.base import Reply
from rubricate.judges.schemas import placeholder, slot_count
from rubricate.judges.voting import doubtful, vote, vote_range


class DryRun:
    """Counts each cache miss and answers it with a placeholder, so that the questions after it are counted too."""

    def __init__(self) -> None:
        self._counted = Cache(None)
        self._calls, self._input, self._output = [0, 0], [0, 0], [0, 0]
        self._cost: list[float] | None = [0.0, 0.0]
        self._shared = 0

    def estimate(self, cached: int) -> Estimate:
        return Estimate(
            calls=self._calls[0],
            most_calls=self._calls[1],
            cached=cached + self._shared,
            input_tokens=(self._input[0], self._input[1]),
            output_tokens=(self._output[0], self._output[1]),
            cost=(self._cost[0], self._cost[1]) if self._cost else None,
        )

    async def ask(self, judge: CachedJudge, second: CachedJudge | None, question: Question, votes: int) -> Answer:
        missed = False

        async def ask_once(question: Question, number: int) -> Answer:
            nonlocal missed
            if answer := await self._count(judge, question, number, certain=True):
                return answer
            missed = True
            return Answer(placeholder(question.schema) if question.schema else {"text": "A placeholder reply. " * 40})

        answer = await vote(ask_once, question, votes)
        if missed:
            for number in range(*vote_range(question, votes)):
                await self._count(judge, question, number, certain=False)
        if second and slot_count(question.schema) and (missed or doubtful(answer)):
            await self._count(second, question, 0, certain=not missed)
        return answer

    def close(self) -> None:
        self._counted.close()

    async def _count(self, judge: CachedJudge, question: Question, number: int, *, certain: bool) -> Answer | None:
        key, answer = await judge.recall(question, number)
        if answer:
            return answer
        if self._counted.get(key) is not None:
            self._shared += certain
            return None
        self._counted.put(key, Reply(""))
        taken, given = tokens.input_range(question), tokens.output_range(question)
        for end in (0, 1) if certain else (1,):
            self._calls[end] += 1
            self._input[end] += taken[end]
            self._output[end] += given[end]
            cost = price(judge.provider, question, taken[end], given[end])
            if cost is None:
                self._cost = None
            elif self._cost:
                self._cost[end] += cost
        return None
