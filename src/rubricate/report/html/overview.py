"""What the first view shows, in the same words as the terminal. The page only lays it out."""

from collections.abc import Sequence
from typing import Any

from rubricate.analysis.causes import Cause
from rubricate.analysis.compare import Comparison, Slice
from rubricate.analysis.stats.paired import unit
from rubricate.analysis.summary import Summary
from rubricate.core.score import Scale, Usage
from rubricate.report import wording
from rubricate.report.html.index import rival
from rubricate.report.html.verdict import verdicts
from rubricate.report.outcome import describe_problems, describe_usage
from rubricate.run.review import RunSummary


def overview(
    findings: RunSummary, summaries: Sequence[Summary], causes: Sequence[Cause], *, has_baseline: bool, partial: bool
) -> dict[str, Any]:
    stopped = ["This file is from a run that did not finish, so rows may be missing."] if partial else []
    candidates = {summary.candidate for summary in summaries}
    return {
        "verdicts": verdicts(findings, has_baseline=has_baseline, partial=partial),
        "warnings": [*stopped, *describe_problems(findings)],
        "gates": findings.gates,
        "means": [_mean(summary) for summary in summaries],
        "comparisons": [_comparison(one, rival(one, has_baseline), candidates) for one in findings.comparisons],
        # Pairs, because a JavaScript object would reorder candidates that are named by numbers.
        "causes": [
            {
                "metric": cause.metric,
                "name": cause.name,
                "counts": [(name, n, cause.rows[name], cause.changes.get(name)) for name, n in cause.counts.items()],
                "examples": cause.examples,
            }
            for cause in causes
        ],
        "notes": findings.notes,
        "usage": None if findings.usage == Usage() else describe_usage(findings.usage),
    }


def _mean(summary: Summary) -> dict[str, Any]:
    scale = summary.scale
    return {
        "metric": summary.metric_name,
        "candidate": summary.candidate,
        "direction": _direction(scale),
        "axis": (scale.low, scale.high),
        "plot": (summary.mean_score, summary.ci_low, summary.ci_high),
        "mean": wording.number(summary.mean_score),
        "interval": wording.interval(summary.ci_low, summary.ci_high),
        "weighted": None if summary.weighted_mean_score is None else wording.number(summary.weighted_mean_score),
        "judged": wording.judged(summary),
        "unjudged": summary.num_cases_total - summary.num_cases_valid,
        "unanswered": summary.num_cases_no_response,
    }


def _direction(scale: Scale) -> str:
    if scale.best == scale.high:
        return "higher is better"
    return "lower is better" if scale.best == scale.low else f"{scale.best:g} is best"


def _comparison(one: Comparison, baseline: str, candidates: set[str]) -> dict[str, Any]:
    return _difference(one) | {
        "metric": one.metric,
        "candidate": one.candidate,
        "baseline": baseline,
        "linked": baseline in candidates,  # the report holds the baseline's rows
        "higherIsBetter": unit(one.scale) > 0,
        "lines": wording.comparison_lines(one),
        "regressed": one.regressed,
        "slices": [_difference(s) | {"column": s.column, "value": s.value, "rows": s.rows} for s in one.slices],
    }


def _difference(one: Comparison | Slice) -> dict[str, Any]:
    return {
        "decision": one.decision,
        "difference": wording.difference(one),
        "plot": (one.difference, one.ci_low, one.ci_high),
    }
