"""What a run concludes, gathered as its scores stream past."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import msgspec

from rubricate.analysis import scale_of
from rubricate.analysis.causes import Cause, Causes
from rubricate.analysis.compare import Comparison, compare_tables
from rubricate.analysis.gates import GateResult, Gates
from rubricate.analysis.pairs import Scores, Table, check_metric, check_slices, scores_in
from rubricate.analysis.summary import Summary, Tally
from rubricate.core.errors import InputError, UsageError
from rubricate.core.score import Scale, Score, Usage
from rubricate.judges.cost.dry_run import Estimate

WORST_KEPT = 5
_NOTES_KEPT = 50


class Problem(msgspec.Struct):
    """The results that went unjudged for one kind of reason, with the first as an example."""

    kind: str
    count: int
    id: str
    message: str


class RunSummary(msgspec.Struct, kw_only=True):
    summary_metrics: list[Summary]
    comparisons: list[Comparison] = []
    gates: list[GateResult] = []
    causes: list[Cause] = []
    worst: list[Score] = []  # the lowest few of each metric and candidate
    problems: list[Problem] = []
    notes: list[str] = []
    usage: Usage = msgspec.field(default_factory=Usage)
    estimate: Estimate | None = None  # of a dry run, which has no scores

    @property
    def complete(self) -> bool:
        """False if any result failed. A judge's abstention does not make a run incomplete."""
        return not any(summary.num_cases_error for summary in self.summary_metrics)


class Review:
    """Making one checks the gates, the baseline and the slices, so that a mistake costs no call."""

    def __init__(
        self,
        scales: Mapping[str, Scale],
        candidates: Sequence[str],
        columns: set[str],
        *,
        gates: Sequence[str] = (),
        baseline: Scores | None = None,
        slices: Sequence[str] = (),
    ) -> None:
        compares = baseline is not None or len(candidates) > 1
        if slices and not compares:
            raise UsageError("A slice splits a comparison, so it needs a baseline or a second candidate.")
        check_slices(slices, columns)
        self._baseline = None if baseline is None else Table(scores_in(baseline), slices)
        if self._baseline and not sum(check_metric(*metric, self._baseline) for metric in scales.items()):
            raise UsageError(f"The baseline has none of these metrics. It has {', '.join(self._baseline.scales)}.")
        self._table = Table(slices=slices) if compares else None
        self._gates = Gates(gates, scales, self._baseline, candidates)
        self._tally, self._causes = Tally(), Causes(candidates)
        self._worst: defaultdict[tuple[str, str], list[tuple[float, Score]]] = defaultdict(list)
        self._problems: dict[str, Problem] = {}
        self._notes: Counter[str] = Counter()
        self._count = 0

    def check_judge(self, judge: str, metrics: Iterable[str]) -> None:
        """A baseline from another judge would be refused at the end, after the calls were paid for."""
        tables = self._baseline.rows if self._baseline else {}
        for metric in metrics:
            for row in (row for rows in tables.get(metric, {}).values() for row in rows.values()):
                if row.fingerprint and row.fingerprint.judge not in (None, judge):
                    raise UsageError(
                        f"Cannot compare {metric}: the baseline's judge was {row.fingerprint.judge}, and this run's "
                        f"is {judge}. Grade both with one judge."
                    )

    def add(self, scores: Sequence[Score]) -> None:
        for score in scores:
            self._count += 1
            self._tally.add(score)
            self._gates.add(score)
            self._causes.add(score)
            if self._table:
                self._table.add(score)
            for note in score.notes:
                self._notes[note if note in self._notes or len(self._notes) < _NOTES_KEPT else "Other notes."] += 1
            if score.score is None:
                kind = score.error_kind or score.status
                self._problems.setdefault(kind, Problem(kind, 0, score.id, score.error or "")).count += 1
            elif (merit := scale_of(score).merit(score.score)) < 1:
                self._keep_if_worst(merit, score)

    def findings(self) -> RunSummary:
        notes = [f"{note} ({count:,} of {self._count:,} results)" for note, count in self._notes.items()]
        comparisons = []
        if self._table:
            try:
                comparisons = compare_tables(self._baseline or self._table, self._table)
            except InputError as error:
                # The scores are sound and paid for, so they are still reported.
                notes.append(str(error))
        return RunSummary(
            summary_metrics=self._tally.summaries(),
            comparisons=comparisons,
            gates=self._gates.results(),
            causes=self._causes.causes(),
            worst=[score for kept in self._worst.values() for _, score in kept],
            problems=list(self._problems.values()),
            notes=notes,
        )

    def _keep_if_worst(self, merit: float, score: Score) -> None:
        kept = self._worst[score.metric, score.candidate]
        if len(kept) < WORST_KEPT or merit < kept[-1][0]:
            kept.append((merit, score))
            kept.sort(key=lambda entry: entry[0])
            del kept[WORST_KEPT:]
