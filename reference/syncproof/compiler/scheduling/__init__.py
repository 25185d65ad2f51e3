"""Step 2: where and when tasks run, and in which memory.

Everything here is a choice. Step 3 derives the synchronization from whatever was chosen, so a poor choice makes a plan
slow, but not wrong. `schedule.py`, one folder up, says what a schedule must promise for that to hold.

| module | decides |
| --- | --- |
| `queues` | on which queues each task may run |
| `merging` | which tasks are placed together, as one *unit* |
| `ranking` | an order of the units, which is the schedule if there is one queue |
| `simulation`, with `readiness` and `readers` | a queue and a time for each unit, if there are several |
| `aliasing`, with `heaps` | the memory of transient resources |
| `packet_policy`, with `paths` | which neighbours on a queue share a packet |

`tuning` has the constants.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from syncproof_model.documents import Queue, ResolvedGraph

from ..dependencies import Dependencies, Uses
from ..options import Options
from ..schedule import Schedule, primary_index
from .aliasing import find_footprints, place_resources
from .merging import merge_tasks
from .packet_policy import PacketPolicyRules
from .queues import Choice, legal_queues, preferred_queues
from .ranking import rank_units
from .simulation import Forecast, place_units

__all__ = ["Choice", "legal_queues", "schedule_tasks"]


def schedule_tasks(
    graph: ResolvedGraph,
    queues: Sequence[Queue],
    legal: list[Choice],
    uses: Uses,
    dependencies: Dependencies,
    options: Options,
) -> Schedule:
    footprints = find_footprints(graph, options.memory) if options.alias else {}

    def try_out(wishes: Options) -> Forecast:
        units = merge_tasks(graph, dependencies, preferred_queues(graph, queues, legal, wishes))
        return place_units(graph, queues, uses, units, rank_units(graph, units, footprints, wishes), wishes)

    forecast = try_out(options)
    # The simulation takes a wait to be free. Where it is not, keeping the work on the primary queue may be quicker.
    if options.crossing_cost and forecast.crossings and options.default_queue is None:
        on_primary = try_out(replace(options, default_queue=queues[primary_index(queues)].id))
        forecast = min(on_primary, forecast, key=lambda each: each.finish + each.crossings * options.crossing_cost)

    units, tasks = forecast.units, forecast.tasks
    memory, aliases = place_resources(graph, tasks, footprints, options) if options.alias else (None, [])
    recovery = {index: units.choices[index][0] for index, task in enumerate(graph.tasks) if task.recovery}
    return Schedule(tasks, recovery, memory, aliases, PacketPolicyRules(graph, dependencies, units, tasks, options))
