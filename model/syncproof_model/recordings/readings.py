"""A recording is read again if a finding rests on all of a range that a shader is bound to.

The first reading takes a shader to touch all of it, which costs nothing. The next works out what each draw and dispatch
can touch of the resources in such findings. A finding cannot just be tested and dropped, since a write that is taken
to be wider than it is hides the accesses before it.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar

from ..calls import Recording
from .findings import Findings

F = TypeVar("F", bound=Findings)

MOST_READINGS = 3


def attempts(lines: object, start: Callable[[], F]) -> Iterator[F]:
    """Each is to be filled from all of `lines`, and the last one counts. An iterator is good for only one."""
    narrowed: frozenset[int] = frozenset()
    read_and_stored: set[int] = set()
    for _ in range(1 if isinstance(lines, Iterator) else MOST_READINGS):
        findings = start()
        findings.notes.narrowed, findings.read_and_stored = narrowed, set(read_and_stored)
        yield findings
        if findings.suspects <= narrowed:
            return
        narrowed, read_and_stored = narrowed | findings.suspects, findings.read_and_stored


def readings(recording: Recording, start: Callable[[], F]) -> Iterator[tuple[Recording, F]]:
    for number, findings in enumerate(attempts(recording, start)):
        if (fresh := recording.again() if number else recording) is None:
            return
        yield fresh, findings
