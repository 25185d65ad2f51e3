"""Plans, calls to the driver, verdicts and traces change only on purpose."""

import pytest

from tests.pinned.digests import MODULES, as_now, pinned


@pytest.mark.parametrize(
    ("module", "line"),
    [pytest.param(name, line, id=f"{name} {line.partition('=')[0]}") for name in MODULES for line in pinned(name)],
)
def test_outputs_are_as_pinned(module, line):
    assert as_now(module, line).split() == line.split(), f"if you mean it: python -m tests.pinned.digests {module}"
