"""The report as JUnit XML: a test suite for each part, one for the rules that were broken, and one for the run."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from .catalogue import part_of
from .report import PASSED, Report, Result
from .text import describe_failure

_NOT_IN_XML = re.compile(r"[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def junit_xml(report: Report) -> bytes:
    root = Element("testsuites", name=f"syncproof conform: {report.implementation}, seed {report.seed}")
    suites: dict[str, Element] = {}

    def case(suite: str, name: str, seconds: float = 0) -> Element:
        if suite not in suites:
            suites[suite] = SubElement(root, "testsuite", name=suite)
        return SubElement(suites[suite], "testcase", classname=f"syncproof.{suite}", name=name, time=f"{seconds:.3f}")

    for result in report.results:
        _add_outcome(case(part_of(result.test), result.test, result.seconds), result)
    for rule, tests in report.rules.items():
        if names := tests.failed or tests.waived:
            tag, verb = ("failure", "broken") if tests.failed else ("skipped", "waived")
            SubElement(case("rules", rule), tag, message=f"{verb} in {len(names)} tests").text = "\n".join(names)
    for problem in report.problems:
        SubElement(case("run", problem), "failure", message=problem)

    for element in (root, *root):
        element.attrib |= {count: str(len(element.findall(f".//{tag}"))) for count, tag in _COUNTED.items()}
    indent(root)
    return _NOT_IN_XML.sub("\ufffd", tostring(root, encoding="unicode", xml_declaration=False)).encode() + b"\n"


def _add_outcome(case: Element, result: Result) -> None:
    if result.failed:
        rule = next(finding.rule for finding in result.findings if not finding.waived)
        tag = "failure" if result.outcome == "wrong" else "error"
        SubElement(case, tag, type=rule, message=result.why.partition("\n")[0]).text = describe_failure(result)
    elif result.outcome != PASSED:
        SubElement(case, "skipped", message=f"{result.outcome}: {result.why}")
