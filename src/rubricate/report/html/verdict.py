"""Ship, don't ship or can't tell, from a run's gates and comparisons."""

from collections.abc import Iterator
from typing import Literal

from rubricate.analysis.gates import GateResult, parse_gate
from rubricate.analysis.scales import pick_metric
from rubricate.core.value import Value
from rubricate.report import wording
from rubricate.run.review import RunSummary

Call = Literal["ship", "dont_ship", "cannot_tell"]
_Reason = tuple[Call | None, str]  # None for a fact that does not sway the decision


class Verdict(Value, frozen=True):
    candidate: str
    call: Call
    reasons: list[str]


def verdicts(findings: RunSummary, *, has_baseline: bool, partial: bool) -> list[Verdict]:
    """One for each candidate but the baseline. None if there is nothing to decide by."""
    candidates = list(dict.fromkeys(summary.candidate for summary in findings.summary_metrics))
    compares = has_baseline or len(candidates) > 1
    if not (compares or findings.gates or findings.comparisons):
        return []
    challengers = list(dict.fromkeys(one.candidate for one in findings.comparisons))
    decided = []
    for candidate in challengers or (candidates[1:] if compares and not has_baseline else candidates):
        reasons = list(_reasons(findings, candidate))
        if compares and not findings.comparisons:
            reasons.append(("cannot_tell", "It cannot be compared with the baseline. The notes say why."))
        if partial:
            reasons.append(("cannot_tell", "The run did not finish, so rows may be missing."))
        calls = {call for call, _ in reasons}
        call: Call = "dont_ship" if "dont_ship" in calls else "ship" if calls - {None} == {"ship"} else "cannot_tell"
        reasons.sort(key=lambda reason: (reason[0] != call, reason[0] is None))
        decided.append(Verdict(candidate, call, [text for _, text in reasons]))
    return decided


def _reasons(findings: RunSummary, candidate: str) -> Iterator[_Reason]:
    gates = [gate for gate in findings.gates if gate.candidate == candidate]
    comparisons = [one for one in findings.comparisons if one.candidate == candidate]
    summaries = [one for one in findings.summary_metrics if one.candidate == candidate]
    for gate in gates:
        if gate.outcome == "fail":
            yield "dont_ship", f"Fails the gate {gate.gate}."
        elif gate.outcome == "undecided":
            yield "cannot_tell", f"The gate {gate.gate} is undecided."
    written = [parse_gate(gate.gate) for gate in gates if gate.outcome == "pass" and not _is_must_pass(gate)]
    if gates and all(gate.outcome == "pass" for gate in gates):
        # Keeping its must-pass criteria does not show that a candidate is as good as the baseline.
        call: Call | None = "ship" if written or not comparisons else None
        yield call, f"Passes all {len(gates)} gates." if len(gates) > 1 else f"Passes the gate {gates[0].gate}."

    metrics = [one.metric_name for one in findings.summary_metrics]
    tolerated = {pick_metric(gate.metric, metrics) for gate in written if gate.on_baseline}
    unsettled = []
    for one in comparisons:
        facts = f"on {one.metric}: {wording.difference(one)}"
        if one.scale.best != one.scale.high:
            facts += ", where lower is better"
        if one.decision == "better":
            yield "ship", f"Better {facts}."
        elif one.decision == "worse" and one.metric in tolerated:
            yield None, f"Worse {facts}, within what its gate allows."
        elif one.decision == "worse":
            yield "dont_ship", f"Worse {facts}."
        elif one.unjudged:
            gap = f"{one.unjudged:,} of {one.rows:,} rows went unjudged"
            yield None if written else "cannot_tell", f"Unsettled on {one.metric}, where {gap}."
        else:
            unsettled.append(one.metric)
    if unsettled:
        yield None, f"Not shown to be better or worse on {', '.join(unsettled)}."
    if failed := sum(one.num_cases_error for one in summaries):
        total = sum(one.num_cases_total for one in summaries)
        yield "cannot_tell", f"The run is incomplete: {failed:,} of {total:,} results could not be judged."


def _is_must_pass(gate: GateResult) -> bool:
    return gate.gate.endswith("must-pass criteria")
