"""What one barrier entry is, given the queue that it is recorded on."""

from typing import Literal

from msgspec.structs import replace

from ..documents import Barrier, InvalidInput, Queue, Resource
from ..documents.ranges import Spans, spans_of

Half = Literal["release", "acquire"]


def half_of(entry: Barrier, queue: Queue) -> Half | None:
    """Which half of a queue family ownership transfer it is, if any."""
    if entry.src_family is None or entry.dst_family is None or entry.src_family == entry.dst_family:
        return None
    if queue.family == entry.src_family:
        return "release"
    return "acquire" if queue.family == entry.dst_family else None


def without_ignored_masks(entry: Barrier, half: Half | None) -> Barrier:
    if half == "release":
        return replace(entry, dst_stages=(), dst_access=())
    return replace(entry, src_stages=(), src_access=()) if half == "acquire" else entry


def changes_layout(entry: Barrier) -> bool:
    return None not in (entry.old_layout, entry.new_layout) and entry.old_layout != entry.new_layout


def spans_in_bounds(resource: Resource, entry: Barrier) -> Spans:
    """No cells, when the range breaks `barrier.range`."""
    try:
        return spans_of(resource, entry)
    except InvalidInput:
        return ()
