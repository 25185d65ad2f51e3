"""A region of a resource as half-open intervals of cells, and back.

A cell is a byte of a buffer, or a subresource of an image, numbered `(aspect * mips + mip) * layers + layer`. A region
is thus one interval of a buffer, and at most one for each mip and aspect of an image, however large the resource.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import lru_cache
from math import prod
from operator import itemgetter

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


def whole_of(resource: Resource) -> Spans:
    if resource.format:
        return _image_spans(resource.format, resource.mips, resource.layers, None, None, ())
    return ((0, resource.size or 1),)


def aspect_at(resource: Resource, cell: int) -> str:
    return aspects_of(resource)[cell // (resource.mips * resource.layers)]


def spans_of(resource: Resource, region: Region) -> Spans:
    """The cells of `region`, in rising order. No span crosses from one aspect to the next.

    Raises `InvalidInput` when the region is empty, out of bounds, or of the wrong form for the resource.
    """
    try:
        if resource.format:
            if region.bytes:
                raise InvalidInput("an image has mips, layers and aspects, not bytes")
            return _image_spans(
                resource.format, resource.mips, resource.layers, region.mips, region.layers, region.aspects
            )
        if region.mips or region.layers or region.aspects:
            raise InvalidInput("only an image has mips, layers and aspects")
        if region.bytes and not resource.size:
            raise InvalidInput("a domain has no bytes")
        return (_interval("bytes", region.bytes, resource.size or 1),)
    except InvalidInput as error:
        raise InvalidInput(f"in {resource.id!r}, {error.cause}") from None


@lru_cache(maxsize=4096)
def _image_spans(
    format: str, mips: int, layers: int, mip_range: Range | None, layer_range: Range | None, aspects: Mask
) -> Spans:
    first_mip, end_mip = _interval("mips", mip_range, mips)
    first_layer, end_layer = _interval("layers", layer_range, layers)
    spans = []
    for plane in _planes(format, aspects):
        start, end = (plane * mips + first_mip) * layers, (plane * mips + end_mip) * layers
        if end_layer - first_layer == layers:
            spans.append((start, end))
        else:
            spans += [(row + first_layer, row + end_layer) for row in range(start, end, layers)]
    return tuple(spans)


def _interval(unit: str, given: Range | None, total: int) -> Span:
    if given is None:
        return 0, total
    first, count = given
    end = total if count is None else first + count
    if count is not None and count <= 0:
        raise InvalidInput(f"{unit} [{first}, {count}] is empty; a null count means 'to the end'")
    if first < 0 or first >= total or end > total:
        raise InvalidInput(f"{unit} [{first}, {'null' if count is None else count}] is out of bounds: it has {total}")
    return first, end


def _planes(format: str, aspects: Mask) -> Iterable[int]:
    present = FORMATS[format].aspects
    named = short_mask("aspect", aspects) or present
    for aspect in named:
        if aspect not in present:
            raise InvalidInput(f"{format} has no {aspect} aspect")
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


def spans_between(spans: Spans, start: int, end: int) -> list[Span]:
    """The parts of `spans`, which are in rising order, from `start` to `end`."""
    if len(spans) > 1:
        spans = spans[bisect_right(spans, start, key=itemgetter(1)) : bisect_left(spans, end, key=itemgetter(0))]
    return common_spans(((start, end),), spans)


def without_spans(spans: Spans, taken: Iterable[Span]) -> Spans:
    """What is left of `spans`, which are in rising order."""
    edges = [0, *(edge for span in merge_spans(taken) for edge in span), spans[-1][1] if spans else 0]
    gaps = (gap for gap in zip(edges[::2], edges[1::2], strict=True) if gap[0] < gap[1])
    return tuple(span for gap in gaps for span in spans_between(spans, *gap))


def least_bytes(resource: Resource) -> int:
    """Its size, packed tightly. No device can hold it in less."""
    if resource.format is None or resource.extent is None:
        return resource.size or 0
    facts, blocks = FORMATS[resource.format], 0
    for mip in range(resource.mips):
        sides = zip(resource.extent, facts.block_extent, strict=True)
        blocks += prod(-(-max(side >> mip, 1) // block) for side, block in sides)
    is_subsampled = "PLANE" in resource.format and "444" not in resource.format
    return blocks * facts.block_bytes * resource.layers // (2 if is_subsampled else 1)


def describe_region(region: Region) -> str:
    """Such as `mips [1, 2], layers [0, 1]`, as a document would spell it; empty for a whole resource."""
    ranges = {"bytes": region.bytes, "mips": region.mips, "layers": region.layers}
    words = [f"{unit} [{r[0]}, {'null' if r[1] is None else r[1]}]" for unit, r in ranges.items() if r]
    return ", ".join(words + [f"aspect {aspect}" for aspect in region.aspects])
