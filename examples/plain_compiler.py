"""A whole task graph compiler for several queues, with layouts and ownership transfers, in one file.

    syncproof conform --impl 'python examples/plain_compiler.py'

It takes the same three steps as the reference compiler, each in the plainest way. docs/plain-compiler.md walks through
it. From syncproof it borrows only the reading of documents and Vulkan's tables.
"""

import json
import sys
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from syncproof_model import documents as doc
from syncproof_model.documents.features import copies_depth, on_device
from syncproof_model.documents.ranges import aspect_at, regions_of, whole_of
from syncproof_model.documents.resources import has_owner, starts_of
from syncproof_model.tables.accesses import is_write
from syncproof_model.tables.layouts import allows
from syncproof_model.tables.stages import queue_can_run

OPTIMAL_LAYOUTS = (
    "SHADER_READ_ONLY_OPTIMAL",
    "TRANSFER_SRC_OPTIMAL",
    "TRANSFER_DST_OPTIMAL",
    "COLOR_ATTACHMENT_OPTIMAL",
    "DEPTH_STENCIL_ATTACHMENT_OPTIMAL",
)


def compile_graph(document: doc.Graph, topology: doc.Topology) -> doc.Plan:
    """Plan the graph so that every execution matches running its tasks in list order."""
    graph = on_device(doc.resolve_graph(document), topology.features)
    segments, usages = find_usages(graph)
    predecessors = find_dependencies(graph, usages)
    queues = assign_queues(graph, topology, predecessors)
    return synchronize(graph, topology, segments, usages, predecessors, queues)


# Step 1: what must precede what.


class Segment(NamedTuple):
    """Bytes of a buffer, or subresources of an image, that every use covers wholly or not at all."""

    resource: int
    start: int
    end: int


class Usage(NamedTuple):
    """All that one task does to one segment."""

    stages: frozenset[str]
    access: frozenset[str]
    writes: bool
    needs_contents: bool
    layout: str | None


def find_usages(graph: doc.ResolvedGraph) -> tuple[list[Segment], list[dict[Segment, Usage]]]:
    """Cut each resource at the edges of its uses. Returns the segments, and each task's usage of them."""
    edges = [{edge for span in whole_of(resource) for edge in span} for resource in graph.resources]
    for uses in graph.uses:
        for use in uses:
            edges[use.resource].update(edge for span in use.spans for edge in span)
    cuts = [sorted(each) for each in edges]

    usages = []
    for uses in graph.uses:
        modes = defaultdict(list)
        for use in uses:
            own = cuts[use.resource]
            for start, end in use.spans:
                for span in pairwise(own[bisect_left(own, start) : bisect_left(own, end) + 1]):
                    modes[Segment(use.resource, *span)].append(use.mode)
        usages.append({segment: combine(graph, segment, found) for segment, found in modes.items()})
    return [Segment(index, *span) for index, own in enumerate(cuts) for span in pairwise(own)], usages


def combine(graph: doc.ResolvedGraph, segment: Segment, modes: list[doc.Mode]) -> Usage:
    """No barrier can run inside a task, so its uses of a segment are one usage, in one layout."""
    resource, layout = graph.resources[segment.resource], None
    if resource.format:
        named = [mode.layout for mode in modes if mode.layout]
        made = tuple(sorted({access for mode in modes for _, access in mode.reads | mode.writes}))
        fitting = [each for each in OPTIMAL_LAYOUTS if allows(each, aspect_at(resource, segment.start), made)]
        layout = [*named, *fitting, "GENERAL"][0]
    return Usage(
        stages=frozenset(mode.stage for mode in modes),
        access=frozenset(access for mode in modes for access in mode.access),
        writes=any(mode.writes for mode in modes),
        # Writing depth may write stencil back as it was, and the reverse. `on_device` has added those uses.
        needs_contents=any(mode.needs_contents or mode.leaves == "as they were" for mode in modes),
        layout=layout,
    )


def find_dependencies(graph: doc.ResolvedGraph, usages: list[dict[Segment, Usage]]) -> list[set[int]]:
    """A task follows its `after`, the last writer of what it uses, and the readers since then of what it writes."""
    writer, readers, predecessors = {}, defaultdict(list), []
    for index, task in enumerate(graph.tasks):
        earlier = {graph.task_index[name] for name in task.after}
        for segment, usage in usages[index].items():
            if segment in writer:
                earlier.add(writer[segment])
            if usage.writes:
                earlier.update(readers.pop(segment, ()))
                writer[segment] = index
            else:
                readers[segment].append(index)
        predecessors.append(earlier)
    return predecessors


# Step 2: where and when tasks run. Any queue that can run a task would give a right plan.


def assign_queues(graph: doc.ResolvedGraph, topology: doc.Topology, predecessors: list[set[int]]) -> list[doc.Queue]:
    """In list order, each task goes to the queue where it could start first."""
    idle_at = dict.fromkeys(topology.queues, 0.0)
    finish, chosen = [], []
    for task, uses, earlier in zip(graph.tasks, graph.uses, predecessors, strict=True):
        modes = [use.mode for use in uses]
        needs = {*task.needs, "graphics"} if copies_depth(modes, topology.features) else set(task.needs)
        inputs_ready = max((finish[other] for other in earlier), default=0)
        start_on = {
            queue: max(idle_at[queue], inputs_ready)
            for queue in topology.queues
            if task.queue in (None, queue.id)
            and needs.issubset(queue.capabilities)
            and all(queue_can_run(queue.capabilities, mode.stage, mode.aspects) for mode in modes)
        }
        if not start_on:
            raise doc.InvalidInput(f"no queue can run {task.id!r}")
        queue = min(start_on, key=start_on.get)
        idle_at[queue] = start_on[queue] + task.cost
        finish.append(idle_at[queue])
        chosen.append(queue)
    return chosen


# Step 3: the synchronization that follows.


@dataclass
class Batch:
    """One `VkSubmitInfo2`: it waits, records one barrier call and at most one task, and signals."""

    queue: doc.Queue
    task: str | None = None
    waits: dict[str, int] = field(default_factory=dict)
    barriers: list[doc.Barrier] = field(default_factory=list)
    value: int = 0
    """What it signals on its queue's timeline semaphore. It is set when the batch is submitted."""

    def follow(self, earlier: "Batch") -> None:
        """Waits and signals are for `ALL_COMMANDS`, so they order transitions too, and make all writes visible."""
        if earlier.queue != self.queue:
            self.waits[earlier.queue.id] = max(earlier.value, self.waits.get(earlier.queue.id, 0))


@dataclass
class State:
    """Of a segment. A transition or a transfer counts as a write by the task that needed it."""

    layout: str | None
    owner: int | None
    write: list[tuple[Batch, Usage]] = field(default_factory=list)
    """The last one, if there was any."""
    reads: list[tuple[Batch, Usage]] = field(default_factory=list)
    """Those since."""


def synchronize(
    graph: doc.ResolvedGraph,
    topology: doc.Topology,
    segments: list[Segment],
    usages: list[dict[Segment, Usage]],
    predecessors: list[set[int]],
    queues: list[doc.Queue],
) -> doc.Plan:
    planner = Planner(graph, topology, segments)
    batches = []
    for task, usage_of, earlier, queue in zip(graph.tasks, usages, predecessors, queues, strict=True):
        batch = Batch(queue, task.id)
        for other in earlier:
            batch.follow(batches[other])
        for segment, usage in usage_of.items():
            planner.use(batch, segment, usage)
        batches.append(planner.submit(batch))
    planner.reach_final_states()
    return doc.Plan(topology.queues, tuple(planner.packets), features=topology.features)


class Planner:
    def __init__(self, graph: doc.ResolvedGraph, topology: doc.Topology, segments: list[Segment]) -> None:
        self.resources, self.queues, self.packets = graph.resources, topology.queues, []
        starts = [starts_of(resource)[0] for resource in graph.resources]
        self.states = {each: State(starts[each.resource].layout, starts[each.resource].family) for each in segments}

    def use(self, batch: Batch, segment: Segment, usage: Usage) -> None:
        """Add the waits and barriers that make `usage` safe in `batch`."""
        state = self.states[segment]
        family = batch.queue.family if has_owner(self.resources[segment.resource]) else None
        keeps_contents = usage.needs_contents and state.layout != "UNDEFINED"
        change = {}
        if usage.layout != state.layout:
            change = {"old_layout": state.layout if keeps_contents else "UNDEFINED", "new_layout": usage.layout}
        is_written = usage.writes or bool(change) or state.owner != family

        if keeps_contents and state.owner not in (None, family):
            # The old family releases the segment and the new one acquires it. Both name the same transition.
            change |= {"src_family": state.owner, "dst_family": family}
            release = Batch(self.queue_of(state.owner))
            self.add_barrier(release, segment, state.write + state.reads, None, change)
            batch.follow(self.submit(release))
            self.add_barrier(batch, segment, [], usage, change)
        else:
            self.add_barrier(batch, segment, state.write + state.reads if is_written else state.write, usage, change)

        if is_written:
            self.states[segment] = State(usage.layout, family, write=[(batch, usage)])
        else:
            state.reads.append((batch, usage))

    def add_barrier(self, batch: Batch, segment: Segment, sources: list, usage: Usage | None, change: dict) -> None:
        """Order `usage` after `sources`: by a wait for those on other queues, and by a barrier for the rest."""
        src_stages, src_access = set(), set()
        for earlier, source in sources:
            batch.follow(earlier)
            if earlier.queue == batch.queue:
                src_stages |= source.stages
                src_access |= set(filter(is_write, source.access))
        if src_stages or change:
            resource = self.resources[segment.resource]
            masks = (src_stages, src_access, usage.stages if usage else (), usage.access if usage else ())
            for region in regions_of(resource, [(segment.start, segment.end)]):
                where = {name: getattr(region, name) for name in ("bytes", "mips", "layers", "aspects")}
                batch.barriers.append(doc.Barrier(resource.id, *(tuple(sorted(m)) for m in masks), **change, **where))

    def reach_final_states(self) -> None:
        """A `final` state is one more use, by work that could be anything."""
        for segment, state in list(self.states.items()):
            if final := self.resources[segment.resource].final:
                family = state.owner if final.family is None else final.family
                is_shared = family is None or not has_owner(self.resources[segment.resource])
                batch = Batch(self.queues[0] if is_shared else self.queue_of(family))
                anything = frozenset(["ALL_COMMANDS"]), frozenset(["MEMORY_READ", "MEMORY_WRITE"])
                self.use(batch, segment, Usage(*anything, False, True, final.layout or state.layout))
                self.submit(batch)

    def queue_of(self, family: int) -> doc.Queue:
        for queue in self.queues:
            if queue.family == family:
                return queue
        raise doc.InvalidInput(f"the topology has no queue of family {family}")

    def submit(self, batch: Batch) -> Batch:
        """A timeline's values only have to rise, so the number of the packet will do."""
        batch.value = len(self.packets) + 1
        commands = [doc.Command(barriers=tuple(batch.barriers))] if batch.barriers else []
        commands += [doc.Command(batch.task)] if batch.task else []
        waits = tuple(doc.Wait(queue, value) for queue, value in batch.waits.items())
        self.packets.append(doc.Packet(batch.queue.id, waits, tuple(commands), doc.Signal(batch.value)))
        return batch


# The adapter: one JSON object a line, as docs/protocol.md describes.


def answer(request: dict) -> dict:
    if request["op"] != "compile":
        return {"unsupported": "only `compile` is implemented"}
    try:
        graph = doc.from_builtins(request["graph"], doc.Graph)
        plan = compile_graph(graph, doc.from_builtins(request["topology"], doc.Topology))
    except doc.InvalidInput as error:
        return {"invalid": str(error)}
    return {"plan": json.loads(doc.encode(plan))}


if __name__ == "__main__":
    print(json.dumps({"format": "syncproof.adapter/1", "name": "plain compiler"}), flush=True)
    for line in sys.stdin.buffer:
        request = json.loads(line)
        print(json.dumps({"id": request["id"], **answer(request)}), flush=True)
