"""Step 3: the synchronization that a schedule needs.

Read `steps` for the words. `frames` walks the schedule, and `state`, `tracking` and `requests` decide what each step
must follow. `packets`, `waits`, `barriers`, `entries` and `assembly` turn that into a plan. Leave `acquires`,
`final_states` and `aliases` for last: they add imports, presentation and shared memory.
"""

from syncproof_model.documents import Plan, Repeat, ResolvedGraph, Topology

from ..dependencies import Uses
from ..options import Options
from ..schedule import Schedule
from .assembly import recovery_packets, write_packets
from .frames import Frames
from .packets import form_blocks, form_packets, require_waits_allowed
from .state import States
from .waits import place_waits

__all__ = ["States", "synchronize"]


def synchronize(
    graph: ResolvedGraph, topology: Topology, uses: Uses, schedule: Schedule, options: Options
) -> tuple[Plan, States]:
    """The plan, and the state in which its first frame leaves each cell."""
    frames = Frames(graph, topology.queues, uses, schedule, repeats=options.in_flight is not None).track()
    timelines = frames[0].timelines
    if options.explicit_submit:
        for frame in frames:
            require_waits_allowed(frame.steps.values(), timelines, schedule.packets)
    blocks = [form_blocks(frame.steps.values(), timelines, schedule.packets) for frame in frames]
    place_waits(blocks, timelines, options)
    packets = [form_packets(frame, timelines, schedule.packets) for frame in blocks]
    first, *later = write_packets(graph, timelines, packets, options.image_barriers)

    repeat = None
    if options.in_flight:  # a plan lists the packets of later frames only if they differ
        repeat = Repeat(options.in_flight, None if later[0] == first else later[0])
    recovery = recovery_packets(graph, topology.queues, schedule.recovery)
    plan = Plan(topology.queues, first, schedule.memory, repeat=repeat, recovery=recovery, features=topology.features)
    return plan, frames[0].states
