"""The receipt: what a runtime really submitted."""

from typing import Annotated, Literal

import msgspec

from .base import Count, Document, Id, bounded
from .plan import Wait

TaskState = Literal["recording", "recorded", "submitting", "accepting", "accepted", "discarded"]


class Counts(Document, frozen=True):
    planned: Count
    emitted: Count
    same_queue: Count
    merged: Count
    inherited: Count


class Submission(Document, frozen=True):
    packet: Count
    accepted: bool
    counts: Counts
    waits: tuple[Wait, ...] = msgspec.field(default_factory=lambda: ())  # a factory, so that it is always written
    """Those that reached the driver, spelt as the plan would spell them in this frame."""
    frame: Count = 0
    recovery: bool = False
    """`packet` indexes the plan's recovery packets."""


class Coverage(Document, frozen=True):
    """A wait for outside work that `queue` had accepted before the first submission here."""

    queue: Id
    wait: Wait


class Event(Document, frozen=True):
    """A task entered a state. Each attempt at each frame starts with all tasks declared."""

    task: Id
    state: TaskState
    frame: Count = 0
    attempt: Count = 0


class Receipt(Document, frozen=True, tag_field="format", tag="syncproof.receipt/1"):
    """What a runtime really submitted, in the order attempted."""

    submissions: Annotated[tuple[Submission, ...], bounded]
    coverage: tuple[Coverage, ...] = ()
    events: tuple[Event, ...] = ()
