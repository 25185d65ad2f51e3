"""Which features a graph and a topology really have."""

from msgspec.structs import replace

from syncproof_model.documents import Graph, Resource, ResourceSet, Task, Topology, Use
from syncproof_model.documents.ranges import aspects_of
from syncproof_model.documents.resources import has_owner, resolve_resource, starts_of
from syncproof_model.tables.layouts import GENERAL
from syncproof_model.tables.names import Mask
from syncproof_model.tables.registry import REGISTRY


def features_in(graph: Graph, topology: Topology) -> set[str]:
    """Names of `Features` fields. Some, such as `rare_uses`, only steer the generators, and are never among them."""
    completions = {completion.id: completion for completion in graph.completions}
    resources = [resolve_resource(resource, completions) for resource in graph.resources]
    depths = {resource.id for resource in resources if set(aspects_of(resource)) - {"COLOR"}}
    uses = [use for task in graph.tasks for use in task.uses] + [use for shared in graph.sets for use in shared.uses]
    found = {
        "many_queues": len(topology.queues) > 1,
        "many_families": len({queue.family for queue in topology.queues}) > 1,
        "many_graphics_queues": sum("graphics" in queue.caps for queue in topology.queues) > 1,
        "shorthand": any("transfer" not in queue.caps for queue in topology.queues),
        "completions": graph.completions,
        "sets": graph.sets,
        "depth_passes": any(
            use.clears or (use.stage == "COLOR_ATTACHMENT_OUTPUT" and use.resource in depths) for use in uses
        ),
        "versions": graph.versions,
    }
    tables = [
        found,
        *map(_of_resource, resources),
        *map(_of_task, graph.tasks),
        *map(_of_use, uses),
    ]
    return {name for table in tables for name, present in table.items() if present}


def uses_in(graph: Graph) -> set[str]:
    """By their `use_name`."""
    subjects = {resource.id: subject_of(resource.kind, aspects_of(resource)) for resource in graph.resources}
    owners: tuple[Task | ResourceSet, ...] = (*graph.tasks, *graph.sets)
    return {use_name(subjects[use.resource], use.stage, use.access) for owner in owners for use in owner.uses}


def subject_of(kind: str, aspects: Mask) -> str:
    """`buffer`, `color`, `depth`, `structure` or `domain`."""
    return kind.rpartition("_")[2] if not aspects else "color" if "COLOR" in aspects else "depth"


def use_name(subject: str, stage: str, access: Mask) -> str:
    return f"{subject}/{stage}.{'+'.join(access)}"


def _of_resource(resource: Resource) -> dict[str, object]:
    parts = resource.initial.parts if resource.initial else ()
    layouts = {start.layout for start in starts_of(resource)} if resource.initial else set()
    return {
        "images": resource.kind == "image",
        "depth_stencil": set(aspects_of(resource)) - {"COLOR"},
        "acceleration_structures": resource.kind == "acceleration_structure",
        "domains": resource.kind == "domain",
        "concurrent_sharing": resource.sharing == "concurrent",
        "exclusive_sharing": has_owner(resource),
        "double_buffering": resource.lifetime == "double_buffered",
        "imports": resource.lifetime == "imported",
        "import_layouts": resource.lifetime == "imported" and layouts - {None, GENERAL},
        "finals": resource.final,
        "swapchain": resource.lifetime == "swapchain",
        "completions": parts,
        "handoffs": (resource.final and resource.final.handoff) or any(part.release for part in parts),
    }


def _of_task(task: Task) -> dict[str, object]:
    distinct = dict.fromkeys(replace(use, stage=use.stage.replace("EARLY_", "LATE_")) for use in task.uses)
    return {
        "repeated_uses": len({(use.resource, use.previous) for use in distinct}) < len(distinct),
        "pins": task.queue,
        "after": task.after,
        "shorthand": not task.needs and any(use.stage != "HOST" for use in task.uses),
        "frames": task.once,
        "hints": task.hints,
        "joins": task.join,
        "recovery": task.recovery,
    }


def _of_use(use: Use) -> dict[str, object]:
    stage, accesses = REGISTRY.stages.get(use.stage), [REGISTRY.accesses.get(name) for name in use.access]
    return {
        "buffer_ranges": use.bytes,
        "image_ranges": use.mips or use.layers or use.aspects,
        "aspects": use.aspects,
        "concurrent_uses": use.concurrent,
        "partial_writes": use.partial,
        "named_layouts": use.layout,
        "shorthand": not stage or stage.members or any(not access or access.members for access in accesses),
        "frames": use.previous,
        "host": use.stage == "HOST",
    }
