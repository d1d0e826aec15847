"""How a run's problems, spending and estimate read."""

from rubricate.core.score import Usage
from rubricate.core.text import one_line
from rubricate.judges.cost.dry_run import Estimate
from rubricate.run.review import RunSummary

_PROBLEMS = {"abstained": "The judge abstained on {}", "pending": "Waiting for the batch: {}"}


def describe_problems(findings: RunSummary) -> list[str]:
    total = sum(summary.num_cases_total for summary in findings.summary_metrics)
    lines = [] if findings.complete else ["This run is partial: its means rest only on the rows that were judged."]
    for problem in findings.problems:
        headline = _PROBLEMS.get(problem.kind, f"Not judged ({problem.kind.replace('_', ' ')}): {{}}")
        share = f"{problem.count:,} of {total:,} results"
        lines.append(one_line(f"{headline.format(share)}. Row {problem.id}: {problem.message}"))
    return lines


def describe_usage(usage: Usage) -> str:
    cost = "unknown" if usage.cost is None else _dollars(usage.cost)
    return (
        f"Judge calls: {usage.calls:,}, and {usage.cached:,} from the cache. "
        f"Tokens: {usage.input_tokens:,} in, {usage.output_tokens:,} out. Cost: {cost}."
    )


def describe_estimate(estimate: Estimate) -> list[str]:
    most = f" (up to {estimate.most_calls:,})" if estimate.most_calls > estimate.calls else ""
    cost = (
        "unknown; --max-calls can cap the run" if estimate.cost is None else " to ".join(map(_dollars, estimate.cost))
    )
    return [
        "Dry run: nothing was sent.",
        f"Calls: {estimate.calls:,}{most}, and {estimate.cached:,} from the cache",
        "Input tokens: {:,} to {:,}".format(*estimate.input_tokens),
        "Output tokens: {:,} to {:,}".format(*estimate.output_tokens),
        f"Cost: {cost}",
    ]


def _dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.6f}".rstrip("0")
