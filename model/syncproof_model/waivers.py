"""Known findings that should not fail a build.

A waiver file has one name a line: that of a finding, or of a whole rule. A `#` at the start of a line, or after a
space, begins the reason. A waiver that matches nothing is stale, and is reported so that the file shrinks as faults
are fixed.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from .documents.files import read_text


class Waiver(NamedTuple):
    name: str
    reason: str
    line: int

    def __str__(self) -> str:
        return f"the waiver of {self.name!r} on line {self.line} no longer applies; remove it"


class Waivers:
    """A set of waivers that remembers which of them were needed."""

    def __init__(self, waivers: Iterable[Waiver] = ()) -> None:
        self._by_name = {waiver.name: waiver for waiver in waivers}
        self._needed: set[str] = set()

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def covers(self, *names: str) -> bool:
        """Whether a finding that goes by these names, such as its own and its rule's, is waived."""
        matching = self._by_name.keys() & names
        self._needed |= matching
        return bool(matching)

    def stale(self) -> list[Waiver]:
        """Those that `covers` has not needed."""
        return [waiver for name, waiver in self._by_name.items() if name not in self._needed]


def read_waivers(path: str | Path | None) -> Waivers:
    if path is None:
        return Waivers()
    waivers = []
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        name, *reason = re.split(r"(?:^|\s)#", line, maxsplit=1)
        if name.strip():
            waivers.append(Waiver(name.strip(), "".join(reason).strip(), number))
    return Waivers(waivers)
