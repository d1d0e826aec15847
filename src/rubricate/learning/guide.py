"""Writing a guide from labelled answers and the judge's own verdicts on them."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from rubricate.core.errors import JudgeError
from rubricate.core.question import Question
from rubricate.core.score import Score
from rubricate.core.sequences import round_robin
from rubricate.core.text import shorten, shorten_middle
from rubricate.core.value import to_text
from rubricate.data.labelled_response import twin_key
from rubricate.data.standard_file import MAX_GUIDE
from rubricate.judges.router import JudgeRouter
from rubricate.learning.examples import Example, answer_text, conversation_text
from rubricate.metrics.metric import Metric
from rubricate.metrics.procedures.grounding import sentence_passed
from rubricate.metrics.prompting import fence, join, prompt
from rubricate.run.standard import NOTE_LENGTH, shown_parts

MOST_ROWS = 60
_ROWS_LENGTH, _ROW_LENGTH, _FINDINGS_LENGTH = 180_000, 8000, 600  # characters


class Guide(NamedTuple):
    text: str
    learned_from: tuple[str, ...]  # the twin keys of the answers that its writer saw


class GuideWriter:
    """`rules` are the judge's own instructions, with any guide of the team's."""

    def __init__(
        self, router: JudgeRouter, metric: Metric, rules: str, own_guide: str | None, pass_mark: float
    ) -> None:
        self._router, self._metric, self._pass_mark = router, metric, pass_mark
        scale = metric.scale
        about = (
            f"The metric is {metric.full_name}. Its scores run from {scale.worst:g} (worst) to {scale.best:g} (best)."
        )
        self._instructions = join(
            prompt("write_guide"), fence("instruction", join(about, rules)), fence("team_guide", own_guide)
        )

    async def write(self, judged: Sequence[tuple[Example, Score]]) -> Guide:
        """From examples, each with its score before learning. One call. Raises JudgeError."""
        shown = self._choose(judged)
        length = min(_ROW_LENGTH, _ROWS_LENGTH // len(shown))
        lines = [self._line(example, score, length) for example, score in shown]
        question = Question(
            kind="generate",
            instructions=self._instructions,
            material=fence("labelled_rows", "\n".join(lines)),
            task=join(self._tally(judged), prompt("close_guide")),
            schema=None,
            metric=self._metric.full_name,
            judge_model=self._metric.judge_model,
        )
        text = (await self._router.ask_once(question)).data["text"].strip()
        if not text:
            raise JudgeError("malformed", "The judge wrote an empty guide.")
        wrapped = (
            textwrap.fill(line, 110, break_long_words=False, break_on_hyphens=False) for line in text.split("\n")
        )
        return Guide(shorten("\n".join(wrapped), MAX_GUIDE), tuple(twin_key(example.case) for example, _ in shown))

    def _tally(self, judged: Sequence[tuple[Example, Score]]) -> str:
        """Over all the labels, since the rows shown may be a selection."""
        counts = Counter(pair for example, score in judged for pair in example.row.verdicts(score, self._pass_mark))
        return (
            f"Of what the team passed, the judge passed {counts[True, True]} and failed {counts[True, False]}. "
            f"Of what the team failed, the judge failed {counts[False, False]} and passed {counts[False, True]}."
        )

    def _choose(self, judged: Sequence[tuple[Example, Score]]) -> list[tuple[Example, Score]]:
        """Each kind of agreement and error in turn, and rows with notes first."""
        kinds: defaultdict[object, list[tuple[Example, Score]]] = defaultdict(list)
        for example, score in sorted(judged, key=lambda pair: not pair[0].row.note):
            kinds[frozenset(example.row.verdicts(score, self._pass_mark))].append((example, score))
        return round_robin(kinds.values())[:MOST_ROWS]

    def _line(self, example: Example, score: Score, length: int) -> str:
        """As JSON, so that an answer cannot forge a label or another line."""
        case, row = example.case, example.row
        texts = {"context": "\n".join(case.context or ()), "reference": case.reference or ""}
        if len(case.conversation.turns) > 1:
            texts["conversation"] = conversation_text(case)
        else:
            texts |= {"prompt": case.prompt or "", "answer": answer_text(case)}
        # Short texts stay whole, and the long ones share what is left.
        for place, name in enumerate(sorted(texts, key=lambda name: len(texts[name]))):
            texts[name] = shorten_middle(texts[name], length // (len(texts) - place))
            length -= len(texts[name])
        fields = texts | {
            "team_label": example.label,
            "team_note": row.note and shorten_middle(row.note, NOTE_LENGTH),
            "team_parts": shown_parts(row.parts) or None,
            "judge_score": None if score.score is None else round(score.score, 2),
            "judge_found": shorten(_findings(score), _FINDINGS_LENGTH),
            "they_agree": all(person == judge for person, judge in row.verdicts(score, self._pass_mark)),
        }
        return to_text({name: value for name, value in fields.items() if value not in (None, "")})


def _findings(score: Score) -> str:
    if score.sentences:
        flagged = (one for one in score.sentences if not sentence_passed(one) or one.doubtful)
        faults = [f"{'close' if sentence_passed(s) else s.label}: {s.sentence} ({s.rationale})" for s in flagged]
    elif score.rubric_verdicts:
        doubted = (one for one in score.rubric_verdicts if not one.passed or one.close)
        faults = [
            f"{'close' if v.passed else 'failed'}: {v.evaluated_rubric.description} ({v.reasoning})" for v in doubted
        ]
    else:
        return score.explanation or ""
    return " | ".join(faults) or "No fault."
