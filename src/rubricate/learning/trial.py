"""Learning one metric's standard, and measuring it on labels that it has not seen."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from rubricate.analysis.calibrate import FEW_LABELS
from rubricate.analysis.scales import ROUNDING, scale_of
from rubricate.analysis.stats.agreement import Outcome, balanced_accuracy, best_gain
from rubricate.analysis.worth_labelling import RowToLabel
from rubricate.core.errors import JudgeError
from rubricate.core.score import Score
from rubricate.core.text import plural
from rubricate.core.value import digest
from rubricate.data.standard_file import MetricStandard
from rubricate.judges.router import JudgeRouter
from rubricate.learning.edits import with_close_calls_counted, with_learned
from rubricate.learning.examples import Example, precedents_of
from rubricate.learning.guide import Guide, GuideWriter
from rubricate.learning.regrading import Regrader
from rubricate.metrics.metric import Metric
from rubricate.metrics.procedures.asking import together
from rubricate.run.standard import AppliedStandard, Briefing, guides_in

FOLDS = 5
LEAST_LABELS, LEAST_OF_EACH = 10, 3

# Failures that asking again would not cure. A few rows with one are left out; any other leaves the work unfinished.
_LASTING = ("refused", "blocked", "cut_off", "malformed", "too_long", "bad_input")
_MOST_LEFT_OUT = 0.1


class Learned(msgspec.Struct, frozen=True, kw_only=True):
    """What learning found for one metric. Figures are balanced accuracy, and are None where none was measured."""

    metric: str
    labelled: int  # labels that were measured, on rows, criteria and sentences
    before: float | None = None
    after: float | None = None  # on labels that the standard had not learned from
    ci_low: float | None = None  # with `ci_high`, the 95% interval of the gain
    ci_high: float | None = None
    kept: bool = False  # the estimate is a gain
    proved: bool = False  # it was kept, and the gain's interval is above 0
    parts: tuple[str, ...] = ()  # what `after` measures: "guide", "precedents" or both
    complete: bool = True
    notes: tuple[str, ...] = ()
    label_next: tuple[RowToLabel, ...] = ()  # rows worth labelling, unless a gain is proved

    @property
    def verdict(self) -> str:
        if self.before is None or self.after is None:
            return "Nothing was measured." if self.complete else "Not finished."
        ending = "Kept: the gain is proved." if self.proved else "Kept, but the gain is not proved."
        return (
            f"Balanced accuracy on {self.labelled} unseen labels: {self.before:.3f} before, and {self.after:.3f} with "
            f"the {' and '.join(self.parts)} (95% interval of the gain {self.ci_low:+.3f} to {self.ci_high:+.3f}). "
            f"{ending if self.kept else 'Not kept: it did not help.'}"
        )


class Variant(NamedTuple):
    guide: bool
    precedents: bool


class Trial:
    """`own` is the part of the standard that lasts, which is in force both before and after."""

    def __init__(
        self, router: JudgeRouter, metric: Metric, examples: Sequence[Example], own: MetricStandard, pass_mark: float
    ) -> None:
        self._router, self._metric, self._examples, self._own = router, metric, examples, own
        self._pass_mark, self._regrader = pass_mark, Regrader(router, metric)
        self._regrader.require_judge(examples)
        self._own_applied = AppliedStandard(own)
        # A guide that stays in force has seen some labels, and those can never measure anything again.
        self._tested = [one for one in examples if not self._own_applied.learned_from(one.case)]
        clusters = sorted({one.cluster for one in examples}, key=digest)
        self._folds = {cluster: place % FOLDS for place, cluster in enumerate(clusters)}
        self._precedents = precedents_of(examples)

    async def run(self) -> tuple[Learned, MetricStandard | None]:
        """The findings, and the standard to store; None if nothing was measured, so that the earlier one stays."""
        saved = self._outcomes([{one.key: one.score for one in self._tested}])
        found = Learned(metric=self._metric.full_name, labelled=len(saved), notes=self._notes(len(saved)))
        if (shortage := _shortage(saved)) or not (variants := self._variants()):
            reason = shortage or "The labels are all on one prompt, and cannot be precedents. Label other prompts."
            # Scores given under an earlier standard are no measure of the judge without it.
            plain = not any(one.score.fingerprint and one.score.fingerprint.standard for one in self._tested)
            return replace(found, before=balanced_accuracy(saved) if plain else None, notes=(reason,)), None
        try:
            before = await self.before()
            guides = await self._guides(before) if any(one.guide for one in variants) else {}
            after = await self._after(variants, guides, before)
        except JudgeError as error:
            return replace(found, complete=False, notes=(str(error),)), None
        outcomes = self._outcomes([before, *after])
        if (gain := best_gain(outcomes)) is None:
            return replace(found, complete=False, notes=("The judge decided too few of the labelled rows.",)), None
        best, kept = variants[gain.judge - 1], gain.after > gain.before + ROUNDING
        left_out = len(saved) - len(outcomes)
        found = replace(
            found,
            labelled=len(outcomes),
            before=gain.before,
            after=gain.after,
            ci_low=gain.ci_low,
            ci_high=gain.ci_high,
            kept=kept,
            proved=kept and gain.ci_low > 0,
            parts=tuple(name for name, used in best._asdict().items() if used),
            notes=(*found.notes, *[f"Left out {plural(left_out, 'label')} that went unjudged."] * (left_out > 0)),
        )
        standard = self.standard(best, guides.get(None), before) if kept else self._own
        if standard.count_close_calls and not self._own.count_close_calls:
            counted = "That figure counts close calls as failures, as the standard now does (count_close_calls)."
            found = replace(found, notes=(*found.notes, counted))
        measured = f"{found.verdict} The judge was {self._router.fingerprint}."
        return found, replace(standard, record=replace(standard.record, measured=measured))

    async def before(self) -> dict[str, Score]:
        """Each example's score without what is learned, by its key. Raises JudgeError if that is not finished."""
        stale = [one for one in self._examples if not self._regrader.is_current(one.score, self._own_applied)]
        graded = _finished(await self._regrader.grade([(one, self._own_applied) for one in stale]))
        return {one.key: one.score for one in self._examples} | {
            one.key: score for one, score in zip(stale, graded, strict=True)
        }

    async def write_guide(self, before: Mapping[str, Score], without_fold: int | None = None) -> Guide:
        rules = await self._regrader.rules(self._examples[0])
        writer = GuideWriter(self._router, self._metric, rules, guides_in(self._own) or None, self._pass_mark)
        seen = [one for one in self._examples if self._folds[one.cluster] != without_fold]
        return await writer.write([(one, before[one.key]) for one in seen])

    def _variants(self) -> list[Variant]:
        """The simplest first. A guide needs another prompt to be tried on, and precedents another answer."""
        with_precedents = AppliedStandard(with_learned(self._own, None, self._precedents))
        guide = len(self._folds) > 1
        precedents = any(
            with_precedents.briefing(one.case) != self._own_applied.briefing(one.case) for one in self._tested
        )
        possible = {Variant(True, False): guide, Variant(False, True): precedents}
        return [one for one, able in (possible | {Variant(True, True): guide and precedents}).items() if able]

    async def _guides(self, before: Mapping[str, Score]) -> dict[int | None, Guide]:
        """One for each fold, written without it, and under None the one to keep. All are asked for at once."""
        folds = [None, *sorted({self._folds[one.cluster] for one in self._tested})]
        return dict(zip(folds, await together([self.write_guide(before, fold) for fold in folds]), strict=True))

    async def _after(
        self, variants: Sequence[Variant], guides: Mapping[int | None, Guide], before: Mapping[str, Score]
    ) -> list[dict[str, Score]]:
        """Each variant's scores. Where two would tell the judge the same, the answer is graded once."""
        folds = set(self._folds.values())
        applied = {
            (one, fold): AppliedStandard(self.standard(one, guides.get(fold), before, fold))
            for one in variants
            for fold in folds
        }
        known = {(one.key, self._own_applied.briefing(one.case)): before[one.key] for one in self._tested}
        work = {}
        asked: list[dict[str, tuple[str, Briefing]]] = []
        for variant in variants:
            asked.append({})
            for one in self._tested:
                standard = applied[variant, self._folds[one.cluster]]
                asked[-1][one.key] = question = one.key, standard.briefing(one.case)
                if question not in known:
                    work[question] = one, standard
        known |= zip(work, _finished(await self._regrader.grade(list(work.values()))), strict=True)
        return [{key: known[question] for key, question in questions.items()} for questions in asked]

    def standard(
        self, variant: Variant, guide: Guide | None, before: Mapping[str, Score], without_fold: int | None = None
    ) -> MetricStandard:
        learned = with_learned(
            self._own, guide if variant.guide else None, self._precedents if variant.precedents else ()
        )
        # The standard to keep counts close calls only if every fold would, so that no row's own label decides it.
        folds = set(self._folds.values()) if without_fold is None else {without_fold}
        counts = all(self._doubts_are_faults(before, fold) for fold in folds)
        return with_close_calls_counted(learned) if counts else learned

    def _doubts_are_faults(self, before: Mapping[str, Score], without_fold: int) -> bool:
        """Whether failing what passed only as a close call would raise balanced accuracy."""
        outcomes = []
        for one in self._examples:
            if self._folds[one.cluster] != without_fold:
                score = before[one.key]
                gradings = (one.row.verdicts(each, self._pass_mark) for each in (score, _without_doubt(score)))
                outcomes += _agreements(one, gradings)
        return (balanced_accuracy(outcomes, 1) or 0) > (balanced_accuracy(outcomes) or 0) + ROUNDING

    def _outcomes(self, gradings: Sequence[Mapping[str, Score]]) -> list[Outcome]:
        """The labels that every grading decided."""
        outcomes = []
        for one in self._tested:
            outcomes += _agreements(one, (one.row.verdicts(scores[one.key], self._pass_mark) for scores in gradings))
        return outcomes

    def _notes(self, labelled: int) -> tuple[str, ...]:
        notes = []
        if labelled < FEW_LABELS:
            notes.append(f"With only {labelled} labels, only a large gain can be proved. Label at least {FEW_LABELS}.")
        if seen := len(self._examples) - len(self._tested):
            notes.append(
                f"The guide in force was learned from {plural(seen, 'labelled row')}, which cannot measure it."
            )
        earlier = sum(digest(one) in self._own.record.written for one in self._own.precedents)
        if staying := [*["the guide"] * bool(self._own.learned_guide), *[plural(earlier, "precedent")] * bool(earlier)]:
            notes.append(f"In force before and after, from labelled answers not here now: {' and '.join(staying)}.")
        if chosen := sum(not one.row.random for one in self._tested):
            notes.append(
                f"{plural(chosen, 'row')} had no blind label. The figures hold for rows like these, and where a row "
                "was picked because the judge was wrong, any second look tends to gain."
            )
        return tuple(notes)


def _agreements(example: Example, gradings: Iterable[list[tuple[bool, bool | None]]]) -> list[Outcome]:
    return [
        Outcome(example.cluster, pairs[0][0], tuple(person == judge for person, judge in pairs))
        for pairs in zip(*gradings, strict=True)
        if all(judge is not None for _, judge in pairs)
    ]


def _without_doubt(score: Score) -> Score:
    """The score as if each close call had failed. Its number is only known to fall, so it is put at the worst."""
    sentences = tuple(replace(one, doubtful=False) for one in score.sentences)
    verdicts = tuple(replace(one, verdict=not one.verdict) if one.doubtful else one for one in score.rubric_verdicts)
    if score.score is None or (sentences, verdicts) == (score.sentences, score.rubric_verdicts):
        return score
    return replace(score, score=scale_of(score).worst, sentences=sentences, rubric_verdicts=verdicts)


def _shortage(outcomes: Sequence[Outcome]) -> str | None:
    counts = Counter(one.passed for one in outcomes)
    if len(outcomes) >= LEAST_LABELS and min(counts[True], counts[False]) >= LEAST_OF_EACH:
        return None
    return too_few(counts[True], counts[False])


def too_few(passes: int, failures: int) -> str:
    return (
        f"Too few labels to learn from: {passes} pass and {failures} fail. "
        f"It takes {LEAST_LABELS}, with {LEAST_OF_EACH} of each, and about 60 to prove a gain."
    )


def _finished(scores: list[Score]) -> list[Score]:
    failed = sorted((one for one in scores if one.status == "failed"), key=lambda one: one.error_kind in _LASTING)
    if failed and (failed[0].error_kind not in _LASTING or len(failed) > _MOST_LEFT_OUT * len(scores)):
        raise JudgeError("interrupted", f"{len(failed)} of {len(scores)} gradings have no verdict. {failed[0].error}")
    return scores
