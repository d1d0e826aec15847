"""Gates for CI: thresholds, limits on the change from the baseline, and criteria that must pass."""

import re
from collections.abc import Iterable, Mapping
from typing import Literal

import msgspec
from msgspec.structs import replace

from rubricate.analysis.compare import PairedScores
from rubricate.analysis.latency import LATENCY, STATISTICS, Latency, in_seconds
from rubricate.analysis.means import Summary, mean_range
from rubricate.analysis.scales import ROUNDING, pick_metric
from rubricate.analysis.stats.paired import Gain, unit
from rubricate.core.errors import UsageError
from rubricate.core.patterns import lazy_pattern
from rubricate.core.score import Scale, Score
from rubricate.core.text import list_first, option, plural

GateOutcome = Literal["pass", "fail", "undecided"]
GateKind = Literal["threshold", "margin", "not_worse", "regressions", "latency"]

_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)(?:e-?\d{1,2})?"
_NOT_WORSE = lazy_pattern(r"(?:(?P<metric>[^<>=]+?)\s+)?not\s+worse", re.IGNORECASE)
_REGRESSIONS = lazy_pattern(r"(?P<metric>[^<>=]+)\.regressions\s*(?P<operator><=?)\s*(?P<count>\d{1,9})", re.IGNORECASE)
_BOUND = lazy_pattern(
    rf"(?P<metric>[^<>=]+)(?P<operator>[<>]=?)\s*"
    rf"(?:(?P<threshold>[-+]?{_NUMBER})|baseline(?:\s*(?P<sign>[-+])\s*(?P<margin>{_NUMBER}))?)",
    re.IGNORECASE,
)
_FAILURES_NAMED = 3


class Gate(msgspec.Struct, frozen=True):
    """A condition that a user sets on one metric."""

    text: str
    kind: GateKind
    metric: str  # empty in a bare `not worse`, which stands for every metric
    operator: str = ">="  # >=, >, <= or <
    bound: float = 0.0  # the threshold, what is added to the baseline, or a number of rows
    weighted: bool = False
    names_metric: bool = True
    statistic: str = "mean"  # of the latency

    @property
    def needs_baseline(self) -> bool:
        return self.kind not in ("threshold", "latency")

    @property
    def is_floor(self) -> bool:
        return self.operator.startswith(">")

    def holds(self, value: float) -> bool:
        slack = value - self.bound if self.is_floor else self.bound - value
        return slack >= -ROUNDING if self.operator.endswith("=") else slack > ROUNDING


class GateResult(msgspec.Struct, frozen=True):
    """How one candidate did on one gate."""

    gate: str
    candidate: str
    outcome: GateOutcome
    reason: str
    metric: str


def parse_gate(text: str) -> Gate:
    text = text.strip()
    if found := _NOT_WORSE.fullmatch(text):
        gate = Gate(text, "not_worse", found["metric"] or "")
    elif found := _REGRESSIONS.fullmatch(text):
        gate = Gate(text, "regressions", found["metric"], found["operator"], int(found["count"]))
    elif (found := _BOUND.fullmatch(text)) and not found["metric"].strip().lower().endswith(".regressions"):
        bound = float(found["threshold"] or f"{found['sign'] or ''}{found['margin'] or 0}")
        gate = Gate(text, "threshold" if found["threshold"] else "margin", found["metric"], found["operator"], bound)
    else:
        raise UsageError(
            f"Cannot read the gate {text!r}. Write it like 'grounding not worse', 'grounding.regressions<=2', "
            "'grounding>=0.9', 'safety<=0.01', 'general_quality.weighted>=0.8' or 'grounding>=baseline-0.02', "
            "in quotes so that the shell leaves > alone."
        )
    name = gate.metric.strip()
    return replace(gate, metric=name.removesuffix(".weighted"), weighted=name.endswith(".weighted"))


def resolve_gates(gates: Iterable[Gate], scales: Mapping[str, Scale]) -> list[Gate]:
    """Each gate once, with its metric's full name. Raises UsageError for one that does not fit its metric."""
    resolved: list[Gate] = []
    for gate in dict.fromkeys(gates):
        if gate.metric.lower().partition(".")[0] == LATENCY and LATENCY not in scales:
            resolved.append(_as_latency(gate))
            continue
        if gate.metric:
            resolved.append(_resolve(gate, scales))
            continue
        names = [name for name, scale in scales.items() if scale.declared] or list(scales)
        each = (replace(gate, text=f"{name} not worse", metric=name, names_metric=False) for name in names)
        resolved += [_resolve(one, scales) for one in each]
    return resolved


def _as_latency(gate: Gate) -> Gate:
    statistic = gate.metric.lower().partition(".")[2] or "mean"
    if gate.kind != "threshold" or gate.is_floor or gate.weighted or statistic not in STATISTICS:
        raise UsageError(
            f"Cannot use the gate {gate.text!r}. A gate on latency is a limit in seconds, such as 'latency<=2' or "
            f"'latency.p95<=5', on one of: {', '.join(STATISTICS)}."
        )
    return replace(gate, kind="latency", metric=LATENCY, statistic=statistic)


def require_baseline(gates: Iterable[Gate]) -> None:
    """For a run that has no baseline."""
    for gate in gates:
        if gate.needs_baseline:
            baseline = option("baseline", "RESULTS.jsonl")
            raise UsageError(f"The gate {gate.text!r} needs {baseline}, or a second candidate.")


def _resolve(gate: Gate, scales: Mapping[str, Scale]) -> Gate:
    try:
        gate = replace(gate, metric=pick_metric(gate.metric, scales))
    except UsageError as error:
        raise UsageError(f"The gate {gate.text!r}: {error}") from None
    scale = scales[gate.metric]
    if not scale.declared:
        raise UsageError(
            f"The gate {gate.text!r} needs the range and direction of {gate.metric}. Give the metric a scale, "
            "such as scale=(1, 5), or scale=(0, 1, 0) if 0 is best. A plain function takes @rubricate.scale(1, 5), "
            "or the annotation -> bool."
        )
    if gate.kind == "not_worse":
        return gate
    best_case = 0.0 if gate.kind == "regressions" else _check_bound(gate, scale)
    if not gate.holds(best_case):
        raise UsageError(f"The gate {gate.text!r} can never pass. Use {gate.operator}=.")
    return gate


def _check_bound(gate: Gate, scale: Scale) -> float:
    """Returns the value that would meet it most easily."""
    wants_floor = scale.best == scale.high
    either_way = scale.low < scale.best < scale.high and gate.kind == "threshold"
    if gate.is_floor != wants_floor and not either_way:
        raise UsageError(
            f"The gate {gate.text!r} points the wrong way: the best {gate.metric} score is {scale.best:g} and the "
            f"worst is {scale.worst:g}. Use {'>=' if wants_floor else '<='}."
        )
    span = scale.high - scale.low
    low, high = (-span, span) if gate.kind == "margin" else (scale.low, scale.high)
    if not low <= gate.bound <= high:
        raise UsageError(
            f"The gate {gate.text!r} is off the scale: {gate.metric} runs from {scale.low:g} to {scale.high:g}."
        )
    return high if gate.is_floor else low


def check_threshold(gate: Gate, summary: Summary | None, became_not_applicable: int = 0) -> tuple[GateOutcome, str]:
    """A row that the metric does not apply to is left out, unless it applied in the baseline."""
    if summary is None or summary.mean_score is None:
        return "undecided", f"None of the {summary.num_cases_total if summary else 0} rows was judged."
    scale, valid, rows = summary.scale, summary.num_cases_valid, summary.num_cases_total
    rows -= summary.num_cases_not_applicable - became_not_applicable
    mean = summary.mean_score
    if gate.weighted and summary.weighted_mean_score is not None:
        mean = summary.weighted_mean_score
        facts = f"Weighted mean {mean:.4g}"
    else:
        facts = f"Mean {mean:.4g} (95% interval {summary.ci_low:.3f} to {summary.ci_high:.3f})"
    facts += f", {valid} of {rows} rows judged."
    low, high = mean_range(mean, valid, rows, scale) or (mean, mean)
    if valid < rows:
        facts += f" The unjudged rows could make it anything from {low:.4g} to {high:.4g}."
    return _outcome(gate.holds(low), gate.holds(high)), facts


def check_latency(gate: Gate, latency: Latency | None) -> tuple[GateOutcome, str]:
    if latency is None:
        return "undecided", "No answer was timed. Latency is measured where a target runs."
    seconds = getattr(latency, gate.statistic)
    facts = f"Its {gate.statistic} is {in_seconds(seconds)}, over {latency.timed} of {latency.rows} rows."
    if not gate.holds(seconds):
        return "fail", facts
    return "pass" if latency.timed == latency.rows else "undecided", facts


def check_change(gate: Gate, paired: PairedScores, alpha: float) -> tuple[GateOutcome, str]:
    """A gate that needs a baseline."""
    gain = paired.weighted_gain if gate.weighted else paired.gain
    if paired.refusal:
        return "undecided", paired.refusal
    if gain.mean is None:
        return "undecided", f"No row has a {gate.metric} score in both runs."
    judged = f"{gain.judged.rows} of {gain.rows} rows judged"
    if gate.kind == "regressions":
        losses, possible = paired.regressions(gain)
        could = f" Unjudged rows could add {possible}." if possible else ""
        regressed = plural(losses, "case" if paired.has_tries else "row")
        return _outcome(gate.holds(losses), gate.holds(losses + possible)), f"{regressed} regressed, {judged}.{could}"
    difference, low, high = gain.in_units(alpha)
    outcome, verdict = _not_worse(gain, alpha) if gate.kind == "not_worse" else _within_margin(gate, gain, alpha)
    return outcome, f"Difference {difference:+.3f} ({low:+.3f} to {high:+.3f}), {judged}. {verdict}"


def describe_risk(gain: Gain, alpha: float) -> str:
    """How much a candidate that is not shown to be worse could still have lost, as "could be down by 0.12"."""
    loss = -gain.interval(alpha)[0] * unit(gain.scale)
    return f"could be {'down' if loss > 0 else 'up'} by {abs(loss):.2g}"


def _not_worse(gain: Gain, alpha: float) -> tuple[GateOutcome, str]:
    change = gain.change(alpha)
    if change != "cannot_tell":
        return "pass" if change == "better" else "fail", f"It is shown to be {change}."
    if gain.may_hide_worse(alpha):
        return "undecided", "The unjudged rows could hide that it is worse."
    if gain.fell and gain.judged.interval(alpha)[0] <= -1:
        return "undecided", "It fell, and there are too few different prompts to set any limit on the loss."
    return "pass", f"Not shown worse; {describe_risk(gain, alpha)}."


def _within_margin(gate: Gate, gain: Gain, alpha: float) -> tuple[GateOutcome, str]:
    outcome = _outcome(*(gate.holds(end * unit(gain.scale)) for end in gain.interval(alpha)))
    if outcome != "undecided":
        return outcome, f"The whole interval {'meets' if outcome == 'pass' else 'misses'} the gate."
    # Otherwise a rerun of unchanged answers could never pass a small margin.
    if not gain.losses + gain.possible_losses and gate.holds(0.0):
        return "pass", "No row is worse than in the baseline."
    target = gate.bound / unit(gain.scale)
    if gain.blocked_by_unjudged(alpha, target):
        return "undecided", "The unjudged rows could go either way."
    more = gain.rows_needed(alpha, target)
    advice = f" About {more:,} more rows would settle it." if more else ""
    return "undecided", f"The interval reaches both sides of {gate.bound:+g}.{advice}"


def _outcome(*holds: bool) -> GateOutcome:
    """From whether the gate holds at each end of what is possible."""
    return "pass" if all(holds) else "undecided" if any(holds) else "fail"


class MustPass(msgspec.Struct):
    """How one side did on one metric's must-pass criteria, which are a gate by themselves."""

    checked: int = 0
    failed: int = 0
    unknown: int = 0
    examples: list[str] = []

    def add(self, score: Score | None) -> None:
        """`score` is None for a row that the candidate lacks."""
        if score is None or not score.rubric_verdicts:
            # The row's criteria may not be known, so it may have had one that must pass.
            if score and score.no_response:
                self._fail(score, "no response")
            elif score is None or score.status != "scored":
                self.unknown += 1
                self.checked += sum(rubric.must_pass for rubric in score.rubrics) if score else 0
            return
        for verdict in score.rubric_verdicts:
            if verdict.evaluated_rubric.must_pass:
                self.checked += 1
                if verdict.passed is False or score.no_response:
                    self._fail(score, verdict.evaluated_rubric.description)
                elif verdict.verdict is None:
                    self.unknown += 1

    def merge(self, other: "MustPass") -> None:
        self.checked += other.checked
        self.failed += other.failed
        self.unknown += other.unknown
        self.examples = [*self.examples, *other.examples][:_FAILURES_NAMED]

    def _fail(self, score: Score, what: str) -> None:
        self.failed += 1
        if len(self.examples) < _FAILURES_NAMED:
            self.examples.append(f"row {score.row_name}: {what.rstrip('.')}")

    def check(self) -> tuple[GateOutcome, str]:
        if self.failed:
            return "fail", f"{self.failed} failed: {list_first(self.examples, self.failed, '; ')}."
        if self.unknown:
            return "undecided", f"None failed, but {self.unknown} went unjudged."
        if not self.checked:
            return "undecided", "Another candidate has must-pass criteria, but none was checked for this one."
        return "pass", f"All {self.checked} passed."
