"""A plan with the reasons behind it. All but the plan is worked out on request, so compiling does not pay for it."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product

import msgspec

from syncproof_model.documents import HOST_QUEUE, Plan, Region, ResolvedGraph
from syncproof_model.documents.ranges import Span, common_spans, regions_of
from syncproof_model.documents.resources import has_owner

from ..dependencies import Dependencies, Uses
from ..optimizations.pools import Pools
from ..options import Options
from ..scheduling import Choice
from ..synchronization import States
from .analysis import Analysis


class Score(msgspec.Struct, frozen=True):
    """How well a queue suits a task, with all other tasks where the plan has them."""

    overlap: float
    """The cost of the work on other queues that has no path to or from the task."""
    load: float
    """The cost of the other work on this queue, and its load from the options."""
    incoming: int
    outgoing: int
    """Reduced edges that would cross queues."""
    ownership: int
    """Pairs of a neighbour and an exclusive resource whose contents would cross families."""

    @property
    def total(self) -> float:
        return self.overlap - self.load - self.incoming - self.outgoing - self.ownership


class EndState(msgspec.Struct, frozen=True):
    """Where a frame leaves part of a resource. A range that was handed off has the family that it was released to."""

    region: Region
    layout: str | None
    family: int | None
    previous: bool


class Compilation(Analysis):
    def __init__(
        self,
        graph: ResolvedGraph,
        plan: Plan,
        options: Options,
        uses: Uses,
        dependencies: Dependencies,
        legal: Sequence[Choice],
        states: States,
        pools: Pools,
    ) -> None:
        super().__init__(graph, uses, dependencies)
        self.plan, self.options = plan, options
        self._legal, self._states, self._pools = legal, states, pools

    @cached_property
    def queue_of(self) -> dict[str, str]:
        packets = (*self.plan.packets, *self.plan.recovery)
        return {command.task: packet.queue for packet in packets for command in packet.commands if command.task}

    @cached_property
    def end_states(self) -> dict[str, list[EndState]]:
        found: dict[str, list[EndState]] = {}
        for resource in self._uses.resources:
            alike: dict[tuple[str | None, int | None], list[Span]] = {}
            for piece in self._states[resource].pieces:
                state = piece.value
                alike.setdefault((state.layout, state.owner), []).append((piece.start, piece.end))
            found.setdefault(resource.info.id, []).extend(
                EndState(region, layout, family, resource.previous)
                for (layout, family), spans in alike.items()
                for region in regions_of(resource.info, spans)
            )
        return found | {name: found[first] for first, others in self._pools.items() for name in others}

    def legal_queues(self, task: str) -> list[str]:
        ids = [*(queue.id for queue in self.plan.queues), HOST_QUEUE]
        return [ids[position] for position in self._legal[self.graph.task_index[task]]]

    def scores(self, task: str) -> dict[str, Score]:
        """For each queue that could run the task. Recovery tasks weigh nothing."""
        tasks, index = self.graph.tasks, self.graph.task_index[task]
        family_of = {queue.id: queue.family for queue in self.plan.queues}
        placed = [self.queue_of[other.id] for other in tasks]
        related = self.paths.related(index)
        load, unrelated = dict.fromkeys([*family_of, HOST_QUEUE], 0.0), dict.fromkeys([*family_of, HOST_QUEUE], 0.0)
        for position, other in enumerate(tasks):
            if position != index and not other.recovery:
                load[placed[position]] += other.cost
                unrelated[placed[position]] += other.cost * (position not in related)
        producers, consumers = self.paths.direct[index], self.paths.consumers[index]
        carried = [(other, self._carried(other, index)) for other in producers]
        carried += [(other, self._carried(index, other)) for other in consumers]
        return {
            queue: Score(
                overlap=0 if tasks[index].recovery else sum(unrelated.values()) - unrelated[queue],
                load=load[queue] + self.options.queue_loads.get(queue, 0),
                incoming=sum(placed[other] != queue for other in producers),
                outgoing=sum(placed[other] != queue for other in consumers),
                ownership=sum(
                    count
                    for other, count in carried
                    if HOST_QUEUE not in (queue, placed[other]) and family_of[placed[other]] != family_of[queue]
                ),
            )
            for queue in self.legal_queues(task)
        }

    def _carried(self, earlier: int, later: int) -> int:
        """How many exclusive resources bring contents from one task to the other."""
        pairs = product(self.graph.uses[earlier], self.graph.uses[later])
        shared = {
            a.resource
            for a, b in pairs
            if a.resource == b.resource and b.mode.needs_contents and common_spans(a.spans, b.spans)
        }
        return sum(has_owner(self.graph.resources[index]) for index in shared)
