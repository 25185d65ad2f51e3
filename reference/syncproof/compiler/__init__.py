"""The reference compiler: from a graph and a topology to a plan. `docs/compiler.md` walks through the passes."""

from syncproof_model.documents import Graph, Plan, Repeat, ResolvedGraph, Topology, resolve_graph
from syncproof_model.documents.collector import collector_paused
from syncproof_model.documents.features import on_device

from .aliasing import allocate, find_footprints
from .analysis import Analysis, Dependency, Reason, analyse
from .assembly import recovery_packets, write_packets
from .blocks import form_blocks
from .claims import find_claims
from .compilation import Compilation, EndState, Score
from .dependencies import find_dependencies
from .frames import Frames
from .metrics import Metrics, measure
from .options import DeviceMemory, Options, Requirement, require_valid
from .ordering import rank_units
from .packets import form_packets
from .pools import find_pools, with_others, without_others
from .queues import legal_queues, preferred_queues
from .reduction import Edges, Paths
from .schedule import schedule_units
from .units import form_units
from .waits import place_waits

__all__ = [
    "Analysis",
    "Compilation",
    "Dependency",
    "DeviceMemory",
    "EndState",
    "Metrics",
    "Options",
    "Reason",
    "Requirement",
    "Score",
    "analyse",
    "compile_graph",
    "compile_in_detail",
    "measure",
]

_DEFAULTS = Options()


@collector_paused()
def compile_graph(graph: Graph | ResolvedGraph, topology: Topology, options: Options = _DEFAULTS) -> Plan:
    """Plan `graph` so that every execution matches running its tasks in list order.

    Raises `InvalidInput` if the graph is not valid, or asks for something that the topology or the options rule out.
    """
    return compile_in_detail(graph, topology, options).plan


@collector_paused()
def compile_in_detail(graph: Graph | ResolvedGraph, topology: Topology, options: Options = _DEFAULTS) -> Compilation:
    """As `compile_graph`, with the reasons behind the plan."""
    whole = resolve_graph(graph)
    pools = find_pools(whole)
    graph, queues = on_device(without_others(whole, pools), topology.features), topology.queues
    require_valid(options, queues)

    # What must precede what.
    claims = find_claims(graph, options.layouts)
    dependencies = find_dependencies(graph, claims)

    # Where, when and in which memory. Any outcome of these passes leads to a right plan.
    legal = legal_queues(graph, queues, topology.features)
    units = form_units(graph, dependencies, preferred_queues(graph, queues, legal, options))
    footprints = find_footprints(graph, options.memory) if options.alias else {}
    ranked = rank_units(graph, units, footprints, options)
    slots = schedule_units(graph, queues, claims, units, ranked, options)
    allocations = allocate(graph, slots, footprints, options) if options.alias else []

    # The synchronization that this schedule needs.
    frames = Frames(graph, queues, claims, slots, allocations, options)
    tracked = frames.track()
    edges = Edges(Paths(dependencies), slots)
    blocks = [form_blocks(graph, slots, frame.steps, units, frames.lanes, edges, options) for frame in tracked]
    place_waits(blocks, frames.lanes, options)
    drafts = [form_packets(graph, frame, frames.lanes, edges, options.packets) for frame in blocks]
    packets, *later = write_packets(graph, queues, frames.lanes, drafts, options.image_barriers)
    plan = Plan(
        queues,
        packets,
        memory=tuple(allocation.placement for allocation in allocations) if options.alias else None,
        repeat=Repeat(options.in_flight, None if later[0] == packets else later[0]) if options.in_flight else None,
        recovery=recovery_packets(graph, queues, units.choices),
        features=topology.features,
    )
    return Compilation(whole, with_others(plan, pools), options, legal, edges.paths, claims, tracked[0].states, pools)
