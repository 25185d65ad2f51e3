"""What all documents share: immutability, strict fields, and the way to name a part of a resource."""

from typing import Annotated, Literal

import msgspec

from ..tables.names import Mask

MOST_ITEMS = 1_000_000
"""The longest list of resources, tasks, packets or submissions."""
MOST_QUEUES = 256
MOST_FRAMES_IN_FLIGHT = 8

Id = Annotated[str, msgspec.Meta(min_length=1, max_length=4096)]
Count = Annotated[int, msgspec.Meta(ge=0)]
Positive = Annotated[int, msgspec.Meta(ge=1)]
Capability = Literal["graphics", "compute", "transfer"]
Range = tuple[int, int | None]
"""First and count; a count of `None` runs to the end."""

bounded = msgspec.Meta(max_length=MOST_ITEMS)


class Document(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    pass


class Region(Document, frozen=True, kw_only=True):
    """A part of a resource. What is left out is whole."""

    bytes: Range | None = None
    mips: Range | None = None
    layers: Range | None = None
    aspects: Mask = ()
