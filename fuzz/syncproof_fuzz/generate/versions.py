"""Versions, which may ask for another order than the one declared."""

from msgspec.structs import replace

from syncproof_model.documents import Graph, InvalidInput, Task, Topology, Use, Version, resolve_graph
from syncproof_model.documents.ranges import common_spans, merge_spans, spans_of
from syncproof_model.tables.accesses import is_write

from ..choices import Choices
from ..features import Features
from .regions import region_fields


def with_versions(choices: Choices, features: Features, graph: Graph, topology: Topology) -> Graph:
    """A version that would close a cycle is left out."""
    uses = [(task, use) for task in graph.tasks for use in task.uses if not use.previous]
    for number in choices.repeat(1, 3 * bool(uses), 50):
        candidate = _with_version(choices, graph, f"version{number}", *choices.pick(uses))
        try:
            resolve_graph(candidate)
        except InvalidInput:
            continue
        graph = candidate
    return graph


def _with_version(choices: Choices, graph: Graph, name: str, origin: Task, use: Use) -> Graph:
    """The value that `use` writes; or, if it only reads, the one with which the frame starts."""
    resource = next(resource for resource in graph.resources if resource.id == use.resource)
    spans, written = merge_spans(spans_of(resource, use)), any(map(is_write, use.access))

    def reads_all(other: Use) -> bool:
        is_read = other.resource == use.resource and not other.previous and not any(map(is_write, other.access))
        return is_read and merge_spans(common_spans(spans, spans_of(resource, other))) == spans

    def linked(task: Task) -> Task:
        if written and task.id == origin.id:
            return replace(task, produces=(*task.produces, name))
        if any(map(reads_all, task.uses)) and choices.chance(60):
            return replace(task, consumes=(*task.consumes, name))
        return task

    version = Version(name, use.resource, not written, **region_fields(use))
    return replace(graph, versions=(*graph.versions, version), tasks=tuple(map(linked, graph.tasks)))
