"""Known findings that should not fail a build.

A waiver file has one name a line: that of a finding, or of a whole rule. A `#` at the start of a line, or after a
space, begins the reason. A waiver that matches nothing is stale, and is reported so that the file shrinks as faults
are fixed.
"""

import re
from collections.abc import Iterable
from functools import cached_property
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
        self.waived: set[str] = set()
        """The names of the findings that have been let pass."""

    def __bool__(self) -> bool:
        return bool(self._by_name)

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def covers(self, *names: str) -> bool:
        """Whether a finding that goes by these names, such as its own and its rule's, is waived."""
        matching = self._by_name.keys() & names
        self._needed |= matching
        return bool(matching)

    def waives(self, rule: str, name: str) -> bool:
        """Whether one finding, before it is merged with others of the same cause, is let pass."""
        if not self.covers(name, rule):
            return False
        self.waived.add(name)
        return True

    @cached_property
    def names_findings(self) -> bool:
        """Whether any is for one finding, and not for a whole rule."""
        return any(":" in name for name in self._by_name)

    def mentions(self, resource: str) -> bool:
        return f":{as_one_word(resource)}:" in self._all_names

    @cached_property
    def _all_names(self) -> str:
        return "\n".join(self._by_name)

    def for_a_run(self) -> "Waivers":
        """These, for the findings in a receipt's run."""
        return _OfRun(self)

    def stale(self) -> list[Waiver]:
        """Those that `covers` has not needed."""
        return [waiver for name, waiver in self._by_name.items() if name not in self._needed]


class _OfRun(Waivers):
    """What the plan was let off for is no news in its run. Anything else there is `receipt.unsafe`."""

    def __init__(self, outer: Waivers) -> None:
        super().__init__(outer._by_name.values())
        self._outer, self._in_plan = outer, set(outer.waived)

    def waives(self, rule: str, name: str) -> bool:
        return name in self._in_plan or self._outer.waives("receipt.unsafe", f"receipt.unsafe:{name}")


def read_waivers(path: str | Path | None) -> Waivers:
    if path is None:
        return Waivers()
    waivers = []
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        name, *reason = re.split(r"(?:^|\s)#", line, maxsplit=1)
        if name.strip():
            waivers.append(Waiver(name.strip(), "".join(reason).strip(), number))
    return Waivers(waivers)


def as_one_word(name: str) -> str:
    """A finding's name, as a line of a waiver file can hold it."""
    if name.isprintable():  # then its only white space is the plain one
        return name.replace(" ", "_")
    return "".join(c if c.isprintable() and not c.isspace() else "_" for c in name)
