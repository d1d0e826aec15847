"""A standard in force. It reaches a judge only through `Briefing.given_to`, so no procedure knows of it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice

from msgspec.structs import replace

from rubricate.analysis.scales import pick_metric
from rubricate.core.case import Case
from rubricate.core.errors import InputError, UsageError
from rubricate.core.question import Answer, Judge, Question
from rubricate.core.score import Fingerprint, unversioned
from rubricate.core.sequences import round_robin
from rubricate.core.text import closest, did_you_mean, shorten_middle
from rubricate.core.value import Value, digest, to_text
from rubricate.data.labelled_response import answer_key, ending_of, prompt_key, response_key, twin_key
from rubricate.data.standard_file import MetricStandard, PartLabel, Precedent, Standard
from rubricate.judges.voting import settle
from rubricate.metrics.catalog import find_metric
from rubricate.metrics.prompting import fence, join, prompt, prompts_digest

MOST_PRECEDENTS = 6
# Of one precedent; lengths are in characters.
RESPONSE_LENGTH, NOTE_LENGTH, MOST_PARTS, PART_LENGTH = 2000, 800, 4, 200

_Ranked = list[tuple[int, Precedent]]  # those with notes rank first


class Briefing(Value, frozen=True):
    """What the judge of one answer is told of a standard."""

    guide: str = ""
    precedents: str = ""
    count_close_calls: bool = False

    def given_to(self, judge: Judge) -> Judge:
        return _BriefedJudge(judge, self) if self.guide or self.precedents or self.count_close_calls else judge


NO_BRIEFING = Briefing()


class _BriefedJudge:
    def __init__(self, judge: Judge, briefing: Briefing) -> None:
        self._judge, self._briefing = judge, briefing

    async def ask(self, question: Question) -> Answer:
        instructions = join(question.instructions, self._briefing.guide)
        material = join(question.material, self._briefing.precedents)
        answer = await self._judge.ask(replace(question, instructions=instructions, material=material))
        return settle(answer) if self._briefing.count_close_calls else answer


class AppliedStandard:
    """One metric's part of a standard, ready to brief a judge."""

    def __init__(self, standard: MetricStandard) -> None:
        guides = guides_in(standard)
        guide = guides and join(prompt("follow_guide"), fence("team_guide", guides))
        self._general = Briefing(guide, count_close_calls=bool(standard.count_close_calls))
        self._precedents: defaultdict[str, dict[object, _Ranked]] = defaultdict(dict)  # by prompt, then by label
        for rank, precedent in enumerate(sorted(standard.precedents, key=lambda one: not (one.note or one.parts))):
            self._precedents[precedent.prompt_key].setdefault(precedent.label, []).append((rank, precedent))
        record = standard.record
        self._learned_from = {
            *(record.guide_from if standard.guide else ()),
            *(record.learned_guide_from if standard.learned_guide else ()),
        }
        shown = [(one.prompt_key, one.response_key, _line(one)) for one in standard.precedents]
        # None where it says nothing, which is the same yardstick as no standard.
        is_empty = self._general == NO_BRIEFING and not shown
        self.key = None if is_empty else digest(self._general, shown, prompts_digest("follow_precedents"))

    def briefing(self, case: Case, rivals: Sequence[Case] = ()) -> Briefing:
        """The same for all the answers in a row. None is a precedent there, and they have some only if all have."""
        if not self._precedents or not (found := self._precedents.get(prompt_key(case))):
            return self._general
        if any(prompt_key(one) != prompt_key(case) for one in rivals if not one.app_error):
            return self._general
        under_test = {ending_of(response_key(one)) for one in (case, *rivals)}
        lines = [_line(one) for one in _varied(found.values(), under_test)]
        shown = join(prompt("follow_precedents"), fence("precedents", "\n".join(lines))) if lines else ""
        return replace(self._general, precedents=shown)

    def noted_in(self, yardstick: Fingerprint, case: Case, briefing: Briefing) -> Fingerprint:
        precedents = digest(briefing.precedents) if briefing.precedents else None
        return replace(yardstick, standard=self.key, precedents=precedents, learned_from=self.learned_from(case))

    def learned_from(self, case: Case) -> bool:
        """Whether a guide was written from the label of this answer, or of its twin."""
        return bool(self._learned_from) and not self._learned_from.isdisjoint((twin_key(case), answer_key(case)))


def guides_in(standard: MetricStandard) -> str:
    return join(*((text or "").strip() for text in (standard.guide, standard.learned_guide)))


def names_in(standard: Standard, metrics: Iterable[str]) -> dict[str, str]:
    """The name that the standard has for each of these metrics, if it has one. Raises InputError for a misspelt one."""
    metrics, names = list(metrics), dict[str, str]()
    for name in standard.metrics:
        try:
            metric = pick_metric(name, metrics)
        except UsageError:
            continue
        if names.setdefault(metric, name) != name:
            raise InputError(f"The standard has {metric} twice, as {names[metric]} and as {name}. Keep one.")
    for name, entry in standard.metrics.items():
        if name not in names.values() and not entry.record.measured:
            _check_spelling(name, [metric for metric in metrics if metric not in names])
    return names


def _check_spelling(name: str, without_entry: Sequence[str]) -> None:
    """One standard may serve runs of other metrics, so only a near miss of an unknown name is a mistake."""
    with suppress(UsageError):
        find_metric(name)
        return
    if meant := closest(unversioned(name.lower()), map(unversioned, without_entry), cutoff=0.8):
        raise InputError(
            f"The standard names a metric {name!r}. Did you mean {meant!r}? If it is another metric, "
            f"add an empty `{meant}:` beside it."
        )


def apply_standard(standard: Standard, metrics: Iterable[str]) -> dict[str, AppliedStandard]:
    """By metric, for those of which the standard says something."""
    applied = {metric: AppliedStandard(standard.metrics[name]) for metric, name in names_in(standard, metrics).items()}
    return {metric: one for metric, one in applied.items() if one.key}


def unused_notes(standard: Standard, judged: Sequence[str]) -> list[str]:
    used = names_in(standard, judged).values()
    return [
        f"The standard for {name} was not used: this run asks a judge about no such metric.{did_you_mean(name, judged)}"
        for name in standard.metrics
        if name not in used
    ]


def shown_parts(parts: Sequence[PartLabel]) -> list[PartLabel]:
    """The few that say most, shortened: failures first, then those with notes."""

    def short(text: str | None) -> str | None:
        return text and shorten_middle(text, PART_LENGTH)

    chosen = sorted(parts, key=lambda part: (part.label == "pass", not part.note))[:MOST_PARTS]
    return [replace(p, criterion=short(p.criterion), sentence=short(p.sentence), note=short(p.note)) for p in chosen]


def _varied(by_label: Iterable[_Ranked], under_test: set[str]) -> list[Precedent]:
    """Each label in turn. A prompt may have thousands, so only the first few of each label are looked at."""

    def first_few(ranked: _Ranked) -> _Ranked:
        others = ((rank, one) for rank, one in ranked if ending_of(one.response_key) not in under_test)
        return list(islice(others, MOST_PRECEDENTS))

    return [one for _, one in round_robin(sorted(map(first_few, by_label)))][:MOST_PRECEDENTS]


def _line(precedent: Precedent) -> str:
    """As JSON, so that an answer cannot forge a label or another line."""
    fields: Mapping[str, object] = {
        "answer": shorten_middle(precedent.response, RESPONSE_LENGTH),
        "label": precedent.label,
        "note": precedent.note and shorten_middle(precedent.note, NOTE_LENGTH),
        "parts": shown_parts(precedent.parts) or None,
    }
    return to_text({name: value for name, value in fields.items() if value is not None})
