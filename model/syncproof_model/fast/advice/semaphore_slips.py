"""Guesses that one wait or signal has the wrong value, queue, frame or stages, or that a semaphore was left out."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ...documents import HOST_QUEUE, Edit, Place, Signal, SwapchainOperation, Wait
from ...tables.names import Mask
from ...tables.stages import ALL_COMMANDS, queue_has_stage
from ..search import Finding
from .barrier_repairs import onward_from, union
from .draft import ANY_RESOURCE, Draft, Spot
from .slips import ADDING, ONE_FIELD, REMOVING, Slip, cost_of_changing, in_turns
from .wait_repairs import leading_to, signals_on

_NEAR = 4
"""How many packets before an access, or after it, are suspects."""


def of_timelines(draft: Draft, finding: Finding, _: Sequence[Finding]) -> Iterator[Slip]:
    place = finding.place
    if finding.rule == "plan.swapchain":
        yield from _missing_semaphores(draft, finding)
    elif finding.rule == "queue.stage" and place and place.command is None:
        yield from _impossible_stages(draft, place)
    elif finding.rule == "timeline.not-rising" and place and (signal := draft.signal(place)):
        signals = signals_on(draft, place.packets, draft.packet(place).queue)
        below = max((each.value for other, each in signals if other.packet < place.packet), default=0)
        above = min((each.value for other, each in signals if other.packet > place.packet), default=1 << 64)
        awaited = [wait.value for _, wait in _waits_in(draft, place.packets) if wait.queue == draft.packet(place).queue]
        for value in dict.fromkeys([*sorted(value for value in awaited if below < value < above)[:2], below + 1]):
            yield Slip(ONE_FIELD, (Edit("set_signal", place, signal=replace(signal, value=value)),), uncovers=True)
    elif finding.rule == "timeline.never-signalled" and place:
        yield from _other_timelines(draft, [(place, dict(draft.waits(place))[place])])
    elif finding.rule == "timeline.cycle" and place:
        waits = [(p, wait) for p, wait in _waits_in(draft, place.packets) if not wait.frames_ago and not wait.outside]
        waits = [(p, wait) for p, wait in waits if draft.packet(p).queue in finding.about.queues]
        yield from _other_timelines(draft, [(p, wait) for p, wait in waits if _met_by(draft, p, wait) >= p.packet][:8])


def _waits_in(draft: Draft, packets: str) -> Iterator[tuple[Place, Wait]]:
    return (each for n in range(len(draft.lists[packets])) for each in draft.waits(Place(n, packets=packets)))


def _met_by(draft: Draft, place: Place, wait: Wait) -> int:
    signals = signals_on(draft, place.packets, wait.queue)
    return next((other.packet for other, signal in signals if signal.value >= wait.value > 0), -1)


def _other_timelines(draft: Draft, waits: Sequence[tuple[Place, Wait]]) -> Iterator[Slip]:
    """For waits that are never met. One that goes comes back as what the findings then ask for."""
    yield from in_turns(_lower_values(draft, place, wait) for place, wait in waits)
    yield from in_turns(_signals_for(draft, place, wait) for place, wait in waits)
    for place, wait in waits:
        for queue in draft.queue_ids[:-1]:
            if queue != wait.queue and any(
                each.value == wait.value for _, each in signals_on(draft, place.packets, queue)
            ):
                yield Slip(ONE_FIELD, (Edit("set_wait", place, wait=replace(wait, queue=queue)),))
    for place, _ in waits:
        yield Slip(ONE_FIELD, (Edit("remove_wait", place),), uncovers=True)


def _lower_values(draft: Draft, place: Place, wait: Wait) -> Iterator[Slip]:
    """Those of the last few signals that are submitted before it, and of the last few of all; the lowest first."""
    signals = [] if wait.outside else signals_on(draft, place.packets, wait.queue)
    lower = [(at, signal.value) for at, signal in signals if signal.value < wait.value]
    before = [(at, value) for at, value in lower if at.packet < place.packet]
    for value in sorted({value for _, value in before[-_NEAR:] + lower[-_NEAR:]}):
        yield Slip(ONE_FIELD, (Edit("set_wait", place, wait=replace(wait, value=value)),))


def _signals_for(draft: Draft, place: Place, wait: Wait) -> Iterator[Slip]:
    """Where no signal has the very value of a wait: a packet without one gets it, or the one below it rises."""
    names = draft.lists.keys() - {"$.recovery"} if wait.frames_ago or place.packets == "$.recovery" else [place.packets]
    for name in [] if wait.outside else sorted(names):
        signals = signals_on(draft, name, wait.queue)
        if any(signal.value == wait.value for _, signal in signals):
            continue
        first, below = max(((p.packet, each.value) for p, each in signals if each.value < wait.value), default=(0, 0))
        end = min((p.packet for p, each in signals if each.value > wait.value), default=len(draft.lists[name]))
        packets = [packet for packet in draft.packets_on(name, wait.queue) if first <= packet.packet < end]
        for packet in sorted(packets, key=lambda packet: not draft.signal(packet))[: _NEAR + 1]:
            old = draft.signal(packet)
            if not old or (wait.value == below + 1 and not _is_awaited(draft, name, wait.queue, old.value)):
                signal = replace(old or Signal(0), value=wait.value)
                yield Slip(ONE_FIELD, (Edit("set_signal", packet, signal=signal),))


def _is_awaited(draft: Draft, packets: str, queue: str, value: int) -> bool:
    return any((wait.queue, wait.value) == (queue, value) for _, wait in _waits_in(draft, packets))


def _impossible_stages(draft: Draft, place: Place) -> Iterator[Slip]:
    packet = draft.packet(place)
    capabilities = draft.plan.queues[draft.queue_ids.index(packet.queue)].capabilities

    def possible(stages: Mask) -> Mask:
        return tuple(stage for stage in stages if queue_has_stage(capabilities, stage)) or ALL_COMMANDS

    waits = [(at, wait) for at, wait in draft.waits(place) if possible(wait.stages) != wait.stages]
    edits = [Edit("set_wait", at, wait=replace(wait, stages=possible(wait.stages))) for at, wait in waits]
    if (signal := draft.signal(place)) and possible(signal.stages) != signal.stages:
        edits.append(Edit("set_signal", place, signal=replace(signal, stages=possible(signal.stages))))
    yield Slip(ONE_FIELD * len(edits), tuple(edits), uncovers=True)


def _missing_semaphores(draft: Draft, finding: Finding) -> Iterator[Slip]:
    """The acquire belongs to the first packet that names the image, and the present to the last."""
    image, graph, edits = draft.resource(finding).id, draft.graph, []
    for name in draft.lists.keys() - {"$.recovery"}:
        packets = draft.lists[name]
        naming = {place.packet for place in draft.entries_naming(name, None, image)}
        for position, packet in enumerate(packets):
            tasks = (graph.task_index[command.task] for command in packet.commands if command.task)
            if any(use.resource == finding.index for task in tasks for use in graph.own_uses(task)):
                naming.add(position)
        operation = SwapchainOperation(image)
        if naming and all(each.resource != image for packet in packets for each in packet.acquires):
            place = Place(min(naming), None, len(packets[min(naming)].acquires), name)
            edits.append(Edit("set_acquire", place, operation=operation))
        if naming and all(each.resource != image for packet in packets for each in packet.presents):
            place = Place(max(naming), None, len(packets[max(naming)].presents), name)
            edits.append(Edit("set_present", place, operation=operation))
    yield Slip(ADDING, tuple(edits), uncovers=True)


def of_semaphores(draft: Draft, finding: Finding, _others: Sequence[Finding]) -> Iterator[Slip]:
    """For two accesses, or two tasks, that the semaphores between them fail to order."""
    earlier, later = finding.earlier, finding.later
    if finding.lacks_dependency and earlier and later and earlier.step:
        if 0 <= later.rank < earlier.rank:
            earlier, later = later, earlier
        source, waiter = earlier.step, later.step
        made, held = onward_from(draft, earlier), leading_to(draft, later)
    elif len(finding.steps) == 2:
        (source, waiter), made, held = finding.steps, ALL_COMMANDS, ALL_COMMANDS
    else:
        return
    queue, ago = draft.queue_ids[source.queue], waiter.frame - source.frame
    packets = [p for p in draft.packets_on(waiter.packets, draft.queue_ids[waiter.queue]) if p.packet <= waiter.packet]
    waits = [each for packet in packets[: -_NEAR - 1 : -1] for each in draft.waits(packet) if not each[1].outside]
    signals = signals_on(draft, source.packets, queue)
    after = [(place, signal) for place, signal in signals if place.packet >= source.packet][:_NEAR]
    below = [(place, signal) for place, signal in signals if place.packet < source.packet][-1:]
    own = Place(source.packet, packets=source.packets)
    for place, signal in below if not draft.signal(own) else ():
        yield Slip(ONE_FIELD, (Edit("set_signal", place), Edit("set_signal", own, signal=signal)))
    for place, wait in waits:
        changes = [replace(wait, frames_ago=ago)] if wait.frames_ago > ago else []
        if after and queue != HOST_QUEUE and wait.queue != queue and wait.value >= after[0][1].value:
            changes.append(replace(wait, queue=queue))
        if after and (wait.queue, wait.frames_ago) == (queue, ago) and wait.value < after[0][1].value:
            changes.append(replace(wait, value=after[0][1].value))
        yield from (Slip(ONE_FIELD, (Edit("set_wait", place, wait=changed),)) for changed in changes)
    new = Place(waiter.packet, None, len(list(draft.waits(waiter))), waiter.packets)
    following = [p for p in draft.packets_on(waiter.packets, draft.queue_ids[waiter.queue]) if p.packet > waiter.packet]
    for place, wait in (each for packet in following[:1] for each in draft.waits(packet) if each[1].queue == queue):
        if after and wait.value == after[0][1].value and (place.entry or 0) < len(draft.packet(place).waits):
            yield Slip(ONE_FIELD, (Edit("remove_wait", place), Edit("set_wait", new, wait=wait)), uncovers=True)
    for place, wait in waits:
        for stages in _wider(wait.stages, [held, *_stages_in(draft, place, "src")]):
            yield Slip(
                cost_of_changing(wait, wider := replace(wait, stages=stages)), (Edit("set_wait", place, wait=wider),)
            )
    for place, signal in after:
        for stages in _wider(signal.stages, [made, *_stages_in(draft, place, "dst")[::-1]]):
            longer = replace(signal, stages=stages)
            yield Slip(cost_of_changing(signal, longer), (Edit("set_signal", place, signal=longer),))
    if after and source.queue != waiter.queue:
        wait = Wait(queue, after[0][1].value, frames_ago=ago)
        yield Slip(ADDING + 0.01, (Edit("set_wait", new, wait=wait),))
    for place, wait in (each for each in waits if each[1].queue != queue):  # it may be a link in a longer chain
        for _, signal in [each for each in signals_on(draft, place.packets, wait.queue) if each[1].value > wait.value][
            :1
        ]:
            yield Slip(REMOVING, (Edit("set_wait", place, wait=replace(wait, value=signal.value)),))


def _stages_in(draft: Draft, packet: Place, side: str) -> list[Mask]:
    """One side's stages, of the packet's entries."""
    places = draft.entries_naming(packet.packets, draft.packet(packet).queue, ANY_RESOURCE)
    return [getattr(draft.entry(Spot(place)), f"{side}_stages") for place in places if place.packet == packet.packet]


def _wider(stages: Mask, more: list[Mask]) -> list[Mask]:
    named = [mask for mask in dict.fromkeys(more) if mask != ALL_COMMANDS and union(stages, mask) != stages]
    return [] if stages == ALL_COMMANDS else [*(union(stages, mask) for mask in named[:_NEAR]), ALL_COMMANDS]
