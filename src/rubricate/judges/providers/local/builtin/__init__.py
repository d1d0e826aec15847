"""The judge that needs no key: a small entailment model and exact checks, which abstain where they are unsure."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor

from rubricate.core.errors import JudgeError
from rubricate.core.installing import require_extra
from rubricate.core.question import Json, Parts, Question, QuestionKind
from rubricate.core.value import to_text
from rubricate.judges.providers.base import Provider, Reply
from rubricate.judges.providers.local.builtin import model
from rubricate.judges.providers.local.builtin.calibration import calibrations
from rubricate.judges.providers.local.builtin.criteria import examine_criteria
from rubricate.judges.providers.local.builtin.finding import Evidence, Finding, Read, Reading
from rubricate.judges.providers.local.builtin.grounding import examine_sentences
from rubricate.judges.providers.local.builtin.matching import examine_answer

VERSION = 9  # raise with any change to the calibration or a rule, so that cached replies are not reused

PROCEDURES: dict[QuestionKind, Callable[[Parts, Read], Sequence[Evidence | Finding]]] = {
    "sentences_supported": examine_sentences,
    "answer_matches": examine_answer,
    "criteria_met": examine_criteria,
}
_LIBRARIES = ("onnxruntime", "tokenizers", "safetensors", "huggingface_hub", "snowballstemmer", "text_to_num")


class BuiltinProvider(Provider):
    spec = "builtin"
    in_process = True
    can_abstain = True

    _model: model.EntailmentModel | None = None
    _thread: ThreadPoolExecutor | None = None

    def model(self, question: Question) -> str:
        return model.NAME

    def address(self) -> str:
        return f"builtin {VERSION} {model.NAME}@{model.REVISION}"

    def serves(self, kind: QuestionKind) -> bool:
        return kind in PROCEDURES

    async def start(self) -> None:
        require_extra("The judge builtin", "builtin", *_LIBRARIES)
        self._model = await asyncio.to_thread(model.EntailmentModel)
        # One question at a time, so that rows finish in order. The model uses every core on each.
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="rubricate-model")

    async def complete(self, question: Question, max_tokens: int) -> Reply:
        if not self.serves(question.kind):
            raise JudgeError("unsupported", f"The built-in judge cannot answer a question of the kind {question.kind}.")
        if question.media:
            raise JudgeError("unsupported", "The built-in judge reads text only.")
        assert self._thread, "start() comes first"
        loop = asyncio.get_running_loop()
        found = await loop.run_in_executor(self._thread, PROCEDURES[question.kind], question.parts, self._read)
        findings = map(calibrations()[question.kind].decide, found)
        answer: Json = {f"c{number}": _slot(finding, question.kind) for number, finding in enumerate(findings, 1)}
        if question.kind == "criteria_met":
            answer["grade"] = None
        return Reply(to_text(answer))

    def _read(self, source: str, claim: str) -> Reading:
        if (loaded := self._model) is None:  # closed: a long question must not keep the process alive
            raise CancelledError
        return loaded.read(source, claim)

    async def close(self) -> None:
        if self._thread:
            self._thread.shutdown(wait=False, cancel_futures=True)
        self._model = self._thread = None


def _slot(finding: Finding, kind: QuestionKind) -> Json:
    cites = {"passages": finding.passages} if kind == "sentences_supported" else {}
    is_close = finding.is_close or finding.verdict is None
    return {
        "evidence": finding.evidence,
        **cites,
        "verdict": finding.verdict,
        "confidence": "close" if is_close else "clear",
    }
