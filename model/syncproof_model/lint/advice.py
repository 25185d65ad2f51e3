"""What lint found, in words and as edits."""

from collections.abc import Iterator, Mapping
from typing import Literal

from ..documents import Barrier, Document, Region, ResolvedGraph, Wait
from ..documents.ranges import describe_region, regions_of
from ..tables.names import Mask
from .dataflow import Dataflow, Spots
from .idle import Idle
from .sites import Changes, Site

AdviceKind = Literal[
    "needless-wait",
    "needless-barrier",
    "needless-transfer",
    "needless-transition",
    "needless-dependency",
    "wide-mask",
    "missing-host-barrier",
    "undefined-read",
    "unread-write",
]
Items = Mapping[Site, Barrier | Wait]

_MASKS = ("src_stages", "src_access", "dst_stages", "dst_access")


class Replacement(Document, frozen=True):
    place: str
    """A path in the plan as it was given, such as `$.packets[2].waits[0]`."""
    by: Barrier | Wait | None
    """None removes it."""


class Advice(Document, frozen=True):
    kind: AdviceKind
    message: str
    edits: tuple[Replacement, ...] = ()
    task: str | None = None
    resource: str | None = None
    ranges: tuple[Region, ...] = ()


def describe(item: Barrier | Wait) -> str:
    """Such as `the barrier on 'data' bytes [0, 64]`."""
    if isinstance(item, Wait):
        when = " of outside work" if item.outside else f" of frame n - {item.frames_ago}" if item.frames_ago else ""
        return f"the wait for {item.queue!r} to reach {item.value}{when}"
    return "the global barrier" if item.resource is None else f"the barrier on {_range_of(item)}"


def _range_of(entry: Barrier) -> str:
    return f"{entry.resource!r} {describe_region(entry)}".rstrip()


def on_dependency(site: Site, given: Barrier | Wait, left: Barrier | Wait | None) -> Advice:
    edits = (Replacement(str(site), left),)
    resource = given.resource if isinstance(given, Barrier) else None
    if left is None:
        kind: AdviceKind = "needless-wait" if isinstance(given, Wait) else "needless-barrier"
        return Advice(kind, f"{describe(given)} can go", edits, resource=resource)
    masks = (
        (name, getattr(given, name), getattr(left, name))
        for name in (_MASKS if site.command is not None else ("stages",))
    )
    narrowed = ", ".join(f"{name} from {spelt(old)} to {spelt(new)}" for name, old, new in masks if old != new)
    return Advice("wide-mask", f"{describe(given)} can narrow: {narrowed}", edits, resource=resource)


def spelt(mask: Mask) -> str:
    return "|".join(mask) or "NONE"


def on_idle(idle: Idle, given: Items, changes: Changes) -> Advice:
    sites = sorted(idle.plain, key=Site.in_document_order)
    entry = given[sites[0]]
    assert isinstance(entry, Barrier)
    kind: AdviceKind
    if entry.src_family != entry.dst_family:
        kind = "needless-transfer"
        move = f"transfer of {_range_of(entry)} from family {entry.src_family} to {entry.dst_family}"
    else:
        kind = "needless-transition"
        move = f"transition of {_range_of(entry)} from {entry.old_layout} to {entry.new_layout}"
    rest = "".join(f"; a barrier stays at {site}" for site in sites if changes[site])
    message = f"the {move} can go: {idle.why}{rest}"
    return Advice(
        kind, message, tuple(Replacement(str(site), changes[site]) for site in sites), resource=entry.resource
    )


def on_data(graph: ResolvedGraph, dataflow: Dataflow) -> Iterator[Advice]:
    yield from _on_spots(graph, "undefined-read", dataflow.undefined_reads, "reads", "which nothing wrote")
    yield from _on_spots(graph, "unread-write", dataflow.unread_writes, "writes", "which nothing reads")


def _on_spots(graph: ResolvedGraph, kind: AdviceKind, spots: Spots, verb: str, remark: str) -> Iterator[Advice]:
    for (task, index), spans in spots.items():
        name, resource = graph.tasks[task].id, graph.resources[index]
        ranges = regions_of(resource, spans)
        part = f"{resource.id!r} {describe_region(ranges[0])}".rstrip()
        more = f" and {len(ranges) - 1} more of its ranges" if ranges[1:] else ""
        yield Advice(kind, f"{name!r} {verb} {part}{more}, {remark}", (), name, resource.id, tuple(ranges))
