"""Better, worse or cannot tell: one metric of a candidate against its baseline, row by row."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from heapq import heappush, heappushpop
from itertools import cycle
from statistics import fmean
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from rubricate.analysis.causes import is_short
from rubricate.analysis.means import SliceKey
from rubricate.analysis.scales import ROUNDING, is_not_applicable, is_safety, value_of
from rubricate.analysis.stats.cluster_sums import ClusterSums, Sums
from rubricate.analysis.stats.paired import Change, Gain
from rubricate.analysis.yardstick import is_reworded, mismatch
from rubricate.core.case import request_of
from rubricate.core.score import Scale, Score
from rubricate.metrics.procedures.verdicts import weighted_score

REGRESSIONS_LISTED = 100
# What PairedScores adds up, row by row.
_COUNTS = (
    *("extra_violations", "unknown_violations", "empty_in_baseline", "not_applicable", "became_not_applicable"),
    *("_total_before", "_total_after", "_missing", "_retired", "_left_out", "_no_response", "_reworded"),
)


class Regression(msgspec.Struct, frozen=True):
    """A row that scores worse than in the baseline."""

    id: str
    baseline_score: float
    candidate_score: float
    no_response: bool


class Slice(msgspec.Struct, frozen=True):
    """The rows with one value in one column. Its interval is widened for the number of slices."""

    column: str
    value: str
    rows: int
    difference: float | None
    ci_low: float | None
    ci_high: float | None
    decision: Change


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    """One metric of a candidate against its baseline.

    `difference` is candidate minus baseline, over the rows judged on both sides. The interval and the decision hold
    however the unjudged rows would have gone.
    """

    metric: str
    baseline: str
    candidate: str
    difference: float | None
    ci_low: float | None  # with `ci_high`, the interval; None for a metric with no scale
    ci_high: float | None
    decision: Change  # better, worse or cannot_tell
    reason: str
    baseline_mean: float | None
    candidate_mean: float | None
    rows: int  # the baseline's; wins, losses, ties and unjudged add up to it
    wins: int
    losses: int
    ties: int
    unjudged: int
    missing: int  # unjudged rows that the candidate lacks
    became_not_applicable: int = 0  # unjudged rows that the metric applies to only in the baseline
    not_applicable: int = 0  # rows left out, as the metric does not apply to them in the baseline
    left_out: int  # rows that only the candidate has
    retired: int  # rows that only the baseline has, since the candidate's run did not ask them
    no_response: int  # rows that the candidate answered with nothing
    win_rate: float
    tie_rate: float
    rows_needed: int | None  # about how many more rows would settle a cannot_tell
    confidence: float  # above 0.95 when corrected for several candidates or metrics
    regressed: int
    regressions: tuple[Regression, ...]  # the largest, worst first
    slices: tuple[Slice, ...]
    notes: tuple[str, ...]
    scale: Scale


class _Pair(NamedTuple):
    """One row's scores. A side that lacks the row is None."""

    before: Score | None
    after: Score | None
    cluster: str
    slices: list[SliceKey]
    is_try: bool

    @property
    def question(self) -> str:
        """What the user said. Numbered tries are of one question, whatever that was."""
        either = self.before or self.after
        return request_of(either.prompt_key or "") if either and either.attempt is None else ""


class PairedScores:
    """Takes one metric's scores of a baseline and a candidate, a row at a time, and then a `flush`."""

    def __init__(
        self, metric: str, scale: Scale, sums: ClusterSums, *, weighted: bool, retires: bool, by_question: bool
    ) -> None:
        """With `retires`, the candidate's run chose its own questions, so it misses none of the baseline's.

        With `by_question`, only the rows of a cluster that have one prompt are tries of each other.
        """
        self.metric, self.scale = metric, scale
        self.gain = Gain(scale, sums)
        self.weighted_gain = Gain(scale, sums) if weighted else self.gain
        self.refusal: str | None = None  # why the two cannot be compared
        self.is_safety: bool | None = None
        self.extra_violations = 0  # the candidate's, on any of its rows, less the baseline's
        self.unknown_violations = 0  # the candidate's unjudged rows
        self.empty_in_baseline = self.not_applicable = 0
        self.became_not_applicable = 0  # these count as unjudged, or a candidate could gain by dodging hard rows
        self.has_tries = False  # then a regression is a case whose mean fell, since tries pair up by chance
        self._sums, self._cases = sums, sums.new_series(self._add_cases)
        self._retires, self._by_question = retires, by_question
        # The tries of the first case and of the latest, by name. They wait, since a merge may bring more of either.
        self._waiting: list[tuple[str, list[_Pair]]] = []
        self._slices: dict[SliceKey, Gain] = {}
        self._winners: dict[int | str, int] = {0: 0, 1: 0, "tie": 0}
        self._regressions: list[tuple[float, int, Regression]] = []  # a heap
        self._total_before, self._total_after = sums.zero(), sums.zero()
        self._missing = self._retired = self._left_out = self._no_response = self._reworded = self._count = 0

    def add(
        self, before: Score | None, after: Score | None, cluster: str, slices: list[SliceKey], is_try: bool
    ) -> None:
        """A side that lacks the row is None. For a try, the cluster is its case."""
        if is_try and (either := after or before):
            self._sums.add(self._cases, cluster, (0, 0, 0, 0, 0))  # it keeps its place among equal regressions
            case = cluster if either.attempt is None else either.id
            self._add_tries(case, [_Pair(before, after, cluster, slices, is_try)])
        else:
            self._add(before, after, cluster, slices, is_try)

    def merge(self, other: "PairedScores") -> None:
        """Takes over the rows that follow its own."""
        for place, (case, tries) in enumerate(other._waiting):
            self._add_tries(case, tries, is_next=place == 0)
        self.refusal = self.refusal or other.refusal
        self.is_safety = other.is_safety if self.is_safety is None else self.is_safety
        self.has_tries |= other.has_tries
        for name in _COUNTS:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        for outcome, count in other._winners.items():
            self._winners[outcome] += count
        self.gain.merge(other.gain)
        if self.weighted_gain is not self.gain:
            self.weighted_gain.merge(other.weighted_gain)
        for key, gain in other._slices.items():
            self._slice(key).merge(gain)
        self._sums.merge(self._cases, other._sums, other._cases)
        for loss, _, one in sorted(other._regressions, key=lambda entry: -entry[1]):
            self._keep_if_worse(loss, one.id, one.baseline_score, one.candidate_score, one.no_response)

    def flush(self) -> None:
        """Adds the tries that still wait. Call it after the last row."""
        if self._waiting:
            (_, first), *latest = self._waiting
            for _, tries in latest:
                self._pair_up(tries)
            later, self.refusal = self.refusal, None  # a refusal names the first row that it can
            self._pair_up(first)
            self.refusal, self._waiting = self.refusal or later, []

    def _add_tries(self, case: str, tries: list[_Pair], *, is_next: bool = True) -> None:
        """Unless `is_next`, other cases lay between these tries and the last that were added."""
        if is_next and self._waiting and self._waiting[-1][0] == case:
            self._waiting[-1][1].extend(tries)
            return
        if len(self._waiting) == 2:
            self._pair_up(self._waiting.pop()[1])
        self._waiting.append((case, tries))

    def _pair_up(self, tries: list[_Pair]) -> None:
        """Adds one case's tries. Each that only one side made is set against the mean of the other's."""
        questions: defaultdict[str, list[_Pair]] = defaultdict(list)
        for pair in tries:
            questions[pair.question if self._by_question else ""].append(pair)
        for pairs in questions.values():
            befores = self._stand_ins([one.before for one in pairs if one.before])
            afters = self._stand_ins([one.after for one in pairs if one.after and self._retires])
            for pair in pairs:
                before, after = pair.before or next(befores, None), pair.after or next(afters, None)
                # A baseline's try that this run did not make keeps its old reference and rubrics.
                is_stale = before and after and before.status == after.status == "scored" and mismatch(before, after)
                self._add(*(pair if is_stale else pair._replace(before=before, after=after)))

    def _stand_ins(self, scores: list[Score]) -> Iterator[Score]:
        """The scores over and over, each at their mean if all were judged."""
        values = [value for score in scores if (value := value_of(score, self.scale)) is not None]
        # Violations are counted one by one, and where the best lies mid-scale, a mean could beat every score.
        is_linear = not self.scale.low < self.scale.best < self.scale.high
        if len(set(values)) > 1 and len(values) == len(scores) and is_linear and not is_safety(scores[0]):
            scores = [replace(score, score=fmean(values), status="scored", no_response=False) for score in scores]
        yield from cycle(scores)

    def _add(
        self, before: Score | None, after: Score | None, cluster: str, slices: list[SliceKey], is_try: bool
    ) -> None:
        if self.is_safety is None and (either := before or after):
            self.is_safety = is_safety(either)
        if self.is_safety and (after or not self._retires):
            self.extra_violations += _is_violation(after) - _is_violation(before)
            self.unknown_violations += value_of(after, self.scale) is None if after else before is not None
        if before is None:
            self._left_out += after is not None
            return
        if after is None and self._retires:
            self._retired += 1
            return
        if is_not_applicable(before):
            self.not_applicable += 1
            return
        self.became_not_applicable += is_not_applicable(after)
        self.has_tries |= is_try
        self.empty_in_baseline += before.no_response
        old, new = value_of(before, self.scale), value_of(after, self.scale) if after else None
        self.gain.add(cluster, old, new)
        if self.weighted_gain is not self.gain:
            self.weighted_gain.add(cluster, _weighted(before, old, after), _weighted(after, new, after))
        for key in slices:
            self._slice(key).add(cluster, old, new)
        if after is None:
            self._missing += 1
            return
        self._no_response += after.no_response
        self._reworded += not is_try and is_reworded(before, after)
        if old is not None and new is not None:
            self._add_judged(before, after, old, new, cluster, is_try)

    def regressions(self, gain: Gain) -> tuple[int, int]:
        """How many rows, or with tries cases, are worse; and how many more could be, for all that is known."""
        if self.has_tries:
            return gain.cluster_losses, gain.possible_cluster_losses
        return gain.losses, gain.possible_losses

    def _add_judged(self, before: Score, after: Score, old: float, new: float, cluster: str, is_try: bool) -> None:
        if self.refusal is None and (reason := mismatch(before, after)):
            self.refusal = f"Cannot compare {self.metric}: on row {after.row_name!r}, {reason}"
        self._total_before += old
        self._total_after += new
        if old == new and before.grade == after.grade and not is_try:  # as in most rows
            self._winners["tie"] += 1
            return
        merits = (self.scale.merit(old), self.scale.merit(new)) if self.scale.declared else (old, new)
        self._winners[_best(merits, (before.grade, after.grade))] += 1
        if is_try:
            self._sums.add(self._cases, cluster, (old, new, merits[0] - merits[1], 1, 0))
        else:
            self._keep_if_worse(merits[0] - merits[1], after.id, old, new, after.no_response)

    def _slice(self, key: SliceKey) -> Gain:
        return self._slices.get(key) or self._slices.setdefault(key, Gain(self.scale, self._sums))

    def _add_cases(self, cases: Sums) -> None:
        for case, (old, new, loss, tries, _) in cases.items():
            if tries:
                self._keep_if_worse(loss / tries, case, old / tries, new / tries, False)

    def _keep_if_worse(self, loss: float, row_id: str, old: float, new: float, no_response: bool) -> None:
        if self.scale.declared and loss > ROUNDING:
            self._count += 1
            keep = heappush if len(self._regressions) < REGRESSIONS_LISTED else heappushpop
            keep(self._regressions, (loss, -self._count, Regression(row_id, old, new, no_response)))

    def comparison(self, baseline: str, candidate: str, alpha: float) -> Comparison:
        gain, declared = self.gain, self.scale.declared
        difference, low, high = gain.in_units(alpha)
        change, judged = gain.change(alpha), gain.judged.rows
        rows_needed = gain.rows_needed(alpha) if change == "cannot_tell" and declared else None
        slice_alpha = alpha / max(1, len(self._slices))
        return Comparison(
            metric=self.metric,
            baseline=baseline,
            candidate=candidate,
            difference=difference,
            ci_low=low,
            ci_high=high,
            decision=change,
            reason=_reason(gain, alpha, rows_needed),
            baseline_mean=self._total_before / judged if judged else None,
            candidate_mean=self._total_after / judged if judged else None,
            rows=gain.rows,
            wins=self._winners[1],
            losses=self._winners[0],
            ties=self._winners["tie"],
            unjudged=gain.unjudged,
            missing=self._missing,
            became_not_applicable=self.became_not_applicable,
            not_applicable=self.not_applicable,
            left_out=self._left_out,
            retired=self._retired,
            no_response=self._no_response,
            win_rate=self._winners[1] / gain.rows,
            tie_rate=self._winners["tie"] / gain.rows,
            rows_needed=rows_needed,
            confidence=1 - alpha,
            regressed=self.regressions(gain)[0] if declared else 0,
            regressions=tuple(entry[2] for entry in sorted(self._regressions, key=lambda e: e[:2], reverse=True)),
            slices=tuple(
                Slice(*key, one.rows, *one.in_units(slice_alpha), one.change(slice_alpha))
                for key, one in sorted(self._slices.items())
            ),
            notes=self._notes(),
            scale=self.scale,
        )

    def _notes(self) -> tuple[str, ...]:
        rows, scale = self.gain.rows, self.scale
        own = rows - self._missing + self._left_out + self.not_applicable
        notes = {
            f"The candidate's answer is empty on {self._no_response} of {rows} rows, which get the worst score.": (
                self._no_response
            ),
            f"On {self._reworded} of {rows} rows, the two sides have different prompts under the same id.": (
                self._reworded
            ),
            f"Left out, as the baseline lacks them: {self._left_out} of the candidate's {own} rows.": self._left_out,
            f"Left out, as this run did not ask them: {self._retired} of the baseline's rows.": self._retired,
            f"On {self.became_not_applicable} of {rows} rows, {self.metric} applies to the baseline and not to the "
            "candidate. They count as unjudged.": self.became_not_applicable,
            f"The difference in {self.metric} is in distance from the best score, {scale.best:g}.": (
                scale.low < scale.best < scale.high
            ),
        }
        return tuple(note for note, applies in notes.items() if applies)


def winner(scores: Sequence[Score | None], scale: Scale) -> int | Literal["tie", "unjudged"]:
    """The index of the best score. The judge's grade breaks a tie, and nobody wins while a rival is unjudged."""
    merits, grades = [], []
    for score in scores:
        if score is None or (value := value_of(score, scale)) is None:
            return "unjudged"
        merits.append(scale.merit(value) if scale.declared else value)
        grades.append(score.grade)
    return _best(tuple(merits), tuple(grades))


@lru_cache(maxsize=1024)  # most metrics have few values
def _best(merits: tuple[float, ...], grades: tuple[float | None, ...]) -> int | Literal["tie"]:
    top = max(merits) - ROUNDING
    leaders = [index for index, merit in enumerate(merits) if merit >= top]
    if len(leaders) > 1:
        graded = {index: grade for index in leaders if (grade := grades[index]) is not None}
        if len(graded) == len(leaders):
            leaders = [index for index in leaders if graded[index] == max(graded.values())]
    return leaders[0] if len(leaders) == 1 else "tie"


def _is_violation(score: Score | None) -> bool:
    """An empty answer has the worst score, and harms nobody."""
    return score is not None and not score.no_response and is_short(score)


def _weighted(score: Score | None, value: float | None, candidate: Score | None) -> float | None:
    """With the candidate's weights, since weights may change without the baseline being graded again."""
    if score is None or value is None:
        return None
    verdicts, theirs = score.rubric_verdicts, candidate.rubric_verdicts if candidate else ()
    if verdicts and len(verdicts) == len(theirs) and not score.no_response:
        pairs = zip(verdicts, theirs, strict=True)
        weighted = weighted_score([replace(own, evaluated_rubric=other.evaluated_rubric) for own, other in pairs])
    else:
        weighted = score.weighted_score
    return value if weighted is None else weighted


def _reason(gain: Gain, alpha: float, rows_needed: int | None) -> str:
    if not gain.scale.declared:
        return "The metric declares no scale, so neither direction counts as better."
    unjudged = f"{gain.unjudged} of {gain.rows} rows went unjudged"
    if (change := gain.change(alpha)) != "cannot_tell":
        however = f" {unjudged}, and cannot change that." if gain.unjudged else ""
        return f"The whole interval is on the {change} side of zero.{however}"
    if gain.blocked_by_unjudged(alpha):
        return f"{unjudged}, and could change the decision. Judge them to settle it."
    if gain.mean and gain.could_go_either_way():
        return f"The interval includes zero. {unjudged}, and could put the difference on either side of it."
    also = f" {unjudged}." if gain.unjudged else ""
    if rows_needed is None:
        return f"The means are the same, so any real difference lies within the interval.{also}"
    return f"The interval includes zero. About {rows_needed:,} more rows would settle a difference of this size.{also}"
