"""Messages, places and fixes change only on purpose."""

import pytest

from syncproof_model.documents.edits import apply_edits
from syncproof_model.fast import broken_rules
from tests.wording.findings import FILES, FOLDER, weakened_cases


@pytest.mark.parametrize("name", FILES)
def test_findings_read_as_written_down(name):
    expected = (FOLDER / name).read_text(encoding="utf-8")
    assert FILES[name]().splitlines() == expected.splitlines(), "if you mean it: python -m tests.wording.findings"


def test_where_every_finding_of_a_weakened_case_has_edits_they_mend_it():
    mended = []
    for case, plan, verdict in weakened_cases():
        if all(found.fix.edits for found in verdict.violations):
            edits = [edit for found in verdict.violations for edit in found.fix.edits]
            mended.append((case.name, broken_rules(case.graph, apply_edits(plan, edits))))
    assert [(name, rules) for name, rules in mended if rules] == []
    assert len(mended) > 500
