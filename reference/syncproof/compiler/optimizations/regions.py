"""The regions that a barrier names for some cells, with short cuts for the usual cases."""

from collections.abc import Sequence

from syncproof_model.documents import Region, Resource
from syncproof_model.documents.ranges import Span, cell_count, regions_of

from ..usage import cached

_WHOLE = (Region(),)


def regions_covering(resource: Resource, cells: Sequence[Span]) -> Sequence[Region]:
    """The same as `regions_of`."""
    if len(cells) == 1:
        start, end = cells[0]
        if start == 0 and end == cell_count(resource):
            return _WHOLE
        if resource.format is None:
            return (Region(bytes=(start, end - start)),)
    if resource.format is None:
        return regions_of(resource, cells)
    return _image_regions(resource.format, resource.mips, resource.layers, tuple(cells))


@cached
def _image_regions(format: str, mips: int, layers: int, cells: tuple[Span, ...]) -> Sequence[Region]:
    return regions_of(Resource("any", "image", format=format, mips=mips, layers=layers), cells)
