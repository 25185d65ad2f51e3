"""The choices that a caller has. Every combination gives a right plan."""

from collections.abc import Mapping, Sequence
from math import inf
from typing import Literal, get_args

import msgspec

from syncproof_model.documents import InvalidInput, Queue
from syncproof_model.documents.base import MOST_FRAMES_IN_FLIGHT
from syncproof_model.tables.names import UnknownName

PacketPolicy = Literal["fewest", "explicit", "frontier-safe", "frontier-scored"]
LayoutPolicy = Literal["fewest", "optimal", "general"]


class Requirement(msgspec.Struct, frozen=True):
    """A device's `VkMemoryRequirements` for one resource."""

    size: int
    alignment: int = 1
    type_bits: int = 1
    """The memory types that it may live in."""


class DeviceMemory(msgspec.Struct, frozen=True):
    """What aliasing must know of a device. The size of a resource that is left out is estimated."""

    requirements: Mapping[str, Requirement] = {}
    granularity: int = 1
    """`bufferImageGranularity`."""


class Options(msgspec.Struct, frozen=True, kw_only=True):
    alias: bool = False
    """Transient resources share memory, and the plan has `memory`."""
    memory: DeviceMemory | None = None
    in_flight: int | None = None
    """Make a plan that repeats, with this many frames in flight."""
    reorder: bool = True
    """False: every queue runs its tasks in list order."""
    optimize_lifetimes: bool = True
    """With `alias` and `reorder`, order the tasks for little memory, not for few barrier calls."""
    packets: PacketPolicy = "fewest"
    layouts: LayoutPolicy = "fewest"
    image_barriers: bool = True
    """False: a global barrier serves for an image that changes neither layout nor family."""
    default_queue: str | None = None
    """Tasks without a pin run here if they can, in place of automatic placement."""
    explicit_submit: bool = False
    """Queues meet only between sections: a conflict across queues within one is an error."""
    queue_loads: Mapping[str, float] = {}
    """Work that each queue still has to do when the plan is submitted, in units of `cost`."""
    crossing_cost: float = 0
    """What it costs one queue to wait for another, in units of `cost`. Tasks without a pin stay on the primary queue
    unless spreading them gains more than their crossings cost."""
    routes: Mapping[str, str] = {}
    """The queue that timing feedback chose for each task. It counts only for tasks that opt in."""


def require_valid(options: Options, queues: Sequence[Queue]) -> None:
    ids = [queue.id for queue in queues]
    default = [] if options.default_queue is None else [options.default_queue]
    for what, names, known in (
        ("queue", [*default, *options.queue_loads, *options.routes.values()], ids),
        ("packet policy", [options.packets], get_args(PacketPolicy)),
        ("layout policy", [options.layouts], get_args(LayoutPolicy)),
    ):
        for name in names:
            if name not in known:
                raise InvalidInput(str(UnknownName(what, name, known)), source="the options")
    if options.in_flight is not None and not 1 <= options.in_flight <= MOST_FRAMES_IN_FLIGHT:
        raise InvalidInput(f"between 1 and {MOST_FRAMES_IN_FLIGHT} frames can be in flight", source="the options")
    if not 0 <= options.crossing_cost < inf:
        raise InvalidInput("the cost of a crossing is a finite number, and not negative", source="the options")
    if not all(0 <= load < inf for load in options.queue_loads.values()):
        raise InvalidInput("a queue's load is a finite number, and not negative", source="the options")
