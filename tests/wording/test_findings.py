"""Messages, places and fixes change only on purpose."""

import pytest

from syncproof_model.documents.edits import apply_edits
from syncproof_model.fast import broken_rules
from tests.wording.findings import FOLDER, SOURCES, weakened_cases, written


@pytest.mark.parametrize("source", SOURCES)
def test_findings_read_as_written_down(source):
    expected = (FOLDER / f"{source}.txt").read_text(encoding="utf-8")
    assert written(source).splitlines() == expected.splitlines(), "if you mean it: python -m tests.wording.findings"


def test_where_every_finding_of_a_weakened_case_has_edits_they_mend_it():
    mended = {}
    for name, graph, plan, verdict in weakened_cases():
        if verdict.violations and all(found.fix.edits for found in verdict.violations):
            edits = [edit for found in verdict.violations for edit in found.fix.edits]
            mended[name] = broken_rules(graph, apply_edits(plan, edits))
    assert {name: rules for name, rules in mended.items() if rules} == {}
    assert len(mended) > 500
