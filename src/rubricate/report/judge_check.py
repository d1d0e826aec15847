"""The result of checking a judge, as lines of text."""

from collections.abc import Iterable, Iterator

from rubricate.analysis.judge_fitness import JudgeCheck, ProbeResult, tally
from rubricate.core.text import one_line, plural
from rubricate.report.wording import describe_usage, dollars

_MARKS = {"wrong": "Wrong", "failed": "Failed", "abstained": "Abstained"}


def describe_check(check: JudgeCheck) -> list[str]:
    return [one_line(line) for line in _lines(check)]


def _lines(check: JudgeCheck) -> Iterator[str]:
    yield f"{check.judge} is {'fit' if check.fit else 'unfit'} to use."
    yield from check.reasons
    yield ""
    right, decided = tally(check.results)
    if decided:
        yield f"Judged rightly: {right} of {decided} clear cases ({right / decided:.0%})."
    if check.criteria_written:
        quoting = check.criteria_written - check.criteria_unquoted
        yield f"Written criteria that quote their request: {quoting} of {check.criteria_written}."
    yield from _troubles(check.results)
    if left := sum(one.outcome == "not_finished" for one in check.results):
        yield f"The judge was slow and already unfit, so {plural(left, 'question')} went unfinished."
    if troubles := list(_troubles(check.image_results)):
        yield "It cannot be relied on for images, which does not make it unfit for text."
        yield from troubles
    elif check.image_results:
        yield "It can see images."
    price = "unknown" if check.price_per_1000_rows is None else dollars(check.price_per_1000_rows)
    yield f"Price for 1,000 short rows: {price}."
    yield from check.notes
    yield describe_usage(check.usage)


def _troubles(results: Iterable[ProbeResult]) -> Iterator[str]:
    return (f"{_MARKS[one.outcome]}, {one.name}. {one.reason}" for one in results if one.outcome in _MARKS)
