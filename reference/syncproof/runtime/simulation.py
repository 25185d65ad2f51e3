"""Running a plan with no device, for its receipt."""

import contextlib
from collections.abc import Callable, Collection
from typing import Any

from syncproof.runtime.backend.bindings import SwapchainImage
from syncproof.runtime.backend.simulated import SimulatedBackend, failing
from syncproof.runtime.declaring.declaration import Declaration
from syncproof.runtime.errors import Rejected
from syncproof.runtime.programs.admission import Checker
from syncproof.runtime.scheduler import Scheduler
from syncproof_model.documents import Graph, Plan, Receipt, ResolvedGraph, Topology


def simulate(
    graph: Graph,
    plan: Plan,
    rejections: Collection[int] = (),
    frames: int = 1,
    retry: bool = True,
    checker: Checker | None = None,
) -> Receipt:
    """The reference runtime's receipt for `frames` frames, when the driver rejects the calls with these ordinals.

    With `retry`, a rejected packet is offered again. Without, its attempt ends: the frame is attempted again if
    nothing of it was accepted, and otherwise recovery ends the receipt.
    """
    backend = SimulatedBackend(Topology(plan.queues))
    with Scheduler(backend) as scheduler:
        for queue, value in sorted({(completion.queue, completion.value) for completion in graph.completions}):
            scheduler.submit_outside(queue, value=value)
        backend.fault = failing({("submit", ordinal): Rejected("scripted") for ordinal in rejections})
        program = scheduler.admit(Declaration(graph), plan, receipt=True, checker=checker)
        resources = stand_ins(graph)
        while program.frames < frames and not program.spent:
            with contextlib.suppress(Rejected):
                scheduler.execute(program, resources, retries=len(rejections) if retry else 0)
        return program.receipt()


def stand_ins(graph: Graph | ResolvedGraph) -> dict[str, Any]:
    """Something to bind to each resource."""
    forms: dict[str, Callable[[], object]] = {
        "double_buffered": lambda: (object(), object()),
        "swapchain": lambda: SwapchainImage(object()),
    }
    return {r.id: forms.get(r.lifetime, object)() for r in graph.resources if r.kind != "domain"}
