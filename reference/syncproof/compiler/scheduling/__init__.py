"""Step 2: where and when tasks run, and in which memory.

Everything here is a choice. Step 3 derives the synchronization from whatever was chosen, so a poor choice makes a plan
slow, but not wrong. `schedule.py`, one folder up, says what a schedule must promise for that to hold.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from syncproof_model.documents import Queue, ResolvedGraph

from ..dependencies import Dependencies, Uses
from ..options import Options
from ..schedule import Schedule, primary_index
from .aliasing import find_footprints, place_resources
from .merging import Units, merge_tasks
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

    def forecast_with(options: Options) -> tuple[Units, Forecast]:
        units = merge_tasks(graph, dependencies, preferred_queues(graph, queues, legal, options))
        ranked = rank_units(graph, units, footprints, options)
        return units, place_units(graph, queues, uses, units, ranked, options)

    def duration(forecast: Forecast) -> float:
        return forecast.finish + forecast.crossings * options.crossing_cost

    units, forecast = forecast_with(options)
    if options.crossing_cost and forecast.crossings and options.default_queue is None:
        on_primary = forecast_with(replace(options, default_queue=queues[primary_index(queues)].id))
        units, forecast = min(on_primary, (units, forecast), key=lambda pair: duration(pair[1]))

    tasks = forecast.tasks
    memory, aliases = place_resources(graph, tasks, footprints, options) if options.alias else (None, [])
    recovery = {index: units.choices[index][0] for index, task in enumerate(graph.tasks) if task.recovery}
    return Schedule(tasks, recovery, memory, aliases, PacketPolicyRules(graph, dependencies, units, tasks, options))
