"""The Vulkan objects that stand for a graph's resources."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable

from syncproof.vulkan.api import Handle
from syncproof.vulkan.device import Device
from syncproof.vulkan.memory import Bindable, Memory, Span
from syncproof.vulkan.resources import Buffer, Image, buffer_usage, image_usage
from syncproof_conformance.replay.probes import Subject
from syncproof_conformance.replay.probes.structures import Structure
from syncproof_conformance.replay.script import Step
from syncproof_conformance.replay.tracking import DOMAIN_BYTES, Target, release_of
from syncproof_model.documents import Placement, Plan, ResolvedGraph, Resource
from syncproof_model.documents.plan import barriers_in
from syncproof_model.documents.resources import has_owner, starts_of

_TRANSFERS = ("TRANSFER_READ", "TRANSFER_WRITE")  # every resource can be set up and read back


class Subjects(dict[Target, Subject]):
    """An object for each target, with the usage that `steps` and the plan's layouts need, in the plan's memory."""

    def __init__(
        self,
        device: Device,
        graph: ResolvedGraph,
        plan: Plan,
        targets: list[Target],
        steps: Iterable[Step],
        cleanup: contextlib.ExitStack,
    ) -> None:
        self.accesses: dict[int, set[str]] = defaultdict(lambda: set(_TRANSFERS))
        for step in steps:
            self.accesses[step.target.resource].update(access for _, access in step.kinds)
        layouts = planned_layouts(graph, plan)
        for target in targets:
            resource = graph.resources[target.resource]
            self[target] = _create(device, resource, self.accesses[target.resource], layouts[resource.id])
            cleanup.callback(self[target].destroy)
        placed = {
            Target(graph.resource_index[entry.resource], 0): Span(entry.heap, entry.offset, entry.size)
            for entry in plan.memory or ()
            if _may_share(graph.resources[graph.resource_index[entry.resource]])
        }
        self.placed = frozenset(placed)
        bindable = {target: subject for target, subject in self.items() if not isinstance(subject, Structure)}
        spans: dict[Bindable, Span] = {bindable[target]: span for target, span in placed.items()}
        on_host = [target for target in bindable if self.accesses[target.resource] & {"HOST_READ", "HOST_WRITE"}]
        host = Memory(device, [bindable.pop(target) for target in on_host], "host", spans=spans)
        cleanup.callback(host.free)
        local = Memory(device, bindable.values(), spans=spans)
        cleanup.callback(local.free)
        heaps: dict[Handle, int] = {}
        real = host.offsets | local.offsets
        self.memory = tuple(
            Placement(name, heaps.setdefault(real[subject][0], len(heaps)), *real[subject][1:])
            for name, subject in zip((graph.resources[target.resource].id for target in placed), spans, strict=True)
        )
        """Where the device's sizes and alignments have put the resources that the plan places."""

    def holds_counts(self, target: Target) -> bool:
        """Whether draws or dispatches take their size from it."""
        return "INDIRECT_COMMAND_READ" in self.accesses[target.resource]


def planned_layouts(graph: ResolvedGraph, plan: Plan) -> dict[str, set[str]]:
    """Every layout in which each image starts or that a barrier names."""
    layouts: dict[str, set[str]] = defaultdict(set)
    entries = [entry for packets in plan.packet_lists().values() for entry in barriers_in(packets)]
    for resource in graph.resources:
        for start in starts_of(resource) if resource.initial else ():
            layouts[resource.id].update(filter(None, [start.layout]))
            entries += filter(None, [release_of(resource, start, start.spans)])
    for entry in entries:
        layouts[entry.resource or ""].update(filter(None, (entry.old_layout, entry.new_layout)))
    return layouts


def _may_share(resource: Resource) -> bool:
    """Tracing a structure that an alias has overwritten can crash a driver; imports come with memory of their own."""
    return resource.kind != "acceleration_structure" and resource.lifetime in ("transient", "persistent")


def _create(device: Device, resource: Resource, accesses: set[str], layouts: set[str]) -> Subject:
    concurrent = not has_owner(resource)
    if resource.kind == "acceleration_structure":
        return Structure(device, resource.size or 0, concurrent=concurrent, name=resource.id)
    if resource.format and resource.extent:
        usage = image_usage(resource.format, accesses, layouts)
        sliced = resource.extent[2] > 1 and any("ATTACHMENT" in access for access in accesses)
        return Image(
            device,
            resource.format,
            resource.extent,
            usage,
            mips=resource.mips,
            layers=resource.layers,
            create_flags=["2D_ARRAY_COMPATIBLE"] * sliced,
            concurrent=concurrent,
            name=resource.id,
        )
    usage = buffer_usage(accesses) | {"SHADER_DEVICE_ADDRESS"}
    return Buffer(device, resource.size or DOMAIN_BYTES, usage, concurrent=concurrent, name=resource.id)
