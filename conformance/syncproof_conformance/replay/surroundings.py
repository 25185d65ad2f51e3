"""The work around a plan: it brings imports into their initial state, and reads back what must survive."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from syncproof.vulkan.api import WHOLE_SIZE
from syncproof.vulkan.backend_barriers import VulkanBarrierCall
from syncproof.vulkan.resources import Image
from syncproof_conformance.replay.bench import Bench
from syncproof_conformance.replay.commands import Commands
from syncproof_conformance.replay.director import Director
from syncproof_conformance.replay.probes import memory_of
from syncproof_conformance.replay.probes.structures import Structure
from syncproof_conformance.replay.script import COPY_READ, COPY_WRITE, Step
from syncproof_conformance.replay.tracking import DOMAIN_BYTES, Target, Tracker, release_of
from syncproof_model.documents import Barrier, Queue, Resource
from syncproof_model.documents.ranges import Span, regions_of, spans_of, without_spans
from syncproof_model.documents.resources import Start, starts_of
from syncproof_model.tables.layouts import GENERAL, UNDEFINED
from syncproof_model.tables.stages import ALL_COMMANDS

_CLONE_READ, _CLONE_WRITE = (
    ("ACCELERATION_STRUCTURE_COPY", f"ACCELERATION_STRUCTURE_{way}") for way in ("READ", "WRITE")
)

OutsideWork = dict[tuple[int, str], Commands]  # by the value that it signals, and its queue


class Surroundings:
    def __init__(self, director: Director, tracker: Tracker, queues: tuple[Queue, ...]) -> None:
        self._director, self._tracker, self._queues = director, tracker, queues
        self._graph, self._subjects = director.graph, director.subjects

    def set_up_everything(self, bench: Bench) -> OutsideWork:
        """Also makes undefined contents harmless: counts are zero, and structures can be traced."""
        for target, subject in self._subjects.items():
            if isinstance(subject, Structure):
                subject.build(bench, bench.before[self._queue(None, "compute").id], None)
            elif self._subjects.holds_counts(target) and target not in self._subjects.placed:
                bench.before[self._queue(None).id].vkCmdFillBuffer(subject.handle, 0, WHOLE_SIZE, 0)
        known = {queue.id for queue in self._queues}
        completions = [completion for completion in self._graph.completions.values() if completion.queue in known]
        nothing = {(completion.value, completion.queue): Commands(bench.device) for completion in completions}
        return nothing | self.set_up(bench, self._tracker.targets)

    def set_up(self, bench: Bench, targets: list[Target]) -> OutsideWork:
        """Prepare the initial state of `targets`. A part that has a completion is left to that completion's work."""
        outside: OutsideWork = defaultdict(lambda: Commands(bench.device))
        for target in targets:
            for start in _disjoint_starts(self._graph.resources[target.resource]):
                completion = self._graph.completions.get(start.completion or "")
                queue = next((queue for queue in self._queues if completion and queue.id == completion.queue), None)
                if completion and queue and start.family in (None, queue.family):
                    self._initialize(bench, outside[completion.value, queue.id], target, start, queue)
                else:
                    queue = self._queue(start.family)
                    self._initialize(bench, bench.main[queue.id], target, start, queue)
        return outside

    def read_back(self, bench: Bench, target: Target, reader: str) -> None:
        """Read what a target holds, in the family that has each part of it."""
        resource = self._graph.resources[target.resource]
        for holder, spans in self._tracker.holders(target).items():
            queue = self._queue(holder.dst_family if isinstance(holder, Barrier) else holder)
            commands = bench.main[queue.id]
            if isinstance(holder, Barrier):
                if (
                    regions_of(resource, spans) != regions_of(resource, spans_of(resource, holder))
                    or queue.family != holder.dst_family
                ):
                    continue  # it can no longer be acquired, so the plan has given these contents up
                self._transfer(commands, target, holder)
            for span, layout in self._pieces(target, spans):
                if layout and layout != GENERAL:
                    self._transition(commands, target, span, layout, GENERAL)
                self._director.prepare(bench, commands, reader, [self._step(target, span, writes=False)], queue)

    def _initialize(self, bench: Bench, commands: Commands, target: Target, start: Start, queue: Queue) -> None:
        pieces = [] if start.layout == UNDEFINED else [span for span, _ in self._pieces(target, start.spans)]
        for span in pieces if start.layout else ():
            self._transition(commands, target, span, UNDEFINED, GENERAL)
        if start.has_contents and self._graph.resources[target.resource].lifetime == "imported":
            steps = [self._step(target, span, writes=True) for span in pieces]
            self._director.prepare(bench, commands, "the import", steps, queue)
        if start.layout and start.layout != GENERAL:
            for span in pieces:
                self._transition(commands, target, span, GENERAL, start.layout)
        if release := release_of(self._graph.resources[target.resource], start, start.spans):
            self._transfer(commands, target, release)

    def _pieces(self, target: Target, spans: Sequence[Span]) -> Iterator[tuple[Span, str | None]]:
        """`spans`, cut into what one step can cover, each with its layout."""
        if isinstance(self._subjects[target], Image):
            return self._tracker.rows(target, spans)
        is_domain = self._graph.resources[target.resource].kind == "domain"
        return (((0, DOMAIN_BYTES) if is_domain else span, None) for span in spans)

    def _step(self, target: Target, span: Span, *, writes: bool) -> Step:
        subject = self._subjects[target]
        read, write = (_CLONE_READ, _CLONE_WRITE) if isinstance(subject, Structure) else (COPY_READ, COPY_WRITE)
        layout = GENERAL if isinstance(subject, Image) else None
        if writes:
            return Step(target, span, None, write, frozenset([write]), layout)
        return Step(target, span, read, None, frozenset([read]), layout)

    def _transition(self, commands: Commands, target: Target, span: Span, old: str, new: str) -> None:
        (region,) = regions_of(self._graph.resources[target.resource], [span])
        commands.barrier(memory_of(self._subjects[target]), region, layouts=(old, new))

    def _transfer(self, commands: Commands, target: Target, entry: Barrier) -> None:
        """The release or the acquire, whichever the queue makes of it."""
        memory, everything = memory_of(self._subjects[target]), ("MEMORY_READ", "MEMORY_WRITE")
        full = replace(
            entry, src_stages=ALL_COMMANDS, src_access=everything, dst_stages=ALL_COMMANDS, dst_access=everything
        )
        call = VulkanBarrierCall(memory.device, self._graph, [full])  # the layer wants both halves spelt alike
        call.bind(0, memory)
        commands.vkCmdPipelineBarrier2(call.info)

    def _queue(self, family: int | None, capability: str = "graphics") -> Queue:
        """A queue of `family`, or failing that the likeliest to be of use."""
        return max(self._queues, key=lambda queue: (queue.family == family, capability in queue.caps, len(queue.caps)))


def _disjoint_starts(resource: Resource) -> list[Start]:
    """The parts of an import, and what they leave of the whole. Other resources need no setting up."""
    if resource.lifetime != "imported" and not resource.initial:
        return []
    whole, *parts = starts_of(resource)
    return [replace(whole, spans=without_spans(whole.spans, (span for part in parts for span in part.spans))), *parts]
