"""The reference compiler: from a graph and a topology to a plan, in three steps.

1. `dependencies/` finds what must precede what.
2. `scheduling/` chooses where and when each task runs.
3. `synchronization/` derives the waits, signals and barriers that this choice needs.

The first and the last make a plan right, and can be read without the second. `optimizations/` holds what they could do
without, and `reports/` explains a finished plan. `docs/compiler.md` follows one graph through the steps.
"""

from syncproof_model.documents import Graph, Plan, ResolvedGraph, Topology, resolve_graph
from syncproof_model.documents.collector import collector_paused
from syncproof_model.documents.features import on_device

from .dependencies import find_dependencies, find_uses
from .optimizations.pools import find_pools, with_first_members_only, with_whole_pools
from .options import DeviceMemory, Options, Requirement, require_valid
from .reports.analysis import Analysis, Dependency, Reason, analyse
from .reports.compilation import Compilation, EndState, Score
from .reports.metrics import Metrics, measure
from .scheduling import legal_queues, schedule_tasks
from .synchronization import synchronize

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
    declared = resolve_graph(graph)
    require_valid(options, topology.queues)
    pools = find_pools(declared)
    graph = on_device(with_first_members_only(declared, pools), topology.features)

    # 1. What must precede what.
    uses = find_uses(graph, options.layouts)
    dependencies = find_dependencies(graph, uses)

    # 2. Where and when tasks run.
    legal = legal_queues(graph, topology)
    schedule = schedule_tasks(graph, topology.queues, legal, uses, dependencies, options)

    # 3. The synchronization that follows.
    plan, end_states = synchronize(graph, topology, uses, schedule, options)

    return Compilation(declared, with_whole_pools(plan, pools), options, uses, dependencies, legal, end_states, pools)
