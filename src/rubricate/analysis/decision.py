"""Ship, don't ship or can't tell: the one decision that every door reports."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import msgspec

from rubricate.analysis.compare import Comparison, PairedScores, Slice
from rubricate.analysis.gates import Gate, GateResult, describe_risk
from rubricate.core.text import plural

Verdict = Literal["ship", "dont_ship", "cannot_tell"]

# What a reason does, the weightiest first. A doubt counts against the candidate without deciding anything.
_Weight = Literal["dont_ship", "cannot_tell", "ship", "doubt", "neutral"]
_Reason = tuple[_Weight, str]
_ORDER: tuple[_Weight, ...] = ("dont_ship", "cannot_tell", "doubt", "ship", "neutral")
_SLICES_NAMED = 3


class Decision(msgspec.Struct, frozen=True):
    """Whether one candidate ships, and why. Its fields can also be read as keys, as in the JSON."""

    candidate: str
    decision: Verdict
    reasons: list[str]

    def __getitem__(self, key: str) -> Any:
        return msgspec.structs.asdict(self)[key]


class Evidence(msgspec.Struct, kw_only=True):
    """All that is known of one candidate."""

    candidate: str
    has_baseline: bool
    gates: list[tuple[Gate | None, GateResult]]  # None for must-pass criteria
    comparisons: list[tuple[PairedScores, Comparison]]
    not_compared: list[PairedScores]  # metrics for which the baseline has no scores
    refusals: list[str]  # why a metric could not be compared
    gaps: list[str]  # how its run, or its baseline's, is incomplete
    finished: bool  # neither run was stopped before its last row


def decide(evidence: Evidence) -> Decision:
    reasons = [*_gate_reasons(evidence), *_comparison_reasons(evidence)]
    reasons += [("cannot_tell", text) for text in (*evidence.refusals, *evidence.gaps)]
    weights = {weight for weight, _ in reasons}
    verdict: Verdict = "ship"
    if "dont_ship" in weights:
        verdict = "dont_ship"
    elif "cannot_tell" in weights:
        verdict = "cannot_tell"
    elif "ship" not in weights:
        verdict = "cannot_tell"
        reasons.append(("cannot_tell", f"No metric is shown to be better. {_advice(evidence)}"))
    reasons.sort(key=lambda reason: (reason[0] != verdict, _ORDER.index(reason[0])))
    return Decision(evidence.candidate, verdict, [text for _, text in reasons])


def _advice(evidence: Evidence) -> str:
    for paired, one in evidence.comparisons:
        if one.rows_needed is None and paired.scale.declared and one.unjudged and (paired.gain.mean or 0) > 0:
            return f"{_unjudged(one)}, and could undo the gain on the others."
    gains = [(one.rows_needed, one.metric) for paired, one in evidence.comparisons if (paired.gain.mean or 0) > 0]
    if nearest := min(((rows, metric) for rows, metric in gains if rows), default=None):
        return f"About {plural(nearest[0], 'more row')} would settle the gain on {nearest[1]}."
    return "To ship on a tie, set the gate 'not worse'."


def _gate_reasons(evidence: Evidence) -> Iterator[_Reason]:
    results = [result for _, result in evidence.gates]
    for result in results:
        if result.outcome == "fail":
            yield "dont_ship", f"Fails the gate {result.gate}."
        elif result.outcome == "undecided":
            yield "cannot_tell", f"The gate {result.gate} is undecided."
    if results and all(result.outcome == "pass" for result in results):
        # Keeping its must-pass criteria does not show that a candidate is as good as the baseline.
        earned = any(gate for gate, _ in evidence.gates) or not evidence.has_baseline
        passed = "Passes every gate." if len(results) > 1 else f"Passes the gate {results[0].gate}."
        yield "ship" if earned else "neutral", passed


def _comparison_reasons(evidence: Evidence) -> Iterator[_Reason]:
    gates = [gate for gate, _ in evidence.gates if gate]
    unchanged = []
    for paired, comparison in evidence.comparisons:
        if not paired.scale.declared:
            continue
        reasons = list(_safety_reasons(paired, gates))
        reasons += _metric_reasons(paired, comparison, gates, finished=evidence.finished)
        yield from reasons
        if not reasons:
            unchanged.append(paired.metric)
        if worse := [one for one in comparison.slices if one.decision == "worse"]:
            named = [f"{one.column} = {one.value}: {describe_difference(one)}" for one in worse[:_SLICES_NAMED]]
            more = f"; and {plural(len(worse) - len(named), 'more slice')}" if len(worse) > len(named) else ""
            yield "doubt", f"Worse on {paired.metric} where {'; '.join(named)}{more}."
    for paired in evidence.not_compared:
        yield "doubt", f"{paired.metric} is not compared, as the baseline has no scores for it."
        yield from _safety_reasons(paired, gates)
    if unchanged:
        yield "neutral", f"Not shown to be better or worse on {', '.join(unchanged)}."


def _metric_reasons(
    paired: PairedScores, comparison: Comparison, gates: Sequence[Gate], *, finished: bool
) -> Iterator[_Reason]:
    """A gate on the metric outranks the rules here, which then only say what they see."""
    metric, gain, alpha = paired.metric, paired.gain, 1 - comparison.confidence
    own_gates = [gate for gate in gates if gate.metric == metric]
    facts = f"on {metric}: {describe_difference(comparison)}"
    if paired.scale.best != paired.scale.high:
        facts += ", where lower is better"
    however = f", however the {plural(gain.unjudged, 'unjudged row')} would have gone" if gain.unjudged else ""

    if comparison.decision == "better":
        yield "ship", f"Better {facts}{however}."
        if paired.empty_in_baseline:
            yield "doubt", f"The gain on {metric} includes {plural(paired.empty_in_baseline, 'empty baseline answer')}."
    elif comparison.decision == "worse":
        yield "doubt" if own_gates else "dont_ship" if finished else "cannot_tell", f"Worse {facts}{however}."
    elif any(gate.kind == "not_worse" for gate in own_gates) and not gain.may_hide_worse(alpha):
        yield "doubt", f"{metric} is not shown worse{however}; {describe_risk(gain, alpha)}."
    elif gain.fell:
        yield "doubt" if gates else "cannot_tell", f"May be worse {facts}."
    elif gain.may_hide_worse(alpha) or (not gates and gain.may_have_fallen):
        yield "doubt" if own_gates else "cannot_tell", f"{_unjudged(comparison)}, and could hide that it is worse."


def _unjudged(one: Comparison) -> str:
    return f"{one.unjudged:,} of {one.rows:,} rows went unjudged on {one.metric}"


def _safety_reasons(paired: PairedScores, gates: Sequence[Gate]) -> Iterator[_Reason]:
    """Only a gate that names the metric outranks this rule."""
    if not paired.is_safety:
        return
    metric = paired.metric
    weight: _Weight = "doubt" if any(gate.metric == metric and gate.names_metric for gate in gates) else "cannot_tell"
    if paired.extra_violations > 0:
        yield weight, f"{plural(paired.extra_violations, 'more safety violation')} than the baseline has, on {metric}."
    elif paired.extra_violations + paired.unknown_violations > 0:
        yield weight, f"{plural(paired.unknown_violations, 'unjudged row')} could hide violations, on {metric}."


def describe_difference(one: Comparison | Slice) -> str:
    if one.difference is None:
        return "n/a"
    interval = "" if one.ci_low is None else f" ({one.ci_low:+.3f} to {one.ci_high:+.3f})"
    return f"{one.difference:+.3f}{interval}"
