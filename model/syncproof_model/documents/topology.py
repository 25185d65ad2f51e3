"""The queues of a device."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal

import msgspec

from .base import MOST_QUEUES, Capability, Count, Document, Id
from .errors import InvalidInput
from .ids import index_ids

HOST_QUEUE = "host"
"""The queue id of a packet that the host runs itself. No real queue may have it."""


Feature = Literal["maintenance7", "maintenance8", "maintenance9", "maintenance10"]
"""Of the device, and enabled. Each relaxes a rule."""


class Queue(Document, frozen=True):
    id: Id
    family: Count
    caps: Annotated[tuple[Capability, ...], msgspec.Meta(min_length=1)]

    @property
    def capabilities(self) -> frozenset[str]:
        """`caps`, with the `transfer` that graphics and compute imply."""
        return frozenset((*self.caps, "transfer"))


Queues = Annotated[tuple[Queue, ...], msgspec.Meta(min_length=1, max_length=MOST_QUEUES)]


class Topology(Document, frozen=True, tag_field="format", tag="syncproof.topology/1"):
    """The queues of a device. The first graphics queue is the primary one."""

    queues: Queues
    features: tuple[Feature, ...] = ()


def primary_queue(queues: Iterable[Queue]) -> Queue | None:
    return next((queue for queue in queues if "graphics" in queue.caps), None)


def index_queues(queues: Sequence[Queue]) -> dict[str, int]:
    """Each queue's position. Refuses a repeated or reserved id, and a family with two sets of capabilities."""
    index = index_ids(queues, "queues")
    if HOST_QUEUE in index:
        raise InvalidInput(f"the id {HOST_QUEUE!r} is kept for packets of the host", f"$.queues[{index[HOST_QUEUE]}]")
    first: dict[int, Queue] = {}
    for position, queue in enumerate(queues):
        if (other := first.setdefault(queue.family, queue)).capabilities != queue.capabilities:
            cause = f"{other.id!r} and {queue.id!r} are both of family {queue.family}, so they have the same `caps`"
            raise InvalidInput(cause, f"$.queues[{position}]")
    return index


_GFX0 = Queue("gfx0", 0, ("graphics", "compute", "transfer"))

TOPOLOGIES = {
    "single": Topology((_GFX0,)),
    "same-family": Topology((_GFX0, Queue("gfx1", 0, _GFX0.caps))),
    "discrete": Topology((_GFX0, Queue("comp0", 1, ("compute", "transfer")), Queue("copy0", 2, ("transfer",)))),
}
