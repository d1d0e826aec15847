"""What Ray Data runs on each worker: the ordinary Grader, with the driver as its judge."""

import pickle
import secrets
from functools import cached_property
from typing import Any

import pyarrow

from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.question import Answer, Question
from rubricate.core.score import Score
from rubricate.run.grader import Grader
from rubricate.run.ray.relay import pack, unpack
from rubricate.run.streaming import stream


class Worker:
    def __init__(self, plan: bytes, judge_name: str, judge_address: str | None, relay: Any) -> None:
        self._plan, self._judge, self._relay = plan, (judge_name, judge_address), relay
        self._rows_in_flight = 1  # for each block

    async def __call__(self, batch: pyarrow.Table) -> pyarrow.Table:
        """From the number of a block to its scores, or to the error that ends the run."""
        (number,) = batch["item"].to_pylist()
        scores: list[list[Score]] = []
        try:
            grader = self._grader
            rows = unpack(await self._request(number), "A row")
            await stream(rows, grader.grade, scores.append, lambda: self._rows_in_flight)
            for score in (score for row in scores for score in row):
                score.case = None  # the driver has it
            outcome = pack(scores, "A score")
        except UsageError as error:
            outcome = pickle.dumps(error)
        return pyarrow.table({"item": [number], "outcome": pyarrow.array([outcome], pyarrow.large_binary())})

    async def ask(self, question: Question) -> Answer:
        answer: Answer | JudgeError = await self._request(question)
        if isinstance(answer, JudgeError):
            raise answer
        return answer

    @cached_property
    def _grader(self) -> Grader:
        return Grader(unpack(self._plan, "A metric or rubric"), self, *self._judge)

    async def _request(self, wanted: int | Question) -> Any:
        body = await self._relay.request.remote(secrets.token_hex(12), pack(wanted, "A question"))
        reply, self._rows_in_flight = pickle.loads(body)
        return reply
