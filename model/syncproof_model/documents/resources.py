"""What makes a resource valid, and the state in which each range of it starts."""

from collections.abc import Mapping
from itertools import pairwise

import msgspec
from msgspec.structs import replace

from ..tables.layouts import NEVER_A_TARGET, UNDEFINED, suits
from ..tables.names import Mask, short_name
from ..tables.registry import FORMATS
from .errors import InvalidInput, located
from .graph import Completion, Initial, Part, Release, Resource
from .ids import look_up
from .ranges import Spans, aspect_at, aspects_of, cell_count, spans_of

_LARGEST_SIZE = 2**64 - 1
_LARGEST_SIDE = 2**32 - 1


class Start(msgspec.Struct, frozen=True):
    """The state of some cells before the first frame."""

    spans: Spans
    layout: str | None
    """None for anything but an image."""
    family: int | None
    """None when nobody owns them."""
    has_contents: bool
    completion: str | None = None
    release: Release | None = None


def has_owner(resource: Resource) -> bool:
    return resource.sharing == "exclusive" and resource.kind != "domain"


def starts_of(resource: Resource) -> list[Start]:
    """The state of the whole resource, followed by that of each part which differs. Later entries win."""
    whole = ((0, cell_count(resource)),)
    initial = resource.initial
    if resource.lifetime != "imported":
        layout = (initial and initial.layout) or UNDEFINED
        # What an earlier run left in a persistent buffer counts. An image's is gone with its first transition.
        kept = resource.size is not None and resource.lifetime != "transient"
        kept |= resource.lifetime == "swapchain" and layout != UNDEFINED  # presenting leaves them as they were
        return [Start(whole, layout if resource.format else None, None, has_contents=kept)]
    initial = initial or Initial()

    def start(spans: Spans, part: Part) -> Start:
        layout = part.layout or initial.layout
        family = initial.family if part.family is None else part.family
        owner = family if has_owner(resource) else None
        return Start(spans, layout, owner, layout != UNDEFINED, part.completion, part.release)

    return [start(whole, Part()), *(start(spans_of(resource, part), part) for part in initial.parts)]


def resolve_resource(resource: Resource, completions: Mapping[str, Completion]) -> Resource:
    """`resource` with short names. Raises `ValueError` if it is not valid."""
    resource = _resolve_image(resource) if resource.kind == "image" else _resolve_other(resource)
    if resource.lifetime == "swapchain":
        if resource.kind != "image" or resource.mips > 1 or resource.final:
            raise InvalidInput("a swapchain resource is an image with one mip and no `final`")
    elif resource.initial and resource.lifetime != "imported":
        raise InvalidInput(f"only an imported resource has `initial`, and this one is {resource.lifetime}")
    if resource.lifetime == "imported" and resource.format and not (resource.initial and resource.initial.layout):
        raise InvalidInput("an imported image must name its layout in `initial`")
    if resource.initial:
        resource = replace(resource, initial=_resolve_initial(resource, resource.initial, completions))
    if final := resource.final:
        layout = _layout(resource, final.layout, aspects_of(resource), ".final.layout")
        if layout in NEVER_A_TARGET:
            raise InvalidInput(f"no transition leads to {layout}", ".final.layout")
        if final.handoff and final.family is None:
            raise InvalidInput("a handoff must name its `family`", ".final")
        resource = replace(resource, final=replace(final, layout=layout))
    return resource


def _resolve_image(image: Resource) -> Resource:
    if image.format is None or image.extent is None:
        raise InvalidInput("an image needs `format` and `extent`")
    if image.size is not None:
        raise InvalidInput("an image has no `size`")
    longest = max(image.extent)
    if min(*image.extent, image.mips, image.layers) < 1 or max(longest, image.layers) > _LARGEST_SIDE:
        raise InvalidInput(f"`extent`, `mips` and `layers` must lie between 1 and {_LARGEST_SIDE}")
    if image.mips > longest.bit_length():
        raise InvalidInput(f"an extent of {list(image.extent)} has at most {longest.bit_length()} mips")
    if image.extent[2] > 1 and image.layers > 1:
        raise InvalidInput("a 3D image has one layer")
    return image if image.format in FORMATS else replace(image, format=short_name("format", image.format))


def _resolve_other(resource: Resource) -> Resource:
    if resource.format or resource.extent or resource.mips != 1 or resource.layers != 1:
        raise InvalidInput("only an image has `format`, `extent`, `mips` and `layers`")
    if resource.kind == "domain":
        if resource.size is not None:
            raise InvalidInput("a domain has no memory, so no `size`")
    elif resource.size is None or not 0 < resource.size <= _LARGEST_SIZE:
        raise InvalidInput(f"`size` must be given, and lie between 1 and {_LARGEST_SIZE}")
    return resource


def _resolve_initial(resource: Resource, initial: Initial, completions: Mapping[str, Completion]) -> Initial:
    if initial.parts and resource.lifetime != "imported":
        raise InvalidInput("only an imported resource has parts", ".initial")
    parts = []
    for position, part in enumerate(initial.parts):
        try:
            parts.append(_resolve_part(resource, part, completions))
        except ValueError as error:
            raise located(error, f".initial.parts[{position}]") from None
    spans = sorted(span for part in parts for span in spans_of(resource, part))
    if any(left[1] > right[0] for left, right in pairwise(spans)):
        raise InvalidInput("the parts overlap", ".initial.parts")
    layout = _layout(resource, initial.layout, aspects_of(resource), ".initial.layout")
    return Initial(layout, initial.family, tuple(parts))


def _resolve_part(resource: Resource, part: Part, completions: Mapping[str, Completion]) -> Part:
    spans = spans_of(resource, part)
    aspects = tuple(aspect_at(resource, start) for start, _ in spans) if resource.format else ()
    if part.completion is not None:
        look_up(completions, part.completion, "completion")
    release = part.release
    if release:
        if not has_owner(resource):
            raise InvalidInput("only an exclusive resource can be released")
        if part.completion is None:
            raise InvalidInput("a released part must name the `completion` of its release")
        assert resource.initial
        if release.family == (resource.initial.family if part.family is None else part.family):
            raise InvalidInput("a release must lead to another family")
        release = replace(release, layout=_layout(resource, release.layout, aspects, ".release.layout"))
    return replace(part, layout=_layout(resource, part.layout, aspects, ".layout"), release=release)


def _layout(resource: Resource, layout: str | None, aspects: Mask, place: str) -> str | None:
    if layout is None:
        return None
    if resource.format is None:
        raise InvalidInput("only an image has a layout", place)
    try:
        layout = short_name("layout", layout)
    except ValueError as error:
        raise located(error, place) from None
    for aspect in aspects:
        if not suits(layout, aspect):
            raise InvalidInput(f"{layout} is not a layout for the {aspect} aspect of {resource.format}", place)
    return layout
