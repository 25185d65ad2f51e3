"""Guesses that a task, a packet or a resource is in the wrong place, while the barriers and semaphores are right."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

from msgspec.structs import replace

from ...documents import HOST_QUEUE, Edit, Place, Placement
from ...documents.plan import barriers_in
from ...documents.ranges import least_bytes
from ..search import Finding
from .draft import Draft
from .slips import ADDING, ANOTHER_QUEUE, NEW_MEMORY, ONE_FIELD, RESCHEDULING, Slip, in_turns

_MOST_SUSPECTS, _MOST_GAPS = 5, 12
_ALIGNMENT = 1 << 16
"""Of a resource that moves. No device is known to ask for more."""


def of_the_schedule(draft: Draft, findings: Sequence[Finding]) -> Iterator[Slip]:
    for finding in findings:
        if finding.rule == "plan.repeated" and finding.place:
            missing = [other.about.tasks[0] for other in findings if other.rule == "plan.missing"]
            for place in _runs_of(draft, finding.place.packets, finding.about.tasks[0])[::-1]:
                yield from (Slip(ONE_FIELD, (Edit("replace_task", place, task=task),)) for task in missing)
                yield Slip(ONE_FIELD, (Edit("remove_task", place),))
        elif finding.rule == "plan.missing":
            yield from _missing(draft, finding.about.tasks[0])
    suspects = _suspects(draft, findings)
    yield from in_turns(
        [
            _other_queues(draft, findings) if _is_misplaced(findings) else (),
            _other_turns(draft, findings),
            _swaps(draft, suspects),
            *(_moves(draft, place, task) for place, task in suspects),
        ]
    )


def _runs_of(draft: Draft, packets: str, task: str) -> list[Place]:
    return [
        Place(position, number, packets=packets)
        for position, packet in enumerate(draft.lists[packets])
        for number, command in enumerate(packet.commands)
        if command.task == task and ("task", Place(position, number, packets=packets)) not in draft.edits
    ]


# Tasks


def _missing(draft: Draft, task: str) -> Iterator[Slip]:
    declared = draft.graph.tasks[draft.graph.task_index[task]]
    names = ["$.recovery"] if declared.recovery else list(draft.lists)[: 1 if declared.once else -1]
    choices = [_gaps_for(draft, name, task) for name in names if not _runs_of(draft, name, task)]
    slips = [Slip(ADDING, tuple(_inserting(draft, gap, task) for gap in gaps)) for gaps in zip(*choices, strict=False)]
    yield from slips
    yield from (slip._replace(uncovers=True) for slip in slips[:1])


def _inserting(draft: Draft, gap: Place, task: str) -> Edit:
    taken = sum(
        edit.action == "insert_task" and replace(edit.place, entry=None) == gap for edit in draft.edits.values()
    )
    return Edit("insert_task", replace(gap, entry=taken), task=task)


def _suspects(draft: Draft, findings: Sequence[Finding]) -> list[tuple[Place, str]]:
    """The tasks that most findings name, each with its place."""
    tally: Counter[tuple[Place, str]] = Counter()
    for finding in findings:
        named = [access.step for access in (finding.later, finding.earlier) if access] + list(finding.steps)
        spots = [(draft.locate(step.place()), 2) for step in named if step and step.task is not None]
        spots += [(draft.spot_of(each), 1) for each in finding.history[-2:] if each.step and each.role.mode]
        if finding.text and finding.rule.startswith(("queue.", "plan.join")) and finding.place:
            spots.append((draft.locate(finding.place), 8))
        for (place, inserted), weight in spots:
            if (
                not inserted
                and place.command is not None
                and (task := draft.packet(place).commands[place.command].task)
            ):
                tally[place, task] += weight * (("task", place) not in draft.edits)
    return [suspect for suspect, weight in tally.most_common(_MOST_SUSPECTS) if weight]


def _swaps(draft: Draft, suspects: Sequence[tuple[Place, str]]) -> Iterator[Slip]:
    for (here, first), (there, second) in combinations(suspects, 2):
        cost = min(_cost_of_moving(draft, first, here, there), _cost_of_moving(draft, second, there, here))
        yield Slip(cost, (Edit("replace_task", here, task=second), Edit("replace_task", there, task=first)))


def _moves(draft: Draft, place: Place, task: str) -> Iterator[Slip]:
    """To a gap; or to the place of a task beside that gap, which then takes this one's."""
    gaps = [gap for gap in _gaps_for(draft, place.packets, task) if not _is_beside(gap, place)]
    for gap in gaps:
        yield Slip(_cost_of_moving(draft, task, place, gap), (Edit("remove_task", place), _inserting(draft, gap, task)))
        commands = draft.packet(gap).commands
        for number in range(max(0, (gap.command or 0) - 1), min((gap.command or 0) + 1, len(commands))):
            if (other := commands[number].task) and gap in gaps[:3]:
                yield from _swaps(draft, [(place, task), (replace(gap, command=number), other)])


def _cost_of_moving(draft: Draft, task: str, start: Place, goal: Place) -> float:
    """Another queue is no great step if the packet there is empty, or has barriers for the task."""
    graph, packet = draft.graph, draft.packet(goal)
    names = {graph.resources[use.resource].id for use in graph.own_uses(graph.task_index[task])}
    is_expected = not any(each.task for each in packet.commands) or any(
        e.resource in names for e in barriers_in([packet])
    )
    return (
        RESCHEDULING
        if packet.queue == draft.packet(start).queue
        else RESCHEDULING + ADDING
        if is_expected
        else ANOTHER_QUEUE
    )


def _is_beside(gap: Place, place: Place) -> bool:
    return gap.packet == place.packet and (gap.command or 0) - (place.command or 0) in (0, 1)


def _gaps_for(draft: Draft, packets: str, task: str) -> list[Place]:
    """Likely places, the best first: after the tasks that it follows, and beside barriers on what it uses."""
    graph, index = draft.graph, draft.graph.task_index[task]
    uses, declared = graph.own_uses(index), graph.tasks[index]
    written = {use.resource for use in uses if use.mode.writes}
    used, stages = {use.resource for use in uses}, {use.mode.stage for use in uses}
    names = {graph.resources[resource].id for resource in used} | {None}

    def conflicts(other: int) -> bool:
        if task in graph.tasks[other].after or graph.tasks[other].id in declared.after:
            return True
        return any(use.resource in (used if use.mode.writes else written) for use in graph.own_uses(other))

    listed = draft.lists[packets]
    tasks = [
        (n, graph.task_index[c.task]) for n, p in enumerate(listed) for c in p.commands if c.task and c.task != task
    ]
    rivals = {other for _, other in tasks if conflicts(other)}
    crossed = sum(other < index for other in rivals)  # at the start, it would run before all that it must follow
    scored: list[tuple[float, int, int]] = []
    for position, packet in enumerate(listed):
        commands, fits = packet.commands, _can_run(draft, packet.queue, index)
        prepared, distance = 0.0, len(graph.tasks)
        for number in range(len(commands) + 1):
            before, after = (
                commands[number - 1] if number else None,
                commands[number] if number < len(commands) else None,
            )
            if before and before.task and before.task != task:
                other = graph.task_index[before.task]
                crossed += (other in rivals) * (1 if other > index else -1)
                prepared, distance = prepared * (other not in rivals) * 0.99, abs(index - other)
            elif before and before.barriers:
                serving = [each for each in before.barriers if each.resource in names]
                prepared = prepared / 2 + sum(
                    bool(each.resource) / 2 + (not stages.isdisjoint(each.dst_stages)) for each in serving
                )
            flushed = sum(
                each.resource in names and not stages.isdisjoint(each.src_stages)
                for each in (after and after.barriers) or ()
            )
            alone = not any(command.task for command in commands[:20])
            if fits:
                scored.append(
                    (2 * crossed - prepared - flushed - alone + distance / len(graph.tasks), position, number)
                )
    return [Place(position, number, packets=packets) for _, position, number in _spread(draft, packets, sorted(scored))]


def _spread(draft: Draft, packets: str, ranked: list[tuple[float, int, int]]) -> list[tuple[float, int, int]]:
    """At most two gaps of one run of tasks, since no barrier tells them apart."""
    kept: list[tuple[float, int, int]] = []
    for score, position, number in ranked:
        commands = draft.lists[packets][position].commands
        alike = (p == position and all(c.task for c in commands[min(n, number) : max(n, number)]) for _, p, n in kept)
        if sum(alike) < 2:
            kept.append((score, position, number))
        if len(kept) == 2 * _MOST_GAPS:
            break
    return kept


def _can_run(draft: Draft, queue: str, task: int) -> bool:
    if queue == HOST_QUEUE or draft.graph.on_host(task):
        return queue == HOST_QUEUE and draft.graph.on_host(task)
    declared = draft.graph.tasks[task]
    capabilities = draft.plan.queues[draft.queue_ids.index(queue)].capabilities
    return declared.queue in (None, queue) and capabilities.issuperset(declared.needs)


# Packets


def _packets_of(findings: Sequence[Finding]) -> list[Place]:
    """Those that most findings name."""
    places = [finding.place for finding in findings if finding.place]
    places += [each.step.place() for finding in findings if (each := finding.earlier) and each.step]
    places += [step.place() for finding in findings for step in finding.steps]
    tally = Counter(Place(place.packet, packets=place.packets) for place in places)
    return [place for place, _ in tally.most_common(_MOST_SUSPECTS)]


def _is_misplaced(findings: Sequence[Finding]) -> bool:
    """Whether more speaks against the schedule than what missing synchronization would cause."""
    return any(each.text or each.rule in ("order.reversed", "ownership.unmatched") for each in findings)


def _other_queues(draft: Draft, findings: Sequence[Finding]) -> Iterator[Slip]:
    places = _packets_of(findings)
    for finding in findings:
        if finding.rule.startswith("timeline.") and finding.place:  # a signal may have gone to another timeline
            values = {wait.value for _, wait in draft.waits(finding.place)}
            packets = enumerate(draft.lists[finding.place.packets])
            places += [
                Place(n, packets=finding.place.packets) for n, p in packets if p.signal and p.signal.value in values
            ]
    for place in dict.fromkeys(places):
        packet = draft.packet(place)
        tasks = [draft.graph.task_index[command.task] for command in packet.commands if command.task]
        for queue in draft.queue_ids[:-1]:
            if packet.queue not in (queue, HOST_QUEUE) and all(_can_run(draft, queue, task) for task in tasks):
                signalled = [each.value for n in draft.packets_on(place.packets, queue) if (each := draft.signal(n))]
                if not (packet.signal and packet.signal.value in signalled):
                    yield Slip(
                        ONE_FIELD,
                        (Edit("set_queue", place, queue=queue),),
                    )


def _other_turns(draft: Draft, findings: Sequence[Finding]) -> Iterator[Slip]:
    for place in _packets_of(findings):
        count = len(draft.lists[place.packets])
        befores = [before for before in (place.packet - 1, place.packet + 2) if 0 <= before <= count]
        if any(finding.rule == "ownership.early" for finding in findings):
            befores += range(place.packet + 3, min(place.packet + _MOST_GAPS, count + 1))
        yield from (
            Slip(ONE_FIELD if _is_misplaced(findings) else RESCHEDULING, (Edit("move_packet", place, before=before),))
            for before in befores
        )


# Memory


def of_memory(draft: Draft, findings: Sequence[Finding]) -> Iterator[Slip]:
    """One resource of an overlap gets the first room in its heap that is free."""
    tally: Counter[int] = Counter()
    for finding in findings:
        if finding.index is not None and finding.rule.startswith("alias."):
            alias = finding.earlier and finding.earlier.alias
            tally.update([alias.resource.about.index, finding.index] if alias else [finding.index])
    edited = {edit.place.packet: edit.placement for edit in draft.edits.values() if edit.placement}
    memory = [edited.get(n, placement) for n, placement in enumerate(draft.plan.memory or ())]
    positions = {placement.resource: n for n, placement in enumerate(memory)}
    suspects = [draft.graph.resources[index] for index, _ in tally.most_common(_MOST_SUSPECTS)]
    for resource in sorted(suspects, key=lambda each: each.lifetime != "transient"):
        old = memory[positions[resource.id]]
        if resource.format is None or old.size >= least_bytes(resource):  # only the device knows an image's size
            moved = _in_free_room(replace(old, size=max(old.size, least_bytes(resource))), memory)
            yield Slip(
                NEW_MEMORY, (Edit("set_memory", Place(positions[resource.id], packets="$.memory"), placement=moved),)
            )


def _in_free_room(placement: Placement, memory: Sequence[Placement]) -> Placement:
    offset = 0
    others = (other for other in memory if other.heap == placement.heap and other.resource != placement.resource)
    for other in sorted(others, key=lambda other: other.offset):
        if offset + placement.size <= other.offset:
            break
        offset = max(offset, -(-(other.offset + other.size) // _ALIGNMENT) * _ALIGNMENT)
    return replace(placement, offset=offset)
