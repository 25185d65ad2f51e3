"""What a task tells a compiler about placement and packets. No hint changes which plans are right."""

from typing import Literal

from .base import Count, Document, Id


class Hints(Document, frozen=True):
    merge: bool = False
    """Share a queue and a packet with the task before it in the list, where that is legal."""
    cross_frontier: bool = False
    """Let `merge` delay a signal that another queue waits for. The task must be `after` the one before it."""
    boundary: bool = False
    """Have a packet of its own."""
    merge_domain: Id | None = None
    """Under the frontier-scored policy, cheap tasks of one domain merge unasked."""
    section: Count = 0
    """How many submit points precede it. Sections run in rising order, and no packet spans two."""
    overlap: bool = True
    """False: do not leave the default queue for the sake of overlap."""
    crossings: bool = True
    """False: stay on the queue of the latest predecessor, if that can run the task."""
    timing: Literal["family", "class", "any"] | None = None
    """Measured durations may move it to another queue: of its family, with the same capabilities, or any."""
