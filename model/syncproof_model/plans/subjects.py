"""What an engine is given to judge: a plan, and the run that a receipt records."""

from typing import NamedTuple

from ..documents import Graph, Plan, Receipt, ResolvedGraph, resolve_graph, resolve_plan, resolve_receipt
from .barriers import Entries
from .lifecycle import check_lifecycle
from .placement import check_placement
from .receipts import check_submissions
from .steps import Flaws, Step
from .timeline import Frames, check_distant_waits, unroll


class Subject(NamedTuple):
    frames: Frames | None
    """None when there is nothing to run."""
    flaws: Flaws


def resolve(
    graph: Graph | ResolvedGraph, plan: Plan, receipt: Receipt | None
) -> tuple[ResolvedGraph, Plan, Receipt | None]:
    graph = resolve_graph(graph)
    plan = resolve_plan(graph, plan)
    return graph, plan, receipt and resolve_receipt(graph, plan, receipt)


def of_plan(graph: ResolvedGraph, plan: Plan) -> Subject:
    flaws = Flaws()
    check_placement(graph, plan, flaws)
    check_distant_waits(graph, plan, flaws)
    _check_recovery(graph, plan, flaws)
    return Subject(unroll(graph, plan), flaws)


def of_receipt(graph: ResolvedGraph, plan: Plan, receipt: Receipt) -> tuple[Flaws, Subject]:
    """What is wrong with its bookkeeping, and its run."""
    flaws, in_run = Flaws(), Flaws()
    run = check_submissions(graph, plan, receipt, flaws, in_run)
    check_lifecycle(plan, receipt, flaws)
    return flaws, Subject(run, in_run)


def _check_recovery(graph: ResolvedGraph, plan: Plan, flaws: Flaws) -> None:
    """No frame runs these packets, but their barriers must be valid Vulkan too."""
    entries, numbers = Entries(graph, plan, flaws), {queue.id: n for n, queue in enumerate(plan.queues)}
    for position, packet in enumerate(plan.recovery):
        for index, command in enumerate(packet.commands):
            if command.barriers:
                entries.of(command.barriers, Step(0, numbers[packet.queue], "$.recovery", position, index))
