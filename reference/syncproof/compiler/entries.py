"""The barrier entries that cover some cells of a resource."""

from collections.abc import Sequence
from functools import lru_cache

from syncproof_model.documents import Barrier, Region, Resource
from syncproof_model.documents.ranges import Span, regions_of

from .claims import Copy
from .steps import Families, Layouts
from .usage import Usage

_WHOLE = (Region(),)


def entries_for(
    copy: Copy,
    spans: Sequence[Span],
    source: Usage,
    destination: Usage,
    layouts: Layouts | None,
    families: Families | None,
) -> list[Barrier]:
    old_layout, new_layout = layouts or (None, None)
    src_family, dst_family = families or (None, None)
    return [
        Barrier(
            copy.resource.id,
            source.stages,
            source.access,
            destination.stages,
            destination.access,
            old_layout,
            new_layout,
            src_family,
            dst_family,
            copy.previous,
            bytes=region.bytes,
            mips=region.mips,
            layers=region.layers,
            aspects=region.aspects,
        )
        for region in _regions(copy, spans)
    ]


def _regions(copy: Copy, spans: Sequence[Span]) -> Sequence[Region]:
    """`regions_of`, with short cuts for the usual cases."""
    if len(spans) == 1:
        start, end = spans[0]
        if end - start == copy.cuts[-1]:
            return _WHOLE
        if copy.resource.format is None:
            return (Region(bytes=(start, end - start)),)
    resource = copy.resource
    if resource.format is None:
        return regions_of(resource, spans)
    return _image_regions(resource.format, resource.mips, resource.layers, tuple(spans))


@lru_cache(maxsize=4096)
def _image_regions(format: str, mips: int, layers: int, spans: tuple[Span, ...]) -> Sequence[Region]:
    return regions_of(Resource("any", "image", format=format, mips=mips, layers=layers), spans)
