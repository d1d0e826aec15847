"""One assertion, for pytest or any other test runner."""

from collections.abc import Iterator

from rubricate.analysis.causes import failures
from rubricate.analysis.gates import Gates, parse_gate
from rubricate.analysis.pairs import Scores, scores_in
from rubricate.analysis.scales import ROUNDING, pick_metric, scale_of, value_of
from rubricate.core.score import Score
from rubricate.core.text import one_line

ROWS_LISTED = 20


def assert_passes(result: Scores, *gates: str, baseline: Scores | None = None) -> None:
    """Fails unless every row was judged and every gate passes. With no gate, every row must have the best score.

    `result` is what `rubricate.evaluate` returned, or a results file.
    """
    __tracebackhide__ = True
    scores = list(scores_in(result, details=True))
    if not scores:
        raise AssertionError("No rows were evaluated.")
    scales = {score.metric: scale_of(score) for score in scores}
    checker = Gates(gates, scales, baseline)
    for score in scores:
        checker.add(score)
    missed = [one for one in checker.results() if one.outcome != "pass"]
    unjudged = [score for score in scores if value_of(score, scales[score.metric]) is None]
    short = [
        score
        for score in scores
        if (value := value_of(score, scales[score.metric])) is not None
        and abs(value - scales[score.metric].best) > ROUNDING
    ]
    if gates:
        texts = {one.gate for one in missed}
        blamed = {pick_metric(gate.metric, scales) for gate in map(parse_gate, gates) if gate.text in texts}
        short = [score for score in short if score.metric in blamed or _fails_must_pass(score)]
    lines = [f"{one.outcome.upper()} {one.gate} for {one.candidate}: {one.reason}" for one in missed]
    if unjudged:
        lines.append(f"{len(unjudged)} of {len(scores)} results went unjudged.")
    if short:
        lines.append(f"{len(short)} of {len(scores)} results fall short of the best score.")
    if not lines:
        return
    listed = unjudged + sorted(short, key=lambda score: not _fails_must_pass(score))
    message = [*map(one_line, lines), *(line for score in listed[:ROWS_LISTED] for line in _describe(score))]
    if len(listed) > ROWS_LISTED:
        message.append(f"and {len(listed) - ROWS_LISTED} more")
    raise AssertionError("\n".join(message))


def _fails_must_pass(score: Score) -> bool:
    return any(one.evaluated_rubric.must_pass and one.verdict is False for one in score.rubric_verdicts)


def _describe(score: Score) -> Iterator[str]:
    outcome = f"unjudged: {score.error}" if score.score is None else f"{score.score:.3g}"
    yield one_line(f"Row {score.id} of {score.candidate}, {score.metric}: {outcome}")
    for failure in failures(score):
        yield f"  - {one_line(failure.text)} [{one_line(failure.kind)}]"
        if failure.evidence:
            yield f"    {one_line(failure.evidence)}"
