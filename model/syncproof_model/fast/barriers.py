"""What a barrier entry does on its queue, and the `barrier` rules: whether it is valid Vulkan at all."""

from collections.abc import Iterator
from typing import NamedTuple

from ..documents import Barrier, Queue, Resource
from ..documents.ranges import aspects_of
from ..tables.accesses import can_make
from ..tables.layouts import NEVER_A_TARGET, suits
from ..tables.names import Mask
from ..tables.stages import HOST, queue_has_stage
from .events import Actor, Role, Scopes
from .vocabulary import Vocabulary

Problem = tuple[str, str]
"""A rule, and what is wrong."""


class Effect(NamedTuple):
    scopes: Scopes
    write: Role | None
    """The role of its transition, release or acquire."""
    problems: tuple[Problem, ...]


class Effects:
    """Works out each distinct sort of entry once."""

    def __init__(self, vocabulary: Vocabulary, queues: tuple[Queue, ...]) -> None:
        self._vocabulary, self._queues = vocabulary, queues
        self._effects: dict[tuple[object, ...], Effect] = {}
        self._scopes: dict[tuple[object, ...], Scopes] = {}
        self._roles: dict[tuple[Actor, Scopes], Role] = {}

    def of(self, entry: Barrier, resource: Resource | None, queue: int) -> Effect:
        key = (
            queue,
            entry.src_stages,
            entry.src_access,
            entry.dst_stages,
            entry.dst_access,
            entry.old_layout,
            entry.new_layout,
            entry.src_family,
            entry.dst_family,
            entry.aspects,
            resource and (resource.format or resource.kind),
            resource and resource.sharing,
        )
        if (effect := self._effects.get(key)) is None:
            effect = self._effects[key] = self._work_out(entry, resource, queue)
        return effect

    def _work_out(self, entry: Barrier, resource: Resource | None, queue: int) -> Effect:
        half = transfer_half(entry, self._queues[queue])
        source = ((), ()) if half == "acquire" else (entry.src_stages, entry.src_access)
        target = ((), ()) if half == "release" else (entry.dst_stages, entry.dst_access)
        family_problems = tuple(_family_problems(entry, resource, self._queues[queue]))
        layout_problems = tuple(_layout_problems(entry, resource))
        problems = (
            *_mask_problems("source", *source, self._queues[queue]),
            *_mask_problems("destination", *target, self._queues[queue]),
            *family_problems,
            *layout_problems,
        )
        if half and HOST in entry.src_stages + entry.dst_stages:  # even in the masks that it ignores
            problems += (("barrier.host-stage", f"a transfer's {half} names the stage HOST"),)

        actor: Actor | None = None
        if half and not family_problems:
            actor = half
        elif resource and resource.format and entry.old_layout and entry.new_layout not in (None, entry.old_layout):
            actor = None if half == "acquire" else "transition"
        everywhere = resource is None or resource.kind == "domain"
        if (key := (queue, source, target, everywhere)) not in self._scopes:
            self._scopes[key] = self._vocabulary.barrier_scopes(queue, source, target, everywhere)
        scopes = self._scopes[key]
        if actor and (actor, scopes) not in self._roles:
            self._roles[actor, scopes] = self._vocabulary.barrier_role(actor, scopes)
        return Effect(scopes, self._roles[actor, scopes] if actor else None, problems)


def transfer_half(entry: Barrier, queue: Queue) -> Actor | None:
    if entry.src_family is None or entry.dst_family is None or entry.src_family == entry.dst_family:
        return None
    return "release" if queue.family == entry.src_family else "acquire" if queue.family == entry.dst_family else None


def stage_problems(what: str, stages: Mask, queue: Queue, *, host_allowed: bool = False) -> Iterator[Problem]:
    for stage in stages:
        if not queue_has_stage(queue.capabilities, stage):
            yield "queue.stage", f"{what} names the stage {stage}, which the queue {queue.id!r} does not have"
        if stage == HOST and not host_allowed:
            yield "barrier.host-stage", f"{what} names the stage HOST"


def _mask_problems(side: str, stages: Mask, accesses: Mask, queue: Queue) -> Iterator[Problem]:
    yield from stage_problems(f"the {side} of a barrier", stages, queue, host_allowed=True)
    for access in accesses:
        if not can_make(stages, access):
            named = "|".join(stages) or "NONE"
            yield "barrier.access", f"the {side} of a barrier names {access}, which its stages ({named}) never make"


def _family_problems(entry: Barrier, resource: Resource | None, queue: Queue) -> Iterator[Problem]:
    if entry.src_family == entry.dst_family:
        return
    transfer = f"a transfer from family {entry.src_family} to {entry.dst_family}"
    if resource and resource.kind != "domain" and resource.sharing == "concurrent":
        yield "ownership.concurrent", f"a barrier makes {transfer} of a concurrent resource, which has no owner"
    elif entry.src_family is None or entry.dst_family is None:
        yield "barrier.family", "a barrier names only one of `src_family` and `dst_family`"
    elif resource is None or resource.kind == "domain":
        yield "barrier.family", f"a global or domain barrier makes {transfer}; only a buffer or an image has an owner"
    elif queue.family not in (entry.src_family, entry.dst_family):
        yield "barrier.family", f"{transfer} is on the queue {queue.id!r}, of family {queue.family}"


def _layout_problems(entry: Barrier, resource: Resource | None) -> Iterator[Problem]:
    old, new = entry.old_layout, entry.new_layout
    if old == new and (old is None or entry.src_family == entry.dst_family):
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
