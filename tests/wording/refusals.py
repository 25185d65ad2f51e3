"""`raises` is pytest's, and holds the whole text of the project's own errors to `refusals.txt`."""

import re
from contextlib import contextmanager
from pathlib import Path

import pytest

from syncproof.runtime.errors import SchedulerError
from syncproof_model.documents import InvalidInput, Unavailable

FILE = Path(__file__).with_suffix(".txt")
KNOWN = set(FILE.read_text(encoding="utf-8").splitlines())
VARYING = re.compile(
    r"Token\(.*\)|<.*>|(?<=does not allow: )[a-z'].*"
    r"|\w+ rejected packet \d+ of frame \d+|(?<=reach )\w+ = .*(?= within)"
)
"""What depends on threads, on earlier tests or on the version of Python."""


@contextmanager
def raises(kind, match=None):
    with pytest.raises(kind, match=match) as caught:
        yield caught
    if caught.errisinstance((SchedulerError, InvalidInput, Unavailable)) or kind is TypeError:
        line = VARYING.sub("…", f"{caught.typename}: {caught.value}").strip()
        assert line in KNOWN, f"if it reads well, add this line to {FILE.name}:\n{line}"
    del caught  # its traceback leads back here, and would keep the test's objects alive
