"""What the first view shows, in the same words as the terminal. The page only lays it out."""

from math import ceil, floor
from typing import Any

from rubricate.analysis.compare import Comparison, Slice
from rubricate.analysis.decision import describe_difference
from rubricate.analysis.means import SliceMean, Summary
from rubricate.analysis.stats.paired import unit
from rubricate.analysis.summary import RunSummary
from rubricate.core.score import RunRecord
from rubricate.core.text import plural
from rubricate.report import wording
from rubricate.report.html.index import Index


def overview(summary: RunSummary, index: Index) -> dict[str, Any]:
    means = summary.all_means
    return {
        "decisions": summary.decisions,
        "warnings": [] if summary.decisions else summary.gaps,
        "unjudged": _unjudged(summary, index) if summary.problems else None,
        "gates": summary.gates,
        "means": [_mean(one, sliced=not summary.comparisons) for one in means],
        "tries": [_tries(one) for one in means if one.num_cases_flaky is not None],
        "latency": summary.latency,
        "comparisons": [
            _comparison(one, summary.sides.baselines[one.candidate], has_tries=bool(index.cases))
            for one in summary.comparisons
        ],
        "foundSlices": [] if any(one.slices for one in means) else _found_slices(index),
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


def _unjudged(summary: RunSummary, index: Index) -> dict[str, Any]:
    """Rows, results and each candidate's results are all counted on the page, so this says how they add up."""
    rows, means = index.unjudged_rows(), summary.all_means
    shares = []
    for side in summary.sides.all:
        own = [one for one in means if one.candidate == side]
        unjudged = sum(one.unjudged for one in own)
        shares.append(f"{unjudged:,} of {sum(one.num_cases_total for one in own):,} for {side}")
    results = sum(problem.count for problem in summary.problems)
    return {
        "headline": f"{plural(results, 'result')} went unjudged, in {len(set().union(*rows.values())):,} of "
        f"{plural(len(index.ids), 'row')}.",
        "sum": "A row has a result for each metric"
        + (f" and candidate. Unjudged: {', '.join(shares)}." if len(shares) > 1 else "."),
        "outlook": wording.describe_unjudged(summary),
        "reasons": [
            {"kind": problem.kind, "text": text, "rows": len(rows.get(problem.kind, ()))}
            for problem, text in zip(summary.problems, wording.describe_problems(summary), strict=True)
        ],
    }


def _tries(one: Summary) -> dict[str, Any]:
    return {
        "metric": one.metric_name,
        "candidate": one.candidate,
        "cases": one.num_cases_with_every_try,
        "any": wording.number(one.pass_any_try),
        "every": wording.number(one.pass_every_try),
        "flaky": one.num_cases_flaky,
    }


def _found_slices(index: Index) -> list[dict[str, Any]]:
    rows = index.slices()
    return [
        {
            "column": column,
            "value": value,
            "rows": len(rows[column, value]),
            "means": [_estimate(one) | {"metric": one.metric_name, "candidate": one.candidate} for one in means],
        }
        for (column, value), means in index.found_slices.means(list(rows)).items()
    ]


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
        "judged": wording.judged_briefly(summary),
        "metric": summary.metric_name,
        "candidate": summary.candidate,
        "direction": wording.direction(scale),
        "axis": (scale.low, scale.high) if scale.declared else (floor(min([0, *ends])), ceil(max([1, *ends]))),
        "weighted": None if summary.weighted_mean_score is None else wording.number(summary.weighted_mean_score),
        "unjudged": summary.unjudged,
        "inapplicable": summary.num_cases_not_applicable,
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


def _comparison(one: Comparison, baseline: str, *, has_tries: bool) -> dict[str, Any]:
    ends = ("worse", "better") if unit(one.scale) > 0 else ("better", "worse")
    return _difference(one) | {
        "metric": one.metric,
        "candidate": one.candidate,
        "baseline": baseline,
        "ends": ends if one.scale.declared else ("lower", "higher"),
        "lines": [*wording.comparison_lines(one), *_lost_and_regressed(one, has_tries=has_tries)],
        "regressed": one.regressed,
        "slices": [_difference(s) | {"column": s.column, "value": s.value, "rows": s.rows} for s in one.slices],
    }


def _lost_and_regressed(one: Comparison, *, has_tries: bool) -> list[str]:
    """Why the two counts differ, where they do."""
    if one.losses == one.regressed or not one.scale.declared:
        return []
    if has_tries:
        return ["Won and lost count single tries. A case has regressed only if its mean over all its tries fell."]
    return [
        f"Of the {one.losses:,} lost, {one.regressed:,} regressed to a worse score, and "
        f"{one.losses - one.regressed:,} kept the same score but got a lower overall grade from the judge."
    ]


def _difference(one: Comparison | Slice) -> dict[str, Any]:
    return {
        "decision": one.decision,
        "difference": describe_difference(one),
        "plot": (one.difference, one.ci_low, one.ci_high),
    }
