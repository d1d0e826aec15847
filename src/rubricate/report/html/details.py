"""Each result's text, in compressed chunks that the page inflates when it needs them."""

from typing import Any

import msgspec

from rubricate.core.case import Case
from rubricate.core.conversation import ToolCall
from rubricate.core.rubric import RubricVerdict
from rubricate.core.score import Score
from rubricate.core.value import to_json, to_text
from rubricate.report.html.blocks import Blocks
from rubricate.report.html.pictures import Pictures

_CHUNK_BYTES = 256_000
_ONE_LINE = 80


class Details:
    """A result is two lines of JSON: its details, then its exchanges, which mostly repeat them and so pack well."""

    def __init__(self, blocks: Blocks) -> None:
        self._blocks = blocks
        self._chunk = bytearray()
        self._starts: list[int] = []
        self._count = 0
        self._last: Score | None = None

    def add(self, score: Score, pictures: Pictures) -> int:
        """Returns the result's number, which the index calls its line."""
        if not self._chunk:
            self._starts.append(self._count)
        last, self._last = self._last, score
        repeats = (
            last and last.case is score.case and (last.row_name, last.candidate) == (score.row_name, score.candidate)
        )
        line = {
            "id": score.row_name,
            "case": _case(score.case, pictures) if score.case and not repeats else None,
            "error": score.error,
            # Beside sentences, the explanation is the same labels as JSON, and the verdicts are the same again.
            "explanation": None if score.sentences or score.no_response else score.explanation,
            "verdicts": [] if score.sentences else [_verdict(one) for one in score.rubric_verdicts],
            "sentences": score.sentences,
            "grade": score.grade,
            "weighted": score.weighted_score,
            "notes": score.notes,
            "calls": len(score.exchanges),
        }
        self._chunk += b"%b\n%b\n" % (to_json(line), to_json(score.exchanges))
        self._count += 1
        if len(self._chunk) > _CHUNK_BYTES:
            self._flush()
        return self._count - 1

    def finish(self) -> list[int]:
        """The first line of each chunk."""
        if self._chunk:
            self._flush()
        return self._starts

    def _flush(self) -> None:
        self._blocks.packed(f"chunk-{len(self._starts) - 1}", bytes(self._chunk))
        self._chunk.clear()


def _verdict(verdict: RubricVerdict) -> dict[str, Any]:
    rubric = verdict.evaluated_rubric
    return {
        "criterion": rubric.description,
        "source": rubric.source,
        "weight": rubric.weight,
        "mustPass": rubric.must_pass,
        "met": verdict.passed,
        "evidence": verdict.reasoning,
        "measured": verdict.measured,
        "close": verdict.close,
        "doubtful": verdict.doubtful,
        "steps": verdict.steps,
    }


def _case(case: Case, pictures: Pictures) -> dict[str, Any]:
    def call(one: ToolCall) -> dict[str, Any]:
        return {
            "name": one.name,
            "arguments": _readable(one.arguments),
            "result": _readable(one.result) if one.answered else None,
            "isError": one.is_error,
            "media": [pictures.describe(media) for media in one.media],
        }

    conversation = case.conversation
    turns = [
        {
            "user": turn.user,
            "media": [pictures.describe(media) for media in turn.media],
            "steps": [
                {
                    "text": step.text,
                    "reasoning": step.reasoning,
                    "agent": step.agent,
                    "calls": [call(one) for one in step.calls],
                    "media": [pictures.describe(media) for media in step.media],
                }
                for step in turn.steps
            ],
        }
        for turn in conversation.turns
    ]
    # A scenario's own columns are shown as its plan and its first turn.
    shown = (None, case.plan, *(turn.user for turn in conversation.turns if case.plan))
    return {
        "turns": turns,
        "answerTurn": case.answer_turn,
        "plan": case.plan,
        "openingTurn": case.opening_turn,
        "stopReason": case.stop_reason,
        "appError": case.app_error,
        "errorKind": case.error_kind,
        "system": conversation.system,
        "tools": _readable(conversation.tools) if conversation.tools else None,
        "agents": _readable(conversation.agents) if conversation.agents else None,
        "context": case.context,
        "reference": case.reference,
        "columns": [(name, to_text(value)) for name, value in case.columns.items() if value not in shown],
    }


def _readable(value: Any) -> str:
    """As text, because JavaScript would round a long integer."""
    if value is None or isinstance(value, str):
        return value or ""
    text = to_text(value)
    return msgspec.json.format(text, indent=2 if len(text) > _ONE_LINE else 0)
