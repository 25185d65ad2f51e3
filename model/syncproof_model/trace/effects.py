"""What a barrier entry does on its queue, and the `barrier` rules: whether it is valid Vulkan at all."""

from collections.abc import Iterator
from typing import Generic, TypeVar

from ..documents import Barrier, Queue, Resource
from ..documents.ranges import Spans, aspects_of
from ..tables.accesses import can_make
from ..tables.layouts import NEVER_A_TARGET, suits
from ..tables.names import Mask
from ..tables.stages import HOST, queue_has_stage
from .ops import Action, Effect, transfer_of
from .scopes import destination, source

Problem = tuple[str, str]
"""A rule, and what is wrong."""

When = TypeVar("When", tuple[int, int], tuple[int, str])


def effect_of(entry: Barrier, resource: Resource | None, queue: Queue) -> tuple[Effect, tuple[Problem, ...]]:
    """Differing families define a transfer only for an exclusive resource."""
    is_shared = resource is not None and resource.kind != "domain" and resource.sharing == "concurrent"
    half = None if is_shared else transfer_half(entry, queue)
    first, second = (entry.src_stages, entry.src_access), (entry.dst_stages, entry.dst_access)
    if half == "acquire":
        first = entry.src_stages if entry.all_stages else (), ()
    elif half == "release":
        second = entry.dst_stages if entry.all_stages else (), ()
    family_problems = () if is_shared else tuple(_family_problems(entry, resource, queue))
    problems = (
        *_mask_problems("source", *first, queue),
        *_mask_problems("destination", *second, queue),
        *family_problems,
        *_layout_problems(entry, resource, is_transfer=bool(half)),
    )
    if half or (is_shared and entry.src_family != entry.dst_family):
        problems += host_problems(entry, f"a transfer's {half}" if half else "a barrier between two families")

    action: Action | None = None
    families = None
    is_image = resource is not None and resource.format is not None
    if half and not family_problems:
        assert entry.src_family is not None and entry.dst_family is not None
        action, families = half, (entry.src_family, entry.dst_family)
    elif is_image and entry.old_layout and entry.new_layout not in (None, entry.old_layout) and half != "acquire":
        action = "transition"
    layouts = (entry.old_layout, entry.new_layout) if is_image and action else (None, None)
    return Effect(source(*first), destination(*second), action, *layouts, families), problems


class Turns(Generic[When]):
    """A wait can put an acquire after its release, and yet the release must be submitted first."""

    def __init__(self) -> None:
        self._released: dict[object, When] = {}

    def note(self, half: Effect, resource: int, spans: Spans, submitted: When) -> When | None:
        """Halves come in the order of the trace. For an acquire that is too early, this is when its release came."""
        transfer = resource, transfer_of(half, spans)
        if half.action == "release":
            self._released[transfer] = submitted
            return None
        release = self._released.pop(transfer, None)
        return release if release and release > submitted else None


def transfer_half(entry: Barrier, queue: Queue) -> Action | None:
    if entry.src_family is None or entry.dst_family is None or entry.src_family == entry.dst_family:
        return None
    return "release" if queue.family == entry.src_family else "acquire" if queue.family == entry.dst_family else None


def host_problems(entry: Barrier, what: str) -> tuple[Problem, ...]:
    """Of an entry whose families differ: even in the masks that a transfer ignores, and where they make no transfer."""
    return (("barrier.host-stage", f"{what} names the stage HOST"),) * (HOST in entry.src_stages + entry.dst_stages)


def stage_problems(what: str, stages: Mask, queue: Queue) -> Iterator[Problem]:
    for stage in stages:
        if not queue_has_stage(queue.capabilities, stage):
            yield "queue.stage", f"{what} names the stage {stage}, which the queue {queue.id!r} does not have"


def _mask_problems(side: str, stages: Mask, accesses: Mask, queue: Queue) -> Iterator[Problem]:
    yield from stage_problems(f"the {side} of a barrier", stages, queue)
    for access in accesses:
        if not can_make(stages, access):
            named = "|".join(stages) or "NONE"
            yield "barrier.access", f"the {side} of a barrier names {access}, which its stages ({named}) never make"


def _family_problems(entry: Barrier, resource: Resource | None, queue: Queue) -> Iterator[Problem]:
    if entry.src_family == entry.dst_family:
        return
    transfer = f"a transfer from family {entry.src_family} to {entry.dst_family}"
    if entry.src_family is None or entry.dst_family is None:
        yield "barrier.family", "a barrier names only one of `src_family` and `dst_family`"
    elif resource is None or resource.kind == "domain":
        yield "barrier.family", f"a global or domain barrier makes {transfer}; only a buffer or an image has an owner"
    elif queue.family not in (entry.src_family, entry.dst_family):
        yield "barrier.family", f"{transfer} is on the queue {queue.id!r}, of family {queue.family}"


def _layout_problems(entry: Barrier, resource: Resource | None, *, is_transfer: bool) -> Iterator[Problem]:
    old, new = entry.old_layout, entry.new_layout
    if old == new and (old is None or not is_transfer):
        return
    if resource is None or resource.format is None:
        yield "barrier.layout", "a barrier names layouts, but no image"
    elif old is None or new is None:
        yield "barrier.layout", "a barrier names only one of `old_layout` and `new_layout`"
    elif new in NEVER_A_TARGET:
        yield "barrier.layout", f"no transition may lead to {new}"
    else:
        for aspect in entry.aspects or aspects_of(resource):
            for layout in {old: 0, new: 0}:
                if not suits(layout, aspect):
                    yield "barrier.layout", f"{layout} is not a layout for the {aspect} aspect"
