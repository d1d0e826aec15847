"""A summary in Markdown, for a pull request or a CI job's page."""

import re
from collections.abc import Iterable, Sequence

from rubricate.analysis.causes import Cause
from rubricate.analysis.compare import Comparison
from rubricate.analysis.gates import GateResult
from rubricate.analysis.summary import Summary
from rubricate.core.text import one_line
from rubricate.report import wording

# Markup, an underscore that could open emphasis, and the marks of a bare link, a mention or an emoji code.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#@]|(?<![^\W_])_|:(?=\S)|(?<=www)\.", re.IGNORECASE)


def markdown_summary(
    summaries: Sequence[Summary],
    comparisons: Sequence[Comparison] = (),
    gate_results: Sequence[GateResult] = (),
    causes: Sequence[Cause] = (),
) -> str:
    blocks = ["## Evaluation"]
    if gate_results:
        passed = sum(one.outcome == "pass" for one in gate_results)
        blocks += [
            f"### Gates: {passed} of {len(gate_results)} passed",
            _table(
                ("Outcome", "Gate", "Candidate", "Why"),
                [(one.outcome.upper(), one.gate, one.candidate, one.reason) for one in gate_results],
            ),
        ]
    for one in comparisons:
        title = _text(f"{one.metric}, {wording.rivals(one)}")
        blocks += [
            f"### {wording.decision(one).capitalize()}: {title}",
            "\n".join(f"- {_text(line)}" for line in wording.comparison_lines(one)),
        ]
        if one.slices:
            blocks.append(_table(wording.SLICE_HEADER, wording.slice_rows(one.slices)))
    if summaries:
        header = ("Metric", "Candidate", "Mean", "95% interval", "Best score", "Rows judged")
        blocks += ["### Scores", _table(header, map(_summary_row, summaries))]
    if causes:
        blocks += ["### Causes", *(_table(header, rows) for header, rows in wording.cause_tables(causes))]
    return "\n\n".join(blocks) + "\n"


def _summary_row(one: Summary) -> Sequence[str]:
    weighted = "" if one.weighted_mean_score is None else f" (weighted {one.weighted_mean_score:.3f})"
    mean, interval = wording.number(one.mean_score) + weighted, wording.interval(one.ci_low, one.ci_high)
    return one.metric_name, one.candidate, mean, interval, f"{one.scale.best:g}", wording.judged(one)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(map(_text, row))} |" for row in (header, ["---"] * len(header), *rows))


def _text(text: str) -> str:
    # GitHub finds mentions after it has removed the escapes, so a word joiner breaks them up.
    return _MARKUP.sub(r"\\\g<0>", one_line(text)).replace("@", "@\u2060")
