"""Mends a dependency between queues: a signal after the earlier access, and a wait for it, both on all commands."""

from msgspec.structs import replace

from ...documents import HOST_QUEUE, Edit, Place, Signal, SwapchainOperation, Wait
from ...plans.steps import Step
from ...tables.stages import ALL_COMMANDS, NO_STAGE, first_scope
from ..events import Access
from .draft import Draft


def repair_across_queues(draft: Draft, earlier: Access, resource: str, waiter: Step) -> list[Edit]:
    """Make the packet of `waiter` wait for `earlier`."""
    if earlier.step:
        return wait_for_step(draft, earlier.step, waiter)
    if completion := earlier.role.effect and earlier.role.effect.completion:
        return wait_for_completion(draft, completion, waiter)
    for position, packet in enumerate(draft.lists[waiter.packets]):
        for index, acquire in enumerate(packet.acquires):
            if acquire.resource == resource and acquire.stages != ALL_COMMANDS:
                place = Place(position, None, index, waiter.packets)
                return _once(draft, Edit("set_acquire", place, operation=SwapchainOperation(resource)))
    return []


def wait_for_completion(draft: Draft, name: str, waiter: Step) -> list[Edit]:
    completion = draft.graph.completions[name]
    known = completion.queue in draft.queue_ids
    return _wait(draft, waiter, Wait(completion.queue, completion.value, outside=True)) if known else []


def widen_present(draft: Draft, step: Step, resource: str) -> list[Edit]:
    return [
        edit
        for index, present in enumerate(draft.packet(step).presents)
        if present.resource == resource and present.stages != ALL_COMMANDS
        for edit in _once(draft, Edit("set_present", step.place(index), operation=SwapchainOperation(resource)))
    ]


def wait_for_step(draft: Draft, source: Step, waiter: Step) -> list[Edit]:
    queue = draft.queue_ids[source.queue]
    if queue == HOST_QUEUE:
        return []
    signals = [
        (position, signal)
        for position, packet in enumerate(draft.lists[source.packets])
        if packet.queue == queue and (signal := _signal(draft, Place(position, packets=source.packets)))
    ]
    below = max((signal.value for position, signal in signals if position < source.packet), default=0)
    place, signal = next(((p, s) for p, s in signals if p >= source.packet), (source.packet, None))
    if signal is None or (place != source.packet and signal.value > below + 1):
        place, signal, stages = source.packet, Signal(below + 1), frozenset[str]()
    else:
        stages = first_scope(signal.stages)
    edits = []
    if NO_STAGE not in stages:
        edits = _once(draft, Edit("set_signal", Place(place, packets=source.packets), signal=Signal(signal.value)))
    edits += _wait(draft, waiter, Wait(queue, signal.value, frames_ago=waiter.frame - source.frame))
    # Otherwise the packet already waits for a later signal, which must then be the one that is too narrow.
    narrow = [(position, later) for position, later in signals if position > place and later.stages != ALL_COMMANDS]
    return edits or [
        draft.record(Edit("set_signal", Place(position, packets=source.packets), signal=Signal(later.value)))
        for position, later in narrow
    ]


def signal_for(draft: Draft, place: Place) -> list[Edit]:
    """Let the last packet of the awaited queue signal the value of the wait at `place`."""
    waits = draft.packet(place).waits
    if (place.entry or 0) >= len(waits):
        return []
    wait = waits[place.entry or 0]
    packets = [n for n, packet in enumerate(draft.lists[place.packets]) if packet.queue == wait.queue]
    if wait.outside or not packets:
        return []
    return _once(draft, Edit("set_signal", Place(packets[-1], packets=place.packets), signal=Signal(wait.value)))


def _signal(draft: Draft, place: Place) -> Signal | None:
    edit = draft.edits.get(("set_signal", place))
    return edit.signal if edit else draft.packet(place).signal


def _wait(draft: Draft, waiter: Step, wanted: Wait) -> list[Edit]:
    """Raise the packet's wait on that timeline if it has one, else add one."""
    waits = list(draft.packet(waiter).waits)
    index = 0
    while (edit := draft.edits.get(("set_wait", Place(waiter.packet, None, index, waiter.packets)))) or index < len(
        waits
    ):
        wait = edit.wait if edit and edit.wait else waits[index]
        if (wait.queue, wait.frames_ago, wait.outside) == (wanted.queue, wanted.frames_ago, wanted.outside):
            wanted = replace(wanted, value=max(wait.value, wanted.value))
            if wanted == wait:
                return []
            break
        index += 1
    return [draft.record(Edit("set_wait", Place(waiter.packet, None, index, waiter.packets), wait=wanted))]


def _once(draft: Draft, edit: Edit) -> list[Edit]:
    return [] if draft.edits.get((edit.action, edit.place)) == edit else [draft.record(edit)]
