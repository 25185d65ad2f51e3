"""Turn what each task declares into uses of ranges that do not overlap, each with a layout.

No barrier can run inside a task. So where a task uses the same cells twice, the two become one use, in one layout.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

import msgspec

from syncproof_model.documents import Mode, ResolvedGraph, ResolvedUse
from syncproof_model.documents.ranges import Span, merge_spans

from ..optimizations.layouts import LayoutPlanner
from ..options import LayoutPolicy
from ..usage import Usage, combine, usage_of
from .resources import TrackedResource, track_resources


class RangeUse(msgspec.Struct, frozen=True, gc=False):
    """A task's use of the cells `range(start, end)`."""

    resource: TrackedResource
    start: int
    end: int
    usage: Usage


class Uses(msgspec.Struct, frozen=True):
    of_task: list[list[RangeUse]]
    resources: list[TrackedResource]
    layouts: LayoutPlanner


def find_uses(graph: ResolvedGraph, policy: LayoutPolicy) -> Uses:
    resources, layouts = track_resources(graph), LayoutPlanner(policy)
    planned = [layouts.plan(resource.info, resource.uses) for resource in resources]
    of_task = []
    for declared in graph.uses:
        by_resource: dict[TrackedResource, list[ResolvedUse]] = {}
        for use in declared:
            current = resources[use.resource]
            by_resource.setdefault((use.previous and current.other_copy) or current, []).append(use)
        ranges = []
        for resource, uses in by_resource.items():
            if len(uses) > 1 and _overlap(uses):
                modes_in = _modes_in(resource, uses)
                for span, layout in layouts.reconcile(resource.info, planned[resource.index], modes_in).items():
                    usage = reduce(combine, [usage_of(mode, layout) for mode in modes_in[span]])
                    ranges.append(RangeUse(resource, *span, usage))
            else:
                for use in uses:
                    usage = usage_of(use.mode, planned[use.resource].get(use.mode))
                    for start, end in use.spans:
                        ranges.append(RangeUse(resource, start, end, usage))
        of_task.append(ranges)
    return Uses(of_task, resources, layouts)


def _overlap(uses: Sequence[ResolvedUse]) -> bool:
    return any(start < end for (_, end), (start, _) in pairwise(sorted([span for use in uses for span in use.spans])))


def _modes_in(resource: TrackedResource, uses: Sequence[ResolvedUse]) -> dict[Span, tuple[Mode, ...]]:
    """The cells of some uses, cut into ranges that are each used in the same ways throughout."""
    spans_of: dict[Mode, list[Span]] = defaultdict(list)
    for use in uses:
        spans_of[use.mode] += use.spans
    line = resource.line_of(tuple[Mode, ...]())
    for mode, spans in spans_of.items():
        for piece in line.cover(merge_spans(spans)):
            piece.value += (mode,)
    return {(piece.start, piece.end): piece.value for piece in line.pieces if piece.value}
