"""The one builder of summaries: joined rows in; means, comparisons, gates, causes and decisions out."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import TypedDict

import msgspec

from rubricate.analysis.causes import Cause, Causes
from rubricate.analysis.compare import Comparison, PairedScores, winner
from rubricate.analysis.decision import Decision, Evidence, decide
from rubricate.analysis.gates import (
    Gate,
    GateOutcome,
    GateResult,
    MustPass,
    check_change,
    check_latency,
    check_threshold,
    parse_gate,
    require_baseline,
    resolve_gates,
)
from rubricate.analysis.latency import Latency, LatencyTally
from rubricate.analysis.means import MEAN_WIDTH, Mean, SliceKey, Summary, with_tries
from rubricate.analysis.rubric_quality import RubricQuality
from rubricate.analysis.scales import ROUNDING, is_missing, is_not_applicable, value_of
from rubricate.analysis.sides import JoinedScores, Sides
from rubricate.analysis.stats.cluster_sums import ClusterSums
from rubricate.analysis.stats.intervals import ALPHA
from rubricate.analysis.stats.paired import GAIN_WIDTH
from rubricate.analysis.tries import TRIES_WIDTH, TriesTally
from rubricate.analysis.yardstick import yardstick_of
from rubricate.core.case import has_no_prompt
from rubricate.core.errors import UsageError
from rubricate.core.score import RunRecord, Scale, Score, Usage
from rubricate.core.text import column_key, did_you_mean
from rubricate.core.value import to_text
from rubricate.judges.cost.estimate import Estimate

WORST_KEPT = 5
NO_VALUE = "(none)"
_NOTES_KEPT = 50
_MISSING = "The baseline has it, and the candidate does not."
_UNFINISHED = "did not finish, or its results were cut, so rows may be missing"


class Problem(msgspec.Struct):
    """The results that went unjudged for one kind of reason, with the first as an example."""

    kind: str
    count: int
    id: str
    message: str
    candidate: str


class WinRates(TypedDict):
    """The share of rows that each candidate won, and the share tied. An unjudged row is neither."""

    win_rates: list[float]
    tie_rate: float


class RunSummary(msgspec.Struct, kw_only=True):
    """All that a run concludes."""

    sides: Sides
    summary_metrics: list[Summary] = []
    baseline_metrics: list[Summary] = []  # of a saved baseline
    comparisons: list[Comparison] = []
    gates: list[GateResult] = []
    decisions: list[Decision] = []
    causes: list[Cause] = []
    latency: list[Latency] = []  # of each side whose app was timed
    win_rates: dict[str, WinRates] = {}
    worst: list[Score] = []  # the lowest few of each metric and candidate
    problems: list[Problem] = []
    gaps: list[str] = []  # how the run, or its baseline, is incomplete
    refusals: list[str] = []  # why a metric could not be compared
    notes: list[str] = []
    usage: Usage | None = None
    record: RunRecord | None = None
    estimate: Estimate | None = None  # of a dry run, which has no scores

    @property
    def all_means(self) -> list[Summary]:
        """A saved baseline's, and then the run's own."""
        return [*self.baseline_metrics, *self.summary_metrics]

    @property
    def complete(self) -> bool:
        """False if a run was stopped or a row failed. An abstention, or a row that a file lacks, does not count."""
        return not self.gaps

    @property
    def exit_status(self) -> int:
        """With any gate it follows the decisions: 1 for don't ship, else 3 if incomplete, else 4 for can't tell."""
        verdicts = {one.decision for one in self.decisions} if self.gates else set()
        return 1 if "dont_ship" in verdicts else 3 if self.gaps else 4 if "cannot_tell" in verdicts else 0


class SummaryBuilder:
    """Takes joined rows one at a time, in flat memory. Making one checks the gates and slices, at no cost in calls.

    It can be pickled until it is finished. One `for_merging` only goes into an ordinary one, and changes no last digit.
    """

    def __init__(
        self,
        sides: Sides,
        scales: Mapping[str, Scale],
        columns: Iterable[str],
        gates: Iterable[Gate] = (),
        slices: Sequence[str] = (),
        *,
        for_merging: bool = False,
    ) -> None:
        check_slices(slices, columns)
        self._sides, self._scales, self._slices = sides, scales, slices
        self._gates = resolve_gates(gates, scales)
        self._mean_sums = ClusterSums(MEAN_WIDTH, for_merging=for_merging)
        self._gain_sums = ClusterSums(GAIN_WIDTH, for_merging=for_merging)
        weighted = {gate.metric for gate in self._gates if gate.weighted and gate.needs_baseline}
        self._means = {(name, side): Mean(scales[name], self._mean_sums) for name in scales for side in sides.all}
        self._required = {key: MustPass() for key in self._means}
        self._paired = {
            (name, side): PairedScores(
                name,
                scale,
                self._gain_sums,
                weighted=name in weighted,
                retires=sides.retires,
                by_question=side in sides.by_question,
            )
            for name, scale in scales.items()
            for side in sides.baselines
        }
        self._tries_sums = ClusterSums(TRIES_WIDTH)
        self._tries: dict[tuple[str, str], TriesTally] = {}
        self._latency = {side: LatencyTally() for side in sides.all}
        self._causes = Causes(sides.all)
        self._winners: defaultdict[str, Counter[int | str]] = defaultdict(Counter)
        self._worst: defaultdict[tuple[str, str], list[tuple[float, Score]]] = defaultdict(list)
        self._problems: dict[str, Problem] = {}
        self._notes: Counter[str] = Counter()
        self._left_out: Container[str] = ()
        self._rubric_quality = RubricQuality()
        self._results = dict.fromkeys(sides.all, 0)
        self._failures: Counter[str] = Counter()

    def leave_out_notes(self, notes: Container[str]) -> None:
        """Scores repeat some notes that the caller gives the user itself."""
        self._left_out = notes

    def add(self, row: Sequence[Score]) -> None:
        by_metric: dict[str, dict[str, Score]] = {}
        latencies = {}
        for score in row:
            if not is_missing(score):
                by_metric.setdefault(score.metric, {})[score.candidate] = score
                latencies[score.candidate] = score.latency
        for side in latencies:
            self._latency[side].add(latencies[side])
        slices, case, sides = slices_of(row, self._slices), case_of(row), self._sides
        for metric, scores in by_metric.items():
            scale, clusters = self._scales[metric], {}
            for side, score in scores.items():
                cluster = clusters[side] = case or cluster_key(score)
                value, key = value_of(score, scale), (metric, side)
                self._means[key].add(score, value, cluster, slices)
                self._required[key].add(score)
                self._causes.add(score, value, scale, row)
                self._note(score, value, scale)
                if case:
                    self._add_try(key, case, score, value)
            for side, baseline in sides.baselines.items():
                before, after = scores.get(baseline), scores.get(side)
                if before or after:
                    cluster = clusters[baseline if before else side]
                    self._paired[metric, side].add(before, after, cluster, slices, bool(case))
                if before and not after and not sides.retires:
                    self._add_missing((metric, side), before.row_name, case, slices)
            if len(sides.own) > 1 and not all(map(is_not_applicable, scores.values())):
                self._winners[metric][winner(list(map(scores.get, sides.own)), scale)] += 1

    def merge(self, other: "SummaryBuilder") -> None:
        """Takes over the rows of a builder that was made alike, and was given the rows that follow this one's.

        `other` is used up. The summary is that of one builder, but for which rare causes and notes are lumped together.
        """
        for key, mean in other._means.items():
            self._means[key].merge(mean)
            self._required[key].merge(other._required[key])
        for key, pairs in other._paired.items():
            self._paired[key].merge(pairs)
        for key, tally in other._tries.items():
            self._tries_of(*key).merge(tally)
        for side, latency in other._latency.items():
            self._latency[side].merge(latency)
        for metric, won in other._winners.items():
            self._winners[metric].update(won)
        for key, worst in other._worst.items():
            self._keep_worst(key, worst)
        for kind, problem in other._problems.items():
            self._problems.setdefault(kind, msgspec.structs.replace(problem, count=0)).count += problem.count
        for note, count in other._notes.items():
            self._count_note(note, count)
        self._causes.merge(other._causes)
        self._rubric_quality.merge(other._rubric_quality)
        for side, count in other._results.items():
            self._results[side] += count
        self._failures.update(other._failures)

    def finish(self) -> RunSummary:
        for pairs in self._paired.values():
            pairs.flush()
        self._mean_sums.flush()
        self._gain_sums.flush()
        self._tries_sums.flush()
        sides = self._sides
        means = {key: one for key, mean in self._means.items() if (one := mean.summary(*key)).num_cases_total}
        # Beside a saved run that had tries, one that had none would seem never to be flaky.
        tried = {key: tally for key, tally in self._tries.items() if tally.repeats or not sides.saved}
        means |= {key: with_tries(means[key], tally) for key, tally in tried.items()}
        compared = {key: one for key, one in self._paired.items() if one.gain.rows and not one.refusal}
        # Better and worse are corrected for the number of candidates and of metrics.
        alpha = ALPHA / max(1, sum(one.scale.declared for one in compared.values()))
        comparisons = {
            (metric, side): one.comparison(sides.given_name(sides.baselines[side]), side, alpha)
            for (metric, side), one in compared.items()
        }
        evidence = [self._evidence(side, means, comparisons, alpha) for side in sides.candidates]
        gates = [result for one in evidence for _, result in one.gates]
        refusals = list(dict.fromkeys(refusal for one in evidence for refusal in one.refusals))
        results = sum(self._results.values())
        notes = [f"{note} ({count:,} of {results:,} results)" for note, count in self._notes.items()]
        notes += self._rubric_quality.notes()
        if unshared := dict.fromkeys(one.metric for one in self._paired.values() if not one.gain.rows):
            notes.append(f"Not compared, as the baseline has no scores for it: {', '.join(unshared)}.")
        undeclared = [name for name, scale in self._scales.items() if not scale.declared]
        notes += [f"{name} declares no scale, so it plays no part in a decision." for name in undeclared]
        return RunSummary(
            sides=sides,
            summary_metrics=[one for one in means.values() if one.candidate in sides.own],
            baseline_metrics=[one for one in means.values() if one.candidate in sides.saved],
            comparisons=list(comparisons.values()),
            gates=gates,
            decisions=[decide(one) for one in evidence if gates or sides.baselines],
            causes=self._causes.causes(),
            latency=[found for side, tally in self._latency.items() if (found := tally.summary(side))],
            win_rates={metric: _win_rates(won, len(sides.own)) for metric, won in self._winners.items()},
            worst=[score for key in self._means for _, score in self._worst.get(key, ())],
            problems=list(self._problems.values()),
            gaps=self._gaps(sides.all),
            refusals=refusals,
            notes=notes,
        )

    @property
    def gates_latency(self) -> bool:
        return any(gate.kind == "latency" for gate in self._gates)

    @property
    def own_failures(self) -> int:
        """How many of the run's own results failed, those of a saved baseline aside."""
        return sum(self._failures[side] for side in self._sides.own)

    def _add_missing(self, key: tuple[str, str], row_name: str, case: str | None, slices: list[SliceKey]) -> None:
        """A row that the baseline has and the candidate lacks."""
        self._means[key].add(None, None, "", slices)
        self._required[key].add(None)
        self._note_problem("missing", row_name, _MISSING, key[1])
        if case:
            self._add_try(key, case, None, None)

    def _add_try(self, key: tuple[str, str], case: str, score: Score | None, value: float | None) -> None:
        scale = self._scales[key[0]]
        if scale.declared and not is_not_applicable(score):
            self._tries_of(*key).add(case, None if value is None else abs(value - scale.best) <= ROUNDING)

    def _note(self, score: Score, value: float | None, scale: Scale) -> None:
        self._results[score.candidate] += 1
        if (score.rubrics or score.rubric_verdicts) and score.candidate in self._sides.own:
            self._rubric_quality.add(score.rubrics or [one.evaluated_rubric for one in score.rubric_verdicts])
        for note in score.notes:
            if note not in self._left_out:
                self._count_note(note, 1)
        if value == scale.best or is_not_applicable(score):
            return
        if value is None:
            # A file in format 1, or another program's, does not say whether its run was complete.
            self._failures[score.candidate] += score.status == "failed" and score.format > 1
            self._note_problem(score.error_kind or score.status, score.row_name, score.error or "", score.candidate)
        elif scale.declared and (merit := scale.merit(value)) < 1 and score.candidate in self._sides.candidates:
            kept = self._worst[score.metric, score.candidate]
            if len(kept) < WORST_KEPT or merit < kept[-1][0]:
                self._keep_worst((score.metric, score.candidate), [(merit, score)])

    def _tries_of(self, metric: str, side: str) -> TriesTally:
        return self._tries.get((metric, side)) or self._tries.setdefault((metric, side), TriesTally(self._tries_sums))

    def _keep_worst(self, key: tuple[str, str], scores: list[tuple[float, Score]]) -> None:
        self._worst[key] = sorted(self._worst[key] + scores, key=lambda entry: entry[0])[:WORST_KEPT]

    def _count_note(self, note: str, times: int) -> None:
        self._notes[note if note in self._notes or len(self._notes) < _NOTES_KEPT else "Other notes."] += times

    def _note_problem(self, kind: str, row_id: str, message: str, side: str) -> None:
        self._problems.setdefault(kind, Problem(kind, 0, row_id, message, side)).count += 1

    def _gaps(self, sides: Sequence[str]) -> list[str]:
        gaps = []
        for side in sides:
            is_baseline = side in self._sides.baselines.values()
            run = "The baseline" if is_baseline else f"The run of {side}" if len(self._sides.own) > 1 else "The run"
            again = " Run it again, and save it." if side in self._sides.saved else ""
            if side in self._sides.unfinished:
                gaps.append(f"{run} is incomplete: it {_UNFINISHED}.{again}")
            elif failed := self._failures[side]:
                gaps.append(f"{run} is incomplete: {failed:,} of {self._results[side]:,} results failed.{again}")
        return gaps

    def _evidence(
        self,
        side: str,
        means: Mapping[tuple[str, str], Summary],
        comparisons: Mapping[tuple[str, str], Comparison],
        alpha: float,
    ) -> Evidence:
        baseline = self._sides.baselines.get(side)
        involved = [side] if baseline is None else [baseline, side]
        gates: list[tuple[Gate | None, GateResult]] = [
            (
                gate,
                GateResult(
                    gate.text, side, *self._check(gate, side, means.get((gate.metric, side)), alpha), gate.metric
                ),
            )
            for gate in self._gates_for(side)
        ]
        for metric in self._scales:
            if any(self._required[metric, own].checked for own in self._sides.own):
                outcome, reason = self._required[metric, side].check()
                if outcome == "pass" and side in self._sides.unfinished:
                    outcome, reason = "undecided", f"The run {_UNFINISHED}."
                gates.append((None, GateResult(f"{metric}: must-pass criteria", side, outcome, reason, metric)))
        paired = [one for (_, owner), one in self._paired.items() if owner == side]
        return Evidence(
            candidate=side,
            has_baseline=baseline is not None,
            gates=gates,
            comparisons=[(one, comparisons[one.metric, side]) for one in paired if (one.metric, side) in comparisons],
            not_compared=[one for one in paired if not one.gain.rows and one.scale.declared],
            refusals=[one.refusal for one in paired if one.refusal],
            gaps=self._gaps(involved),
            finished=self._sides.unfinished.isdisjoint(involved),
        )

    def _gates_for(self, side: str) -> list[Gate]:
        """A bare `not worse` passes over a metric that applies to no row, as long as another gate is left."""

        def is_idle(gate: Gate) -> bool:
            paired = self._paired.get((gate.metric, side))
            return bool(not gate.names_metric and paired and paired.not_applicable and not paired.gain.rows)

        return [gate for gate in self._gates if not is_idle(gate)] or self._gates

    def _check(self, gate: Gate, side: str, summary: Summary | None, alpha: float) -> tuple[GateOutcome, str]:
        if side in self._sides.unfinished:
            return "undecided", f"The run {_UNFINISHED}."
        if gate.kind == "latency":
            return check_latency(gate, self._latency[side].summary(side))
        if not gate.needs_baseline:
            paired = self._paired.get((gate.metric, side))
            return check_threshold(gate, summary, paired.became_not_applicable if paired else 0)
        if (baseline := self._sides.baselines.get(side)) is None:
            return "undecided", "There is no baseline to compare with."
        if baseline in self._sides.unfinished:
            return "undecided", f"The baseline {_UNFINISHED}."
        # A candidate must meet every margin, so only its rivals give it more chances to pass one by luck.
        alpha = ALPHA / len(self._sides.baselines) if gate.kind == "margin" else alpha
        return check_change(gate, self._paired[gate.metric, side], alpha)


def summarise(
    joined: JoinedScores,
    gates: Sequence[str] = (),
    slices: Sequence[str] = (),
    on_row: Callable[[list[Score]], None] = lambda row: None,
    *,
    keep_own_gates: bool = False,
) -> RunSummary:
    """The summary of saved scores. Gates and slices that are given replace those of the run's record."""
    record, sides = joined.record, joined.sides
    parsed = [parse_gate(text) for text in gates]
    if not sides.baselines:
        require_baseline(parsed)
    own = record if keep_own_gates or not gates else None
    # Without the baseline that a run had, its decision cannot be made again, so the recorded one stands.
    is_recorded = own is not None and own.had_baseline and not sides.saved and own.finished and not sides.unfinished
    parsed += map(parse_gate, own.gates if own and not is_recorded else ())
    builder = SummaryBuilder(sides, joined.scales, joined.columns, parsed, slices_for(joined, slices))
    for row in joined.rows:
        builder.add(row)
        on_row(row)
    summary = builder.finish()
    summary.notes += joined.notes
    summary.record, summary.usage = record, record.usage if record else None
    if own and is_recorded:
        summary.gates = msgspec.convert(own.gate_results, list[GateResult]) + (summary.gates if gates else [])
        summary.decisions = msgspec.convert(own.decisions, list[Decision]) + (summary.decisions if gates else [])
        summary.notes.append("The decision is the run's own, as its baseline is not given here.")
    return summary


def slices_for(joined: JoinedScores, slices: Sequence[str]) -> Sequence[str]:
    """The columns to slice saved scores by."""
    known = set(map(column_key, joined.columns))
    return slices or [name for name in (joined.record.slices if joined.record else ()) if column_key(name) in known]


def check_slices(slices: Iterable[str], columns: Iterable[str]) -> None:
    """Raises UsageError unless each slice names one of `columns`."""
    names = sorted(columns)
    for column in slices:
        if column_key(column) not in map(column_key, names):
            raise UsageError(
                f"Cannot slice by {column!r}: no row has that column.{did_you_mean(column, names)} "
                f"Columns to slice by: {', '.join(names) or 'none'}."
            )


def slices_of(row: Sequence[Score], columns: Sequence[str]) -> list[SliceKey]:
    """The row's value in each column, from the first side that has one."""
    if not columns:
        return []
    cells: dict[str, str] = {}
    for score in row:
        for name, cell in score.case.columns.items() if score.case else ():
            if cell not in (None, ""):
                cells.setdefault(column_key(name), cell)
    return [(column, to_text(cells.get(column_key(column), NO_VALUE)).strip()) for column in dict.fromkeys(columns)]


def case_of(row: Sequence[Score]) -> str | None:
    """The case that the row is a try of, if cases have several."""
    for score in row:
        if score.cluster or score.attempt:
            return score.cluster or score.id
    return None


def cluster_key(score: Score) -> str:
    """Rows that share a prompt, and a reference if the metric reads it, are not independent."""
    if not score.prompt_key or has_no_prompt(score.prompt_key):
        return f" {score.id}"
    return score.prompt_key + (yardstick_of(score).reference or "")


def _win_rates(won: Counter[int | str], candidates: int) -> WinRates:
    return WinRates(
        win_rates=[won[index] / won.total() for index in range(candidates)], tie_rate=won["tie"] / won.total()
    )
