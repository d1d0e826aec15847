"""A summary in Markdown, for a pull request or a CI job's page."""

import re
from collections.abc import Iterable, Sequence

from rubricate.analysis.means import Summary
from rubricate.analysis.summary import RunSummary
from rubricate.core.patterns import lazy_pattern
from rubricate.core.text import one_line
from rubricate.report import wording

# Markup, an underscore that could open emphasis, and the marks of a bare link, a mention or an emoji code.
_MARKUP = lazy_pattern(r"[\\`*\[\]<>|~&$#@]|(?<![^\W_])_|:(?=\S)|(?<=www)\.", re.IGNORECASE)


def markdown_summary(summary: RunSummary) -> str:
    blocks = ["## Evaluation"]
    for decision in summary.decisions:
        blocks += [f"### {_text(wording.headline(decision))}", _bullets(decision.reasons)]
    gaps = [] if summary.decisions else summary.gaps
    if problems := [*gaps, *wording.describe_problems(summary), *wording.describe_unjudged(summary)]:
        blocks += ["### Unjudged rows" if summary.complete else "### Incomplete", _bullets(problems)]
    if summary.gates:
        passed = sum(one.outcome == "pass" for one in summary.gates)
        rows = [(one.outcome.upper(), one.gate, one.candidate, one.reason) for one in summary.gates]
        blocks += [f"### Gates: {passed} of {len(rows)} passed", _table(("Outcome", "Gate", "Candidate", "Why"), rows)]
    for one in summary.comparisons:
        title = _text(f"{one.metric}, {wording.rivals(one)}")
        blocks += [f"### {wording.decision(one).capitalize()}: {title}", _bullets(wording.comparison_lines(one))]
        if one.slices:
            blocks.append(_table(wording.SLICE_HEADER, wording.slice_rows(one.slices)))
    header = ("Metric", "Candidate", "Mean", "95% interval", "Best score", "Rows judged")
    blocks += ["### Scores", _table(header, map(_summary_row, summary.all_means))]
    if facts := [*wording.describe_tries(summary), *wording.describe_latency(summary)]:
        blocks.append(_bullets(facts))
    if not summary.comparisons and (slices := wording.slice_mean_rows(summary.summary_metrics)):
        blocks.append(_table(wording.SLICE_MEAN_HEADER, slices))
    if summary.causes:
        blocks += ["### Causes", *(_table(*table) for table in wording.cause_tables(summary.causes))]
    if summary.notes:
        blocks += ["### Notes", _bullets(summary.notes)]
    return "\n\n".join(blocks) + "\n"


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {_text(line)}" for line in lines)


def _summary_row(one: Summary) -> Sequence[str]:
    weighted = "" if one.weighted_mean_score is None else f" (weighted {one.weighted_mean_score:.3f})"
    mean, interval = wording.number(one.mean_score) + weighted, wording.interval(one.ci_low, one.ci_high)
    best = f"{one.scale.best:g}" if one.scale.declared else "n/a"
    return one.metric_name, one.candidate, mean, interval, best, wording.judged(one)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(map(_text, row))} |" for row in (header, ["---"] * len(header), *rows))


def _text(text: str) -> str:
    # GitHub finds mentions after it has removed the escapes, so a word joiner breaks them up.
    return _MARKUP.sub(r"\\\g<0>", one_line(text)).replace("@", "@\u2060")
