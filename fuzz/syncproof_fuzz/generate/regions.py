"""Parts of a resource, chosen by how they lie against the parts used before: that is where trackers go wrong."""

from collections.abc import Sequence
from typing import Any

from syncproof_model.documents import Range, Region, Resource
from syncproof_model.documents.ranges import aspects_of

from ..choices import Choices
from ..features import Features


def region(choices: Choices, features: Features, resource: Resource, earlier: Sequence[Region]) -> Region:
    neighbour = choices.pick(earlier) if earlier else Region()
    if resource.kind == "buffer" and features.buffer_ranges:
        assert resource.size
        return Region(bytes=_range(choices, resource.size, choices.pick((4, 4, 1)), neighbour.bytes))
    if resource.kind != "image" or not features.image_ranges:
        return Region()
    aspects = aspects_of(resource)
    return Region(
        mips=_range(choices, resource.mips, 1, neighbour.mips) if choices.chance(75) else None,
        layers=_range(choices, resource.layers, 1, neighbour.layers) if choices.chance(75) else None,
        aspects=(choices.pick(aspects),) if features.aspects and choices.chance(70 if len(aspects) > 1 else 5) else (),
    )


def region_fields(part: Region) -> dict[str, Any]:
    """For making another document about the same part of a resource."""
    return {"bytes": part.bytes, "mips": part.mips, "layers": part.layers, "aspects": part.aspects}


def _range(choices: Choices, total: int, step: int, neighbour: Range | None) -> Range | None:
    """A range within `total` that equals `neighbour`, touches it, overlaps it by `step`, or lies anywhere."""
    if total == 1:
        return None
    grid = max(total // 32 * 4, 1)
    start = grid * choices.below(total // grid)
    end = start + grid * choices.between(1, (total - start) // grid)
    if neighbour and choices.chance(65):
        low, high = neighbour[0], total if neighbour[1] is None else neighbour[0] + neighbour[1]
        relations = (
            (low, high),
            (high, high + grid),
            (low - grid, low),
            (high - step, high + grid),
            (low - grid, low + step),
            (high - step, high),
            (low, low + step),
            (low + step, high - step),
            (low - step, high + step),
        )
        first, last = choices.pick(relations)
        if max(first, 0) < min(last, total):
            start, end = max(first, 0), min(last, total)
    return start, None if end == total and choices.chance(30) else end - start
