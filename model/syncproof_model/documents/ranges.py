"""A region of a resource as half-open intervals of cells, and back.

A cell is a byte of a buffer, or a subresource of an image, numbered `(aspect * mips + mip) * layers + layer`. A region
is thus one interval of a buffer, and at most one for each mip and aspect of an image, however large the resource.
"""

from collections.abc import Iterable

from ..tables.names import Mask, short_mask
from ..tables.registry import FORMATS
from .base import Range, Region
from .errors import InvalidInput
from .graph import Resource

Span = tuple[int, int]
Spans = tuple[Span, ...]


def aspects_of(resource: Resource) -> Mask:
    """None, unless it is an image."""
    return FORMATS[resource.format].aspects if resource.format else ()


def cell_count(resource: Resource) -> int:
    return resource.size or len(aspects_of(resource)) * resource.mips * resource.layers or 1


def aspect_at(resource: Resource, cell: int) -> str:
    return aspects_of(resource)[cell // (resource.mips * resource.layers)]


def spans_of(resource: Resource, region: Region) -> Spans:
    """The cells of `region`, in rising order. No span crosses from one aspect to the next.

    Raises `InvalidInput` when the region is empty, out of bounds, or of the wrong form for the resource.
    """
    if resource.format is None:
        if region.mips or region.layers or region.aspects:
            raise InvalidInput(f"{resource.id!r} is not an image, so it has no mips, layers or aspects")
        if region.bytes and not resource.size:
            raise InvalidInput(f"{resource.id!r} is a domain, so it has no bytes")
        return (_interval(resource, "bytes", region.bytes, resource.size or 1),)
    if region.bytes:
        raise InvalidInput(f"{resource.id!r} is an image: name mips, layers and aspects, not bytes")

    mips, layers = resource.mips, resource.layers
    first_mip, end_mip = _interval(resource, "mips", region.mips, mips)
    first_layer, end_layer = _interval(resource, "layers", region.layers, layers)
    spans = []
    for plane in _planes(resource, region.aspects):
        if end_layer - first_layer == layers:
            spans.append(((plane * mips + first_mip) * layers, (plane * mips + end_mip) * layers))
        else:
            rows = range((plane * mips + first_mip) * layers, (plane * mips + end_mip) * layers, layers)
            spans += [(row + first_layer, row + end_layer) for row in rows]
    return tuple(spans)


def _interval(resource: Resource, unit: str, given: Range | None, total: int) -> Span:
    if given is None:
        return 0, total
    first, count = given
    end = total if count is None else first + count
    if count is not None and count <= 0:
        raise InvalidInput(f"{unit} [{first}, {count}] of {resource.id!r} is empty; a null count means 'to the end'")
    if first < 0 or first >= total or end > total:
        shown = "null" if count is None else count
        raise InvalidInput(f"{unit} [{first}, {shown}] is out of bounds: {resource.id!r} has {total}")
    return first, end


def _planes(resource: Resource, aspects: Mask) -> Iterable[int]:
    present = aspects_of(resource)
    if not aspects or not (named := short_mask("aspect", aspects)):
        return range(len(present))
    for aspect in named:
        if aspect not in present:
            raise InvalidInput(f"{resource.id!r} is {resource.format}, which has no {aspect} aspect")
    return sorted(map(present.index, named))


def regions_of(resource: Resource, spans: Iterable[Span]) -> list[Region]:
    """Few regions that cover exactly `spans`. Whatever is whole is left out."""
    merged = merge_spans(spans)
    if merged == [(0, cell_count(resource))]:
        return [Region()]
    if resource.format is None:
        return [Region(bytes=(start, end - start)) for start, end in merged]

    mips, layers, aspects = resource.mips, resource.layers, aspects_of(resource)
    rows: dict[tuple[int, Span], list[Span]] = {}
    for start, end in merged:
        for row in range(start // layers, (end - 1) // layers + 1):
            plane, mip = divmod(row, mips)
            within = max(start - row * layers, 0), min(end - row * layers, layers)
            rows.setdefault((plane, within), []).append((mip, mip + 1))
    boxes: dict[tuple[Span, Span], list[str]] = {}
    for (plane, within), levels in rows.items():
        for run in merge_spans(levels):
            boxes.setdefault((run, within), []).append(aspects[plane])
    return [
        Region(
            mips=_range(run, mips),
            layers=_range(within, layers),
            aspects=() if len(named) == len(aspects) else tuple(named),
        )
        for (run, within), named in boxes.items()
    ]


def _range(span: Span, total: int) -> Range | None:
    return None if span == (0, total) else (span[0], span[1] - span[0])


def merge_spans(spans: Iterable[Span]) -> list[Span]:
    """The union of `spans`, in rising order, with neighbours joined."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged


def common_spans(left: Iterable[Span], right: Spans) -> list[Span]:
    return [(max(a, c), min(b, d)) for a, b in left for c, d in right if a < d and c < b]


def describe_region(region: Region) -> str:
    """Such as `mips [1, 2], layers [0, 1]`, as a document would spell it; empty for a whole resource."""
    ranges = {"bytes": region.bytes, "mips": region.mips, "layers": region.layers}
    words = [f"{unit} [{r[0]}, {'null' if r[1] is None else r[1]}]" for unit, r in ranges.items() if r]
    return ", ".join(words + [f"aspect {aspect}" for aspect in region.aspects])
