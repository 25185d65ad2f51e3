"""The regions that a barrier names for some cells, with short cuts for the usual cases."""

from collections.abc import Sequence

from syncproof_model.documents import Region, Resource
from syncproof_model.documents.ranges import Span, Spans, regions_of

from ..usage import cached

_WHOLE = (Region(),)


def regions_covering(resource: Resource, whole: Spans, cells: Sequence[Span]) -> Sequence[Region]:
    """The same as `regions_of`. `whole` is all the cells of the resource."""
    if cells == whole:
        return _WHOLE
    if resource.format:
        return _image_regions(resource.format, resource.mips, resource.layers, tuple(cells))
    if len(cells) > 1:
        return regions_of(resource, cells)
    start, end = cells[0]
    return (Region(bytes=(start, end - start)),)


@cached
def _image_regions(format: str, mips: int, layers: int, cells: tuple[Span, ...]) -> Sequence[Region]:
    return regions_of(Resource("any", "image", format=format, mips=mips, layers=layers), cells)
