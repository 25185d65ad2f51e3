"""Mutations of barriers: their masks, ranges, layouts, families and places."""

from collections.abc import Callable
from itertools import pairwise

from msgspec.structs import asdict, replace

from syncproof_model.documents import Barrier, Command, InvalidInput, Packet, Plan, Region
from syncproof_model.documents.ranges import aspects_of, cell_count, regions_of, spans_of
from syncproof_model.tables.accesses import can_make
from syncproof_model.tables.layouts import UNDEFINED

from ..features import EVERYTHING
from ..generate.roles import layouts_for
from ..trees import Path, part_at, parts, put
from .base import NothingToMutate, Subject, named

Mutating = Subject[Plan]

_SIDES = ("src", "dst")
_ACCESSES = (
    *("TRANSFER_READ", "TRANSFER_WRITE", "SHADER_READ", "SHADER_WRITE", "SHADER_STORAGE_READ", "SHADER_SAMPLED_READ"),
    *("UNIFORM_READ", "COLOR_ATTACHMENT_WRITE", "DEPTH_STENCIL_ATTACHMENT_READ", "MEMORY_READ", "MEMORY_WRITE"),
)


def is_transfer(entry: Barrier) -> bool:
    return entry.src_family != entry.dst_family


def is_transition(entry: Barrier) -> bool:
    return entry.old_layout != entry.new_layout


def is_plain(entry: Barrier) -> bool:
    return not is_transfer(entry) and not is_transition(entry)


def as_global(entry: Barrier) -> Barrier:
    return Barrier(None, entry.src_stages, entry.src_access, entry.dst_stages, entry.dst_access)


def drop_barrier(subject: Mutating) -> Plan:
    return subject.put(subject.any(Barrier)[0])


def drop_barrier_call(subject: Mutating) -> Plan:
    return subject.put(subject.any(Command, lambda command: command.barriers)[0])


def drop_access(subject: Mutating) -> Plan:
    field = f"{subject.pick(_SIDES)}_access"
    path, entry = subject.any(Barrier, lambda entry: getattr(entry, field))
    return subject.put((*path, field, subject.choices.below(len(getattr(entry, field)))))


def change_access(subject: Mutating) -> Plan:
    (path, entry), side = subject.any(Barrier), subject.pick(_SIDES)
    stages = getattr(entry, f"{side}_stages")
    return subject.put((*path, f"{side}_access"), (subject.pick([a for a in _ACCESSES if can_make(stages, a)]),))


def drop_stage(subject: Mutating) -> Plan:
    return _with_one_stage_as(subject, lambda _: ())


def change_stage(subject: Mutating) -> Plan:
    return _with_one_stage_as(subject, lambda queue: (subject.pick(subject.stages_of(queue)),))


def _with_one_stage_as(subject: Mutating, others: Callable[[str], tuple[str, ...]]) -> Plan:
    """Accesses that the new stages cannot make go too, so that the barrier stays valid."""
    side = subject.pick(_SIDES)
    path, entry = subject.any(Barrier, lambda entry: getattr(entry, f"{side}_stages"))
    gone = subject.pick(stages := getattr(entry, f"{side}_stages"))
    stages = (*(stage for stage in stages if stage != gone), *others(subject.packet_at(path).queue))
    access = tuple(name for name in getattr(entry, f"{side}_access") if can_make(stages, name))
    return subject.put(path, replace(entry, **{f"{side}_stages": stages, f"{side}_access": access}))


def name_an_impossible_access(subject: Mutating) -> Plan:
    path, entry = subject.any(Barrier, lambda entry: is_plain(entry) and not can_make(entry.dst_stages, "INDEX_READ"))
    return subject.put((*path, "dst_access"), (*entry.dst_access, "INDEX_READ"))


def name_any_stage(subject: Mutating) -> Plan:
    (path, entry), field = subject.any(Barrier), f"{subject.pick(_SIDES)}_stages"
    return subject.put((*path, field), (*getattr(entry, field), subject.pick(("FRAGMENT_SHADER", "HOST"))))


def _with_range(subject: Mutating) -> tuple[Path, Barrier]:
    return subject.any(Barrier, lambda entry: entry.resource and subject.resource(entry.resource).kind != "domain")


def narrow_range(subject: Mutating) -> Plan:
    """The range loses its first or its last cell."""
    path, entry = _with_range(subject)
    resource = subject.resource(entry.resource)
    try:
        spans = list(spans_of(resource, entry))
    except InvalidInput:
        raise NothingToMutate from None
    if subject.choices.chance(50):
        spans[0] = spans[0][0] + 1, spans[0][1]
    else:
        spans[-1] = spans[-1][0], spans[-1][1] - 1
    regions = regions_of(resource, [(start, end) for start, end in spans if start < end])
    return subject.put(path, *(replace(entry, **asdict(region)) for region in regions))


def widen_range(subject: Mutating) -> Plan:
    path, entry = _with_range(subject)
    return subject.put(path, replace(entry, **asdict(Region())))


def overrun_range(subject: Mutating) -> Plan:
    path, entry = _with_range(subject)
    resource = subject.resource(entry.resource)
    if resource.format:
        return subject.put((*path, "mips"), (0, resource.mips + 1))
    return subject.put((*path, "bytes"), (1, cell_count(resource)))


def retarget_barrier(subject: Mutating) -> Plan:
    path, entry = _with_range(subject)
    kind = subject.resource(entry.resource).kind
    other = subject.pick([r.id for r in subject.graph.resources if r.kind == kind and r.id != entry.resource])
    return subject.put(path, replace(entry, resource=other, previous=False, **asdict(Region())))


def swap_copies(subject: Mutating) -> Plan:
    doubled = {resource.id for resource in subject.graph.resources if resource.lifetime == "double_buffered"}
    path, entry = subject.any(Barrier, lambda entry: entry.resource in doubled)
    return subject.put((*path, "previous"), not entry.previous)


def drop_transition(subject: Mutating) -> Plan:
    path, entry = subject.any(Barrier, is_transition)
    return subject.put(path, replace(entry, old_layout=None, new_layout=None))


def discard_contents(subject: Mutating) -> Plan:
    path, _ = subject.any(Barrier, lambda entry: is_transition(entry) and entry.old_layout != UNDEFINED)
    return subject.put((*path, "old_layout"), UNDEFINED)


def change_layout(subject: Mutating) -> Plan:
    path, entry = subject.any(Barrier, is_transition)
    layouts = layouts_for(aspects_of(subject.resource(entry.resource)), (), EVERYTHING)
    return subject.put((*path, subject.pick(("old_layout", "new_layout"))), subject.pick((*layouts, UNDEFINED)))


def drop_transfer(subject: Mutating) -> Plan:
    """Both halves go. The acquire stays as a plain barrier, with its transition."""
    _, half = subject.any(Barrier, is_transfer)
    plan = subject.plan
    for path, entry in reversed(list(parts(plan, Barrier))):
        if _transfer_named_by(entry) == _transfer_named_by(half):
            kept = [replace(entry, src_family=None, dst_family=None)] if entry.dst_stages else []
            plan = put(plan, path, *kept)
    return plan


def _transfer_named_by(entry: Barrier) -> Barrier:
    return replace(entry, src_stages=(), src_access=(), dst_stages=(), dst_access=())


def drop_half_a_transfer(subject: Mutating) -> Plan:
    return subject.put(subject.any(Barrier, is_transfer)[0])


def change_family(subject: Mutating) -> Plan:
    path, entry = subject.any(Barrier, lambda entry: entry.resource)
    families = sorted({queue.family for queue in subject.plan.queues})
    source, destination = entry.src_family, subject.pick(families)
    if source is None or subject.choices.chance(30):
        source = subject.pick(families)
    return subject.put(path, replace(entry, src_family=source, dst_family=destination))


def move_barrier(subject: Mutating) -> Plan:
    """One entry moves to a call of its own, anywhere in its packet."""
    path, entry = subject.any(Barrier)
    without = subject.put(path)
    commands = part_at(without, path[:-3])
    position = subject.choices.below(len(commands) + 1)
    return put(without, path[:-3], (*commands[:position], Command(barriers=(entry,)), *commands[position:]))


def merge_barrier_calls(subject: Mutating) -> Plan:
    """Entries of one call do not chain."""
    path, packet = subject.any(Packet, _adjacent_calls)
    position, commands = subject.pick(_adjacent_calls(packet)), packet.commands
    merged = Command(
        barriers=tuple(entry for call in commands[position : position + 2] for entry in call.barriers or ())
    )
    return subject.put((*path, "commands"), (*commands[:position], merged, *commands[position + 2 :]))


def _adjacent_calls(packet: Packet) -> list[int]:
    return [n for n, (first, second) in enumerate(pairwise(packet.commands)) if first.barriers and second.barriers]


MUTATIONS = named(
    {
        drop_barrier: None,
        drop_barrier_call: None,
        drop_access: None,
        change_access: None,
        drop_stage: None,
        change_stage: None,
        name_an_impossible_access: ("barrier",),
        name_any_stage: None,
        narrow_range: None,
        widen_range: None,
        overrun_range: ("barrier",),
        retarget_barrier: None,
        swap_copies: None,
        drop_transition: None,
        discard_contents: None,
        change_layout: None,
        drop_transfer: None,
        drop_half_a_transfer: None,
        change_family: None,
        move_barrier: None,
        merge_barrier_calls: None,
    }
)
