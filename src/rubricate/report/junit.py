"""Gates and metrics as JUnit XML, which CI systems show as tests."""

import os
from collections.abc import Sequence
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from rubricate.analysis.gates import GateResult
from rubricate.analysis.summary import Summary
from rubricate.core.text import one_line
from rubricate.report.wording import interval, judged, number

_PROBLEMS = {"pass": None, "fail": "failure", "undecided": "error"}


def write_junit(path: str | os.PathLike[str], gate_results: Sequence[GateResult], summaries: Sequence[Summary]) -> None:
    """A failed gate is a failure. An undecided one is an error, as is a metric with rows that the judge failed on."""
    root = Element("testsuites", name="rubricate")
    if gate_results:
        gates = SubElement(root, "testsuite", name="gates")
        for result in gate_results:
            _add_case(gates, result.gate, result.candidate, _PROBLEMS[result.outcome], result.reason)
    metrics = SubElement(root, "testsuite", name="metrics")
    for one in summaries:
        facts = (
            f"Mean {number(one.mean_score)} (95% interval {interval(one.ci_low, one.ci_high)}), {judged(one)} rows "
            f"judged, {one.num_cases_error} errors, {one.num_cases_abstained} abstentions."
        )
        _add_case(metrics, one.metric_name, one.candidate, "error" if one.num_cases_error else None, facts)
    for element in (root, *root):
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    indent(root)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _add_case(suite: Element, name: str, candidate: str, problem: str | None, message: str) -> None:
    case = SubElement(suite, "testcase", name=one_line(name), classname=one_line(candidate) or "rubricate")
    if problem:
        SubElement(case, problem, message=one_line(message))
    SubElement(case, "system-out").text = one_line(message)
