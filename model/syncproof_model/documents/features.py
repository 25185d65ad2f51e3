"""What a device's features change for a graph. Without them, the strictest device is assumed."""

from collections.abc import Collection, Sequence
from functools import cache

from msgspec.structs import replace

from ..tables.layouts import allows
from ..tables.registry import FORMATS
from .graph import Resource
from .ranges import without_spans
from .resolved import ResolvedGraph
from .uses import Mode, ResolvedUse

_ATTACHMENT_WRITES = ("DEPTH_STENCIL_ATTACHMENT_WRITE", "COLOR_ATTACHMENT_WRITE")
_WITH_BOTH = {name for name, facts in FORMATS.items() if len(facts.aspects) == 2}


def on_device(graph: ResolvedGraph, features: Collection[str]) -> ResolvedGraph:
    """`graph` with the accesses that the device may add to those declared.

    Before `maintenance7`, writing one aspect of an attachment may read and write back the other
    (`renderpass-store-operations`).
    """
    both = {index for index, each in enumerate(graph.resources) if each.format in _WITH_BOTH}
    if "maintenance7" in features or not both:
        return graph
    in_sets = {name: tuple(use for use in uses if use.resource in both) for name, uses in graph.sets.items()}
    uses = list(graph.uses)
    for index, task in enumerate(graph.tasks):
        own = [use for use in graph.own_uses(index) if use.resource in both]
        own += [use for name in task.sets for use in in_sets[name]]
        uses[index] += tuple(more for use in own for more in _other_aspect(use, own, graph.resources[use.resource]))
    return replace(graph, uses=tuple(uses))


def _other_aspect(use: ResolvedUse, own: Sequence[ResolvedUse], image: Resource) -> list[ResolvedUse]:
    """Not where the task writes that as an attachment too, or holds it in a layout that allows no such write."""
    if len(use.mode.aspects) > 1 or not (mode := _rewriting(use.mode)):
        return []
    shift = image.mips * image.layers * (1 if use.mode.aspects == ("DEPTH",) else -1)
    spared = (
        span
        for other in own
        if (other.resource, other.previous) == (use.resource, use.previous)
        and (
            other.mode.writes >= mode.writes
            or (other.mode.layout and not allows(other.mode.layout, mode.aspects[0], mode.access))
        )
        for span in other.spans
    )
    left = without_spans(tuple((start + shift, end + shift) for start, end in use.spans), spared)
    return [ResolvedUse(use.resource, left, mode, use.previous)] if left else []


@cache
def _rewriting(mode: Mode) -> Mode | None:
    writes = frozenset(kind for kind in mode.writes if kind[1] in _ATTACHMENT_WRITES)
    if not writes:
        return None
    return Mode(
        mode.stage,
        tuple(sorted({access for _, access in writes})),
        None,
        ("STENCIL",) if mode.aspects == ("DEPTH",) else ("DEPTH",),
        mode.concurrent,
        frozenset(stage for stage, _ in writes),
        frozenset(),
        writes,
        needs_contents=False,
        leaves="as they were",
        any_layout=True,
        across_stages=mode.across_stages,
    )


def copies_depth(modes: Collection[Mode], features: Collection[str]) -> bool:
    """Whether a task needs a graphics queue because it copies depth or stencil to or from anything but its like."""
    copies = [mode for mode in modes if mode.stage == "COPY" or (mode.stage == "ALL_TRANSFER" and mode.aspects)]
    of_depth = [mode for mode in copies if mode.aspects and "COLOR" not in mode.aspects]
    between_images = len(of_depth) == len(copies) and any(m.reads for m in copies) and any(m.writes for m in copies)
    return bool(of_depth) and not between_images and "maintenance10" not in features
