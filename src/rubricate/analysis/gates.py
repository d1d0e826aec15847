"""Gates for CI: thresholds, "no worse than the baseline", and criteria that must pass."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import msgspec

from rubricate.analysis.must_pass import MustPass, Outcome
from rubricate.analysis.pairs import Row, Scores, Table, align, check_metric, join, scores_in
from rubricate.analysis.scales import ROUNDING, pick_metric
from rubricate.analysis.stats.intervals import ALPHA
from rubricate.analysis.stats.paired import in_units, measure, unit
from rubricate.analysis.summary import Summary, Tally
from rubricate.core.errors import InputError, UsageError
from rubricate.core.score import Scale, Score

if TYPE_CHECKING:
    from rubricate.metrics.metric import Metric

_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)(?:e-?\d{1,2})?"
_GATE = re.compile(
    rf"(?P<metric>[^<>=]+)(?P<operator>[<>]=?)\s*"
    rf"(?:(?P<threshold>[-+]?{_NUMBER})|baseline(?:\s*(?P<sign>[-+])\s*(?P<margin>{_NUMBER}))?)",
    re.IGNORECASE,
)


class Gate(msgspec.Struct, frozen=True):
    text: str
    metric: str
    operator: str  # >=, >, <= or <
    bound: float  # the threshold, or what is added to the baseline
    on_baseline: bool = False
    weighted: bool = False

    @property
    def is_floor(self) -> bool:
        return self.operator.startswith(">")

    def holds(self, value: float) -> bool:
        room = value - self.bound if self.is_floor else self.bound - value
        return room >= -ROUNDING if self.operator.endswith("=") else room > ROUNDING


class GateResult(msgspec.Struct, frozen=True):
    gate: str
    candidate: str
    outcome: Outcome
    reason: str


def parse_gate(text: str) -> Gate:
    found = _GATE.fullmatch(text.strip())
    if not found:
        raise UsageError(
            f"Cannot read the gate {text!r}. Write it like 'grounding>=0.9', 'safety<=0.01', "
            "'general_quality.weighted>=0.8' or 'grounding>=baseline-0.02', in quotes so that the shell leaves > alone."
        )
    name = found["metric"].strip()
    bound = float(found["threshold"] or f"{found['sign'] or ''}{found['margin'] or 0}")
    metric = name.removesuffix(".weighted")
    return Gate(text.strip(), metric, found["operator"], bound, found["threshold"] is None, metric != name)


def exit_status(results: Iterable[GateResult], incomplete: bool) -> int:
    """1 if a gate failed, which no unjudged row could change; else 3 if incomplete; else 4 if undecided; else 0."""
    outcomes = {result.outcome for result in results}
    return 1 if "fail" in outcomes else 3 if incomplete else 4 if "undecided" in outcomes else 0


class Gates:
    """Checks its gates when made, so that a mistake costs no judge call. Give it every score, then ask for results.

    `metrics` are the run's, or their scales by name. Without `baseline`, the first candidate is the baseline.
    `candidates` are the run's names in order, if known beforehand.
    """

    def __init__(
        self,
        texts: Iterable[str],
        metrics: "Sequence[Metric] | Mapping[str, Scale]",
        baseline: Scores | Table | None = None,
        candidates: Sequence[str] = (),
    ) -> None:
        self._scales = dict(metrics) if isinstance(metrics, Mapping) else {m.full_name: m.scale for m in metrics}
        self._gates = [_resolve(parse_gate(text), self._scales) for text in texts]
        self._candidates = dict.fromkeys(candidates)
        self._baseline = baseline if baseline is None or isinstance(baseline, Table) else Table(scores_in(baseline))
        self._tallied = {gate.metric for gate in self._gates if not gate.on_baseline}
        self._joined = {gate.metric for gate in self._gates if gate.on_baseline}
        self._tally, self._table = Tally(), Table()
        self._required: defaultdict[str, defaultdict[str, MustPass]] = defaultdict(lambda: defaultdict(MustPass))
        if self._baseline or candidates:
            self._check_baseline()

    def add(self, score: Score) -> None:
        self._candidates[score.candidate] = None
        if score.metric in self._tallied:
            self._tally.add(score)
        if self._baseline or score.metric in self._joined:
            self._table.add(score)
        self._required[score.metric][score.candidate].add(score)

    def results(self) -> list[GateResult]:
        """One for each gate and candidate. A first candidate that serves as a gate's baseline is not itself gated."""
        self._check_baseline()
        candidates = list(self._candidates) or [""]
        if self._baseline is None and any(gate.on_baseline for gate in self._gates):
            del candidates[0]
        summaries = {(one.metric_name, one.candidate): one for one in self._tally.summaries()}
        results = []
        for gate in self._gates:
            for name in candidates:
                if gate.on_baseline:
                    verdict = self._against_baseline(gate, name, len(candidates))
                else:
                    summary = summaries.get((gate.metric, name))
                    verdict = _against_threshold(gate, summary, self._absent(gate.metric, name))
                results.append(GateResult(gate.text, name, *verdict))
        for metric, by_candidate in self._required.items():
            if any(required.checked for required in by_candidate.values()):
                text = f"{metric}: must-pass criteria"
                for name in candidates:
                    results.append(GateResult(text, name, *by_candidate[name].verdict(self._absent(metric, name))))
        return results

    def _check_baseline(self) -> None:
        for gate in self._gates:
            if not gate.on_baseline:
                continue
            if self._baseline is None:
                if len(self._candidates) < 2:
                    raise UsageError(f"The gate {gate.text!r} needs --baseline RESULTS.jsonl, or a second candidate.")
            elif not check_metric(gate.metric, self._scales[gate.metric], self._baseline):
                found = ", ".join(self._baseline.scales) or "nothing"
                raise UsageError(f"The gate {gate.text!r} needs {gate.metric} in the baseline, which has {found}.")
        if self._baseline:
            for name in self._candidates:
                self._baseline.baseline_for(name)

    def _rows(self, metric: str, candidate: str) -> tuple[dict[str, Row], dict[str, Row]]:
        """The baseline's rows and the candidate's, by id."""
        own = self._table.rows.get(metric, {})
        if self._baseline is None:
            return own.get(next(iter(self._candidates)), {}), own.get(candidate, {})
        before = self._baseline.rows.get(metric, {}).get(self._baseline.baseline_for(candidate), {})
        return before, align(before, own.get(candidate, {}))

    def _absent(self, metric: str, candidate: str) -> int:
        """How many of a saved baseline's rows the candidate lacks."""
        if self._baseline is None or candidate not in self._candidates:
            return 0
        before, after = self._rows(metric, candidate)
        return len(before.keys() - after.keys())

    def _against_baseline(self, gate: Gate, candidate: str, rivals: int) -> tuple[Outcome, str]:
        scale = self._scales[gate.metric]
        try:
            pairs = join(gate.metric, scale, *self._rows(gate.metric, candidate))
        except InputError as refusal:
            return "undecided", str(refusal)
        alpha = ALPHA / rivals
        gain = measure(pairs, scale, alpha, weighted=gate.weighted)
        difference, low, high = in_units(gain, scale)
        if difference is None:
            return "undecided", f"None of the {len(pairs)} rows was judged in both runs."
        facts = f"Difference {difference:+.3f} ({low:+.3f} to {high:+.3f}), {gain.judged} of {len(pairs)} rows judged"
        if gate.holds(low) and gate.holds(high):
            return "pass", f"{facts}. The whole interval meets the gate."
        if not gate.holds(low) and not gate.holds(high):
            return "fail", f"{facts}. The whole interval misses the gate."
        # Otherwise a rerun of unchanged answers could never pass a small margin.
        if not gain.may_lose and gate.holds(0.0):
            return "pass", f"{facts}. No row is worse than in the baseline."
        target = gate.bound / unit(scale)
        if gain.blocked_by_unjudged(target):
            return "undecided", f"{facts}. The unjudged rows could go either way."
        more = gain.rows_needed(target, alpha)
        advice = f" About {more:,} more rows would settle it." if more else ""
        return "undecided", f"{facts}. The interval reaches both sides of {gate.bound:+g}.{advice}"


def _resolve(gate: Gate, scales: Mapping[str, Scale]) -> Gate:
    try:
        metric = pick_metric(gate.metric, scales)
    except UsageError as error:
        raise UsageError(f"The gate {gate.text!r}: {error}") from None
    scale = scales[metric]
    wants_floor = scale.best == scale.high
    either_way = scale.low < scale.best < scale.high and not gate.on_baseline
    if gate.is_floor != wants_floor and not either_way:
        raise UsageError(
            f"The gate {gate.text!r} points the wrong way: the best {metric} score is {scale.best:g} and the worst "
            f"is {scale.worst:g}. Use {'>=' if wants_floor else '<='}."
        )
    span = scale.high - scale.low
    low, high = (-span, span) if gate.on_baseline else (scale.low, scale.high)
    if not low <= gate.bound <= high:
        raise UsageError(
            f"The gate {gate.text!r} is off the scale: {metric} runs from {scale.low:g} to {scale.high:g}."
        )
    if not gate.holds(high if gate.is_floor else low):
        raise UsageError(f"The gate {gate.text!r} can never pass. Use {gate.operator}=.")
    return msgspec.structs.replace(gate, metric=metric)


def _against_threshold(gate: Gate, summary: Summary | None, absent: int) -> tuple[Outcome, str]:
    if summary is None or summary.mean_score is None:
        return "undecided", f"None of the {summary.num_cases_total if summary else 0} rows was judged."
    scale, valid, rows = summary.scale, summary.num_cases_valid, summary.num_cases_total + absent
    mean = summary.mean_score
    if gate.weighted and summary.weighted_mean_score is not None:
        mean = summary.weighted_mean_score
        facts = f"Weighted mean {mean:.4g}"
    else:
        facts = f"Mean {mean:.4g} (95% interval {summary.ci_low:.3f} to {summary.ci_high:.3f})"
    facts += f", {valid} of {rows} rows judged."
    unjudged = summary.num_cases_total - valid
    total = mean * valid + scale.worst * absent
    low, high = (total + scale.low * unjudged) / rows, (total + scale.high * unjudged) / rows
    if absent:
        facts += (
            f" With the worst score for the {absent} that only the baseline has, it is {total / (valid + absent):.4g}."
        )
    if unjudged:
        facts += f" The unjudged rows could make it anything from {low:.4g} to {high:.4g}."
    holds = gate.holds(low), gate.holds(high)
    return "pass" if all(holds) else "undecided" if any(holds) else "fail", facts
