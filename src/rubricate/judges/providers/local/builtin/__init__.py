"""The judge that needs no key: a small entailment model and exact checks, which abstain where they are unsure."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from rubricate.core.errors import JudgeError
from rubricate.core.question import Json, Parts, Question, QuestionKind
from rubricate.core.value import to_text
from rubricate.judges.providers.base import Provider, Reply
from rubricate.judges.providers.local.builtin import model
from rubricate.judges.providers.local.builtin.criteria import judge_criteria
from rubricate.judges.providers.local.builtin.finding import Finding, Read, Reading
from rubricate.judges.providers.local.builtin.grounding import label_sentences
from rubricate.judges.providers.local.builtin.matching import match_answer
from rubricate.judges.providers.local.models import Batcher, require_local

VERSION = 3  # raise with any change to a threshold or a rule, so that cached replies are not reused

PROCEDURES: dict[QuestionKind, Callable[[Parts, Read], Awaitable[Sequence[Finding]]]] = {
    "sentences_supported": label_sentences,
    "answer_matches": match_answer,
    "criteria_met": judge_criteria,
}


class BuiltinProvider(Provider):
    spec = "builtin"
    in_process = True
    can_abstain = True

    def __init__(self) -> None:
        self._batcher: Batcher[model.Pair, Reading] | None = None

    def model(self, question: Question) -> str:
        return model.NAME

    def address(self) -> str:
        return f"builtin {VERSION} {model.NAME}@{model.REVISION}"

    def serves(self, kind: QuestionKind) -> bool:
        return kind in PROCEDURES

    async def start(self) -> None:
        require_local(self.spec, "snowballstemmer", "text_to_num")
        loaded = await asyncio.to_thread(model.EntailmentModel)
        # In characters. On a CPU, larger batches outgrow the cache and gain nothing.
        budget = 4_000 if loaded.device.type == "cpu" else 30_000
        self._batcher = Batcher(loaded.read, lambda pair: len(pair[0]) + len(pair[1]), budget)

    async def complete(self, question: Question, max_tokens: int) -> Reply:
        if not self.serves(question.kind):
            raise JudgeError("unsupported", f"The built-in judge cannot answer a question of the kind {question.kind}.")
        if question.media:
            raise JudgeError("unsupported", "The built-in judge reads text only.")
        findings = await PROCEDURES[question.kind](question.parts, self.read)
        answer: Json = {f"c{number}": _slot(finding, question.kind) for number, finding in enumerate(findings, 1)}
        if question.kind == "criteria_met":
            answer["grade"] = None
        return Reply(to_text(answer))

    async def read(self, source: str, claim: str) -> Reading:
        assert self._batcher, "start() comes first"
        return await self._batcher.submit((source, claim))

    async def close(self) -> None:
        if self._batcher:
            self._batcher.close()
            self._batcher = None


def _slot(finding: Finding, kind: QuestionKind) -> Json:
    cites = {"passages": finding.passages} if kind == "sentences_supported" else {}
    is_close = finding.is_close or finding.verdict is None
    return {
        "evidence": finding.evidence,
        **cites,
        "verdict": finding.verdict,
        "confidence": "close" if is_close else "clear",
    }
