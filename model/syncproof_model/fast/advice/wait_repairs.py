"""Mends a dependency between queues: a signal after the earlier access, and a wait for it before the later one."""

from msgspec.structs import replace

from ...documents import HOST_QUEUE, Edit, Place, Signal, SwapchainOperation, Wait
from ...plans.steps import Step
from ...tables.names import Mask
from ...tables.stages import ALL_COMMANDS, first_scope, named_stages, second_scope
from ..events import Access
from .barrier_repairs import onward_from, union, with_stages
from .draft import Draft


def repair_across_queues(draft: Draft, earlier: Access, later: Access, resource: str, waiter: Step) -> list[Edit]:
    """Make the packet of `waiter` wait for `earlier`, before `later`."""
    if earlier.step:
        edits = _chain_with_a_wait(draft, earlier.step, later)
        held = leading_to(draft, later) if draft.names_stages else ALL_COMMANDS
        edits = edits or wait_for_step(draft, earlier.step, waiter, onward_from(draft, earlier), held)
        return edits or wait_for_step(draft, earlier.step, waiter)
    if completion := earlier.role.effect and earlier.role.effect.completion:
        return wait_for_completion(draft, completion, waiter)
    for position, packet in enumerate(draft.lists[waiter.packets]):
        for index, acquire in enumerate(packet.acquires):
            if acquire.resource == resource and acquire.stages != ALL_COMMANDS:
                place = Place(position, None, index, waiter.packets)
                return _chain(draft, acquire.stages, later) or _widen(draft, "acquire", place, leading_to(draft, later))
    return []


def leading_to(draft: Draft, access: Access) -> Mask:
    """Stages that a wait can name, so that it holds `access` back."""
    if draft.queue_ids[access.role.queue] == HOST_QUEUE:
        return ALL_COMMANDS
    if access.role.mode:
        return (access.role.mode.stage,)
    sources = draft.entry(draft.spot_of(access)).src_stages if access.role.actor in ("transition", "release") else ()
    return tuple(stage for stage in sources if named_stages([stage]) - {"HOST"})[:1] or ALL_COMMANDS


def _chain_with_a_wait(draft: Draft, source: Step, later: Access) -> list[Edit]:
    if not (found := _signal_after(draft, source)):
        return []
    wanted = Wait(draft.queue_ids[source.queue], found[1].value, frames_ago=later.step.frame - source.frame)
    waits = [wait for _, wait in draft.waits(later.step) if _is_alike(wait, wanted) and wait.value >= wanted.value]
    return _chain(draft, waits[0].stages, later) if waits and waits[0].stages != ALL_COMMANDS else []


def _chain(draft: Draft, waited: Mask, later: Access) -> list[Edit]:
    """Where a wait is for the very stages that a transition prepares for, it is the transition's source that is off."""
    if later.role.actor != "transition":
        return []
    entry = draft.entry(spot := draft.spot_of(later))
    held = second_scope(waited)
    if held.isdisjoint(named_stages(entry.dst_stages)) or not held.isdisjoint(first_scope(entry.src_stages)):
        return []
    named = tuple(stage for stage in waited if stage in entry.dst_stages) or waited
    return draft.set_entry(spot, with_stages(entry, "src", named))


def widen_present(draft: Draft, earlier: Access, step: Step, resource: str) -> list[Edit]:
    return [
        edit
        for index, present in enumerate(draft.packet(step).presents)
        if present.resource == resource and present.stages != ALL_COMMANDS
        for edit in _widen(draft, "present", step.place(index), onward_from(draft, earlier))
    ]


def _widen(draft: Draft, sort: str, place: Place, stages: Mask) -> list[Edit]:
    """A swapchain's semaphore gets `stages`; or, if it has them and they did not do, all commands."""
    edit, packet = draft.edits.get((sort, place)), draft.packet(place)
    old = (edit and edit.operation) or (packet.acquires if sort == "acquire" else packet.presents)[place.entry or 0]
    wider = union(old.stages, stages)
    new = SwapchainOperation(old.resource, ALL_COMMANDS if wider == old.stages else wider)
    return draft.record(Edit("set_acquire" if sort == "acquire" else "set_present", place, operation=new))


def wait_for_completion(draft: Draft, name: str, waiter: Step) -> list[Edit]:
    completion = draft.graph.completions[name]
    known = completion.queue in draft.queue_ids
    return _wait(draft, waiter, Wait(completion.queue, completion.value, outside=True)) if known else []


def wait_for_step(
    draft: Draft, source: Step, waiter: Step, made: Mask = ALL_COMMANDS, held: Mask = ALL_COMMANDS
) -> list[Edit]:
    """The signal comes after the stages `made`, and the wait before the stages `held`."""
    queue = draft.queue_ids[source.queue]
    if queue == HOST_QUEUE or not (found := _signal_after(draft, source)):
        return []
    place, signal = found
    if not first_scope(made) <= first_scope(signal.stages):
        signal = replace(signal, stages=union(signal.stages, made))
    edits = [] if signal == draft.signal(place) else draft.record(Edit("set_signal", place, signal=signal))
    edits += _wait(draft, waiter, Wait(queue, signal.value, held, waiter.frame - source.frame))
    if waiter.frame != source.frame:
        edits += _signal_in_every_frame(draft, queue, signal.value)
    if edits or made != ALL_COMMANDS or held != ALL_COMMANDS:
        return edits
    # The packet already waits for a later signal, which must then be the one that is too narrow.
    return [
        edit
        for other, later in signals_on(draft, source.packets, queue)
        if other.packet > place.packet and later.stages != ALL_COMMANDS
        for edit in draft.record(Edit("set_signal", other, signal=Signal(later.value)))
    ]


def signals_on(draft: Draft, packets: str, queue: str) -> list[tuple[Place, Signal]]:
    return [(place, signal) for place in draft.packets_on(packets, queue) if (signal := draft.signal(place))]


def _signal_after(draft: Draft, source: Step) -> tuple[Place, Signal] | None:
    """That of its packet. Without one, a new one there; or, if no value is free, the queue's next."""
    own = Place(source.packet, packets=source.packets)
    if signal := draft.signal(own):
        return own, signal
    signals = signals_on(draft, source.packets, draft.queue_ids[source.queue])
    below = max((signal.value for place, signal in signals if place.packet < source.packet), default=0)
    above = next(((place, signal) for place, signal in signals if place.packet > source.packet), None)
    return above if above and above[1].value <= below + 1 else (own, Signal(below + 1))


def _signal_in_every_frame(draft: Draft, queue: str, value: int) -> list[Edit]:
    """A wait for an earlier frame must be met by the first frame and by the later ones."""
    edits = []
    for name in draft.lists.keys() - {"$.recovery"}:
        packets = draft.packets_on(name, queue)
        if packets and all(signal.value < value for _, signal in signals_on(draft, name, queue)):
            old = draft.signal(packets[-1])
            edits += draft.record(Edit("set_signal", packets[-1], signal=replace(old or Signal(0), value=value)))
    return edits


def _is_alike(one: Wait, other: Wait) -> bool:
    return (one.queue, one.frames_ago, one.outside) == (other.queue, other.frames_ago, other.outside)


def _wait(draft: Draft, waiter: Step, wanted: Wait) -> list[Edit]:
    """Raise or widen the packet's wait on that timeline if that alone will do, else add one."""
    waits = list(draft.waits(waiter))
    alike = [(place, wait) for place, wait in waits if _is_alike(wait, wanted) and wait.value]
    covering = [(place, wait) for place, wait in alike if second_scope(wanted.stages) <= second_scope(wait.stages)]
    if any(wait.value >= wanted.value for _, wait in covering):
        return []
    choices = [(p, replace(w, stages=union(w.stages, wanted.stages))) for p, w in alike if w.value == wanted.value]
    choices += [(place, replace(wait, value=wanted.value)) for place, wait in covering]
    choices += [(place, wanted) for place, wait in waits if not wait.value]
    place, wait = choices[0] if choices else (Place(waiter.packet, None, len(waits), waiter.packets), wanted)
    return draft.record(Edit("set_wait", place, wait=wait))
