"""What the first view shows, in the same words as the terminal. The page only lays it out."""

from math import ceil, floor
from typing import Any

from rubricate.analysis.compare import Comparison, Slice
from rubricate.analysis.decision import describe_difference
from rubricate.analysis.means import SliceMean, Summary
from rubricate.analysis.stats.paired import unit
from rubricate.analysis.summary import RunSummary
from rubricate.core.score import RunRecord, Scale
from rubricate.report import wording


def overview(summary: RunSummary) -> dict[str, Any]:
    means = [*summary.baseline_metrics, *summary.summary_metrics]
    return {
        "decisions": summary.decisions,
        "warnings": [*([] if summary.decisions else summary.gaps), *wording.describe_problems(summary)],
        "gates": summary.gates,
        "facts": [*wording.describe_tries(summary), *wording.describe_latency(summary)],
        "means": [_mean(one, sliced=not summary.comparisons) for one in means],
        "comparisons": [_comparison(one, summary.sides.baselines[one.candidate]) for one in summary.comparisons],
        # Pairs, because a JavaScript object would reorder candidates that are named by numbers.
        "causes": [
            {
                "metric": cause.metric,
                "name": cause.name,
                "counts": [(name, n, cause.rows[name], cause.changes.get(name)) for name, n in cause.counts.items()],
                "examples": cause.examples,
            }
            for cause in summary.causes
        ],
        "notes": summary.notes,
        "usage": summary.usage and wording.describe_usage(summary.usage),
        "run": summary.record and _describe_run(summary.record),
    }


def _describe_run(record: RunRecord) -> str:
    commit = f", at commit {record.commit[:10]}" if record.commit else ""
    tag = f", as {record.tag}" if record.tag else ""
    return f"Run {record.time.replace('T', ' ').replace('+00:00', ' UTC')}{commit}{tag}."


def _mean(summary: Summary, *, sliced: bool) -> dict[str, Any]:
    scale = summary.scale
    parts: list[Summary | SliceMean] = [summary, *summary.slices]
    ends = [end for one in parts for end in (one.mean_score, one.ci_low, one.ci_high) if end]
    slices = [_estimate(one) | {"column": one.column, "value": one.value} for one in summary.slices if sliced]
    return _estimate(summary) | {
        "metric": summary.metric_name,
        "candidate": summary.candidate,
        "direction": _direction(scale),
        "axis": (scale.low, scale.high) if scale.declared else (floor(min([0, *ends])), ceil(max([1, *ends]))),
        "weighted": None if summary.weighted_mean_score is None else wording.number(summary.weighted_mean_score),
        "unjudged": summary.num_cases_error + summary.num_cases_abstained,
        "unanswered": summary.num_cases_no_response,
        "slices": slices,
    }


def _estimate(one: Summary | SliceMean) -> dict[str, Any]:
    return {
        "plot": (one.mean_score, one.ci_low, one.ci_high),
        "mean": wording.number(one.mean_score),
        "interval": wording.interval(one.ci_low, one.ci_high),
        "judged": wording.judged(one),
    }


def _direction(scale: Scale) -> str:
    if not scale.declared:
        return "no scale"
    if scale.best == scale.high:
        return "higher is better"
    return "lower is better" if scale.best == scale.low else f"{scale.best:g} is best"


def _comparison(one: Comparison, baseline: str) -> dict[str, Any]:
    ends = ("worse", "better") if unit(one.scale) > 0 else ("better", "worse")
    return _difference(one) | {
        "metric": one.metric,
        "candidate": one.candidate,
        "baseline": baseline,
        "ends": ends if one.scale.declared else ("lower", "higher"),
        "lines": wording.comparison_lines(one),
        "regressed": one.regressed,
        "slices": [_difference(s) | {"column": s.column, "value": s.value, "rows": s.rows} for s in one.slices],
    }


def _difference(one: Comparison | Slice) -> dict[str, Any]:
    return {
        "decision": one.decision,
        "difference": describe_difference(one),
        "plot": (one.difference, one.ci_low, one.ci_high),
    }
