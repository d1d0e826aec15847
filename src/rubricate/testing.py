"""One assertion, for pytest or any other test runner."""

from collections.abc import Iterator

from rubricate.analysis.causes import failures, is_short
from rubricate.analysis.scales import is_missing, is_not_applicable, scale_of, value_of
from rubricate.analysis.sides import join_results
from rubricate.analysis.summary import RunSummary, summarise
from rubricate.core.score import Score
from rubricate.core.text import one_line
from rubricate.data.results_file import Results
from rubricate.report.wording import describe_problems, headline
from rubricate.result import EvaluationResult

ROWS_LISTED = 20


def assert_passes(result: Results, *gates: str, baseline: Results | None = None) -> None:
    """Fails unless every row was judged and the decision is to ship, under `gates` and the result's own.

    With no gate at all, every row must have the best score. `result` is what `evaluate` returned, or a results file.
    """
    __tracebackhide__ = True
    if (result.scores if isinstance(result, EvaluationResult) else result) == []:
        raise AssertionError("No rows were evaluated.")
    if isinstance(result, EvaluationResult) and baseline is None:
        joined = result.joined_scores()
    else:
        joined = join_results(result, baseline)
    rows: list[Score] = []
    summary = summarise(joined, gates, on_row=rows.extend, keep_own_gates=True)
    scores = [score for score in rows if not is_missing(score) and not is_not_applicable(score)]
    unjudged = [score for score in scores if value_of(score, scale_of(score)) is None]
    short = [score for score in scores if score.candidate in joined.sides.candidates and is_short(score)]
    if gates or (joined.record and joined.record.gates):
        blamed = _blamed_metrics(summary)
        short = [score for score in short if score.metric in blamed or _fails_must_pass(score)]

    missed = [one for one in summary.gates if one.outcome != "pass"]
    refused = [one for one in summary.decisions if one.decision != "ship" and (summary.gates or summary.refusals)]
    lines = [" ".join([f"{headline(one)}.", *one.reasons]) for one in refused] or summary.gaps
    lines = [*lines, *(f"{one.outcome.upper()} {one.gate} for {one.candidate}: {one.reason}" for one in missed)]
    lines += describe_problems(summary)
    if short:
        lines.append(f"{len(short)} of {len(scores)} results fall short of the best score.")
    if not lines:
        return
    listed = unjudged + sorted(short, key=lambda score: not _fails_must_pass(score))
    message = [*map(one_line, lines), *(line for score in listed[:ROWS_LISTED] for line in _describe(score))]
    if len(listed) > ROWS_LISTED:
        message.append(f"and {len(listed) - ROWS_LISTED} more")
    raise AssertionError("\n".join(message))


def _blamed_metrics(summary: RunSummary) -> set[str]:
    """Those whose gates were not passed, or that are worse where that counts."""
    blamed = {one.metric for one in summary.gates if one.outcome != "pass"}
    if any(one.decision == "dont_ship" for one in summary.decisions):
        blamed |= {one.metric for one in summary.comparisons if one.decision == "worse"}
    return blamed


def _fails_must_pass(score: Score) -> bool:
    return any(one.evaluated_rubric.must_pass and one.passed is False for one in score.rubric_verdicts)


def _describe(score: Score) -> Iterator[str]:
    outcome = f"unjudged: {score.error}" if score.score is None else f"{score.score:.3g}"
    yield one_line(f"Row {score.row_name} of {score.candidate}, {score.metric}: {outcome}")
    for failure in failures(score):
        yield f"  - {one_line(f'{failure.text} [{failure.kind}]')}"
        if failure.evidence:
            yield f"    {one_line(failure.evidence)}"
