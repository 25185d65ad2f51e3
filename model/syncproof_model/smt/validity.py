"""The rules that a plan breaks by how it is written, whatever the execution. They need no solver."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ..documents import (
    HOST_QUEUE,
    Barrier,
    InvalidInput,
    Packet,
    Place,
    Plan,
    Queue,
    ResolvedGraph,
    Resource,
    Violation,
    primary_queue,
)
from ..documents.ranges import aspect_at, spans_of
from ..documents.resources import starts_of
from ..tables.accesses import can_make
from ..tables.layouts import NEVER_A_TARGET, suits
from ..tables.names import Mask
from ..tables.stages import HOST, queue_can_run, queue_has_stage
from .entries import changes_layout, half_of, spans_in_bounds, without_ignored_masks
from .faults import violation
from .timelines import Signals

Problems = Iterator[tuple[str, str]]
"""Rules, each with what is wrong."""


def check_validity(graph: ResolvedGraph, plan: Plan) -> Iterator[Violation]:
    for name, packets in plan.packet_lists().items():
        for position, packet in enumerate(packets):
            yield from check_packet(graph, plan, packet, Place(position, packets=name))
    for frame in range(2 if plan.repeat else 1):
        yield from _check_frame(graph, plan.frame(frame), frame)
    yield from _check_distant_waits(plan)
    yield from _check_memory(graph, plan)
    yield from _check_handoffs(graph, plan)


def check_packet(graph: ResolvedGraph, plan: Plan, packet: Packet, place: Place) -> Iterator[Violation]:
    queue = next((queue for queue in plan.queues if queue.id == packet.queue), None)

    def report(problems: Problems, at: Place, task: str | None = None, resource: str | None = None) -> list[Violation]:
        tasks = [] if task is None else [task]
        return [
            violation(rule, f"{at}: {problem}", tasks=tasks, resource=resource, queues=[packet.queue], place=at)
            for rule, problem in problems
        ]

    if queue:
        yield from report(_semaphore_problems(plan, packet, queue), place)
    for position, command in enumerate(packet.commands):
        if command.task is not None:
            at = Place(place.packet, position, packets=place.packets)
            yield from report(_task_problems(graph, graph.task_index[command.task], packet, queue), at, command.task)
        for number, entry in enumerate(command.barriers or ()):
            assert queue
            resource = None if entry.resource is None else graph.resources[graph.resource_index[entry.resource]]
            at = Place(place.packet, position, number, place.packets)
            yield from report(_entry_problems(entry, resource, queue), at, resource=entry.resource)


def _semaphore_problems(plan: Plan, packet: Packet, queue: Queue) -> Problems:
    masks = [wait.stages for wait in packet.waits] + [each.stages for each in packet.acquires + packet.presents]
    for stages in masks + ([packet.signal.stages] if packet.signal else []):
        yield from _stage_problems(stages, queue)
        if HOST in stages:
            yield "barrier.host-stage", "a wait or a signal names the HOST stage"
    if packet.presents and queue != primary_queue(plan.queues):
        yield "queue.present", f"{queue.id} presents, but is not the primary graphics queue"


def _stage_problems(stages: Mask, queue: Queue) -> Problems:
    for stage in stages:
        if not queue_has_stage(queue.capabilities, stage):
            yield "queue.stage", f"{queue.id} does not support the stage {stage}"


def _task_problems(graph: ResolvedGraph, position: int, packet: Packet, queue: Queue | None) -> Problems:
    task = graph.tasks[position]
    if graph.on_host(position) != (packet.queue == HOST_QUEUE):
        yield "queue.capability", f"task {task.id!r} is on {packet.queue}, and only tasks at HOST run on the host"
    elif queue:
        modes = dict.fromkeys(use.mode for use in graph.uses[position])
        lacking: list[str] = [need for need in task.needs if need not in queue.capabilities]
        lacking += [mode.stage for mode in modes if not queue_can_run(queue.capabilities, mode.stage, mode.aspects)]
        if lacking:
            yield "queue.capability", f"task {task.id!r} needs {lacking[0]}, which {queue.id} cannot run"
    if task.queue not in (None, packet.queue):
        yield "queue.pin", f"task {task.id!r} is pinned to {task.queue}, but runs on {packet.queue}"
    if (task.join or task.recovery) and not packet.join:
        yield "plan.join", f"task {task.id!r} joins the other queues, but its packet does not"


def _entry_problems(entry: Barrier, resource: Resource | None, queue: Queue) -> Problems:
    half = half_of(entry, queue)
    masks = without_ignored_masks(entry, half)
    if half and HOST in entry.src_stages + entry.dst_stages:
        yield "barrier.host-stage", f"the {half} names the HOST stage"
    for stages, accesses in (masks.src_stages, masks.src_access), (masks.dst_stages, masks.dst_access):
        yield from _stage_problems(stages, queue)
        for access in accesses:
            if not can_make(stages, access):
                yield "barrier.access", f"{'|'.join(stages) or 'NONE'} never makes the access {access}"
    yield from _range_problems(entry, resource)
    yield from _family_problems(entry, resource, queue)
    if entry.old_layout is None and entry.new_layout is None:
        return
    if entry.old_layout is None or entry.new_layout is None or not (resource and resource.format):
        yield "barrier.layout", "layouts come in pairs, and on images only"
    elif half or changes_layout(entry):
        if entry.new_layout in NEVER_A_TARGET:
            yield "barrier.layout", f"no transition leads to {entry.new_layout}"
        for aspect in sorted({aspect_at(resource, start) for start, _ in spans_in_bounds(resource, entry)}):
            for layout in entry.old_layout, entry.new_layout:
                if not suits(layout, aspect):
                    yield "barrier.layout", f"{layout} is not a layout for the {aspect} aspect"


def _range_problems(entry: Barrier, resource: Resource | None) -> Problems:
    if entry.previous and not (resource and resource.lifetime == "double_buffered"):
        yield "barrier.range", "only a double-buffered resource has a previous copy"
    if resource:
        try:
            spans_of(resource, entry)
        except InvalidInput as error:
            yield "barrier.range", error.cause
    elif entry.bytes or entry.mips or entry.layers or entry.aspects:
        yield "barrier.range", "a global barrier has no range"


def _family_problems(entry: Barrier, resource: Resource | None, queue: Queue) -> Problems:
    families = entry.src_family, entry.dst_family
    if entry.src_family == entry.dst_family:
        return
    if None in families or resource is None or resource.kind == "domain":
        yield "barrier.family", "families come in pairs, and on resources with memory only"
    elif resource.sharing == "concurrent":
        yield "ownership.concurrent", f"{resource.id!r} is concurrent, so it cannot be released or acquired"
    elif queue.family not in families:
        yield "barrier.family", f"{queue.id} is in neither family {entry.src_family} nor family {entry.dst_family}"


def _check_frame(graph: ResolvedGraph, packets: Sequence[Packet], frame: int) -> Iterator[Violation]:
    runs = Counter(command.task for packet in packets for command in packet.commands)
    for task in graph.tasks:
        wanted = 0 if task.recovery or (task.once and frame) else 1
        if runs[task.id] != wanted:
            rule = "plan.missing" if runs[task.id] < wanted else "plan.repeated"
            message = f"task {task.id!r} runs {runs[task.id]} times in frame {frame}, where it must run {wanted}"
            yield violation(rule, message, tasks=[task.id], frame=frame)
    acquired = Counter(each.resource for packet in packets for each in packet.acquires)
    presented = Counter(each.resource for packet in packets for each in packet.presents)
    for name in (resource.id for resource in graph.resources if resource.lifetime == "swapchain"):
        if (acquired[name], presented[name]) != (1, 1):
            message = f"frame {frame} acquires {name!r} {acquired[name]} times and presents it {presented[name]} times"
            yield violation("plan.swapchain", message, resource=name, frame=frame)


def _check_distant_waits(plan: Plan) -> Iterator[Violation]:
    """A wait may look further back than the unrolled frames. Sooner or later it looks at each kind of frame."""
    distant = [wait for packet in plan.frame(1) for wait in packet.waits if wait.frames_ago and wait.value]
    for frame in range(2 if plan.repeat else 0):
        signals = Signals(plan.frame(frame))
        for wait in distant:
            if signals.meeting(wait) is None:
                message = f"a later frame waits for {wait.queue} to reach {wait.value}, which frame {frame} never does"
                yield violation("timeline.never-signalled", message, queues=[wait.queue], frame=frame)


def _check_memory(graph: ResolvedGraph, plan: Plan) -> Iterator[Violation]:
    placed = [(each, graph.resources[graph.resource_index[each.resource]]) for each in plan.memory or ()]
    for span, resource in placed:
        if span.size < (resource.size or 0):
            message = f"{resource.id!r} has {resource.size} bytes, but its span has {span.size}"
            yield violation("alias.span", message, resource=resource.id)
        for other, _ in placed if resource.lifetime == "double_buffered" else ():
            shared = min(span.offset + span.size, other.offset + other.size) - max(span.offset, other.offset)
            if other is not span and other.heap == span.heap and shared > 0:
                message = f"{resource.id!r} is double-buffered, so it cannot share memory with {other.resource!r}"
                yield violation("alias.live", message, resource=resource.id)


def _check_handoffs(graph: ResolvedGraph, plan: Plan) -> Iterator[Violation]:
    families = {queue.id: queue.family for queue in plan.queues}
    for resource in graph.resources:
        for start in starts_of(resource) if resource.initial else ():
            if start.release and start.completion:
                source = graph.completions[start.completion].queue
                if families.get(source) != start.family:
                    message = f"{resource.id!r} is released by {source}, which is not a queue of family {start.family}"
                    yield violation("ownership.handoff", message, resource=resource.id, queues=[source])
