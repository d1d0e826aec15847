"""Decisions, gates and metrics as JUnit XML, which CI systems show as tests."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from rubricate.analysis.summary import RunSummary
from rubricate.core.text import one_line
from rubricate.report.wording import headline, interval, judged, number

_PROBLEMS = {"fail": "failure", "undecided": "error", "dont_ship": "failure", "cannot_tell": "error"}
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def junit_xml(summary: RunSummary) -> bytes:
    """Don't ship and a failed gate are failures. Can't tell, an undecided gate and an incomplete run are errors."""
    root = Element("testsuites", name="rubricate")
    decisions, gates, metrics = (Element("testsuite", name=name) for name in ("decisions", "gates", "metrics"))
    for decision in summary.decisions:
        problem = _PROBLEMS.get(decision.decision)
        if problem == "error" and not summary.gates and summary.complete:
            problem = "skipped"  # with no gate, a tie is no fault
        _add_case(
            decisions, "decision", decision.candidate, problem, " ".join([f"{headline(decision)}.", *decision.reasons])
        )
    if summary.gaps and not summary.decisions:
        _add_case(decisions, "complete", "", "error", " ".join(summary.gaps))
    for result in summary.gates:
        _add_case(gates, result.gate, result.candidate, _PROBLEMS.get(result.outcome), result.reason)
    for one in summary.summary_metrics:
        facts = (
            f"Mean {number(one.mean_score)} (95% interval {interval(one.ci_low, one.ci_high)}), {judged(one)} rows "
            f"judged, {one.num_cases_error} errors, {one.num_cases_abstained} abstentions."
        )
        failed = one.num_cases_error > one.num_cases_missing
        _add_case(metrics, one.metric_name, one.candidate, "error" if failed else None, facts)
    root.extend(suite for suite in (decisions, gates, metrics) if len(suite))
    for element in (root, *root):
        for attribute, tag in _COUNTED.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))


def _add_case(suite: Element, name: str, candidate: str, problem: str | None, message: str) -> None:
    case = SubElement(suite, "testcase", name=one_line(name), classname=one_line(candidate) or "rubricate")
    if problem:
        SubElement(case, problem, message=one_line(message))
    SubElement(case, "system-out").text = one_line(message)
