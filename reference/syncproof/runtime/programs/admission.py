"""From a declaration to a program: compile it or take the caller's plan, and check both against the device."""

from collections.abc import Callable

from msgspec.structs import replace

from syncproof.runtime.declaring.declaration import Declaration
from syncproof.runtime.errors import Unschedulable
from syncproof.runtime.programs.program import Program
from syncproof.runtime.timelines import Timelines
from syncproof.runtime.tracking.handoffs import require_match
from syncproof_model.documents import (
    InvalidInput,
    Packet,
    Plan,
    ResolvedGraph,
    Verdict,
    resolve_graph,
    resolve_plan,
)

Checker = Callable[[ResolvedGraph, Plan], Verdict]


def admit(
    declaration: Declaration, timelines: Timelines, make_plan: Callable[[ResolvedGraph], Plan], checker: Checker | None
) -> Program:
    declaration.freeze()
    try:
        graph = resolve_graph(declaration.graph)
        _require_outside_work(declaration, graph, timelines)
        plan = resolve_plan(graph, make_plan(graph))
        _require_queues(plan, timelines)
        program = Program(declaration, graph, plan, timelines)
    finally:
        declaration.thaw()
    if checker and (bare := _without_own_queue_waits(plan)) != plan:
        program.waits.barriers_suffice = checker(graph, bare).ok
    return program


def _require_outside_work(declaration: Declaration, graph: ResolvedGraph, timelines: Timelines) -> None:
    for name, handoff in declaration.handoffs.items():
        handoff.require_current(timelines.generation)
        require_match(graph, name, handoff)
    for completion in graph.completions.values():
        if completion.value > timelines.accepted.get(completion.queue, 0):
            raise Unschedulable(
                f"the completion {completion.id!r} is {completion.queue} = {completion.value}, "
                "which no accepted submission signals"
            )
    for position, task in enumerate(graph.tasks):
        if graph.on_host(position) and (code := declaration.callbacks.get(task.id)) and code.before_submit:
            raise InvalidInput(f"task {task.id!r} runs on the host, so it has no submission for a hook to add to")


def _require_queues(plan: Plan, timelines: Timelines) -> None:
    present = {queue.id: queue for queue in timelines.backend.topology.queues}
    for position, queue in enumerate(plan.queues):
        real = present.get(queue.id)
        if real is None or real.family != queue.family or not queue.capabilities <= real.capabilities:
            raise Unschedulable(f"the device has no queue like {queue.id!r}", f"$.queues[{position}]")


def _without_own_queue_waits(plan: Plan) -> Plan:
    def bare(packet: Packet) -> Packet:
        return replace(packet, waits=tuple(wait for wait in packet.waits if wait.queue != packet.queue))

    return plan.with_packet_lists({place: tuple(map(bare, packets)) for place, packets in plan.packet_lists().items()})
